"""Exactly which function a sample gets from constructed chunks and clocks."""
import os
import random

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import Event, Flag, Recording
from helpers.jit_chunks import BEGUN, CONTINUES, DUMP, ENDED, LEFT, MAP, RESTARTS, SEEN, TIME_CONV, Chunks, zstd_frame
from helpers.profiles import SAMPLE_LINE

CODE = 0x7F0000100000
UNKNOWN = "[unknown]"
SECOND = 10**9
BORN = 5000 * SECOND


class Scene:
    """Process 7 with anonymous code. Times that its methods take are since its birth."""

    def __init__(self, sonde, order="<", flags=0, stored=True, is_monotonic=True):
        self.sonde = sonde
        self.recording = Recording([Event(flags=Event.flags & ~(0 if is_monotonic else Flag.USE_CLOCKID))], order=order)
        self.chunks = Chunks(self.recording) if stored else None
        self.dump = Jitdump(7, order, flags=flags)
        self.expected = []
        self.recording.comm(7, "vm", exec=True, time=BORN)
        self.recording.mmap2(7, CODE, 1 << 20, "//anon", prot="rwx", time=BORN + 1)
        self.dump.announce(self.recording, sonde.directory / "jit-7.dump", time=BORN + 2)
        if stored:
            self.chunks.process(7, BEGUN, BORN + 1)
            self.in_dump = self.chunks.source(DUMP, 7, sonde.directory / "jit-7.dump", BORN, BORN + 2)
            self.in_map = self.chunks.source(MAP, 7, "/tmp/perf-7.map", BORN, BORN + 1)

    def load(self, name, offset, time, **more):
        self.dump.load(name, CODE + offset, 0x40, time=BORN + time, **more)

    def store_dump(self):
        self.chunks.piece(self.in_dump, self.dump.data, BORN + 100 * SECOND)

    def line(self, name, offset, earliest, latest, size=0x40):
        self.chunks.line(self.in_map, name, CODE + offset, size, BORN + earliest, BORN + latest)

    def expect(self, name, offset, time, pid=7):
        self.recording.sample(pid, CODE + offset, time=BORN + time)
        self.expected.append(name)

    def check(self, *flags, pipe=False, state=ENDED):
        """Returns the warnings."""
        if self.chunks:
            self.chunks.process(7, state, BORN + 100 * SECOND)
        else:
            self.recording.exit(7, time=BORN + 100 * SECOND)
        self.recording.write(self.sonde.directory / "perf.data", pipe=pipe)
        result = self.sonde("script", "-G", "-F", "comm,ip,sym,dso", *flags)
        assert [SAMPLE_LINE.fullmatch(line)[2] for line in result.stdout.splitlines()] == self.expected
        return result.stderr


@pytest.mark.parametrize("order", "<>")
def test_pieces_may_end_anywhere(sonde, order):
    scene = Scene(sonde, order)
    for number in range(5):
        scene.load(f"f{number}", 0, time=100 * number + 100)
        scene.expect(f"f{number}", 0, time=100 * number + 150)
    for start in range(0, len(scene.dump.data), 23):
        frame = zstd_frame(scene.dump.data[start:start + 23])
        scene.chunks.packed_piece(scene.in_dump, frame[:9], BORN + SECOND, CONTINUES)
        scene.chunks.packed_piece(scene.in_dump, frame[9:], BORN + SECOND)
    scene.line("listed", 0x100, 600, 610)
    scene.expect("listed", 0x100, time=700)
    assert not scene.check()


def test_a_stream_waits_for_a_dump_that_comes_many_rounds_late(sonde):
    scene = Scene(sonde)
    scene.load("late", 0, time=10)
    for time in range(100, 120):
        scene.expect("late", 0, time)
        # Enough for several batches.
        for _ in range(10):
            scene.recording.tool_record(82, bytes(60000))
        scene.recording.round()
    scene.store_dump()
    scene.check(pipe=True)


@pytest.mark.parametrize("has_directory", [True, False])
def test_code_is_kept_however_much_there_is(sonde, has_directory):
    scene = Scene(sonde)
    for number in range(120):
        scene.dump.load("f", CODE, bytes([0xb0, number]) * 25000, time=BORN + 100 * number + 100)
        scene.store_dump()
        scene.dump.data = b""
        scene.expect("f", 0, time=100 * number + 150)
    scene.check()
    temporary = sonde.directory if has_directory else "/nonexistent"
    lines = sonde("script", "-F", "insn", env={"TMPDIR": str(temporary)}).stdout
    assert [line.split()[-2:] for line in lines.splitlines()] == [["b0", f"{number:02x}"] for number in range(120)]


def test_the_recording_wins_over_files_on_disk(sonde):
    scene = Scene(sonde)
    scene.load("stored", 0, time=100)
    scene.store_dump()
    scene.load("from disk", 0, time=110)
    scene.dump.write(sonde.directory)
    (sonde.directory / "perf-7.map").write_text(f"{CODE:x} 1000 from disk\n")
    scene.expect("stored", 0, time=200)
    scene.expect(UNKNOWN, 0x100, time=201)
    scene.check()


