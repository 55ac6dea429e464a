"""Reads what `sonde help --format json` prints."""
import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Option:
    value: str  # none, required, optional, or attached: optional and in the same word
    negatable: bool
    group: str
    help: str
    letter: str = ""
    name: str = ""
    value_name: str = ""

    @property
    def flags(self) -> list[str]:
        """Every spelling but the abbreviations."""
        flags = [f"-{self.letter}"] if self.letter else []
        flags += [f"--{self.name}"] if self.name else []
        return flags + ([f"--no-{self.name}"] if self.negatable else [])


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    about: str
    manual: str
    usage: str
    words_start_command: bool
    options: list[Option]
    examples: list[dict[str, str]]
    perf_only: list[str]


def read(path: Path) -> tuple[str, list[Command]]:
    """sonde's version, and its commands."""
    description = json.loads(path.read_text(encoding="utf-8"))
    commands = [Command(**(command | {"options": [Option(**option) for option in command["options"]]}))
                for command in description["commands"]]
    return description["version"], commands
