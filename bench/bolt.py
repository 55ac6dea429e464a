"""What a recording without branch records is worth to BOLT: the steps of docs/guides/pgo.md, with sonde as perf."""
import os
from collections.abc import Iterator
from pathlib import Path

import programs
from measure import Settings
from runtimes import ROUNDS_PER_RUN, spread
from table import Row
from turns import CPU_TIMED, extra_costs
from workspace import SONDE, run_cacheless, scratch_directory

# Debian 12 has the first, and 13 the second. Under a name such as perf2bolt-16, it acts as llvm-bolt.
BOLT = Path("/usr/lib/llvm-16/bin" if Path("/usr/lib/llvm-16/bin/perf2bolt").exists() else "/usr/lib/llvm-19/bin")
TRAINING, WORK = ("seconds", "10"), ("rounds", "15")
LAYOUT = ("-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions")


def optimised(program: Path, directory: Path) -> Path:
    (directory / "perf").symlink_to(SONDE)
    run_cacheless([SONDE, "record", "--all-user", "--", program, *TRAINING], directory)
    run_cacheless(["env", f"PATH={directory}:{os.environ['PATH']}", BOLT / "perf2bolt", "-nl", "-p", "perf.data",
                   "-o", "fdata", program], directory)
    run_cacheless([BOLT / "llvm-bolt", program, "-o", "optimised", "-data", "fdata", *LAYOUT], directory)
    return directory / "optimised"


def bolt(settings: Settings) -> Iterator[Row]:
    """SQLite as BOLT lays it out from sonde's samples, against the same as GCC left it"""
    before = programs.sqlite_with("sqlite-relocs", "-Wl,--emit-relocs")
    with scratch_directory() as directory:
        builds = {"original": before, "original again": before, "optimised": optimised(before, directory)}
        costs = extra_costs({name: [*CPU_TIMED, program, *WORK] for name, program in builds.items()},
                            ROUNDS_PER_RUN * settings.runs)
    yield Row("the change in SQLite's CPU time", spread(costs["optimised"]), "the original, against itself",
              spread(costs["original again"]))