def test_a_map_on_disk_fills_in_for_a_process_that_outlived_the_recording(sonde):
    scene = Scene(sonde)
    scene.line("stored", 0, 100, 110)
    (sonde.directory / "perf-7.map").write_text(f"{CODE:x} 40 later\n{CODE + 0x100:x} 40 from disk\n")
    scene.expect("stored", 0, time=200)
    scene.expect("from disk", 0x100, time=201)
    scene.check(state=LEFT)


def test_a_dump_may_be_written_anew(sonde):
    scene = Scene(sonde)
    scene.load("first", 0, time=100)
    scene.chunks.piece(scene.in_dump, scene.dump.data + b"half a rec", BORN + 150)
    scene.dump = Jitdump(7)
    scene.load("second", 0, time=200)
    scene.chunks.piece(scene.in_dump, scene.dump.data, BORN + 250, RESTARTS)
    scene.expect("first", 0, time=199)
    scene.expect("second", 0, time=201)
    scene.check()


@pytest.mark.parametrize("time, name, is_doubtful", [
    (50, "old", True), (105, "old", False), (199, "old", False), (205, "new", True), (210, "new", False)])
def test_a_line_is_in_doubt_only_while_its_time_is(sonde, time, name, is_doubtful):
    scene = Scene(sonde)
    scene.line("old", 0, 100, 110)
    scene.line("new", 0, 200, 210)
    scene.expect(name, 0x10, time)
    assert ("ambiguous" in scene.check()) == is_doubtful


def test_the_map_takes_over_where_the_dump_ends(sonde):
    scene = Scene(sonde)
    scene.load("one, dumped", 0, time=105)
    scene.load("two, dumped", 0x40, time=205)
    scene.store_dump()
    for name, offset, time in ("one", 0, 100), ("two", 0x40, 200), ("three", 0, 300), ("four", 0x80, 300):
        scene.line(name, offset, time, time + 10)
    scene.expect("one, dumped", 0, time=250)
    scene.expect("three", 0, time=350)
    scene.expect("two, dumped", 0x40, time=351)
    scene.expect("four", 0x80, time=352)
    assert not scene.check()


def test_a_child_inherits_only_the_lines_from_before_its_fork(sonde):
    scene = Scene(sonde)
    scene.line("inherited", 0, 100, 110)
    scene.recording.fork(8, 7, time=BORN + 200)
    scene.line("parents", 0, 300, 310)
    scene.line("parents too", 0x40, 300, 310)
    scene.expect("inherited", 0, time=400, pid=8)
    scene.expect(UNKNOWN, 0x40, time=401, pid=8)
    scene.expect("parents", 0, time=402)
    scene.check()


def test_an_inner_pid_leads_to_the_child_of_that_namespace(sonde):
    scene = Scene(sonde)
    scene.dump.pid = 1
    for child, parent in (8, 7), (20, 19):
        scene.recording.fork(child, parent, time=BORN + 50)
        scene.chunks.process(child, SEEN, BORN + 50, inner_pid=2)
    scene.load("childs", 0, time=100, pid=2)
    scene.store_dump()
    scene.expect("childs", 0, time=200, pid=8)
    scene.expect(UNKNOWN, 0, time=201)
    scene.expect(UNKNOWN, 0, time=202, pid=20)
    scene.check()


def test_junk_in_a_dump_costs_no_later_function(sonde):
    scene = Scene(sonde)
    scene.load("before", 0, time=100)
    scene.dump.data += random.Random(1).randbytes(333)
    scene.load("after", 0x40, time=110)
    scene.store_dump()
    scene.expect("before", 0, time=200)
    scene.expect("after", 0x40, time=201)
    assert "damaged" in scene.check()


def test_a_damaged_piece_costs_only_itself(sonde):
    scene = Scene(sonde)
    for number, name in enumerate(["before", "lost", "after"]):
        scene.load(name, 0x40 * number, time=100)
        frame = zstd_frame(scene.dump.data)
        scene.chunks.packed_piece(scene.in_dump, frame[:-5] if name == "lost" else frame, BORN + 150)
        scene.dump.data = b""
        scene.expect(UNKNOWN if name == "lost" else name, 0x40 * number, time=200 + number)
    assert "damaged" in scene.check()


def test_no_changed_byte_in_a_chunk_is_fatal(sonde):
    scene = Scene(sonde)
    scene.load("hot", 0, time=100)
    scene.chunks.clock_point(BORN, BORN, 3 * BORN)
    scene.chunks.clock_point(BORN + SECOND, BORN + SECOND, 3 * (BORN + SECOND))
    scene.store_dump()
    scene.line("listed", 0, 200, 210)
    scene.expect("listed", 0, time=300)
    scene.check()
    whole, chance = (sonde.directory / "perf.data").read_bytes(), random.Random(2)
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(6):
            data[chance.randrange(whole.index(b"sonde\0"), whole.rindex(b"sonde\0"))] = chance.choice([0, 1, 0x80, 255])
        (sonde.directory / "perf.data").write_bytes(data)
        assert sonde("report", "--stdio", status=None).returncode in (0, 1)


