"""Reads the screen of `report --summary`, and holds it to its size."""
import re
import shlex
import unicodedata
from typing import NamedTuple

from helpers import support

ROW = re.compile(r" +(?P<share>[\d.]+)%(?: +(?P<amount>[\d.]+ (?:[nµm]?s|[kKMG]?i?B)))?  (?P<name>\S.*?)"
                 r"(?:  +(?P<place>\S+)(?:  +(?P<source>.*))?)?")


class Row(NamedTuple):
    share: float
    amount: str
    name: str
    place: str
    source: str
    detail: str


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in line)


class Summary:
    def __init__(self, sonde, *arguments, **options):
        self.sonde = sonde
        output = sonde("report", "--summary", *arguments, **options).stdout
        self.text = output[output.index("Summary of "):]
        lines = self.text.splitlines()
        assert len(lines) <= 50 and max(map(columns, lines)) <= 120, self.text
        assert not re.search(r"[\0-\t\v-\x1f\x7f]", self.text), self.text
        self.heading, *self.parts, self.advice = self.text.rstrip("\n").split("\n\n")
        self.commands = re.findall(r"^  (\S(?:.*\\\n)*.*)", self.advice, re.M)
        assert self.advice.startswith("Next, ") and self.commands, self.text

    def part(self, title):
        found = [part for part in self.parts if part.startswith(title)]
        assert found, self.text
        return found[0]

    def rows(self, title="Hottest own functions"):
        lines = self.part(title).splitlines()[1:]
        return [Row(float(row["share"]), row["amount"], row["name"], row["place"], row["source"],
                    below.strip() if below.startswith(" " * 9) else "")
                for line, below in zip(lines, [*lines[1:], ""])
                if not line.startswith(" " * 9) and (row := ROW.fullmatch(line))]

    @property
    def owners(self):
        line = re.search(r"^Own code.*", self.heading, re.M)[0]
        return {name.lower(): float(share) for name, share in re.findall(r"(\w[\w ]*) ([\d.]+)%", line)}

    @property
    def path(self):
        return " ".join(self.part("Hottest path").split()[2:])

    def words(self, index):
        """Of a command, after the program's name."""
        return shlex.split(self.commands[index].replace("\\\n", ""))[1:]

    def paste(self, word="", **options):
        """Runs the first command that has `word` in a shell, and returns its output."""
        found = [command for command in self.commands if word in command]
        assert found, self.text
        return support.Runner(["bash", "-c"], self.sonde.directory, self.sonde.home)(found[0], **options).stdout
