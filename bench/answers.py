"""What each tool says about a recording, and whether they say the same. None of this is timed."""
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workspace import SONDE, Command, run_cacheless, scratch_directory

TOP = 20
TOLERANCE = 0.1  # percentage points
ROW = re.compile(r"^ *([\d.]+)% +(?:[\d.]+% +)?\[.\] (.*?)(?: +- +-)? *$", re.MULTILINE)
V8_TIER = re.compile(r"(?<=^JS:)[~^+*]")  # sonde adds up the tiers of a function
UNNAMED = re.compile(r"0x[0-9a-f]+|0+|\[unknown\]")


@dataclass(frozen=True)
class Answer:
    samples: int
    shares: dict[str, float]  # percent, by function


@dataclass(frozen=True)
class Verdict:
    good: bool
    text: str


def answer_from_counts(counts: Counter[str]) -> Answer:
    total = counts.total()
    return Answer(total, {name: 100 * count / total for name, count in counts.items() if not UNNAMED.fullmatch(name)})


def sonde_event(recording: Path) -> Any:
    return json.loads(run_cacheless([SONDE, "report", "-i", recording, "--format", "json"]))["events"][0]


def perf_sample_count(recording: Path) -> int:
    match = re.search(r"SAMPLE events: +(\d+)", run_cacheless(["perf", "report", "-i", recording, "--stats"]))
    return int(match[1]) if match else 0


def report_answer(tool: str | Path, recording: Path, children: bool) -> Answer:
    """Inlined and mended frames are left out, since perf shows neither on frame-pointer stacks."""
    output = run_cacheless([tool, "report", "-i", recording, "--stdio", "--no-inline", "-g", "none", "--sort", "sym",
                            "--children" if children else "--no-children", *["--no-mend"] * (tool == SONDE)])
    shares: dict[str, float] = {}
    for share, name in ROW.findall(output):
        if not UNNAMED.fullmatch(name):
            shares[name] = shares.get(name, 0) + float(share)
    return Answer(sonde_event(recording)["samples"] if tool == SONDE else perf_sample_count(recording), shares)


def script_answer(tool: str | Path, recording: Path) -> Answer:
    output = run_cacheless([tool, "script", "-i", recording, "--no-inline", "-G", "-F", "ip,sym"])
    return answer_from_counts(Counter(line.split(maxsplit=1)[-1] for line in output.splitlines()))


def sonde_self_answer(recording: Path) -> Answer:
    counts: Counter[str] = Counter()
    for row in sonde_event(recording)["rows"]:
        counts[row["symbol"]] += row["self_samples"]
    return answer_from_counts(counts)


def repeated_samples(recording: Path) -> int:
    """Those with the thread and the time of an earlier one. samply leaves them out; perf and sonde count them."""
    lines = run_cacheless(["perf", "script", "-i", recording, "-G", "--ns", "-F", "tid,time"]).splitlines()
    return len(lines) - len(set(lines))


def samply_answer(command: Command, recording: Path) -> Answer:
    """`command` writes profile.json, in the Firefox Profiler's processed format."""
    with scratch_directory() as directory:
        run_cacheless(command, directory)
        profile = json.loads((directory / "profile.json").read_bytes())
    counts = Counter({"[unknown]": repeated_samples(recording)})
    for thread in profile["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            counts["[unknown]" if stack is None else leaf_name(thread, stack)] += weight
    return answer_from_counts(counts)


def leaf_name(thread: Any, stack: int) -> str:
    function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
    return V8_TIER.sub("", thread["stringArray"][thread["funcTable"]["name"][function]])


def heaviest(answer: Answer) -> set[str]:
    return set(sorted(answer.shares, key=lambda name: (-answer.shares[name], name))[:TOP])


def compare(ours: Answer, theirs: Answer, peer_names_all: bool = True) -> Verdict:
    """Compares the top functions of both or, with a peer that names only some kinds of code, the peer's."""
    if ours.samples != theirs.samples:
        return Verdict(False, f"{ours.samples:,} samples against {theirs.samples:,}")
    names = heaviest(theirs) | (heaviest(ours) if peer_names_all else set())
    if not names:
        return Verdict(not peer_names_all, f"{ours.samples:,} samples in both; no names to compare")
    gap, name = max((abs(ours.shares.get(name, 0) - theirs.shares.get(name, 0)), name) for name in names)
    if gap > TOLERANCE:
        return Verdict(False, f"`{name}` has {ours.shares.get(name, 0):.2f}% against {theirs.shares.get(name, 0):.2f}%")
    which = f"top {TOP}" if peer_names_all else f"the top {len(names)} that it names"
    return Verdict(True, f"{ours.samples:,} samples in both; {which} within {gap:.2f} point")
