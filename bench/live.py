"""The case that watches: what `top` costs on a terminal, beside `perf top` on the same process."""
import fcntl
import os
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass

import programs
from answers import Verdict
from measure import Cost, Settings, median_cost
from table import Row, duration, memory_rows
from workspace import SONDE, Command, Unavailable, cacheless_environment, progress, scratch_directory, spell

SECONDS = 20
HOTTEST = b"sqlite3VdbeExec"
# sonde always takes stacks, so that callers can be shown. perf takes them only with -g, by frame pointers.
TOOLS: dict[str, Command] = {
    "sonde": [SONDE, "top", "--call-graph", "fp"],
    "perf top": ["perf", "top", "--no-bpf-event"],
    "perf top -g": ["perf", "top", "--no-bpf-event", "-g"],
}


@dataclass(frozen=True)
class Watch:
    cpu_seconds: float
    megabytes: float
    showed_hottest: bool


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    termios.tcsetwinsize(0, (50, 160))


def read_screen(terminal: int, seconds: float) -> bytes:
    """Ends early if the terminal's other side is closed."""
    drawn = b""
    end = time.monotonic() + seconds
    while select.select([terminal], [], [], max(0, end - time.monotonic()))[0]:
        try:
            drawn += os.read(terminal, 1 << 16)
        except OSError:
            break
    return drawn


def megabytes_of(pid: int) -> float:
    """The peaks of a process and of its children, added up."""
    with open(f"/proc/{pid}/status") as status, open(f"/proc/{pid}/task/{pid}/children") as children:
        own = sum(int(line.split()[1]) for line in status if line.startswith("VmHWM:"))
        return own * 1024 / 1e6 + sum(megabytes_of(int(child)) for child in children.read().split())


def watch(tool: Command, pid: int) -> Watch:
    command: Command = [*tool, "-F", "4000", "-p", str(pid)]
    ours, theirs = os.openpty()
    with scratch_directory() as directory, open(ours, "wb", buffering=0) as keyboard:
        process = subprocess.Popen(command, cwd=directory, env=cacheless_environment(directory) | {"TERM": "xterm"},
                                   stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
                                   preexec_fn=take_terminal)
        os.close(theirs)
        drawn = read_screen(ours, SECONDS)
        if process.poll() is not None:
            raise Unavailable(f"`{spell(command)}` ended early: {drawn.decode(errors='replace')[-300:]}")
        megabytes = megabytes_of(process.pid)
        keyboard.write(b"q")
        read_screen(ours, 5)
        os.killpg(process.pid, signal.SIGKILL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    return Watch(usage.ru_utime + usage.ru_stime, megabytes, HOTTEST in drawn)


def top(settings: Settings) -> Iterator[Row]:
    """the CPU time and memory of watching SQLite at 4 kHz on a terminal, for 20 s"""
    watches: dict[str, list[Watch]] = {name: [] for name in TOOLS}
    workload: Command = [programs.sqlite(frame_pointers=True), "seconds", "100000"]
    with subprocess.Popen(workload, stdout=subprocess.DEVNULL) as target:
        try:
            for run in range(settings.runs):
                progress(f"run {run + 1} of {settings.runs}: {', '.join(TOOLS)}")
                for name, tool in TOOLS.items():
                    watches[name].append(watch(tool, target.pid))
        finally:
            target.kill()
    costs = {name: median_cost([Cost(run.cpu_seconds, run.megabytes) for run in runs])
             for name, runs in watches.items()}
    seconds = {name: cost.seconds for name, cost in costs.items()}
    for peer in list(TOOLS)[1:]:
        alike = all(run.showed_hottest for run in watches["sonde"] + watches[peer])
        yield Row("CPU time", duration(costs["sonde"]), peer, duration(costs[peer]),
                  f"{seconds[peer] / seconds['sonde']:.3g}x", Verdict(seconds["sonde"] < seconds[peer], "less"),
                  Verdict(alike, f"{HOTTEST.decode()} on both screens"))
    yield from memory_rows(costs["sonde"], "perf top", costs["perf top"])
