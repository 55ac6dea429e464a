"""Constructed recordings of a runtime's frames."""
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Record, Recording, Sample
from helpers import jit_chunks

PID = 2**22 + 9
CODE, KERNEL = 0x7f0000001000, 0xffffffff81000000
HEAD, FUNCTION, AFTER = 0x736f6e646501 << 16, 2 << 60, 3 << 60


class Managed(Recording):
    """A frame is (symbol, line), and a stack reads from its outermost frame in."""

    def __init__(self, stacks=True, comm="app"):
        super().__init__([Event(sample_type=BASIC | (Sample.CALLCHAIN if stacks else 0), period=1000)])
        self.functions, self.tail, self.now = {}, b"", 100
        self.comm(PID, comm, time=1)
        self.mmap2(PID, CODE - 0x1000, 0x100000, "//anon", prot="rwx", time=2)

    def tool_record(self, type, body=b"", misc=0):
        super().tool_record(type, body + (self.tail if type == Record.SAMPLE else b""), misc)

    def declare(self, symbol, language="python", file=None, first_line=0, pid=0):
        if symbol not in self.functions:
            file = symbol.split(":", 3)[-1] if file is None else file
            contents = self.pack("IiII", len(self.functions), pid, first_line, symbol.startswith("["))
            contents += f"{language}\0{symbol}\0{'' if symbol.startswith('[') else file}\0".encode()
            jit_chunks.add_chunk(self, jit_chunks.MANAGED_FUNCTION, contents)
            self.functions[symbol] = len(self.functions)
        return self.functions[symbol]

    def add(self, count, *frames, native=(CODE,), tid=PID, period=1000):
        words = [FUNCTION | self.declare(symbol) << 32 | line for symbol, line in reversed(frames)]
        self.tail = self.words([HEAD, AFTER | len(native), *words]) if frames else b""
        for _ in range(count):
            self.now += period
            self.sample(PID, native[0], time=self.now, tid=tid, period=period,
                        callchain=[*([] if native[0] == KERNEL else [CONTEXT_USER]), *native])
