"""Wall time and peak memory of commands, each run in a new directory with an empty HOME."""
import os
import select
import signal
import statistics
import subprocess
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from workspace import Command, Unavailable, cacheless_environment, progress, scratch_directory, spell

RIVAL_MARGIN = 1.5


@dataclass(frozen=True)
class Settings:
    runs: int
    timeout: float


@dataclass(frozen=True)
class Cost:
    """A command that was stopped at the timeout has no peak, and its seconds are a lower bound.

    Of several runs it has the medians, and the seconds of the fastest and the slowest.
    """
    seconds: float
    megabytes: float | None
    extremes: tuple[float, float] | None = None

    @property
    def finished(self) -> bool:
        return self.megabytes is not None


def ends_within(process: "subprocess.Popen[bytes]", timeout: float) -> bool:
    """Popen.wait with a timeout polls, which would add up to 50 ms."""
    handle = os.pidfd_open(process.pid)
    try:
        return bool(select.select([handle], [], [], timeout)[0])
    finally:
        os.close(handle)


def measure(command: Command, timeout: float) -> Cost:
    with scratch_directory() as directory, open(directory / "stderr", "w+", errors="replace") as stderr:
        # A child of Python starts with Python's peak as its own. A child of GNU time starts with a megabyte.
        timed: Command = ["/usr/bin/time", "--format=%M", "--output=peak", *command]
        start = time.perf_counter()
        process = subprocess.Popen(timed, cwd=directory, env=cacheless_environment(directory), start_new_session=True,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=stderr)
        ended = False
        try:
            ended = ends_within(process, timeout)
            seconds = time.perf_counter() - start
        finally:
            if not ended:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if not ended:
            return Cost(timeout, None)
        if process.returncode:
            stderr.seek(0)
            raise Unavailable(f"`{spell(command)}` failed: {stderr.read().strip()[-500:]}")
        return Cost(seconds, int((directory / "peak").read_text()) * 1024 / 1e6)


def median_costs(commands: Mapping[str, Command], settings: Settings, rivals: Collection[str] = ()) -> dict[str, Cost]:
    """The commands take turns, so that a change in the machine's speed falls on all. A timeout is not repeated.

    Only the fastest of the `rivals` matters. So one whose first run takes RIVAL_MARGIN times as long as another's is
    stopped there, or not repeated.
    """
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for run in range(settings.runs):
        progress(f"run {run + 1} of {settings.runs}: {', '.join(commands)}")
        for name, command in commands.items():
            firsts = [costs[rival][0].seconds for rival in rivals if costs[rival] and name in rivals]
            limit = min([settings.timeout, *(RIVAL_MARGIN * seconds for seconds in firsts)])
            if not run:
                costs[name].append(measure(command, limit))
            elif all(cost.finished for cost in costs[name]) and costs[name][0].seconds <= limit:
                costs[name].append(measure(command, settings.timeout))
    return {name: median_cost(runs) for name, runs in costs.items()}


def median_cost(runs: list[Cost]) -> Cost:
    peaks = [cost.megabytes for cost in runs if cost.megabytes is not None]
    if not peaks:
        return runs[0]
    seconds = [cost.seconds for cost in runs]
    extremes = (min(seconds), max(seconds)) if len(runs) > 1 else None
    return Cost(statistics.median(seconds), statistics.median(peaks), extremes)
