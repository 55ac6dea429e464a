"""What libsonde-jit costs the runtime that calls it."""
import statistics
from collections.abc import Iterator
from pathlib import Path

from answers import Verdict
from measure import Settings
from table import Row
from workspace import ROOT, SONDE, run_cacheless, run_step, scratch_directory

FUNCTIONS = 100_000
TARGET_MICROSECONDS = 3


def microseconds(program: Path, way: str) -> float:
    with scratch_directory() as directory:
        return int(run_cacheless([program, directory, str(FUNCTIONS), way])) / 1000


def loads_read_back(program: Path, way: str) -> int:
    with scratch_directory() as directory:
        run_cacheless([program, directory, str(FUNCTIONS), way])
        [dump] = directory.glob("jit-*.dump")
        return run_cacheless([SONDE, "script", "-i", dump]).count(" jit_load ")


def announce(settings: Settings) -> Iterator[Row]:
    """sonde_jit_load() of 256 bytes of code, against the one write() that any unbuffered writer needs"""
    with scratch_directory() as directory:
        program = directory / "announce"
        run_step(["gcc", "-O2", "-I", ROOT / "include", ROOT / "bench" / "announce.c",
                  SONDE.with_name("libsonde-jit.a"), "-o", program], directory)
        runs = [{way: microseconds(program, way) for way in ("name", "full", "write")} for _ in range(settings.runs)]
        floor = statistics.median(run["write"] for run in runs)
        for way, measure in ("name", "a function"), ("full", "with 8 lines and unwind tables"):
            cost, loads = statistics.median(run[way] for run in runs), loads_read_back(program, way)
            yield Row(measure, f"{cost:.2f} µs", "a bare write()", f"{floor:.2f} µs", f"{floor / cost:.3g}x",
                      Verdict(cost < TARGET_MICROSECONDS, f"under {TARGET_MICROSECONDS} µs"),
                      Verdict(loads == FUNCTIONS, f"{loads:,} of {FUNCTIONS:,} are in the dump"))
