"""The rows of the result, each one figure of sonde's beside one of a peer's, and their Markdown."""
from collections.abc import Sequence
from dataclasses import dataclass

from answers import Verdict
from measure import Cost

HEADINGS = ("Case", "Measure", "sonde", "Against", "Its figure", "Ratio", "Target", "Answers")


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str = ""
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: Verdict | None = None
    answers: Verdict | None = None


def duration(cost: Cost) -> str:
    if not cost.finished:
        return f"over {cost.seconds:.3g} s"
    scale, digits, unit = (1, 2, "s") if cost.seconds >= 1 else (1000, 1 if cost.seconds < 0.1 else 0, "ms")
    extremes = " to ".join(f"{scale * seconds:.{digits}f}" for seconds in cost.extremes or ())
    return f"{scale * cost.seconds:.{digits}f} {unit}" + (f" ({extremes})" if extremes else "")


def at_least(ratio: float, target: float | None) -> Verdict | None:
    return None if target is None else Verdict(ratio >= target, f"{target:g}x")


def time_row(ours: Cost, peer: str, theirs: Cost, target: float | None = None, answers: Verdict | None = None) -> Row:
    if not ours.finished:
        return Row("time", duration(ours), peer, duration(theirs), "", at_least(0, target), answers)
    ratio = theirs.seconds / ours.seconds
    return Row("time", duration(ours), peer, duration(theirs), f"{'' if theirs.finished else 'over '}{ratio:.3g}x",
               at_least(ratio, target), answers)


def size_row(measure: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    """Sizes are in megabytes."""
    return Row(measure, f"{ours:,.1f} MB", peer, f"{theirs:,.1f} MB", f"{theirs / ours:.3g}x",
               at_least(theirs / ours, target))


def memory_rows(ours: Cost, peer: str, theirs: Cost, target: float | None = None) -> list[Row]:
    if ours.megabytes is None or theirs.megabytes is None:
        return []
    return [size_row("peak memory", ours.megabytes, peer, theirs.megabytes, target)]


def judged(verdict: Verdict | None, good: str, bad: str) -> str:
    return "" if verdict is None else (good if verdict.good else bad).format(verdict.text)


def line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def heading_lines() -> str:
    return line(HEADINGS) + "\n" + line(["---"] * len(HEADINGS))


def row_line(case: str, row: Row) -> str:
    return line([case, row.measure, row.ours, row.peer, row.theirs, row.ratio,
                 judged(row.target, "{}: met", "{}: **missed**"), judged(row.answers, "{}", "**differ**: {}")])
