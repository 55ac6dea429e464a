"""`inject --jit`, with perf and binutils as the judges of what it writes."""
import json
import platform
import re
import struct
from collections import Counter

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, Event, Recording, Sample
from helpers import support
from helpers.profiles import assert_three_to_one, places

PID = 2**22 + 7
CODE = 0x7F0000100000
JITTED = "perf.data.jitted"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64")


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


def symbols(tool, *flags):
    return [place.symbol for place in places(tool, *flags)]


def images(directory):
    return sorted(path.name for path in directory.glob("jitted-*"))


def start(directory, fields=0):
    dump, recording = Jitdump(PID), Recording([Event(sample_type=BASIC | fields)])
    recording.comm(PID, "vm", exec=True, time=1)
    recording.mmap2(PID, CODE, 1 << 20, "//anon", prot="rwx", time=2)
    dump.announce(recording, dump.write(directory), time=3)
    return dump, recording


def finish(directory, dump, recording, **options):
    dump.write(directory)
    recording.write(directory / "perf.data", **options)


def scene(directory):
    """Reuse, a move, a change of protection and a fork, with round marks. Also returns each sample's name."""
    dump, recording = start(directory)
    expected = []

    def expect(name, offset, time, pid=PID):
        recording.sample(pid, CODE + offset, time=time)
        recording.round()
        expected.append(name)

    dump.load("first", CODE, 64, 10)
    moving = dump.load("moving", CODE + 0x100, 64, 11)
    dump.load("idle", CODE + 0x200, 64, 12)
    expect("first", 0, 10)
    recording.mmap2(PID, CODE, 0x1000, "//anon", prot="r-x", time=20)
    expect("first", 63, 21)
    recording.fork(PID + 1, PID, time=25)
    dump.load("second", CODE, 64, 30)
    dump.load("childs", CODE + 0x100, 64, 31, pid=PID + 1)
    dump.move(moving, CODE + 0x300, 32)
    expect("first", 8, 29)
    expect("second", 8, 40)
    expect("first", 8, 41, PID + 1)
    expect("childs", 0x108, 42, PID + 1)
    expect("moving", 0x308, 43)
    return dump, recording, expected


@pytest.mark.parametrize("form", ["file", "pipe", "compressed"])
def test_perf_names_what_was_there(sonde, perf, tmp_path, form):
    dump, recording, expected = scene(tmp_path)
    if form == "compressed":
        recording.compress()
    finish(tmp_path, dump, recording, pipe=form == "pipe")
    assert "5 images" in sonde("inject", "--jit").stderr
    assert images(tmp_path) == [*(f"jitted-{PID}-{index}.so" for index in range(1, 5)), f"jitted-{PID + 1}-5.so"]
    (tmp_path / f"jit-{PID}.dump").unlink()
    assert symbols(perf, "-i", JITTED) == symbols(sonde, "-i", JITTED) == expected
    assert sonde("report", "-i", JITTED).stderr == ""


def test_between_pipes(sonde, perf, tmp_path):
    dump, recording, expected = scene(tmp_path)
    finish(tmp_path, dump, recording)
    piped = sonde("inject", "--jit", "-i", "-", input=(tmp_path / "perf.data").read_bytes(), text=False).stdout
    assert perf("script", "-i", "-", "-F", "ip,sym", input=piped, text=False).stdout.decode().split()[1::2] == expected


def test_where_images_go_and_which(sonde, perf, run, tmp_path):
    dump, recording, expected = scene(tmp_path)
    finish(tmp_path, dump, recording)
    (tmp_path / "out").mkdir()
    sonde("inject", "-j", "-o", "out/all.data")
    sonde("inject", "-j", "-o", "out/some.data", "--sampled-only", "--jit-dir", "some")
    assert set(images(tmp_path / "out")) - set(images(tmp_path / "some")) == {f"jitted-{PID}-3.so"}
    assert images(tmp_path) == [] and symbols(perf, "-i", "out/some.data") == expected
    listed = [line.split() for line in perf("buildid-list", "-i", "out/all.data").stdout.splitlines()]
    assert len(listed) == 5 and all(f"Build ID: {id}" in run("readelf", "-n", path).stdout for id, path in listed)


def test_a_caller_counts_as_sampled(sonde, tmp_path):
    dump, recording = start(tmp_path, Sample.CALLCHAIN)
    for index, name in enumerate(["leaf", "caller", "idle"]):
        dump.load(name, CODE + 64 * index, 64, 10)
    recording.sample(PID, CODE, time=20, callchain=[2**64 - 512, CODE, CODE + 70])
    finish(tmp_path, dump, recording)
    sonde("inject", "--jit", "--sampled-only")
    assert images(tmp_path) == [f"jitted-{PID}-1.so", f"jitted-{PID}-2.so"]


def test_two_dumps_with_the_same_indexes(sonde, perf, tmp_path):
    dump, recording = start(tmp_path)
    other = Jitdump(PID)
    dump.load("one", CODE, 64, 10)
    other.load("other", CODE + 64, 64, 10)
    (tmp_path / "other").mkdir()
    recording.mmap2(PID, 0x7E0000000000, 4096, other.write(tmp_path / "other"), time=4)
    for offset in (0, 64):
        recording.sample(PID, CODE + offset, time=20)
    finish(tmp_path, dump, recording)
    sonde("inject", "--jit")
    assert symbols(perf, "-i", JITTED) == ["one", "other"]


