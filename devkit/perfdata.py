"""Builds perf.data files from the published layouts. It shares nothing with sonde, and perf is its judge.

    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)], order=">", attr_size=144)
    recording.comm(7, "app", time=1, exec=True)
    recording.mmap2(7, 0x400000, 0x1000, "/opt/app", time=2)
    recording.sample(pid=7, time=3, ip=0x400010, callchain=[CONTEXT_USER, 0x400010, 0x400200])
    recording.write(path, pipe=True)

Records stand in the file in the order of the calls, whatever their times.
"""
import ctypes
import enum
import itertools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Sample = enum.IntFlag("Sample", """IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER
    STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE
    WEIGHT_STRUCT""")
Read = enum.IntFlag("Read", "TIME_ENABLED TIME_RUNNING ID GROUP LOST")
Flag = enum.IntFlag("Flag", """DISABLED INHERIT PINNED EXCLUSIVE EXCLUDE_USER EXCLUDE_KERNEL EXCLUDE_HV EXCLUDE_IDLE
    MMAP COMM FREQ INHERIT_STAT ENABLE_ON_EXEC TASK WATERMARK PRECISE_FIRST PRECISE_SECOND MMAP_DATA SAMPLE_ID_ALL
    EXCLUDE_HOST EXCLUDE_GUEST EXCLUDE_CALLCHAIN_KERNEL EXCLUDE_CALLCHAIN_USER MMAP2 COMM_EXEC USE_CLOCKID
    CONTEXT_SWITCH WRITE_BACKWARD NAMESPACES KSYMBOL BPF_EVENT AUX_OUTPUT CGROUP TEXT_POKE BUILD_ID INHERIT_THREAD
    REMOVE_ON_EXEC SIGTRAP DEFER_CALLCHAIN DEFER_OUTPUT""")
Record = enum.IntEnum("Record", {
    "MMAP": 1, "LOST": 2, "COMM": 3, "EXIT": 4, "FORK": 7, "SAMPLE": 9, "MMAP2": 10, "LOST_SAMPLES": 13, "SWITCH": 14,
    "CALLCHAIN_DEFERRED": 22, "HEADER_ATTR": 64, "HEADER_BUILD_ID": 67, "FINISHED_ROUND": 68, "AUXTRACE": 71,
    "HEADER_FEATURE": 80, "COMPRESSED": 81, "FINISHED_INIT": 82, "COMPRESSED2": 83})
Feature = enum.IntEnum("Feature", """TRACING_DATA BUILD_ID HOSTNAME OSRELEASE VERSION ARCH NRCPUS CPUDESC CPUID
    TOTAL_MEM CMDLINE EVENT_DESC CPU_TOPOLOGY NUMA_TOPOLOGY BRANCH_STACK PMU_MAPPINGS GROUP_DESC AUXTRACE STAT CACHE
    SAMPLE_TIME MEM_TOPOLOGY CLOCKID DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED""")

Text = str | bytes | Path

BASIC = Sample.IP | Sample.TID | Sample.TIME | Sample.CPU | Sample.PERIOD
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
MISC_EXEC = MISC_MMAP_DATA = MISC_SWITCH_OUT = 1 << 13
MISC_MMAP_BUILD_ID = 1 << 14
MISC_BUILD_ID_SIZE = 1 << 15
BRANCH_CALL_STACK = 1 << 11
BRANCH_HW_INDEX = 1 << 17
MAGIC = int.from_bytes(b"PERFILE2", "little")
FILE_HEADER_SIZE = 104


@dataclass
class Event:
    """An attr with its name. A file of several events tells them apart by Sample.ID or Sample.IDENTIFIER."""
    name: str = "cpu-clock"
    type: int = 1
    config: int = 0
    period: int = 1000
    sample_type: int = BASIC
    read_format: int = 0
    flags: int = Flag.SAMPLE_ID_ALL | Flag.MMAP | Flag.MMAP2 | Flag.COMM | Flag.COMM_EXEC | Flag.TASK | Flag.USE_CLOCKID
    branch_sample_type: int = 0
    regs_user: int = 0
    stack_user: int = 0
    clockid: int = 1
    regs_intr: int = 0
    bp_type: int = 0


def padded(data: bytes, alignment: int = 8) -> bytes:
    return data + bytes(-len(data) % alignment)


def c_string(text: Text, alignment: int = 8) -> bytes:
    return padded((text if isinstance(text, bytes) else str(text).encode()) + b"\0", alignment)


