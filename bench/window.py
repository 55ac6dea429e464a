"""The flight recorder: what it costs a program at 100 Hz, and whether its memory is flat under churn."""
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import programs
from answers import Verdict, sonde_event
from measure import Settings
from overhead import ROUNDS
from runtimes import ROUNDS_PER_RUN, cost_row
from table import Row
from turns import SPANNED, extra_costs
from workspace import ROOT, SONDE, Command, Unavailable, cacheless_environment, progress, scratch_directory, spell

RECORD: Command = [SONDE, "record", "-g", "-F", "100", "--window", "5s", "-o", "perf.data", "--"]
SECONDS = 90
READINGS_IN_SECOND = 4
# The memory rises and falls with each segment, so peaks are compared.
GROWTH_PERCENT = 10
GROWTH_MEGABYTES = 1
CHURN: dict[str, Command] = {
    "short processes": ["sh", "-c", "while :; do awk 'BEGIN { while (i < 300000) i++ }'; /bin/true; /bin/true; done"],
    "Node compiling": ["node", ROOT / "bench" / "compiling.js"],
    "Node with a jitdump": ["node", "--perf-prof", ROOT / "bench" / "compiling.js"],
}


@dataclass(frozen=True)
class Flight:
    """`peaks` are the megabytes in each third of the run, and `cpu_percent` is of one CPU after the first."""
    peaks: list[float]
    cpu_percent: float
    samples: int


def megabytes_of(pid: int) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_in(pid: int, seconds: int) -> float:
    peak = 0.0
    for _ in range(seconds * READINGS_IN_SECOND):
        time.sleep(1 / READINGS_IN_SECOND)
        peak = max(peak, megabytes_of(pid))
    return peak


def fly(workload: Command, seconds: int) -> Flight:
    command = [*RECORD, *workload]
    progress(f"{seconds} s of {spell(workload)}")
    with scratch_directory() as directory, subprocess.Popen(
            command, cwd=directory, env=cacheless_environment(directory), stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL) as recorder:
        try:
            peaks = [peak_in(recorder.pid, seconds // 3)]
            start, used = time.monotonic(), cpu_seconds_of(recorder.pid)
            peaks += [peak_in(recorder.pid, seconds // 3) for _ in range(2)]
            percent = 100 * (cpu_seconds_of(recorder.pid) - used) / (time.monotonic() - start)
            if recorder.poll() is not None:
                raise Unavailable(f"`{spell(command)}` ended early")
        finally:
            recorder.send_signal(signal.SIGTERM)
        recorder.wait()
        return Flight(peaks, percent, sonde_event(directory / "perf.data")["samples"])


def answers_of(flight: Flight) -> Verdict:
    return Verdict(flight.samples > 0, f"{flight.samples:,} samples in the last window")


def window(settings: Settings) -> Iterator[Row]:
    """SQLite under a flight recorder with stacks at 100 Hz"""
    sqlite = programs.sqlite(frame_pointers=False)
    timed: Command = [*SPANNED, sqlite, "rounds", ROUNDS]
    costs = extra_costs({"nothing": timed, "sonde": [*RECORD, *timed]}, ROUNDS_PER_RUN * settings.runs)
    yield cost_row("workload's time", costs["sonde"], 1)
    flight = fly([sqlite, "seconds", "100000"], SECONDS // 3)
    yield Row("recorder's CPU time", f"{flight.cpu_percent:.2f}% of a CPU",
              target=Verdict(flight.cpu_percent <= 1, "at most 1%"), answers=answers_of(flight))


def window_memory(settings: Settings) -> Iterator[Row]:
    """that recorder's memory in each third of 90 s, while processes and JIT code come and go"""
    for name, workload in CHURN.items():
        flight = fly(workload, SECONDS)
        is_flat = flight.peaks[2] <= flight.peaks[1] * (1 + GROWTH_PERCENT / 100) + GROWTH_MEGABYTES
        peaks = ", ".join(f"{peak:.1f}" for peak in flight.peaks)
        yield Row(name, f"{peaks} MB; {flight.cpu_percent:.1f}% of a CPU", target=Verdict(is_flat, "flat"),
                  answers=answers_of(flight))
