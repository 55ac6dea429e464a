"""The cases that watch: what `top` costs beside `perf top`, and its memory on a Node that keeps compiling."""
import fcntl
import os
import re
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import programs
from answers import Verdict
from measure import Cost, Settings, median_cost
from perfs import perfs
from table import Row, duration, memory_rows
from workspace import ROOT, SONDE, Command, Unavailable, cacheless_environment, progress, scratch_directory, spell

SECONDS = 20
HOTTEST = b"sqlite3VdbeExec"
# sonde always takes stacks, so that callers can be shown. perf takes them only with -g, by frame pointers.
SONDE_TOP: Command = [SONDE, "top", "--call-graph", "fp"]
PERF_JOBS = ("top", "top -g")
COMPILING: Command = ["node", "--expose-gc", "--always-sparkplug", ROOT / "tests" / "programs" / "v8" / "churn.js"]
HALF_SECONDS = 30
LOOKS_PER_SECOND = 4
# These make a minute hold as many restarts as some hours do at the defaults.
HASTENED: Command = ["-F", "10000", "-d", "1", "--max-growth", "4"]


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
    tools = {"sonde": SONDE_TOP} | {f"{name} {job}": [*perf, *job.split(), "--no-bpf-event"]
                                    for job in PERF_JOBS for name, perf in perfs().items()}
    watches: dict[str, list[Watch]] = {name: [] for name in tools}
    workload: Command = [programs.sqlite(frame_pointers=True), "seconds", "100000"]
    with subprocess.Popen(workload, stdout=subprocess.DEVNULL) as target:
        try:
            for run in range(settings.runs):
                progress(f"run {run + 1} of {settings.runs}: {', '.join(tools)}")
                for name, tool in tools.items():
                    watches[name].append(watch(tool, target.pid))
        finally:
            target.kill()
    costs = {name: median_cost([Cost(run.cpu_seconds, run.megabytes) for run in runs])
             for name, runs in watches.items()}
    seconds = {name: cost.seconds for name, cost in costs.items()}
    peers = [min((f"{name} {job}" for name in perfs()), key=lambda peer: seconds[peer]) for job in PERF_JOBS]
    for peer in peers:
        alike = all(run.showed_hottest for run in watches["sonde"] + watches[peer])
        yield Row("CPU time", duration(costs["sonde"]), peer, duration(costs[peer]),
                  f"{seconds[peer] / seconds['sonde']:.3g}x", Verdict(seconds["sonde"] < seconds[peer], "less"),
                  Verdict(alike, f"{HOTTEST.decode()} on both screens"))
    yield from memory_rows(costs["sonde"], peers[0], costs[peers[0]])


def anonymous_megabytes(pid: int) -> float:
    """What a process and its children hold now."""
    own = sum(map(int, re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())))
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return own * 1024 / 1e6 + sum(anonymous_megabytes(int(child)) for child in children)


def peak_of_half(process: subprocess.Popen[bytes]) -> float:
    peak = 0.0
    for _ in range(HALF_SECONDS * LOOKS_PER_SECOND):
        time.sleep(1 / LOOKS_PER_SECOND)
        if process.poll() is not None:
            raise Unavailable("`sonde top` ended early")
        peak = max(peak, anonymous_megabytes(process.pid))
    return peak


def growth_row(measure: str, flags: Command, pid: int, limit: float | None = None) -> Row:
    progress(measure)
    with scratch_directory() as directory, open(directory / "tables", "w") as tables:
        with subprocess.Popen([SONDE, "top", *flags, "-p", str(pid)], cwd=directory, stdin=subprocess.DEVNULL,
                              stdout=tables, env=cacheless_environment(directory)) as process:
            try:
                first, second = peak_of_half(process), peak_of_half(process)
            finally:
                process.terminate()
        is_named = "Builtin:" in (directory / "tables").read_text()
    return Row(measure, f"{second:.1f} MB", "the first half", f"{first:.1f} MB", f"{second / first:.3g}x",
               Verdict(second <= limit * first, f"at most {limit:g}x") if limit else None,
               Verdict(is_named, "generated code has names"))


def top_node(settings: Settings) -> Iterator[Row]:
    """the peak memory of top and its recorder in the second half of a minute, on a Node that keeps compiling"""
    with subprocess.Popen(COMPILING, stdout=subprocess.DEVNULL) as target:
        try:
            yield growth_row("at the defaults", [], target.pid)
            yield growth_row(f"with `{spell(HASTENED)}`", HASTENED, target.pid, 1.1)
        finally:
            target.kill()
