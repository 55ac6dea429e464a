"""Prints sonde beside perf and samply on recordings of real programs, as a Markdown table.

Programs and recordings are made on first use and kept in build/bench; delete it to make them again.
The exit status is 1 if a case could not run or the tools' answers differ. A missed target is only marked.
"""
import argparse
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

# For devkit/. The programs that are measured would inherit a PYTHONPATH.
sys.path.append(str(Path(__file__).resolve().parents[1]))

import addresses
import announcing
import bolt
import exporting
import floods
import heap
import injecting
import layout
import live
import many_cpus
import overhead
import reading
import runtimes
import scaling
import values
import waiting
import window
from measure import Settings
from perfs import perfs
from table import Row, heading_lines, row_line
from workspace import SONDE, Unavailable, progress, run_cacheless

CASES: dict[str, Callable[[Settings], Iterator[Row]]] = {
    case.__name__.replace("_", "-"): case
    for case in (reading.graph, reading.flat, reading.script, reading.dwarf, reading.compiler, reading.node,
                 reading.node_short, overhead.startup, overhead.slowdown, overhead.auto_size, overhead.auto_loss,
                 overhead.auto_slowdown, floods.loss_processes, floods.loss_threads, floods.loss_rate,
                 many_cpus.many_cpus, scaling.scaling,
                 announcing.announce, exporting.html, injecting.inject, live.top, live.top_node,
                 addresses.memory, heap.heap, heap.heap_malloc, layout.layout, bolt.bolt,
                 values.values_slowdown, values.values_strings, values.values_available,
                 runtimes.python, runtimes.javac, runtimes.eslint, waiting.wall, window.window, window.window_memory)}


def parse_arguments() -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="cases:\n" + "\n".join(f"  {name:18}{case.__doc__}" for name, case in CASES.items()))
    parser.add_argument("cases", nargs="*", metavar="CASE", help="the cases to run (default: all)")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="take the median of N runs (default: 3)")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS",
                        help="stop a timed command after this long (default: 60)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case '{unknown[0]}'; the cases are {', '.join(CASES)}")
    if arguments.runs < 1 or arguments.timeout <= 0:
        parser.error("--runs and --timeout must be positive")
    return arguments.cases or list(CASES), Settings(arguments.runs, arguments.timeout)


def conditions(settings: Settings) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(run_cacheless([*tool, "--version"]).strip() for tool in ([SONDE], *perfs().values()))
    return (f"{versions}, on {len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, "
            f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f} at the start.\n"
            f"Median of {settings.runs}, wall time, warm page cache, an empty HOME for every run.\n")


def run_case(name: str, settings: Settings) -> tuple[list[Row], bool]:
    """The rows of a case, and whether it ran to its end with answers that agree."""
    progress(f"case {name}")
    rows = []
    try:
        for row in CASES[name](settings):
            rows.append(row)
    except Unavailable as reason:
        return [*rows, Row(f"**not run**: {reason}")], False
    return rows, all(row.answers is None or row.answers.good for row in rows)


def main() -> int:
    names, settings = parse_arguments()
    try:
        lines = [conditions(settings), heading_lines()]
    except Unavailable as reason:
        progress(str(reason))
        return 1
    sound = True
    for name in names:
        rows, agreed = run_case(name, settings)
        lines += [row_line(name, row) for row in rows]
        sound &= agreed
    print("\n".join(lines))
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
