"""Each sample gets the task and mapping of its own instant: in real programs, and exactly in constructed files."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from devkit.perfdata import Recording
from helpers.profiles import places, self_samples, user_samples

UNKNOWN = "[unknown]"


@pytest.fixture
def lifecycle(compile):
    return compile("lifecycle.c", "-O2 -g -no-pie -pthread -ldl")


@pytest.fixture
def plugin(compile):
    return lambda name: compile("spinning_plugin.c", f"-O2 -shared -fPIC -DWORK={name}")


def busy_places(sonde, *command):
    """Records a command. Returns the (comm, symbol) pairs in which it spun, and what it printed."""
    printed = sonde("record", "--", *command).stdout
    output = sonde("report", "--format", "json").stdout
    counts = self_samples(output, "comm", "symbol")
    spinners = {place: count for place, count in counts.items()
                if re.fullmatch(r"(first|second|thread)_work|alpha|beta|heavy|light", place[1])}
    assert sum(spinners.values()) > 0.8 * user_samples(output), counts.most_common(10)
    return set(spinners), printed


def test_real_fork_keeps_the_library_that_the_parent_replaces(sonde, lifecycle, plugin):
    found, printed = busy_places(sonde, lifecycle, "fork", plugin("alpha"), plugin("beta"))
    assert printed == "same address\n"
    assert found == {("child", "alpha"), ("lifecycle", "beta")}


def test_real_exec_at_the_same_addresses(sonde, lifecycle, compile):
    found, _ = busy_places(sonde, lifecycle, "exec", compile("ratio.c", "-O2 -no-pie"))
    assert found == {("lifecycle", "first_work"), ("ratio", "heavy"), ("ratio", "light")}


def test_real_thread_outlives_the_main_thread(sonde, lifecycle, plugin):
    found, _ = busy_places(sonde, lifecycle, "orphan", plugin("alpha"))
    assert found == {("lifecycle", "thread_work"), ("lifecycle", "alpha")}


def test_real_renaming(sonde, lifecycle):
    found, _ = busy_places(sonde, lifecycle, "rename")
    assert found == {("lifecycle", "first_work"), ("new name", "thread_work"), ("new name", "second_work")}


@pytest.mark.parametrize("recorder", ["sonde", "perf"])
@pytest.mark.parametrize("rewrite", ["in place", "as a new file"])
def test_a_rebuilt_binary_is_never_used(request, sonde, compile, recorder, rewrite):
    program = Path(shutil.copy(compile("ratio.c"), sonde.directory / "app"))
    request.getfixturevalue(recorder)("record", "--no-buildid-cache", "-o", "perf.data", "--", program)
    if rewrite == "as a new file":
        program.rename(sonde.directory / "old")
    shutil.copy(compile("ratio.c", "-O2 -g -fno-omit-frame-pointer -Dheavy=wrong -Dlight=bogus"), program)
    result = sonde("report", "--format", "json")
    counts = self_samples(result.stdout, "dso", "symbol")
    assert {symbol for dso, symbol in counts if dso == "app"} == {UNKNOWN}
    assert counts["app", UNKNOWN] > 0.85 * user_samples(result.stdout)
    assert str(program) in result.stderr and "build-id" in result.stderr


class Scene:
    """A recording that starts with process 7, and the comm and file that each of its samples should get."""

    def __init__(self, sonde):
        self.sonde = sonde
        self.recording = Recording()
        self.expected = []
        self.recording.comm(7, "app", exec=True, time=1)

    def map(self, name, start, end, time, pid=7, **details):
        self.recording.mmap2(pid, start, end - start, f"/none/{name}", time=time, **details)

    def expect(self, name, ip, time, pid=7, tid=None, comm="app"):
        self.recording.sample(pid, ip, time=time, tid=tid)
        self.expected.append((time, comm, f"/none/{name}" if name else UNKNOWN))

    def check(self, pipe=False):
        self.recording.write(self.sonde.directory / "perf.data", pipe)
        expected = [(comm, dso) for _, comm, dso in sorted(self.expected)]
        assert [(place.comm, place.dso) for place in places(self.sonde)] == expected


@pytest.mark.parametrize("start, end", [
    (0x2000, 0x6000), (0x1000, 0x7000), (0x3000, 0x4000), (0x1000, 0x3000), (0x5000, 0x7000), (0x2000, 0x3000),
    (0x6000, 0x7000)], ids=["same", "around", "inside", "over-start", "over-end", "at-start", "adjacent"])
def test_a_mapping_replaces_just_what_it_covers(sonde, start, end):
    scene = Scene(sonde)
    scene.map("old", 0x2000, 0x6000, time=100)
    scene.map("new", start, end, time=200)
    edges = [page + nudge for page in range(0x1000, 0x8000, 0x1000) for nudge in (-1, 0)]
    for number, ip in enumerate(edges):
        old = "old" if 0x2000 <= ip < 0x6000 else None
        scene.expect(None, ip, time=50 + number)
        scene.expect(old, ip, time=150 + number)
        scene.expect("new" if start <= ip < end else old, ip, time=250 + number)
    scene.check()


def test_the_rest_of_a_split_mapping_keeps_its_symbols(sonde, compile):
    program = compile("ratio.c", "-O2 -pie -fPIE -falign-functions=4096")
    listing = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    (low, first), (high, second) = sorted((int(address, 16), name) for address, name in
                                          re.findall(r"^(\w+) T (heavy|light)$", listing, re.MULTILINE))
    base = 0x555500000000
    recording = Recording()
    recording.mmap(7, base, high + 0x1000, program, time=100)
    recording.mmap(7, base + low, 0x1000, "/none/new", time=200)
    for time, address in (150, low), (151, high), (250, low), (251, high):
        recording.sample(7, base + address, time=time)
    recording.write(sonde.directory / "perf.data")
    assert [place.symbol for place in places(sonde)] == [first, second, UNKNOWN, second]


def test_fork_shares_the_past_and_not_the_future(sonde):
    scene = Scene(sonde)
    scene.map("shared", 0x1000, 0x2000, time=100)
    scene.recording.fork(8, 7, time=200)
    scene.map("parents", 0x1000, 0x3000, time=300)
    scene.map("childs", 0x4000, 0x5000, time=310, pid=8)
    scene.recording.fork(9, 8, time=320)
    scene.recording.exit(8, 7, time=500)
    scene.expect("shared", 0x1000, time=400, pid=8)
    scene.expect(None, 0x2000, time=401, pid=8)
    scene.expect("parents", 0x1000, time=402)
    scene.expect(None, 0x4000, time=403)
    scene.expect("shared", 0x1000, time=600, pid=9)
    scene.expect("childs", 0x4000, time=601, pid=9)
    scene.check()


def test_a_long_line_of_forks(sonde):
    scene = Scene(sonde)
    scene.map("ancestors", 0x1000, 0x2000, time=2)
    for pid in range(8, 3000):
        scene.recording.fork(pid, pid - 1, time=pid)
    scene.expect("ancestors", 0x1000, time=5000, pid=2999)
    scene.check()


def test_exec_starts_an_empty_address_space(sonde):
    scene = Scene(sonde)
    scene.map("old", 0x1000, 0x3000, time=100)
    scene.recording.fork(8, 7, time=110)
    scene.recording.comm(7, "next", exec=True, time=200)
    scene.map("new", 0x1000, 0x2000, time=210)
    scene.expect("old", 0x1000, time=150)
    scene.expect("new", 0x1000, time=250, comm="next")
    scene.expect(None, 0x2000, time=251, comm="next")
    scene.expect("old", 0x1000, time=252, pid=8)
    scene.check()


@pytest.mark.parametrize("exit_recorded", [True, False])
def test_a_reused_pid_is_a_new_task(sonde, exit_recorded):
    scene = Scene(sonde)
    scene.recording.comm(5, "shell", exec=True, time=2)
    scene.map("shell", 0x1000, 0x2000, time=3, pid=5)
    scene.map("old", 0x1000, 0x3000, time=100)
    scene.expect("old", 0x1000, time=150)
    if exit_recorded:
        scene.recording.exit(7, time=200)
    scene.recording.fork(7, 5, time=300)
    scene.expect("shell", 0x1000, time=350, comm="shell")
    scene.expect(None, 0x2000, time=351, comm="shell")
    scene.check()


def test_threads_keep_the_address_space_when_the_main_thread_exits(sonde):
    scene = Scene(sonde)
    scene.map("early", 0x1000, 0x2000, time=100)
    scene.recording.fork(7, 7, tid=8, time=110)
    scene.recording.exit(7, time=200)
    scene.map("late", 0x2000, 0x3000, time=300, tid=8)
    scene.recording.fork(7, 7, tid=9, parent_tid=8, time=310)
    for time, tid in (400, 8), (410, 9):
        scene.expect("early", 0x1000, time=time, tid=tid)
        scene.expect("late", 0x2000, time=time + 1, tid=tid)
    scene.check()


def test_a_name_belongs_to_one_thread_and_its_later_children(sonde):
    scene = Scene(sonde)
    scene.map("code", 0x1000, 0x2000, time=2)
    scene.recording.fork(7, 7, tid=8, time=100)
    scene.recording.comm(7, "worker", tid=8, time=200)
    scene.recording.fork(7, 7, tid=9, parent_tid=8, time=300)
    scene.recording.comm(7, "renamed", time=400)
    scene.expect("code", 0x1000, time=150, tid=8)
    scene.expect("code", 0x1000, time=250, tid=8, comm="worker")
    scene.expect("code", 0x1000, time=251)
    scene.expect("code", 0x1000, time=450, tid=9, comm="worker")
    scene.expect("code", 0x1000, time=451, comm="renamed")
    scene.check()


@pytest.mark.parametrize("pipe", [False, True])
def test_records_out_of_order_across_rounds(sonde, pipe):
    """One CPU's ring is drained a round before another's, whose records are the earlier."""
    scene = Scene(sonde)
    scene.map("old", 0x1000, 0x2000, time=100)
    scene.recording.round()
    scene.expect("new", 0x1000, time=400, pid=8, comm="next")
    scene.expect("old", 0x1000, time=250, pid=8)
    scene.map("parents", 0x1000, 0x2000, time=410)
    scene.recording.round()
    scene.map("new", 0x1000, 0x2000, time=310, pid=8)
    scene.recording.comm(8, "next", exec=True, time=300)
    scene.recording.fork(8, 7, time=200)
    scene.expect("old", 0x1000, time=405)
    scene.recording.round()
    scene.expect("parents", 0x1000, time=500)
    scene.check(pipe)
