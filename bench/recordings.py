"""The recordings that the readers are timed on. perf makes them, so that sonde reads no file of its own design."""
from collections.abc import Callable
from pathlib import Path

import programs
from answers import perf_sample_count
from workspace import Command, kept, run_cacheless, scratch_directory

RECORD = ["record", "--no-bpf-event", "-o", "perf.data"]
JIT_FLAGS = ["-g", "-k", "mono"]
TRIAL_SECONDS = 10  # a first guess at a workload's CPU seconds


def record(directory: Path, hertz: int, flags: Command, workload: Command) -> Path:
    run_cacheless(["perf", *RECORD, "-e", "cpu-clock", "-F", str(hertz), *flags, "--", *workload], directory)
    return directory / "perf.data"


def recording(name: str, hertz: int, flags: Command, workload: Callable[[], Command]) -> Path:
    return kept(f"recording-{name}", lambda directory: record(directory, hertz, flags, workload())) / "perf.data"


def sized_recording(name: str, samples: int, flags: Command, workload: Callable[[], Command]) -> Path:
    """For a fixed piece of work, whose time depends on the machine. A trial gives the rate."""
    def make(directory: Path) -> None:
        hertz = samples // TRIAL_SECONDS
        with scratch_directory() as trial:
            taken = perf_sample_count(record(trial, hertz, flags, workload()))
        record(directory, hertz * samples // max(1, taken), flags, workload())

    return kept(f"recording-{name}", make) / "perf.data"


def frame_pointer() -> Path:
    """About 1,000,000 samples of SQLite."""
    return recording("fp", 20_000, ["-g"], lambda: [programs.sqlite(frame_pointers=True), "seconds", "50"])


def dwarf() -> Path:
    """About 40,000 samples of SQLite without frame pointers, each with 8 KB of stack."""
    return recording("dwarf", 2_000, ["--call-graph", "dwarf"],
                     lambda: [programs.sqlite(frame_pointers=False), "seconds", "20"])


def node() -> Path:
    """About 184,000 samples of the TypeScript compiler. Its jitdump lies beside the recording."""
    return sized_recording("node", 184_000, JIT_FLAGS, programs.typescript_compilation)


def node_short() -> Path:
    """About 60,000 samples of the same compilation, so that reading its code weighs more."""
    return sized_recording("node-short", 60_000, JIT_FLAGS, programs.typescript_compilation)


def compiler() -> Path:
    """About 20,000 samples of HotSpot's optimising compiler, each with 16 KB of stack."""
    return sized_recording("compiler", 20_000, ["--call-graph", "dwarf,16384"], programs.hotspot_compilation)
