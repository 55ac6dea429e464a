"""An archive gives the same answers with the binaries and the cache gone."""
import json
import os
import shutil
import struct
import subprocess
from types import SimpleNamespace

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import Recording
from helpers import images, support
from helpers.profiles import self_samples

QUESTIONS = [("report", "--format", "json"), ("report", "--stdio", "--sort", "srcline"),
             ("script", "--format", "jsonl"), ("annotate", "work", "--stdio")]
ARCHIVE = "perf.data.tar.zst"
BUILDS = {
    "plain": "gcc -O2 -g $SOURCE -o app",
    "no-id": "gcc -O2 -g $SOURCE -o app -Wl,--build-id=none; objcopy --only-keep-debug app app.debug; strip app;"
             "objcopy --add-gnu-debuglink=app.debug app",
    "split": "gcc -O2 -g -gsplit-dwarf $SOURCE -o app",
    "dwp": "gcc -O2 -gdwarf-4 -gsplit-dwarf $SOURCE -o app; dwp -e app -o app.dwp; rm *.dwo",
    "dwz": "gcc -O2 -g $SOURCE -o app; cp app twin; dwz -m $PWD/common app twin",
}


def record(sonde, script):
    (sonde.directory / "bin").mkdir()
    subprocess.run(["sh", "-ec", script], cwd=sonde.directory / "bin", check=True,
                   env=os.environ | {"SOURCE": str(support.PROGRAMS / "inlined_spin.c")})
    sonde("record", "-F", 100, "--call-graph", "dwarf", "bin/app")


def forget(sonde):
    shutil.rmtree(sonde.directory / "bin")
    shutil.rmtree(sonde.home / ".debug")
    (sonde.directory / "perf.data").unlink()


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    sonde = support.sonde_in(tmp_path_factory.mktemp("packed"))
    record(sonde, BUILDS["plain"])
    sonde("archive")
    result = SimpleNamespace(path=sonde.directory / ARCHIVE, report=sonde(*QUESTIONS[0]).stdout,
                             id=images.build_id(sonde.directory / "bin/app"))
    forget(sonde)
    return result


def members(data):
    """{name: (offset of its entry in the file, offset of its frame)}"""
    at, found = len(data) - struct.unpack("<I", data[-4:])[0] + 8, {}
    while at < len(data) - 4:
        size, offset = struct.unpack_from("<IQ", data, at)
        found[data[at + 36:at + 3 + size].decode()] = at + 4, offset
        at += 4 + size
    return found


@pytest.mark.parametrize("build", BUILDS)
def test_the_answers_are_the_same_with_everything_gone(sonde, build):
    record(sonde, BUILDS[build])
    before = [sonde(*question).stdout for question in QUESTIONS]
    assert '"symbol": "spin"' in before[2] and "inlined_spin.c" in before[1]
    sonde("archive")
    forget(sonde)
    assert [sonde(*question, "-i", ARCHIVE, "--symfs", "home").stdout for question in QUESTIONS] == before


def test_the_jitdumps_and_maps_of_perfs_recordings_travel_too(sonde, tmp_path):
    pid, code = 2**22 + 17, 0x7f0000001000
    (tmp_path / "there").mkdir()
    (tmp_path / f"perf-{pid + 1}.map").write_text(f"{code:x} 10 mapped\n")
    recording, dump = Recording(), Jitdump(pid)
    dump.load("dumped", code, b"\x90\x90\xc3", 10)
    dump.announce(recording, str(dump.write(tmp_path / "there")), time=3)
    for process in (pid, pid + 1):
        recording.mmap2(process, code, 0x1000, "//anon", prot="rwx", time=4)
        recording.sample(process, code + 1, time=100)
    recording.write(tmp_path / "perf.data")
    sonde("archive", "-o", "first")
    shutil.rmtree(tmp_path / "there")
    (tmp_path / f"perf-{pid + 1}.map").unlink()
    sonde("archive", "first", "-o", "second")
    assert self_samples(sonde("report", "-i", "second", "--format", "json").stdout) == {"dumped": 1, "mapped": 1}
    assert "nop" in sonde("annotate", "dumped", "-i", "second", "--stdio").stdout


