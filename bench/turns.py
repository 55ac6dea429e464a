"""Compares commands by letting them take short turns, so that each meets the same changes in the machine's speed.

A command says what counts. It leaves either CPU times in the file `seconds`, or in the file `span` the times of day at
which its work began and ended, of which only its own turns count.
"""
import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workspace import Command, Unavailable, cacheless_environment, progress, scratch_directory, spell

TURN_SECONDS = 0.05
CPU_TIMED: Command = ["/usr/bin/time", "--format=%U %S", "--output=seconds"]
SPANNED: Command = ["sh", "-c", 'date +%s.%N >span && "$@" && date +%s.%N >>span', "sh"]


@dataclass
class Player:
    command: Command
    directory: Path
    process: subprocess.Popen[bytes] | None = None
    turns: list[tuple[float, float]] = field(default_factory=list)

    def has_ended(self) -> bool:
        return self.process is not None and self.process.returncode is not None

    def signal(self, number: int) -> None:
        if self.process and not self.has_ended():
            os.killpg(self.process.pid, number)

    def take_turn(self, seconds: float) -> None:
        start = time.time()
        self.signal(signal.SIGCONT)
        if not self.process:
            with open(self.directory / "log", "wb") as log:
                self.process = subprocess.Popen(
                    self.command, cwd=self.directory, env=cacheless_environment(self.directory),
                    stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log, start_new_session=True)
        with open(os.pidfd_open(self.process.pid)) as end:
            select.select([end], [], [], seconds)
        self.signal(signal.SIGSTOP)
        self.turns.append((start, time.time()))
        if self.process.poll():
            raise Unavailable(f"`{spell(self.command)}` failed: {(self.directory / 'log').read_text()[-500:]}")

    def seconds(self) -> float:
        if (self.directory / "seconds").exists():
            return sum(map(float, (self.directory / "seconds").read_text().split()))
        first, last = map(float, (self.directory / "span").read_text().split())
        return sum(max(0.0, min(end, last) - max(start, first)) for start, end in self.turns)


def play(commands: list[Command], turn: float) -> list[float]:
    with contextlib.ExitStack() as stack:
        players = [Player(command, stack.enter_context(scratch_directory())) for command in commands]
        for player in players:
            stack.callback(player.signal, signal.SIGKILL)
        while waiting := [player for player in players if not player.has_ended()]:
            for player in waiting:
                player.take_turn(turn)
        seconds = [player.seconds() for player in players]
    return seconds


def extra_costs(commands: Mapping[str, Command], rounds: int, turn: float = TURN_SECONDS) -> dict[str, list[float]]:
    """For each command and round, by how many percent it took longer than the first command."""
    percents: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds):
        progress(f"round {number + 1} of {rounds}: {', '.join(commands)}")
        seconds = play(list(commands.values()), turn)
        for name, taken in zip(commands, seconds):
            percents[name].append(100 * (taken / seconds[0] - 1))
    return percents
