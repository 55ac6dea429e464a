"""Constructed recordings in which a stack is a list of names, outermost first. The names come from a jitdump."""
from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Feature, Recording, Sample

WITH_STACKS = BASIC | Sample.CALLCHAIN | Sample.IDENTIFIER
CPU_CLOCK = Event(sample_type=WITH_STACKS, period=250000)
OFF_CPU = Event("offcpu-time", config=3, sample_type=WITH_STACKS)
PID = 7
CODE = 0x10000000


class NamedStacks:
    def __init__(self, path, events=(CPU_CLOCK,), comm="app", host="host"):
        self.path = path
        self.dump = Jitdump(PID)
        self.addresses = {}
        self.time = 10**9
        self.recording = Recording(list(events))
        self.recording.features[Feature.HOSTNAME] = self.recording.string(host)
        self.recording.comm(PID, comm, exec=True, time=1)
        self.recording.mmap2(PID, CODE, 1 << 20, "//anon", prot="rwx", time=2)
        self.directory = path.with_name(f"jit-{path.name}")
        self.dump.announce(self.recording, str(self.directory / f"jit-{PID}.dump"), time=3)

    def address(self, name):
        if name not in self.addresses:
            self.addresses[name] = self.dump.load(name, CODE + 64 * len(self.addresses), 32, time=4).address
        return self.addresses[name] + 8

    def add(self, stack, count=1, **fields):
        """The `count` samples share one time."""
        chain = [self.address(name) for name in reversed(stack)]
        self.recording.sample(PID, chain[0], time=self.time, callchain=[CONTEXT_USER, *chain], **fields)
        self.recording.records[-1:] = self.recording.records[-1:] * count
        self.time += 10**6
        return self

    def write(self):
        self.directory.mkdir(exist_ok=True)
        self.dump.write(self.directory)
        return self.recording.write(self.path)