def unwind_record(code_size, header_first):
    """For `sub $8,%rsp` and then anything, as if the data followed the code."""
    cie = struct.pack("<II", 20, 0) + b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
    distance = code_size + 20 * header_first + len(cie) + 8
    frames = cie + struct.pack("<IIiI", 20, len(cie) + 4, -distance, code_size) + b"\0\x44\x0e\x10" + bytes(8)
    header = b"\1\x1b\3\x3b" + struct.pack("<iIii", 16, 1, 0, 0)
    return header + frames if header_first else frames + header


@on_x86
@pytest.mark.parametrize("header_first", [False, True])
def test_code_lines_and_packed_unwind_tables(sonde, perf, run, tmp_path, header_first):
    dump, recording = start(tmp_path)
    code = bytes.fromhex("4883ec08ffd159c3")
    # In falling order, so that tables mapped behind a function would cover the one before.
    for index, name in enumerate("ab"):
        address = CODE + 8 - 8 * index
        dump.debug_info(address, [(address + 0x40, "m.py", 3), (address + 0x44, "m.py", 4)], 10 + index)
        dump.unwinding_info(unwind_record(8, header_first), 20, 10 + index, mapped_size=72)
        dump.load(name, address, code, 10 + index)
    dump.unwinding_info(bytes(20), 20, 12)
    dump.load("header_alone", CODE + 0x1000, code, 12)
    for offset in (8, 4, 0x1000):
        recording.sample(PID, CODE + offset, time=20)
    finish(tmp_path, dump, recording)
    sonde("inject", "--jit")
    # Debian 13's perf would demangle "a" as a type of C++.
    assert symbols(perf, "-i", JITTED, "--no-demangle") == ["a", "b", "header_alone"]
    lines = perf("script", "-i", JITTED, "-G", "-F", "ip,srcline").stdout
    assert re.findall(r"m\.py:\d", lines) == ["m.py:3", "m.py:4"]
    image = f"jitted-{PID}-1.so"
    assert re.search(r"m.py:3\n.*sub +\$0x8,%rsp\n.*m.py:4\n.*call", run("objdump", "-dl", image).stdout)
    assert re.search(r"104 +rsp\+16", run("readelf", "--debug-dump=frames-interp", image).stdout)
    assert run("eu-elflint", *images(tmp_path)).stdout.count("No errors") == 3


@on_x86
@pytest.mark.parametrize("scenario", ["reuse", "move", "memfd", "fork"])
def test_a_running_jit(sonde, perf, compile, scenario):
    sonde("inject", "--jit", "--record", "-g", "--", compile("tiny_jit.c"), scenario)
    assert_three_to_one(Counter(symbols(perf, "-i", JITTED)))


@pytest.mark.threads
def test_the_dump_of_node(sonde, perf, run, tmp_path):
    sonde("record", "--jit=off", "-e", "cpu-clock:u", "-F", "2000", "-g", "node", "--perf-prof",
          "--interpreted-frames-native-stack", support.PROGRAMS / "ratio.js")
    sonde("inject", "--jit", "--jobs", "3", "--jit-dir", "all")
    ours, theirs = ([name for name in symbols(*tool) if name.startswith(("JS:", "LazyCompile:"))]
                    for tool in ([sonde], [perf, "-i", JITTED]))
    assert ours == theirs and len(ours) > 500
    [(hottest, _)] = Counter(place.dso for place in places(perf, "-i", JITTED)).most_common(1)
    assert "ratio.js:13" in run("objdump", "-dl", hottest).stdout
    written = list((tmp_path / "all").iterdir())
    assert run("eu-elflint", *written).stdout.count("No errors") == len(written) > 1000


def test_all_else_is_kept(sonde, perf, tmp_path):
    perf("record", "-e", "cpu-clock,sched:sched_process_exec", "-o", "perf.data", "ls", "-R", "/usr/include/linux")
    assert "no images" in sonde("inject", "--jit").stderr
    (tmp_path / "piped").write_bytes(sonde("inject", "--jit", "-o", "-", text=False).stdout)
    original, *copies = (perf("script", "-i", name).stdout for name in ("perf.data", JITTED, "piped"))
    assert "filename=" in original and copies == [original, original]
    before, after = (sonde("script", "--format", "jsonl", "-i", name).stdout for name in ("perf.data", JITTED))
    assert list(map(json.loads, before.splitlines())) == list(map(json.loads, after.splitlines()))


def test_refusals_leave_no_output(sonde, tmp_path):
    finish(tmp_path, *scene(tmp_path)[:2])
    assert "add --jit" in sonde("inject", status=2).stderr
    assert "--build-ids" in sonde("inject", "--build-ids", status=2).stderr
    assert "--jit-dir" in sonde("inject", "--jit", "--jit-dir", "perf.data/images", status=1).stderr
    assert "cannot create" in sonde("inject", "--jit", "-o", "nowhere/out", status=1).stderr
    Recording(order=">").write(tmp_path / "perf.data")
    assert "byte order" in sonde("inject", "--jit", status=1).stderr
    assert list(tmp_path.glob("*jitted*")) == []
