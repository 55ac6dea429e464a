"""Constructed samples of loads and stores on the global variables of a real program, which is not a PIE."""
import json
import os
import re
import subprocess

from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers import support

LOAD = 2 | 0x0a << 5 | 0x02 << 19
STORE = 4 | 0x0a << 5 | 0x01 << 19
PID = 7


def output_of(*command):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def build_go(tmp_path_factory, name):
    path = tmp_path_factory.mktemp("go") / name
    subprocess.run(["go", "build", "-o", path, support.PROGRAMS / f"layouts/{name}.go"], check=True,
                   env={**os.environ, "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache"})
    return path


class Program:
    def __init__(self, path):
        self.path = path
        self.symbols = {name.removeprefix("main."): int(address, 16)
                        for address, name in re.findall(r"^(\w+) \w (\S+)$", output_of("nm", path), re.MULTILINE)}
        self.segments = re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) (...)", output_of("readelf", "-lW", path))

    def account(self):
        """What it prints: {type: (address, size, {path: (first bit, bits)})}."""
        objects = re.findall(r"(\S+) (0x\w+) (\d+)\n((?:\t.*\n)*)", output_of(self.path))
        return {name: (int(address, 16), int(size), {path: (int(first), int(bits))
                                                     for path, first, bits in re.findall(r"(\S+) (\d+) (\d+)", rest)})
                for name, address, size, rest in objects}

    def record(self, directory, accesses, is_exact=False):
        """Each access is (address, LOAD or STORE), and may go on with a thread's number and a function.

        Only with `is_exact` does that function's first instruction give the access its size.
        """
        precise = Flag.PRECISE_SECOND if is_exact else Flag.PRECISE_FIRST
        made = Recording([Event("mem", 4, 0x1cd, sample_type=BASIC | Sample.ADDR | Sample.DATA_SRC | Sample.WEIGHT,
                                flags=Event.flags | Flag.MMAP_DATA | precise)])
        made.comm(PID, self.path.name, exec=True)
        made.fork(PID, PID, tid=PID + 1, parent_tid=PID, time=1)
        for offset, address, size, flags in self.segments:
            skew = int(address, 16) % 4096
            made.mmap2(PID, int(address, 16) - skew, int(size, 16) + skew, self.path, int(offset, 16) - skew,
                       "r-x" if "E" in flags else "rw-", time=1)
        for number, access in enumerate(accesses):
            address, source, thread, function = access + (0, "main")[len(access) - 2:]
            made.sample(PID, self.symbols[function], time=1000 + 1000 * number, tid=PID + thread, cpu=thread,
                        addr=address, data_src=source, weight=40 if source == LOAD else 0)
        return made.write(directory / "perf.data")


def layouts(sonde, *flags):
    """The types of `mem --layout` by name."""
    found = json.loads(sonde("mem", "--layout", "--format", "json", *flags).stdout)
    return {each["name"]: each for each in found["types"]}


def members(layout):
    return {member["path"]: member for member in layout["members"] if "path" in member}


def findings(layout):
    """Each is its kind, the paths of what it moves, and those of the others."""
    return [(finding["kind"], *([layout["members"][index]["path"] for index in finding[key]]
                                for key in ("members", "other_members"))) for finding in layout["findings"]]
