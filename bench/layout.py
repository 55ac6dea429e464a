"""What the advice of `mem --layout` is worth: the example as it is, beside a copy that follows the advice."""
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from answers import Verdict
from measure import Settings, median_costs
from table import Row, time_row
from workspace import ROOT, SONDE, Unavailable, run_cacheless, run_step, scratch_directory

MIN_RATIO = 1.2


def build(source: str, program: Path) -> Path:
    program.with_suffix(".c").write_text(source)
    run_step(["gcc", "-O2", "-g", program.with_suffix(".c"), "-o", program], program.parent)
    return program


def fields_to_gather(program: Path) -> list[str]:
    found = json.loads(run_cacheless([SONDE, "mem", "--data-type", "order", "--format", "json", "--", program]))
    [order] = found["types"]
    for finding in order["findings"]:
        if finding["kind"] == "scattered":
            return [order["members"][index]["name"] for index in finding["members"]]
    raise Unavailable("`sonde mem --layout` gave no advice on the hot fields of struct order")


def gathered(source: str, fields: list[str]) -> str:
    """With the declarations of the fields one after the other, where the first of them is."""
    start = source.index("struct order {")
    end = source.index("};", start)
    lines = source[start:end].splitlines(keepends=True)
    hot = [line for line in lines if re.search(rf" ({'|'.join(fields)});", line)]
    cold = [line for line in lines if line not in hot]
    at = lines.index(hot[0])
    return source[:start] + "".join(cold[:at] + hot + cold[at:]) + source[end:]


def layout(settings: Settings) -> Iterator[Row]:
    """examples/orders.c with its fields moved as `mem --layout` advises, against the same as it is"""
    source = (ROOT / "examples" / "orders.c").read_text()
    with scratch_directory() as directory:
        before = build(source, directory / "before")
        fields = fields_to_gather(before)
        after = build(gathered(source, fields), directory / "after")
        answers = Verdict(run_cacheless([before]) == run_cacheless([after]), f"moved {', '.join(fields)}")
        costs = median_costs({"advised": [after], "original": [before]}, settings)
    row = time_row(costs["advised"], "the original layout", costs["original"], MIN_RATIO, answers)
    yield replace(row, measure="time of the program")
