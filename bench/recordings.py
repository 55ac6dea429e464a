"""The recordings that the readers are timed on. perf makes them, so that sonde reads no file of its own design."""
from collections.abc import Callable
from pathlib import Path

import programs
from workspace import Command, kept, run_cacheless

PERF_RECORD = ["perf", "record", "--no-bpf-event", "-o", "perf.data"]


def recording(name: str, hertz: int, flags: Command, workload: Callable[[], Command]) -> Path:
    def record(directory: Path) -> None:
        run_cacheless([*PERF_RECORD, "-e", "cpu-clock", "-F", str(hertz), *flags, "--", *workload()], directory)

    return kept(f"recording-{name}", record) / "perf.data"


def frame_pointer() -> Path:
    """About 1,000,000 samples of SQLite."""
    return recording("fp", 20_000, ["-g"], lambda: [programs.sqlite(frame_pointers=True), "seconds", "50"])


def dwarf() -> Path:
    """About 40,000 samples of SQLite without frame pointers, each with 8 KB of stack."""
    return recording("dwarf", 2_000, ["--call-graph", "dwarf"],
                     lambda: [programs.sqlite(frame_pointers=False), "seconds", "20"])


def node() -> Path:
    """The TypeScript compiler, with thousands of JIT functions. The jitdump lies beside the recording."""
    return recording("node", 15_000, ["-g", "-k", "mono"], programs.typescript_compilation)