def zstd(data: bytes) -> bytes:
    """One frame, from the system's library."""
    compress = ctypes.CDLL("libzstd.so.1").ZSTD_compress
    compress.restype = ctypes.c_size_t
    room = ctypes.create_string_buffer(len(data) + len(data) // 128 + 128)
    size = compress(room, ctypes.c_size_t(len(room)), data, ctypes.c_size_t(len(data)), 1)
    assert size <= len(room)
    return room.raw[:size]


def pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start:start + size] for start in range(0, len(data), size)]


class Recording:
    """`order` is "<" or ">". Event number N has the id N + 1.

    Every record takes `time`, `tid` (by default the pid), `cpu` and `event` (a number) as keywords.
    """

    def __init__(self, events: list[Event] | None = None, order: str = "<", attr_size: int = 128,
                 arch: str = "x86_64") -> None:
        self.events = events or [Event()]
        self.order = order
        self.attr_size = attr_size
        self.event_ids = [self.words([number + 1]) for number in range(len(self.events))]
        self.records: list[bytes] = []
        self.build_ids: list[tuple[bytes, int]] = []
        self.features: dict[int, bytes] = {
            # perf finds the word size of a foreign feature bitmap by looking for this bit.
            Feature.HOSTNAME: self.string("host"),
            Feature.ARCH: self.string(arch),
            Feature.NRCPUS: self.pack("II", 4, 4),
            Feature.EVENT_DESC: self.event_descriptions(),
        }

    def pack(self, layout: str, *values: int | bytes) -> bytes:
        return struct.pack(self.order + layout, *values)

    def words(self, values: Sequence[int]) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text: Text) -> bytes:
        """A string as features hold it, for `recording.features[Feature.HOSTNAME] = recording.string("box")`."""
        data = c_string(text, 64)
        return self.pack("I", len(data)) + data

    def bit_fields(self, *fields: tuple[int, int]) -> bytes:
        """(value, width) pairs in the order of a C declaration, which a big-endian compiler lays from the top."""
        word = used = 0
        for value, width in fields:
            word |= int(value) << (used if self.order == "<" else 64 - used - width)
            used += width
        return self.pack("Q", word)

    def attr(self, event: Event) -> bytes:
        flags = self.bit_fields(*((event.flags >> bit & 1, 1) for bit in range(64)))
        data = (self.pack("IIQQQQ", event.type, self.attr_size, event.config, event.period, event.sample_type,
                          event.read_format) + flags + self.pack("II", 0, event.bp_type) + bytes(16) +
                self.pack("QQIiQ", event.branch_sample_type, event.regs_user, event.stack_user, event.clockid,
                          event.regs_intr))
        return data.ljust(self.attr_size, b"\0")[:self.attr_size]

    def attrs(self) -> list[bytes]:
        return [self.attr(event) for event in self.events]

    def event_descriptions(self) -> bytes:
        return self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.string(event.name) + self.pack("Q", number + 1)
            for number, event in enumerate(self.events))

    def framed(self, type: int, body: bytes, misc: int = 0) -> bytes:
        return self.pack("IHH", type, misc, 8 + len(body)) + body

    def tool_record(self, type: int, body: bytes = b"", misc: int = 0) -> None:
        self.records.append(self.framed(type, body, misc))

    def kernel_record(self, type: int, body: bytes, misc: int = 0, pid: int = 0, tid: int | None = None, time: int = 0,
                      cpu: int = 0, event: int = 0) -> None:
        """Adds a record that ends in the sample_id which its event asks for."""
        if self.events[event].flags & Flag.SAMPLE_ID_ALL:
            identity = self.identity(pid, tid, time, cpu, event)
            body += b"".join(data for field, data in identity.items() if self.events[event].sample_type & field)
        self.tool_record(type, body, misc)

    def identity(self, pid: int, tid: int | None, time: int, cpu: int, event: int) -> dict[int, bytes]:
        event_id = self.pack("Q", event + 1)
        return {Sample.TID: self.task(pid, tid), Sample.TIME: self.pack("Q", time), Sample.ID: event_id,
                Sample.STREAM_ID: event_id, Sample.CPU: self.pack("II", cpu, 0), Sample.IDENTIFIER: event_id}

    def task(self, pid: int, tid: int | None) -> bytes:
        return self.pack("ii", pid, pid if tid is None else tid)

    def comm(self, pid: int, name: Text, tid: int | None = None, exec: bool = False, **when: Any) -> None:
        self.kernel_record(Record.COMM, self.task(pid, tid) + c_string(name), MISC_EXEC if exec else 0, pid, tid,
                           **when)

    def mmap(self, pid: int, address: int, length: int, path: Text, offset: int = 0, tid: int | None = None,
             misc: int = USER, **when: Any) -> None:
        body = self.task(pid, tid) + self.words([address, length, offset]) + c_string(path)
        self.kernel_record(Record.MMAP, body, misc, pid, tid, **when)

    def mmap2(self, pid: int, address: int, length: int, path: Text, offset: int = 0, prot: str = "r-x",
              shared: bool = False, device: tuple[int, int] = (0, 0), inode: int = 0, generation: int = 0,
              build_id: bytes | None = None, tid: int | None = None, misc: int = USER, **when: Any) -> None:
        """A `build_id` (bytes) takes the place of device, inode and generation."""
        if build_id is None:
            file = self.pack("IIQQ", *device, inode, generation)
        else:
            file = self.pack("B3x20s", len(build_id), build_id)
            misc |= MISC_MMAP_BUILD_ID
        protection = sum(1 << bit for bit, letter in enumerate("rwx") if letter in prot)
        body = (self.task(pid, tid) + self.words([address, length, offset]) + file +
                self.pack("II", protection, 1 if shared else 2) + c_string(path))
        self.kernel_record(Record.MMAP2, body, misc | (0 if "x" in prot else MISC_MMAP_DATA), pid, tid, **when)

    def fork(self, pid: int, parent: int, tid: int | None = None, parent_tid: int | None = None, time: int = 0,
             **when: Any) -> None:
        """A new thread has `parent` equal to `pid`, and a `tid` of its own."""
        self.task_record(Record.FORK, pid, parent, tid, parent_tid, time, when)

    def exit(self, pid: int, parent: int = 1, tid: int | None = None, time: int = 0, **when: Any) -> None:
        self.task_record(Record.EXIT, pid, parent, tid, None, time, when)

    def task_record(self, type: int, pid: int, parent: int, tid: int | None, parent_tid: int | None, time: int,
                    when: dict[str, int]) -> None:
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid,
                         parent if parent_tid is None else parent_tid, time)
        # The task that was running is the parent of a fork, and the subject of an exit.
        running = (parent, parent_tid) if type == Record.FORK else (pid, tid)
        self.kernel_record(type, body, 0, *running, time, **when)

    def lost(self, count: int, event: int = 0, **when: Any) -> None:
        self.kernel_record(Record.LOST, self.words([event + 1, count]), event=event, **when)

    def lost_samples(self, count: int, **when: Any) -> None:
        self.kernel_record(Record.LOST_SAMPLES, self.words([count]), **when)

    def switch(self, pid: int, out: bool, **when: Any) -> None:
        self.kernel_record(Record.SWITCH, b"", MISC_SWITCH_OUT if out else 0, pid, **when)

    def deferred_callchain(self, pid: int, cookie: int, callchain: Sequence[int], **when: Any) -> None:
        """The user stack of the samples whose callchains end in CONTEXT_USER_DEFERRED and `cookie`."""
        self.kernel_record(Record.CALLCHAIN_DEFERRED, self.words([cookie, len(callchain), *callchain]), USER, pid,
                           **when)

    def round(self) -> None:
        self.tool_record(Record.FINISHED_ROUND)

    def build_id(self, path: Text, build_id: bytes, misc: int = USER) -> None:
        """An entry of the build-id table, which a pipe carries as records."""
        self.build_ids.append((self.pack("i20sB3x", -1, build_id, len(build_id)) + c_string(path, 64) + bytes(4),
                               misc | MISC_BUILD_ID_SIZE))

    def sample(self, pid: int, ip: int, time: int = 0, tid: int | None = None, cpu: int = 0, event: int = 0,
               misc: int | None = None, period: int | None = None, addr: int = 0, read: Sequence[int] = (0,),
               callchain: Sequence[int] = (), raw: bytes = b"", branches: Sequence[tuple[int, int, int, int]] = (),
               regs_user: Sequence[int] = (), stack: bytes = b"", weight: int = 0, data_src: int = 0,
               transaction: int = 0, regs_intr: Sequence[int] = (), phys_addr: int = 0, cgroup: int = 0,
               data_page_size: int = 0, code_page_size: int = 0, aux: bytes = b"") -> None:
        """Writes the fields that the event asks for.

        `read` has a value for each counter of the group, `branches` holds (from, to, mispredicted, cycles), and
        registers come in the order of the event's mask.
        """
        layout = self.events[event]
        identity = self.identity(pid, tid, time, cpu, event)
        raw = padded(bytes(4) + raw)[4:]
        fields = [
            (Sample.IDENTIFIER, identity[Sample.IDENTIFIER]),
            (Sample.IP, self.words([ip])),
            (Sample.TID, identity[Sample.TID]),
            (Sample.TIME, identity[Sample.TIME]),
            (Sample.ADDR, self.words([addr])),
            (Sample.ID, identity[Sample.ID]),
            (Sample.STREAM_ID, identity[Sample.STREAM_ID]),
            (Sample.CPU, identity[Sample.CPU]),
            (Sample.PERIOD, self.words([layout.period if period is None else period])),
            (Sample.READ, self.counters(event, read, time)),
            (Sample.CALLCHAIN, self.words([len(callchain), *callchain])),
            (Sample.RAW, self.pack("I", len(raw)) + raw),
            (Sample.BRANCH_STACK, self.branch_stack(layout, branches)),
            (Sample.REGS_USER, self.registers(regs_user)),
            (Sample.STACK_USER, self.user_stack(layout, stack)),
            (Sample.WEIGHT | Sample.WEIGHT_STRUCT, self.words([weight])),
            (Sample.DATA_SRC, self.words([data_src])),
            (Sample.TRANSACTION, self.words([transaction])),
            (Sample.REGS_INTR, self.registers(regs_intr)),
            (Sample.PHYS_ADDR, self.words([phys_addr])),
            (Sample.CGROUP, self.words([cgroup])),
            (Sample.DATA_PAGE_SIZE, self.words([data_page_size])),
            (Sample.CODE_PAGE_SIZE, self.words([code_page_size])),
            (Sample.AUX, self.words([len(padded(aux))]) + padded(aux)),
        ]
        if misc is None:
            misc = KERNEL if ip >> 63 else USER
        self.tool_record(Record.SAMPLE, b"".join(data for field, data in fields if layout.sample_type & field), misc)

    def counters(self, event: int, values: Sequence[int], time: int) -> bytes:
        """The members of a group are the events that follow its leader."""
        wanted = self.events[event].read_format
        times = [time for field in (Read.TIME_ENABLED, Read.TIME_RUNNING) if wanted & field]
        counters = [[value] + [extra for field, extra in ((Read.ID, id), (Read.LOST, 0)) if wanted & field]
                    for id, value in enumerate(values, event + 1)]
        if wanted & Read.GROUP:
            return self.words([len(counters), *times, *sum(counters, [])])
        return self.words([counters[0][0], *times, *counters[0][1:]])

    def branch_stack(self, layout: Event, branches: Sequence[tuple[int, int, int, int]]) -> bytes:
        index = [0] if layout.branch_sample_type & BRANCH_HW_INDEX else []
        return self.words([len(branches), *index]) + b"".join(
            self.words([source, target]) + self.bit_fields((missed, 1), (not missed, 1), (0, 2), (cycles, 16))
            for source, target, missed, cycles in branches)

    def registers(self, values: Sequence[int]) -> bytes:
        return self.words([2, *values] if values else [0])

    def user_stack(self, layout: Event, stack: bytes) -> bytes:
        if not stack:
            return self.words([0])
        return self.words([layout.stack_user]) + stack.ljust(layout.stack_user, b"\0") + self.words([len(stack)])

    def group(self, leader: int, members: int, name: Text = "{anon_group}") -> None:
        """Declares the recording's one group: `members` events from number `leader` on."""
        self.features[Feature.GROUP_DESC] = self.pack("I", 1) + self.string(name) + self.pack("II", leader, members)

    def aux_trace(self, payload: bytes) -> None:
        """The payload follows the record, outside its size."""
        self.tool_record(Record.AUXTRACE, self.pack("QQQIiiI", len(payload), 0, 0, 0, -1, 0, 0))
        self.records[-1] += payload

    def compress(self, type: int = Record.COMPRESSED, plain_size: int = 1 << 20,
                 payload_size: int = 60000) -> "Recording":
        """Packs the kernel's records so far. Frames and payloads are cut at those sizes, wherever that falls."""
        runs, self.records = self.records, []
        for from_kernel, run in itertools.groupby(runs, self.is_from_kernel):
            if not from_kernel:
                self.records += run
                continue
            for frame in map(zstd, pieces(b"".join(run), plain_size)):
                for payload in pieces(frame, payload_size):
                    self.tool_record(type, payload if type == Record.COMPRESSED else
                                     self.words([len(payload)]) + padded(payload))
        self.features[Feature.COMPRESSED] = self.pack("5I", 0, 1, 1, 2, 4 * plain_size + (1 << 16))
        return self

    def is_from_kernel(self, record: bytes) -> bool:
        return int(struct.unpack_from(self.order + "I", record)[0]) < Record.HEADER_ATTR

    def as_pipe(self) -> bytes:
        attrs = [self.framed(Record.HEADER_ATTR, attr + ids) for attr, ids in zip(self.attrs(), self.event_ids)]
        features = [self.framed(Record.HEADER_FEATURE, self.words([bit]) + padded(data))
                    for bit, data in sorted(self.features.items())]
        build_ids = [self.framed(Record.HEADER_BUILD_ID, *entry) for entry in self.build_ids]
        return b"".join([self.words([MAGIC, 16]), *attrs, *features, *build_ids, *self.records])

    def as_file(self, finished: bool = True, word_bits: int = 64) -> bytes:
        """An unfinished file is what a killed recorder leaves: a data size of 0, and nothing after the records.

        `word_bits` is the size of the producer's `long`, of which the feature bitmap is made.
        """
        features = dict(self.features)
        if self.build_ids:
            features[Feature.BUILD_ID] = b"".join(self.framed(0, *entry) for entry in self.build_ids)
        ids = attrs = b""
        for attr, own_ids in zip(self.attrs(), self.event_ids):
            attrs += attr + self.words([FILE_HEADER_SIZE + len(ids), len(own_ids)])
            ids += own_ids
        data = b"".join(self.records)
        attrs_offset = FILE_HEADER_SIZE + len(ids)
        data_offset = attrs_offset + len(attrs)
        bitmap = b"".join(self.pack("Q" if word_bits == 64 else "I",
                                    sum(1 << bit % word_bits for bit in features if bit // word_bits == word))
                          for word in range(256 // word_bits))
        header = self.words([MAGIC, FILE_HEADER_SIZE, self.attr_size + 16, attrs_offset, len(attrs), data_offset,
                             len(data) if finished else 0, 0, 0]) + bitmap
        trailer = self.feature_sections(features, data_offset + len(data)) if finished else b""
        return header + ids + attrs + data + trailer

    def feature_sections(self, features: dict[int, bytes], offset: int) -> bytes:
        table = contents = b""
        for _, data in sorted(features.items()):
            table += self.words([offset + 16 * len(features) + len(contents), len(data)])
            contents += data
        return table + contents

    def write(self, path: Path, pipe: bool = False) -> Path:
        path.write_bytes(self.as_pipe() if pipe else self.as_file())
        return path


class Stored(Recording):
    """A finished little-endian file taken apart, so that it can be written again in another form."""

    def __init__(self, data: bytes) -> None:
        super().__init__()
        entry_size, attrs, attrs_size, start, size = struct.unpack_from("<5Q", data, 16)
        self.attr_size = entry_size - 16
        entries = range(attrs, attrs + attrs_size, entry_size)
        self.stored_attrs = [data[offset:offset + self.attr_size] for offset in entries]
        self.event_ids = [self.section(data, offset + self.attr_size) for offset in entries]
        self.records = list(self.split(data[start:start + size]))
        bits = [bit for bit in range(256) if data[72 + bit // 8] >> bit % 8 & 1]
        self.features = {bit: self.section(data, start + size + 16 * number) for number, bit in enumerate(bits)}
        self.build_ids = [(record[8:], struct.unpack_from("<H", record, 4)[0])
                          for record in self.split(self.features.pop(Feature.BUILD_ID, b""))]

    @staticmethod
    def section(data: bytes, place: int) -> bytes:
        offset, size = struct.unpack_from("<2Q", data, place)
        return data[offset:offset + size]

    @staticmethod
    def split(data: bytes) -> Iterator[bytes]:
        offset = 0
        while offset < len(data):
            size = struct.unpack_from("<H", data, offset + 6)[0]
            yield data[offset:offset + size]
            offset += size

    def attrs(self) -> list[bytes]:
        return self.stored_attrs
