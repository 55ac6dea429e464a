"""The two perfs that sonde is held against: the system's, and that of Debian unstable. The faster one counts."""
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from answers import Verdict
from measure import Cost, Settings, median_costs
from programs import unstable_perf
from table import Row, duration, memory_rows, time_row
from workspace import Command, run_cacheless


@dataclass(frozen=True)
class Race:
    """The costs of sonde's commands, and those of the perfs with the fastest first."""
    ours: dict[str, Cost]
    perfs: list[tuple[str, Cost]]


@functools.cache
def perfs() -> dict[str, Command]:
    """By name, such as "perf 6.1"."""
    def name(perf: Command) -> str:
        return re.sub(r"version (\d+\.\d+).*", r"\1", run_cacheless([*perf, "--version"]).strip())

    return {name(perf): perf for perf in (["perf"], unstable_perf())}


def each_perf(*words: str | Path) -> dict[str, Command]:
    return {name: [*perf, *words] for name, perf in perfs().items()}


def ranked(costs: Mapping[str, Cost]) -> Race:
    """A perf that was stopped comes after one that finished."""
    return Race({name: cost for name, cost in costs.items() if name not in perfs()},
                sorted(((name, costs[name]) for name in perfs()),
                       key=lambda entry: (not entry[1].finished, entry[1].seconds)))


def race(ours: Mapping[str, Command], theirs: Mapping[str, Command], settings: Settings) -> Race:
    """`theirs` has a command for each perf."""
    return ranked(median_costs({**ours, **theirs}, settings, rivals=theirs))


def race_rows(result: Race, job: str, target: float | None = None, answers: Verdict | None = None,
              memory_target: float | None = None, ours: str = "sonde") -> Iterator[Row]:
    """Time and memory against the faster perf. The slower one gets no ratio."""
    (name, cost), *slower = result.perfs
    yield time_row(result.ours[ours], f"{name} {job}", cost, target, answers)
    yield from (Row("time of the slower perf", "", f"{other} {job}", duration(its)) for other, its in slower)
    yield from memory_rows(result.ours[ours], f"{name} {job}", cost, memory_target)
