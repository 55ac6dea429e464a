"""What --wall costs a server that switches often."""
import os
from collections.abc import Iterator

from measure import Settings
from runtimes import ROUNDS_PER_RUN, cost_row
from table import Row
from turns import extra_costs
from workspace import ROOT, SONDE, Command, kept, run_step


def wall(settings: Settings) -> Iterator[Row]:
    """a server and its client with 20,000 context switches a second, under --wall"""
    build: Command = ["gcc", "-O2", "-g", "-pthread", ROOT / "bench" / "switching.c", "-o", "switching"]
    directory = kept("switching", lambda directory: run_step(build, directory))
    prefixes: dict[str, Command] = {"on any CPUs": [],
                                    "on one CPU": ["taskset", "-c", str(min(os.sched_getaffinity(0)))]}
    for place, prefix in prefixes.items():
        program: Command = [*prefix, directory / "switching"]
        server: Command = [*program, run_step(program, directory).strip()]
        costs = extra_costs({"nothing": server, "sonde": [SONDE, "record", "--wall", "--", *server]},
                            ROUNDS_PER_RUN * settings.runs)
        yield cost_row(f"its time for a request, {place}", costs["sonde"], 10)