def reuse(scene, stamp):
    """Three functions at one address, each sampled a microsecond after its load and before the next."""
    for number in range(3):
        time = (number + 1) * SECOND
        scene.dump.load(f"f{number}", CODE, 0x40, time=stamp(BORN + time))
        scene.expect(f"f{number}", 0, time + 1000)
        scene.expect(f"f{number}", 0, time + SECOND - 1000)


def slewed_counter(time):
    """2.5 GHz, and from two seconds after the birth on 400 ppm more."""
    return 77 * SECOND + time * 5 // 2 + max(0, time - BORN - 2 * SECOND) // 1000


@pytest.mark.parametrize("flags, stamp, is_false", [
    (1, slewed_counter, False), (1, int, True), (0, slewed_counter, True), (0, int, False)],
    ids=["counter", "false flag", "missing flag", "monotonic"])
def test_calibration_follows_a_clock_that_is_slewed(sonde, flags, stamp, is_false):
    scene = Scene(sonde, flags=flags)
    for time in range(BORN, BORN + 5 * SECOND, SECOND // 2):
        scene.chunks.clock_point(time, time, slewed_counter(time))
    reuse(scene, stamp)
    scene.store_dump()
    assert ("says that it is stamped" in scene.check()) == is_false


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["old", "new", "short counter"])
def test_time_conv_converts_counter_stamps(sonde, order, form):
    shift, multiplier, zero, mask = 31, 858993459, -123 * SECOND, (1 << 40) - 1

    def counter(time):
        return ((time - zero) << shift) // multiplier

    scene = Scene(sonde, order, flags=1, stored=False, is_monotonic=False)
    body = scene.recording.pack("QQq", shift, multiplier, zero)
    if form != "old":
        body += scene.recording.pack("QQBB6x", counter(BORN), mask, 1, form == "short counter")
    scene.recording.tool_record(TIME_CONV, body)
    reuse(scene, lambda time: counter(time) & (mask if form == "short counter" else -1))
    scene.dump.write(sonde.directory)
    assert not scene.check()


def test_a_false_flag_is_detected_without_any_conversion(sonde):
    scene = Scene(sonde, flags=1, stored=False)
    reuse(scene, int)
    scene.dump.write(sonde.directory)
    assert "says that it is stamped" in scene.check()


@pytest.mark.parametrize("flags, stamp, is_monotonic, cure", [
    (1, slewed_counter, True, "sonde record"), (0, int, False, "-k mono")], ids=["counter", "without -k"])
def test_unrelated_clocks_leave_the_addresses(sonde, flags, stamp, is_monotonic, cure):
    scene = Scene(sonde, flags=flags, stored=False, is_monotonic=is_monotonic)
    for name, offset in ("alone", 0x40), ("earlier", 0), ("later", 0):
        scene.dump.load(name, CODE + offset, 0x40, time=stamp(BORN + 10 * SECOND))
    scene.dump.write(sonde.directory)
    scene.expect("alone", 0x40, time=100)
    scene.expect("later", 0, time=101)
    warnings = scene.check()
    assert cure in warnings and "1 samples (50.0%) may be misnamed" in warnings


@pytest.mark.parametrize("time, name, is_doubtful", [
    (20, "first", False), (48, "first", False), (50, "second", True), (52, "second", False), (99, "second", False)])
def test_without_k_the_life_of_the_process_bounds_the_times(sonde, time, name, is_doubtful):
    """The dump spans 98 of its 100 seconds, so each time is known within two."""
    scene = Scene(sonde, stored=False, is_monotonic=False)
    scene.dump.load("first", CODE, 0x40, time=1 * SECOND)
    scene.dump.load("second", CODE, 0x40, time=50 * SECOND)
    scene.dump.close(time=99 * SECOND)
    scene.dump.write(sonde.directory)
    scene.expect(name, 0, time * SECOND)
    warnings = scene.check()
    assert "-k mono" in warnings and ("ambiguous" in warnings) == is_doubtful


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("name", ["jit-7.dump", "perf-7.map"])
def test_a_strangers_file_on_disk_needs_force(sonde, name):
    scene = Scene(sonde, stored=False)
    scene.load("planted", 0, time=100)
    (sonde.directory / name).write_bytes(scene.dump.data if "dump" in name else f"{CODE:x} 40 planted\n".encode())
    os.chown(sonde.directory / name, 4242, 4242)
    scene.expect(UNKNOWN, 0, time=200)
    assert "belongs to user 4242" in scene.check()
    scene.expected = ["planted"]
    scene.check("-f")
