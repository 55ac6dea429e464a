"""The cases that record: what recording costs in start-up, in the workload's time, and in bytes and samples."""
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import programs
from answers import Verdict, sonde_event
from measure import Settings
from perfs import each_perf, perfs, race, race_rows
from recordings import RECORD
from table import Row, size_row
from workspace import SONDE, Command, Unavailable, progress, run_cacheless, scratch_directory

ROUNDS = "15"  # of the SQLite workload: a second or two
# A few percent drown in the noise of a shared machine. That only ever adds time, so the fastest of more runs counts.
MORE_RUNS = 3
SONDE_RECORD: Command = [SONDE, "record", "-o", "perf.data"]
AUTO: Command = [*SONDE_RECORD, "-F", "1000", "--call-graph", "auto", "--"]
AUTO_SLOWDOWN_PERCENT = 3


@dataclass(frozen=True)
class Outcome:
    """Of one recording. `whole` is the percentage of samples whose stack reaches main."""
    megabytes: float
    samples: int
    lost: int
    whole: float


def record(command: Command) -> Outcome:
    with scratch_directory() as directory:
        run_cacheless(command, directory)
        event = sonde_event(directory / "perf.data")
        in_main = sum(row["total_samples"] for row in event["rows"] if row["symbol"] == "main")
        return Outcome((directory / "perf.data").stat().st_size / 1e6, event["samples"], event["lost"],
                       100 * in_main / max(1, event["samples"]))


def workload_seconds(recorders: Mapping[str, Command], workload: Command, settings: Settings) -> dict[str, float]:
    """The workload's own best wall time under each recorder, without the recorder's start and end."""
    times: dict[str, list[float]] = {name: [] for name in recorders}
    for run in range(MORE_RUNS * settings.runs):
        progress(f"run {run + 1} of {MORE_RUNS * settings.runs}: {', '.join(recorders)}")
        for name, recorder in recorders.items():
            with scratch_directory() as directory:
                run_cacheless([*recorder, "/usr/bin/time", "--format=%e", "--output=seconds", *workload], directory)
                times[name].append(float((directory / "seconds").read_text()))
                if recorder and not sonde_event(directory / "perf.data")["samples"]:
                    raise Unavailable(f"the recording by {name} holds no samples")
    return {name: min(seconds) for name, seconds in times.items()}


def slowdown_row(ours: float, peer: str, theirs: float, target: Verdict | None) -> Row:
    change = f"{100 * (ours / theirs - 1):+.1f}%"
    return Row("workload's time", f"{ours:.2f} s", peer, f"{theirs:.2f} s", change, target)


def startup(settings: Settings) -> Iterator[Row]:
    """`record -- true`"""
    result = race({"sonde": [*SONDE_RECORD, "--", "true"]}, each_perf(*RECORD, "--", "true"), settings)
    yield from race_rows(result, "record --no-bpf-event", 8)


def slowdown(settings: Settings) -> Iterator[Row]:
    """SQLite while it is recorded with frame pointers at 4 kHz"""
    flags = ["-F", "4000", "--call-graph", "fp", "--"]
    seconds = workload_seconds({"nothing": [], "sonde": [*SONDE_RECORD, *flags], **each_perf(*RECORD, *flags)},
                               [programs.sqlite(frame_pointers=True), "rounds", ROUNDS], settings)
    perf = min(perfs(), key=lambda name: seconds[name])
    yield slowdown_row(seconds["sonde"], f"under {perf}", seconds[perf],
                       Verdict(seconds["sonde"] <= seconds[perf], "no slower"))
    yield slowdown_row(seconds["sonde"], "not recorded", seconds["nothing"], None)


def auto_size(settings: Settings) -> Iterator[Row]:
    """the file of --call-graph auto against that of --call-graph dwarf, for SQLite at 1 kHz"""
    workload: Command = [programs.sqlite(frame_pointers=False), "seconds", "5"]
    auto = record([*AUTO, *workload])
    dwarf = record([*SONDE_RECORD, "-F", "1000", "--call-graph", "dwarf", "--", *workload])
    alike = abs(auto.samples - dwarf.samples) <= 0.1 * dwarf.samples and auto.whole >= dwarf.whole - 1
    answers = Verdict(alike, f"{auto.whole:.1f}% of {auto.samples:,} stacks reach main, "
                             f"against {dwarf.whole:.1f}% of {dwarf.samples:,}")
    yield replace(size_row("file size", auto.megabytes, "--call-graph dwarf", dwarf.megabytes, 20), answers=answers)


def auto_loss(settings: Settings) -> Iterator[Row]:
    """the samples that --call-graph auto loses at 1 kHz, with a copy of SQLite on every core"""
    copies = '"$1" seconds 5 & ' * len(os.sched_getaffinity(0)) + "wait"
    outcomes = [record([*AUTO, "sh", "-c", copies, "sh", programs.sqlite(frame_pointers=False)])
                for _ in range(settings.runs)]
    lost, samples = sum(outcome.lost for outcome in outcomes), sum(outcome.samples for outcome in outcomes)
    whole = min(outcome.whole for outcome in outcomes)
    yield Row("samples lost", f"{lost:,} of {lost + samples:,}", target=Verdict(samples > 0 and lost == 0, "none"),
              answers=Verdict(whole >= 95, f"{whole:.1f}% of stacks reach main"))


def auto_slowdown(settings: Settings) -> Iterator[Row]:
    """SQLite under --call-graph auto at 1 kHz, with a core free"""
    seconds = workload_seconds({"nothing": [], "sonde": AUTO},
                               [programs.sqlite(frame_pointers=False), "rounds", ROUNDS], settings)
    met = seconds["sonde"] <= seconds["nothing"] * (1 + AUTO_SLOWDOWN_PERCENT / 100)
    yield slowdown_row(seconds["sonde"], "not recorded", seconds["nothing"],
                       Verdict(met, f"at most +{AUTO_SLOWDOWN_PERCENT}%"))
