"""Adds to a perfdata.Recording the chunks that carry dumps and maps, as docs/internals/formats.md lays them out."""
from devkit.perfdata import padded

FINISHED_INIT, TIME_CONV = 82, 79
FOLLOWED, PROCESS, SOURCE, PIECE, CLOCK_POINT = range(8, 13)
COPY_LIMIT, TIMED_FUNCTIONS, CALLS, MANAGED_FUNCTION, COMMAND_LINE = 17, 28, 29, 57, 70
KERNEL_SYMBOLS, HEAP_PROCESS, HEAP_BLOCKS = 49, 88, 89
BEGUN, SEEN, ENDED, LEFT = range(4)
DUMP, MAP = range(2)
CONTINUES, RESTARTS = 1, 2


def zstd_frame(data):
    """One frame that states its size, of a single block that is not compressed."""
    return b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little") + (len(data) << 3 | 1).to_bytes(3, "little") + data


def add_chunk(recording, kind, contents):
    header = b"sonde\0\0\0" + recording.pack("HHI", kind, 1, len(contents))
    recording.tool_record(FINISHED_INIT, padded(header + contents))


class Chunks:
    def __init__(self, recording):
        self.recording = recording
        self.pack = recording.pack
        self.sources = 0
        self.add(FOLLOWED, b"")

    def add(self, kind, contents):
        add_chunk(self.recording, kind, contents)

    def process(self, pid, state, time, inner_pid=None, user=0):
        self.add(PROCESS, self.pack("QiiII", time, pid, inner_pid or pid, state, user))

    def source(self, kind, pid, path, born, since):
        """Returns its number."""
        self.add(SOURCE, self.pack("IIiI4Q", self.sources, kind, pid, 0, born, since, 0, 0) + f"{path}\0".encode())
        self.sources += 1
        return self.sources - 1

    def packed_piece(self, source, packed, time, flags=0):
        self.add(PIECE, self.pack("IIQ", source, flags, time) + packed)

    def piece(self, source, data, time, flags=0):
        self.packed_piece(source, zstd_frame(data), time, flags)

    def line(self, source, name, address, size, earliest, latest, code=b""):
        entry = self.pack("4QII", earliest, latest, address, size, len(name), len(code))
        self.piece(source, entry + name.encode() + code, latest)

    def clock_point(self, time, monotonic, counter):
        self.add(CLOCK_POINT, self.pack("3Q", time, monotonic, counter))