def test_a_directory_from_perf_is_packed_whole(sonde, perf, compile):
    perf("record", "--threads", "-o", "perf.data", "-e", "cpu-clock:u", compile("busy.c"), 30)
    sonde("archive", "perf.data/")
    assert sonde("script", "-i", ARCHIVE).stdout == sonde("script").stdout != ""


def test_archives_go_through_pipes_and_leave_nothing_behind(sonde, packed, tmp_path):
    (tmp_path / "temporary").mkdir()
    options = {"text": False, "env": {"TMPDIR": str(tmp_path / "temporary")}}
    again = sonde("archive", "-i", "-", "-o", "-", input=packed.path.read_bytes(), **options).stdout
    assert sonde(*QUESTIONS[0], "-i", "-", input=again, **options).stdout.decode() == packed.report
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["home", "temporary"]
    assert packed.path.stat().st_mode & 0o777 == 0o600


def test_tar_unpacks_it_into_a_cache_for_perf(perf, packed):
    (cache := perf.home / ".debug").mkdir()
    images.run("tar", "-xf", packed.path, "-C", cache)
    assert (cache / "sonde-archive").read_text() == "sonde archive 1\n"
    assert "[.] work" in perf("report", "-i", cache / "perf.data", "--stdio", "--no-inline", "-g", "none").stdout


def test_a_missing_binary_is_reported_when_packing(sonde, compile, tmp_path):
    shutil.copy(compile("busy.c"), tmp_path / "app")
    sonde("record", "-N", "./app", 30)
    (tmp_path / "app").unlink()
    assert "app does not exist" in sonde("archive").stderr


def test_newer_cut_and_swollen_archives_are_refused(sonde, packed, tmp_path):
    data = packed.path.read_bytes()
    entry, frame = members(data)["perf.data"]
    cases = [(data.replace(b"sonde archive 1", b"sonde archive 2"), "upgrade sonde"),
             (data[:entry + 16] + struct.pack("<Q", 1 << 40) + data[entry + 24:], "its index"),
             (data[:frame + 40] + b"junk" + data[frame + 44:], "perf.data cannot be read")]
    cases += [(data[:size], "cut short") for size in (30, 600, len(data) // 2, len(data) - 1)]
    for changed, reason in cases:
        (tmp_path / "changed").write_bytes(changed)
        assert reason in sonde("report", "-i", "changed", status=1).stderr


def test_a_damaged_binary_gives_no_names_and_a_warning(sonde, packed, tmp_path):
    data = bytearray(packed.path.read_bytes())
    data[members(data)[f".build-id/{packed.id[:2]}/{packed.id[2:]}/elf"][1] + 200] ^= 1
    (tmp_path / "changed").write_bytes(data)
    result = sonde("report", "-i", "changed", "--format", "json")
    assert "work" not in self_samples(result.stdout) and "is damaged" in result.stderr


def test_a_members_name_is_never_a_path(sonde, packed, tmp_path):
    name = f".build-id/{packed.id[:2]}/{packed.id[2:]}/elf".encode()
    (inner := tmp_path / "a/b").mkdir(parents=True)
    (inner / "changed").write_bytes(packed.path.read_bytes().replace(name, b"../".ljust(len(name), b"x")))
    output = sonde("report", "-i", inner / "changed", "--format", "json", cwd=inner, env={"TMPDIR": str(inner)}).stdout
    assert json.loads(output)["events"] and sorted(path.name for path in tmp_path.rglob("*")) == [
        "a", "b", "changed", "home"]


def test_a_fifo_at_a_recorded_path_blocks_nothing(sonde, tmp_path):
    os.mkfifo(tmp_path / "app")
    recording = Recording()
    recording.mmap2(5, 0x1000, 0x1000, str(tmp_path / "app"), time=1)
    recording.sample(5, 0x1001, time=2)
    recording.write(tmp_path / "perf.data")
    assert "not a regular file" in sonde("archive", timeout=20).stderr


@pytest.mark.parametrize("words", ["archive -o out", "inject --jit -o out", "data convert --to-json out"])
def test_a_stream_that_is_stored_first_keeps_its_name_in_errors(sonde, words):
    error = sonde(*words.split(), "-i", "-", input="some text\n" * 20, status=1).stderr
    assert "standard input is not a perf.data recording" in error
