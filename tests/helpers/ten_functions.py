"""Constructed recordings of tests/programs/ten_functions.c."""
import re
import subprocess

from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample

LOAD_ADDRESS = 0x400000
SECOND = 10**9


class App:
    """A recording in which a stack is a list of function numbers, innermost first."""

    def __init__(self, program, events=None):
        table = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
        self.starts = {int(number): int(start, 16) for start, number in re.findall(r"(\w+) T f(\d)$", table, re.M)}
        self.program = program
        self.recording = Recording(events or [Event(sample_type=BASIC | Sample.CALLCHAIN)])
        self.time = SECOND
        self.start(7, "app")

    def start(self, pid, comm):
        self.recording.comm(pid, comm, exec=True, time=1)
        self.recording.mmap2(pid, LOAD_ADDRESS, 0x2000, str(self.program), time=2)

    def sample(self, stack, pid=7, **fields):
        addresses = [self.starts[number] + 2 for number in stack]
        self.recording.sample(pid, addresses[0], time=self.time, callchain=[CONTEXT_USER, *addresses], **fields)
        self.time += SECOND

    def write(self, directory):
        self.recording.write(directory / "perf.data")
