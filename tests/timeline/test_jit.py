"""JIT code is named by process, address and time: on a running JIT, and exactly on constructed dumps."""
import platform
from pathlib import Path

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import Recording
from helpers.profiles import assert_three_to_one, places, self_samples

CODE = 0x7F0000100000
UNKNOWN = "[unknown]"


@pytest.fixture
def tiny_jit(compile):
    if platform.machine() != "x86_64":
        pytest.skip("the test JIT emits x86-64")
    return compile("tiny_jit.c")


def report(sonde):
    return self_samples(sonde("report", "--format", "json").stdout)


@pytest.mark.parametrize("scenario", ["plain", "reuse", "move", "memfd", "zero", "fork"])
def test_ratio_in_one_command(sonde, tiny_jit, scenario):
    counts = self_samples(sonde("report", "--format", "json", "--", tiny_jit, scenario).stdout)
    assert_three_to_one(counts)
    assert "decoy" not in counts


def test_ratio_in_a_recording_by_perf(sonde, perf, tiny_jit):
    perf("record", "-k", "mono", "-g", "-o", "perf.data", "--", tiny_jit, "reuse")
    assert_three_to_one(report(sonde))


def test_ratio_of_a_killed_jit(sonde, tiny_jit):
    assert sonde("record", "--", tiny_jit, "killed", status=None).returncode != 0
    assert_three_to_one(report(sonde))


@pytest.mark.parametrize("address_prefix, size_prefix, line_end", [
    ("", "", "\n"), ("0x", "0x", "\n"), ("0x", "", "\r\n")], ids=["bare", "0x", "mixed-crlf"])
def test_ratio_from_a_perf_map(sonde, tiny_jit, address_prefix, size_prefix, line_end):
    pid = int(sonde("record", "--", tiny_jit, "map", address_prefix, size_prefix, line_end).stdout)
    try:
        counts = report(sonde)
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert_three_to_one(counts)
    assert [name for name, _ in counts.most_common(2)] == ["static int heavy(int, long) [tier 2]", "light  of day"]


class Scene:
    """Process 7 with a dump and a megabyte of anonymous code, and the name that each of its samples should get."""

    def __init__(self, sonde, order="<"):
        self.sonde = sonde
        self.dump = Jitdump(7, order)
        self.recording = Recording(order=order)
        self.expected = []
        self.recording.comm(7, "vm", exec=True, time=1)
        self.recording.mmap2(7, CODE, 1 << 20, "//anon", prot="rwx", time=2)
        self.dump.announce(self.recording, self.dump.write(sonde.directory), time=3)

    def expect(self, name, offset, time, pid=7):
        """Samples are added in the order of their times."""
        self.recording.sample(pid, CODE + offset, time=time)
        self.expected.append(name)

    def check(self):
        self.dump.write(self.sonde.directory)
        self.recording.write(self.sonde.directory / "perf.data")
        assert [place.symbol for place in places(self.sonde)] == self.expected


@pytest.mark.parametrize("order", "<>")
def test_a_function_has_edges_in_space_and_time(sonde, order):
    scene = Scene(sonde, order)
    scene.dump.load("hot", CODE + 0x100, 0x40, time=100)
    scene.expect(UNKNOWN, 0x100, time=99)
    scene.expect("hot", 0x100, time=101)
    scene.expect("hot", 0x13f, time=102)
    scene.expect(UNKNOWN, 0x140, time=103)
    scene.expect(UNKNOWN, 0xff, time=104)
    scene.check()


def test_a_load_ends_whatever_it_overlaps(sonde):
    scene = Scene(sonde)
    for name, offset in ("left", 0), ("middle", 0x40), ("right", 0x80), ("beyond", 0xc0):
        scene.dump.load(name, CODE + offset, 0x40, time=100)
    scene.dump.load("new", CODE + 0x30, 0x60, time=200)
    scene.expect("left", 0x30, time=150)
    scene.expect("middle", 0x50, time=151)
    scene.expect("new", 0x30, time=250)
    scene.expect("new", 0x8f, time=251)
    scene.expect(UNKNOWN, 0x10, time=252)
    scene.expect(UNKNOWN, 0xa0, time=253)
    scene.expect("beyond", 0xc0, time=254)
    scene.check()


def test_a_move_leaves_nothing_behind(sonde):
    scene = Scene(sonde)
    moved = scene.dump.move(scene.dump.load("hot", CODE, 0x40, time=100), CODE + 0x1000, time=200)
    scene.dump.move(moved, CODE + 0x1020, time=300)
    scene.expect("hot", 0x10, time=150)
    scene.expect(UNKNOWN, 0x1010, time=151)
    scene.expect(UNKNOWN, 0x10, time=250)
    scene.expect("hot", 0x1010, time=251)
    scene.expect(UNKNOWN, 0x1010, time=350)
    scene.expect("hot", 0x1050, time=351)
    scene.check()


def test_other_records_are_passed_over(sonde):
    scene = Scene(sonde)
    scene.dump.debug_info(CODE, [(CODE, "a.js", 1)], time=100)
    scene.dump.unwinding_info(bytes(20), 20, time=100)
    scene.dump.record(77, b"from a later version", time=100)
    scene.dump.load("hot", CODE, 0x40, time=100)
    scene.expect("hot", 0, time=200)
    scene.check()


@pytest.mark.parametrize("missing", [1, 0x40, 0x43, 0x60, 0x78])
def test_a_torn_record_loses_only_itself(sonde, missing):
    scene = Scene(sonde)
    scene.dump.load("whole", CODE, 0x40, time=100)
    scene.dump.load("torn", CODE + 0x40, 0x40, time=110)
    scene.dump.data = scene.dump.data[:-missing]
    scene.expect("whole", 0x10, time=200)
    scene.expect(UNKNOWN, 0x50, time=201)
    scene.check()


def test_a_child_keeps_the_code_of_the_instant_of_its_fork(sonde):
    scene = Scene(sonde)
    scene.dump.load("inherited", CODE, 0x40, time=100)
    scene.recording.fork(8, 7, time=200)
    scene.dump.load("parents", CODE, 0x40, time=300)
    scene.dump.load("childs", CODE + 0x40, 0x40, time=310, pid=8)
    scene.expect("inherited", 0, time=400, pid=8)
    scene.expect("childs", 0x40, time=401, pid=8)
    scene.expect("parents", 0, time=402)
    scene.expect(UNKNOWN, 0x40, time=403)
    scene.check()


@pytest.mark.parametrize("ending", ["exec", "pid reuse"])
def test_code_ends_with_its_address_space(sonde, ending):
    scene = Scene(sonde)
    scene.dump.load("hot", CODE, 0x40, time=100)
    scene.expect("hot", 0, time=150)
    if ending == "exec":
        scene.recording.comm(7, "other", exec=True, time=200)
    else:
        scene.recording.exit(7, time=200)
        scene.recording.fork(7, 1, time=210)
    scene.recording.mmap2(7, CODE, 1 << 20, "//anon", prot="rwx", time=220)
    scene.expect(UNKNOWN, 0, time=300)
    scene.check()


def test_a_missing_dump_is_explained(sonde):
    scene = Scene(sonde)
    for time in range(100, 300):
        scene.recording.sample(7, CODE, time=time)
    scene.recording.write(sonde.directory / "perf.data")
    (sonde.directory / "jit-7.dump").unlink()
    result = sonde("report", "--format", "json")
    assert self_samples(result.stdout) == {UNKNOWN: 200}
    assert "jit-7.dump" in result.stderr
