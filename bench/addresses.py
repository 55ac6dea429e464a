"""`mem` and `sharing` beside sonde's own flat report. A ratio of 0.5 means twice the report's time."""
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import programs
from answers import Verdict
from measure import Settings, median_costs
from recordings import recording
from table import Row, time_row
from workspace import ROOT, SONDE, Command, kept, run_cacheless, run_step

FLAGS = ["--all-user", "-d", "--intr-regs"]
MIN_ADDRESSES = 1_000_000
MIN_RATIO = 0.5


def counters() -> Path:
    def build(directory: Path) -> None:
        run_step(["gcc", "-O2", "-g", ROOT / "tests" / "programs" / "sharing.c", "-o", "sharing"], directory)

    return kept("counters", build) / "sharing"


def rows_for(name: str, path: Path, contended: bool, settings: Settings) -> Iterator[Row]:
    found = json.loads(run_cacheless([SONDE, "sharing", "--format", "json", "-i", path]))
    answers = Verdict(found["addressed"] >= MIN_ADDRESSES and bool(found["lines"]) == contended,
                      f"{found['addressed']:,} addresses, {len(found['lines'])} contended lines")
    commands: dict[str, Command] = {"report": [SONDE, "report", "--stdio", "--no-children", "-g", "none", "-i", path],
                                    "mem": [SONDE, "mem", "-i", path], "sharing": [SONDE, "sharing", "-i", path]}
    costs = median_costs(commands, settings)
    for command in "mem", "sharing":
        row = time_row(costs[command], "sonde's flat report", costs["report"], MIN_RATIO, answers)
        yield replace(row, measure=f"time of {command}, {name}")


def memory(settings: Settings) -> Iterator[Row]:
    """mem and sharing on over 1,000,000 decoded addresses: of SQLite, and of two threads on one cache line"""
    queries = recording("addresses", 25_000, FLAGS, lambda: [programs.sqlite(frame_pointers=False), "seconds", "100"])
    yield from rows_for("SQLite", queries, False, settings)
    contention = recording("contention", 25_000, FLAGS, lambda: [counters(), "adjacent", "global", "25000"])
    yield from rows_for("one line", contention, True, settings)
