"""Builds jitdumps from the published layout. It shares nothing with sonde, and `perf inject` is its judge.

    dump = Jitdump(pid=7)
    hot = dump.load("hot", 0x7f0000001000, 64, time=10)
    dump.move(hot, 0x7f0000002000, time=20)
    dump.announce(recording, dump.write(directory), time=5)
"""
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devkit.perfdata import Recording, Text

MAGIC = 0x4A695444
LOAD, MOVE, DEBUG_INFO, CLOSE, UNWINDING_INFO = range(5)
X86_64, AARCH64 = 62, 183
MARKER_ADDRESS = 0x7EFF00000000


@dataclass
class Function:
    index: int
    address: int
    size: int


class Jitdump:
    """`order` is "<" or ">". A record's `pid` is by default the file's."""

    def __init__(self, pid: int, order: str = "<", machine: int = X86_64, flags: int = 0) -> None:
        self.pid = pid
        self.order = order
        self.loads = 0
        self.data = self.pack("6I2Q", MAGIC, 1, 40, machine, 0, pid, 0, flags)

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout, *values)

    def record(self, type: int, body: bytes, time: int) -> None:
        self.data += self.pack("IIQ", type, 16 + len(body), time) + body

    def load(self, name: str | bytes, address: int, code: bytes | int, time: int, pid: int | None = None) -> Function:
        """`code` is the function's bytes, or just their number."""
        code = b"\x90" * code if isinstance(code, int) else code
        name = name if isinstance(name, bytes) else name.encode()
        pid = pid or self.pid
        self.loads += 1
        self.record(LOAD, self.pack("II4Q", pid, pid, address, address, len(code), self.loads) + name + b"\0" + code,
                    time)
        return Function(self.loads, address, len(code))

    def move(self, function: Function, address: int, time: int, pid: int | None = None) -> Function:
        pid = pid or self.pid
        self.record(MOVE, self.pack("II5Q", pid, pid, address, function.address, address, function.size,
                                    function.index), time)
        return Function(function.index, address, function.size)

    def debug_info(self, address: int, lines: Sequence[tuple[int, str, int]], time: int) -> None:
        """(address, file, line) entries for the function at `address`, whose load comes next."""
        self.record(DEBUG_INFO, self.pack("QQ", address, len(lines)) + b"".join(
            self.pack("Qii", start, line, 0) + file.encode() + b"\0" for start, file, line in lines), time)

    def unwinding_info(self, data: bytes, header_size: int, time: int, mapped_size: int = 0) -> None:
        """.eh_frame and its header, for the function whose load comes next."""
        self.record(UNWINDING_INFO, self.pack("3Q", len(data), header_size, mapped_size) + data + bytes(-len(data) % 8),
                    time)

    def close(self, time: int) -> None:
        self.record(CLOSE, b"", time)

    def write(self, directory: Path) -> Path:
        path = directory / f"jit-{self.pid}.dump"
        path.write_bytes(self.data)
        return path

    def announce(self, recording: Recording, path: Text, time: int) -> None:
        """Adds to a perfdata.Recording the marker mapping through which readers find the dump."""
        recording.mmap2(self.pid, MARKER_ADDRESS, 4096, path, time=time)
