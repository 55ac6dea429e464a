"""The case that reads constructed recordings at one size and at ten times that size."""
import struct
from array import array
from collections.abc import Callable, Iterator
from pathlib import Path

import floods
from answers import Verdict, sonde_event
from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, USER, Event, Record, Recording, Sample
from measure import Settings, median_costs
from table import Row, duration
from workspace import SONDE, Command, scratch_directory

FACTOR = 10
MAX_GROWTH = 12
MAX_MEMORY_GROWTH = 1.25  # where nothing more is distinct
PID, PROGRAM, HEAP, PAGE = 5_000_000, 0x400000, 0x7F0000000000, 0x1000
SAMPLES_IN_ROUND = 10_000
SAMPLE = struct.Struct("<Q2i7Q")  # ip, pid, tid, time, cpu, period, and a callchain of three
READERS: dict[str, Command] = {"report": ["report", "--stdio"], "script": ["script"]}


class Scene:
    """A recording of one process so far, whose clock moves on with each record."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
        self.program = floods.flood_program()
        self.now = 0
        self.start_program(PID)

    def tick(self) -> int:
        self.now += 1000
        return self.now

    def start_program(self, pid: int) -> None:
        self.recording.comm(pid, "flood", exec=True, time=self.tick())
        self.recording.mmap2(pid, PROGRAM, 2 * PAGE, self.program, time=self.tick())

    def sample(self, pid: int, address: int) -> None:
        """Recording.sample() would take most of the case's time."""
        body = SAMPLE.pack(address, pid, pid, self.tick(), 0, 1000, 3, CONTEXT_USER, address, PROGRAM + PAGE + 0x100)
        self.recording.tool_record(Record.SAMPLE, body, USER)


def samples(scene: Scene, count: int) -> None:
    """The same 500 stacks throughout. One round is built, and then copied with new times."""
    records = scene.recording.records
    before = len(records)
    for number in range(SAMPLES_IN_ROUND):
        scene.sample(PID, PROGRAM + PAGE + number % 500)
    words = array("Q", b"".join(records[before:]))
    stride, time_word = len(words) // SAMPLES_IN_ROUND, 3
    for _ in range(count // SAMPLES_IN_ROUND - 1):
        scene.recording.round()
        words[time_word::stride] = array("Q", range(scene.now + 1, scene.now + 1 + SAMPLES_IN_ROUND))
        scene.now += SAMPLES_IN_ROUND
        records.append(words.tobytes())


def mappings(scene: Scene, count: int) -> None:
    """Every other one is of a new file at a new address. The rest reuse 100 addresses, at changing sizes."""
    for number in range(count):
        is_new = number % 2
        address = HEAP + 16 * PAGE * (100 + number if is_new else number // 2 % 100)
        path = f"/none/lib{number}.so" if is_new else str(scene.program)
        scene.recording.mmap2(PID, address, PAGE * (2 + number % 13), path, time=scene.tick())
        scene.sample(PID, address + PAGE + number % 500)


def jit_functions(scene: Scene, count: int) -> None:
    """Every other one has a new address. The rest reuse 100 addresses."""
    dump = Jitdump(PID)
    pieces = []
    dump.announce(scene.recording, scene.directory / f"jit-{PID}.dump", scene.tick())
    scene.recording.mmap2(PID, HEAP, 1 << 32, "//anon", time=scene.tick())
    for number in range(count):
        address = HEAP + 256 * (100 + number if number % 2 else number // 2 % 100)
        dump.load(f"function{number}", address, 32 + number % 200, scene.tick())
        pieces.append(dump.data)
        dump.data = b""
        scene.sample(PID, address + 8)
    dump.data = b"".join(pieces)
    dump.write(scene.directory)


def processes(scene: Scene, count: int) -> None:
    """Every other one calls exec. The rest form one line of descent, in which each loads a library."""
    heir = PID
    for pid in range(PID + 1, PID + 1 + count):
        scene.recording.fork(pid, heir, time=scene.tick())
        if pid % 2:
            scene.start_program(pid)
        else:
            heir = pid
            scene.recording.mmap2(pid, HEAP + 2 * PAGE * pid, 2 * PAGE, scene.program, time=scene.tick())
        scene.sample(pid, PROGRAM + PAGE + pid % 500)


def build(directory: Path, fill: Callable[[Scene, int], None], count: int) -> Path:
    directory.mkdir()
    scene = Scene(directory)
    fill(scene, count)
    scene.recording.write(directory / "perf.data")
    return directory / "perf.data"


def growth(fill: Callable[[Scene, int], None], count: int, settings: Settings) -> Iterator[Row]:
    """Each of the things counted has one sample."""
    what = fill.__name__.replace("jit_", "JIT ")
    with scratch_directory() as directory:
        small, large = build(directory / "small", fill, count), build(directory / "large", fill, FACTOR * count)
        found = sonde_event(large)["samples"]
        for name, reader in READERS.items():
            costs = median_costs({"small": [SONDE, *reader, "-i", small], "large": [SONDE, *reader, "-i", large]},
                                 settings)
            one, ten = costs["small"], costs["large"]
            subject, peer = f"{name}, {FACTOR * count:,} {what}", f"{count:,} {what}"
            yield Row(f"{subject}: time", duration(ten), peer, duration(one), f"{ten.seconds / one.seconds:.3g}x",
                      Verdict(ten.finished and ten.seconds <= MAX_GROWTH * one.seconds, f"at most {MAX_GROWTH}x"),
                      Verdict(found == FACTOR * count, f"{found:,} samples"))
            if one.megabytes and ten.megabytes:
                most = MAX_MEMORY_GROWTH if fill is samples else FACTOR
                yield Row(f"{subject}: peak memory", f"{ten.megabytes:,.1f} MB", peer, f"{one.megabytes:,.1f} MB",
                          f"{ten.megabytes / one.megabytes:.3g}x",
                          Verdict(ten.megabytes <= most * one.megabytes, f"at most {most:g}x"))


def scaling(settings: Settings) -> Iterator[Row]:
    """sonde against itself at ten times the samples, mappings, JIT functions and processes"""
    for fill, count in (samples, 1_000_000), (mappings, 10_000), (jit_functions, 10_000), (processes, 2_000):
        yield from growth(fill, count, settings)
