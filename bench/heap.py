"""What --heap costs CPython, SQLite and a C++ compiler, beside heaptrack, and what it adds to a malloc and free."""
import statistics
from collections.abc import Iterator

import programs
from answers import Verdict
from measure import Settings
from runtimes import PYTHON, ROUNDS_PER_RUN, spread
from table import Row
from turns import SPANNED, extra_costs
from workspace import ROOT, SONDE, Command, Unavailable, kept, run_cacheless, run_step

RECORD: Command = [SONDE, "record", "--quiet", "--heap", "--"]
HEAPTRACK: Command = ["heaptrack", "--output", "heaptrack"]
MAX_PERCENT = 5
MAX_NANOSECONDS = 5


def cost_row(name: str, workload: Command, settings: Settings, wrapper: Command = ()) -> Row:
    """heaptrack follows no child, so `wrapper` goes around it, and its figure includes its own start and end."""
    ours = extra_costs({"nothing": [*wrapper, *workload], "sonde": [*RECORD, *wrapper, *workload]},
                       ROUNDS_PER_RUN * settings.runs)["sonde"]
    try:
        theirs = spread(extra_costs({"nothing": [*wrapper, *workload], "heaptrack": [*wrapper, *HEAPTRACK, *workload]},
                                    settings.runs)["heaptrack"])
    except Unavailable:
        theirs = "it fails"
    return Row(f"the time of {name}", spread(ours), "heaptrack", theirs,
               target=Verdict(statistics.median(ours) <= MAX_PERCENT, f"at most +{MAX_PERCENT}%"))


def heap(settings: Settings) -> Iterator[Row]:
    """CPython, SQLite and GCC's C++ compiler under --heap, beside heaptrack"""
    compiler = run_cacheless(["g++", "-print-prog-name=cc1plus"]).strip()
    source = kept("preprocessed", lambda directory: run_step(
        ["g++", "-E", ROOT / "bench" / "compiled.cpp", "-o", "compiled.ii"], directory)) / "compiled.ii"
    yield cost_row("CPython", PYTHON, settings)
    yield cost_row("SQLite", [programs.sqlite(frame_pointers=False), "rounds", "20"], settings, SPANNED)
    yield cost_row("cc1plus", [compiler, "-quiet", "-O2", "-fpreprocessed", source, "-o", "compiled.s"], settings,
                   SPANNED)


def heap_malloc(settings: Settings) -> Iterator[Row]:
    """a malloc and free that --heap does not sample"""
    build: Command = ["gcc", "-O2", ROOT / "bench" / "allocating.c", "-o", "allocating"]
    program = kept("allocating", lambda directory: run_step(build, directory)) / "allocating"
    pairs = [(float(run_cacheless([*RECORD, program])), float(run_cacheless([program])))
             for _ in range(ROUNDS_PER_RUN * settings.runs)]
    added = [ours - plain for ours, plain in pairs]
    yield Row("time added", f"{statistics.median(added):.1f} ns ({min(added):.1f} to {max(added):.1f})", "glibc alone",
              f"{statistics.median(plain for _, plain in pairs):.1f} ns",
              target=Verdict(statistics.median(added) <= MAX_NANOSECONDS, f"at most {MAX_NANOSECONDS} ns"))
