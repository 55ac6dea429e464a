"""The case that reads constructed recordings: at one size and at ten times that size, and beside perf."""
import json
import random
import struct
from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import floods
from answers import Verdict, compare, report_answer, sonde_event
from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, USER, Event, Record, Recording, Sample
from measure import Cost, Settings, median_costs
from perfs import each_perf, race
from table import Row, duration, memory_rows
from workspace import SONDE, Command, run_cacheless, run_step, scratch_directory

FACTOR = 10
MAX_GROWTH = 12
MAX_MEMORY_GROWTH = 1.25  # where nothing more is distinct
PID, PROGRAM, HEAP, PAGE = 5_000_000, 0x400000, 0x7F0000000000, 0x1000
SAMPLES_IN_ROUND = 10_000
SAMPLE = struct.Struct("<Q2i7Q")  # ip, pid, tid, time, cpu, period, and a callchain of three
READERS: dict[str, Command] = {"report": ["report", "--stdio"], "script": ["script"]}
FLAT_REPORT: Command = ["report", "--stdio", "-g", "none"]
STACK_DEPTH, STACK_FUNCTIONS = 60, 1000
# Bytes into an empty function. A return address goes by the byte before it, so with 4 every frame needs mending.
IN_PROLOGUE, IN_BODY = 4, 5
MAX_MEGABYTES = 2000  # for a million distinct stacks
FORMATS = "folded", "svg", "pprof", "firefox", "html"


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


def distinct_stacks(scene: Scene, count: int, offset: int = IN_BODY) -> None:
    """Each frame is drawn at random from the functions of a program, so the stacks share next to no callers."""
    source, program = scene.directory / "functions.c", scene.directory / "functions"
    source.write_text("".join(f"void function{number}(void) {{}}\n" for number in range(STACK_FUNCTIONS)))
    run_step(["gcc", "-shared", "-fcf-protection=none", source, "-o", program], scene.directory)
    scene.recording.mmap2(PID, HEAP, program.stat().st_size, program, time=scene.tick())
    addresses = [HEAP + int(line.split()[0], 16) + offset
                 for line in run_step(["nm", program], scene.directory).splitlines() if " T function" in line]
    layout, draw = struct.Struct(f"<Q2i{5 + STACK_DEPTH}Q"), random.Random(0)
    for number in range(count):
        chain = draw.choices(addresses, k=STACK_DEPTH)
        body = layout.pack(chain[0], PID, PID, scene.tick(), 0, 1000, 1 + STACK_DEPTH, CONTEXT_USER, *chain)
        scene.recording.tool_record(Record.SAMPLE, body, USER)
        if not (number + 1) % SAMPLES_IN_ROUND:
            scene.recording.round()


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


def peak_row(subject: str, cost: Cost, limit: float | None = None, answers: Verdict | None = None) -> Row:
    """`limit` is in megabytes."""
    peak = cost.megabytes
    return Row(f"{subject}: peak memory", duration(cost) if peak is None else f"{peak:,.1f} MB", answers=answers,
               target=None if limit is None else Verdict(peak is not None and peak <= limit, f"at most {limit:,} MB"))


def export(format: str, recording: Path) -> Command:
    return [SONDE, "export", "--format", format, "-o", "-", "-i", recording]


def stacks_beside_perf(settings: Settings, offset: int, what: str) -> Iterator[Row]:
    """perf's flat report is the peer of the exports too: it is the least that perf needs to read the file."""
    with scratch_directory() as directory:
        recording = build(directory / "stacks", partial(distinct_stacks, offset=offset), 100_000)
        answers = compare(report_answer(SONDE, recording, True), report_answer("perf", recording, True))
        lines = run_cacheless(export("folded", recording)).count("\n")
        result = race({"report -g none": [SONDE, *FLAT_REPORT, "-i", recording],
                       "report": [SONDE, *READERS["report"], "-i", recording],
                       "folded": export("folded", recording), "svg": export("svg", recording)},
                      each_perf(*FLAT_REPORT, "--no-inline", "-i", recording), settings)
    perf, theirs = result.perfs[0]
    for name, target, verdict in [("report -g none", 1, answers), ("report", None, None), ("svg", 0.5, None),
                                  ("folded", 0.5, Verdict(lines == 100_000, f"{lines:,} lines"))]:
        for row in memory_rows(result.ours[name], f"{perf} report -g none", theirs, target):
            yield replace(row, measure=f"{name}, 100,000 {what}: peak memory", answers=verdict)


def million_stacks(settings: Settings) -> Iterator[Row]:
    with scratch_directory() as directory:
        recording = build(directory / "stacks", distinct_stacks, 1_000_000)
        costs = median_costs({format: export(format, recording) for format in FORMATS}, replace(settings, runs=1))
    for format, cost in costs.items():
        yield peak_row(f"{format}, 1,000,000 distinct stacks", cost, MAX_MEGABYTES)


def million_jit_functions(settings: Settings) -> Iterator[Row]:
    """perf has no figure here, since `perf inject` would write a file for each function."""
    with scratch_directory() as directory:
        recording = build(directory / "jit", jit_functions, 1_000_000)
        costs = median_costs({"report": [SONDE, *READERS["report"], "-i", recording]}, replace(settings, runs=1))
    yield peak_row("report, 1,000,000 JIT functions", costs["report"])


def diff_beside_perf(settings: Settings) -> Iterator[Row]:
    with scratch_directory() as directory:
        both = [build(directory / "samples", samples, 10_000_000)] * 2
        total = json.loads(run_cacheless([SONDE, "diff", "--format", "json", *both]))["total"]
        result = race({"sonde": [SONDE, "diff", *both]}, each_perf("diff", *both), replace(settings, runs=1))
    perf, theirs = result.perfs[0]
    for row in memory_rows(result.ours["sonde"], f"{perf} diff", theirs, 1):
        yield replace(row, measure="diff, 10,000,000 samples on each side: peak memory",
                      answers=Verdict(total["before_samples"] == total["after_samples"] == 10_000_000,
                                      f"{total['after_samples']:,} samples"))


def scaling(settings: Settings) -> Iterator[Row]:
    """sonde against itself at ten times the samples, mappings, JIT functions and processes; peak memory"""
    for fill, count in (samples, 1_000_000), (mappings, 10_000), (jit_functions, 10_000), (processes, 2_000):
        yield from growth(fill, count, settings)
    yield from stacks_beside_perf(settings, IN_BODY, "distinct stacks")
    yield from stacks_beside_perf(settings, IN_PROLOGUE, "distinct stacks without frame records")
    for part in million_stacks, million_jit_functions, diff_beside_perf:
        yield from part(settings)
