"""Files that ask for too much get a quick, clear answer under a cap on memory and time."""
import os
import struct
import subprocess

import pytest

from devkit.jitdump import DEBUG_INFO, LOAD, Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Feature, Record, Sample, zstd
from helpers import fuzz_seeds, images, specimens
from helpers.fuzz_seeds import JIT
from helpers.profiles import places
from helpers.specimens import APP

pytestmark = pytest.mark.damage
MEGABYTE = 1 << 20
HUGE = 2**32 - 1


@pytest.fixture
def capped(sonde):
    """256 MB of address space, 10 seconds of CPU time, and files of 512 MB."""
    runner = sonde.under("prlimit", f"--as={256 * MEGABYTE}", "--cpu=10", f"--fsize={512 * MEGABYTE}")

    def run(*words, status=0, **options):
        result = runner(*(words or ["report"]), "--jobs=1", status=status, env={"TMPDIR": str(sonde.directory)},
                        **options)
        assert "out of memory" not in result.stderr
        return result
    return run


@pytest.mark.once
@pytest.mark.parametrize("type", [Record.SAMPLE, Record.COMM])
def test_compressed_data_that_expands_to_80_gigabytes(capped, tmp_path, type):
    recording = specimens.plain(5)
    frame = zstd(recording.framed(type, bytes(65520)) * 256)
    recording.records += [recording.framed(Record.COMPRESSED, frame)] * 5000
    recording.write(tmp_path / "perf.data")
    if type == Record.SAMPLE:
        assert "expands over 1024 times" in capped(status=1).stderr
    else:
        result = capped()
        assert "expands further than that of any real recording" in result.stderr and "app" in result.stdout


@pytest.mark.once
def test_idle_stack_copies_are_not_taken_for_that(capped, tmp_path):
    recording = specimens.started([Event(sample_type=BASIC | Sample.STACK_USER, stack_user=65000)])
    recording.sample(7, APP, stack=bytes(65000))
    sample = recording.records.pop()
    for start in range(0, 5120, 128):
        frame = zstd(b"".join(sample[:24] + recording.words([250017 * number]) + sample[32:]
                              for number in range(start + 1, start + 129)))
        recording.tool_record(Record.COMPRESSED, frame)
        recording.round()
    recording.write(tmp_path / "perf.data")
    result = capped("script", "-F", "time")
    assert len(result.stdout.split()) == 5120 and "expands" not in result.stderr


@pytest.mark.once
def test_too_many_events(capped, tmp_path):
    recording = specimens.plain(5)
    recording.records += [recording.framed(Record.HEADER_ATTR, recording.attr(Event()))] * 70000
    recording.write(tmp_path / "perf.data", pipe=True)
    assert "one too many" in capped("script").stderr


@pytest.mark.once
def test_counts_in_features_that_their_bytes_cannot_hold(capped, tmp_path):
    recording = specimens.plain(5)
    for feature in set(Feature) - {Feature.DIR_FORMAT}:
        recording.features[feature] = recording.pack("8I", *[HUGE] * 8)
    recording.write(tmp_path / "perf.data")
    result = capped("report", "--header", "--stdio")
    assert "app" in result.stdout and "feature section 2 is cut short" in result.stderr


@pytest.mark.once
@pytest.mark.parametrize("section", ["events", "feature"])
def test_a_section_of_gigabytes_in_a_sparse_file(capped, tmp_path, section):
    data = bytearray(specimens.plain(5).as_file())
    place = 32 if section == "events" else sum(struct.unpack_from("<2Q", data, 40)) + 8
    struct.pack_into("<Q", data, place, 3 << 30)
    (tmp_path / "perf.data").write_bytes(data)
    os.truncate(tmp_path / "perf.data", 4 << 30)
    assert "256 MB" in capped(status=1 if section == "events" else 0).stderr


@pytest.mark.once
def test_the_deepest_stack_that_a_record_holds_and_one_that_it_does_not(capped, tmp_path):
    recording = specimens.plain(0)
    recording.sample(7, APP, time=5, callchain=[CONTEXT_USER, *range(APP, APP + 8000)])
    recording.sample(7, APP, time=6)
    recording.records[-1] = recording.records[-1][:-8] + recording.words([2**61 + 1])
    recording.write(tmp_path / "perf.data")
    result = capped("script", "-F", "ip")
    assert len(result.stdout.split()) == 8000 and "too short" in result.stderr
    for command in (["report", "--no-children"], ["report", "--format=json"], ["export", "-o", "page.html"]):
        capped(*command, stdout=subprocess.DEVNULL)


def with_jit(directory, addresses):
    recording = specimens.started()
    recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
    Jitdump(7).announce(recording, "jit-7.dump", time=3)
    for time, address in enumerate(addresses, 100):
        recording.sample(7, address, time=time)
    recording.write(directory / "perf.data")


@pytest.mark.once
@pytest.mark.parametrize("size, message", [(127 * MEGABYTE, "ends in the middle of a record"), (HUGE, "is damaged")])
def test_sizes_and_counts_in_a_dump(capped, tmp_path, size, message):
    dump = Jitdump(7)
    dump.record(DEBUG_INFO, dump.pack("3Q2I", JIT, 2**60, JIT, 3, 0) + b"a.js\0", time=5)
    dump.load("first", JIT, 16, time=5)
    dump.data += dump.pack("IIQ", LOAD, size, 6) + bytes(100)
    dump.write(tmp_path)
    with_jit(tmp_path, [JIT])
    result = capped("report", "--sort=sym,srcline")
    assert "first" in result.stdout and message in result.stderr


@pytest.mark.once
def test_a_line_of_300_megabytes_in_a_map(capped, tmp_path):
    with open(tmp_path / "perf-7.map", "wb") as file:
        file.write(b"%x 10 long" % JIT)
        file.seek(300 * MEGABYTE)
        file.write(b"\n%x 10 next\n" % (JIT + 16))
    with_jit(tmp_path, [JIT, JIT + 16])
    assert [place.symbol for place in places(capped)] == ["long", "next"]


@pytest.mark.once
def test_a_debug_section_that_claims_gigabytes(capped, compile, tmp_path):
    program = compile("fuzz_specimen.c", f"{fuzz_seeds.SMALL} -gz")
    data = bytearray(program.read_bytes())
    struct.pack_into("<Q", data, images.sections(program)[".debug_info"].offset + 8, 3 << 30)
    (tmp_path / "app").write_bytes(data)
    recording = specimens.started()
    recording.mmap2(7, APP, 0x1000, tmp_path / "app", time=3)
    recording.sample(7, APP + images.address_of(program, "total"), time=5)
    recording.write(tmp_path / "perf.data")
    assert "total" in capped("report", "--sort=sym,srcline").stdout


@pytest.mark.parametrize("name", ["perf.data", "app", "jit-7.dump"])
def test_a_file_that_shrinks_while_it_is_read(sonde, compile, tmp_path, name):
    """`script` stalls on a full pipe, long before its last samples, which need code from the binary and the dump."""
    seeds = fuzz_seeds.Seeds(tmp_path, compile)
    seeds.dump().write(tmp_path)
    recording = specimens.started([Event(sample_type=BASIC | Sample.RAW)])
    recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
    recording.mmap2(7, 2 * APP, 0x1000, tmp_path / "app", time=3)
    Jitdump(7).announce(recording, "jit-7.dump", time=3)
    recording.sample(7, 2 * APP, time=4)
    recording.sample(7, APP, raw=bytes(200))
    filler = recording.records.pop()
    recording.records += [filler[:24] + recording.words([time]) + filler[32:] for time in range(300, 100000)]
    recording.sample(7, 2 * APP + images.address_of(seeds.app, "total"), time=100000)
    recording.sample(7, JIT + 128, time=100001)
    recording.write(tmp_path / "perf.data")
    with sonde.start("script", "--jobs=1", "-F", "time,ip,sym,dso,insn,srcline", text=False) as process:
        assert os.read(process.stdout.fileno(), 1)
        os.truncate(tmp_path / name, 10)
        result = sonde.finish(process, status=1 if name == "perf.data" else 0)
    if name == "perf.data":
        assert b"the file shrank while it was being read" in result.stderr
    else:
        assert b"m:f/1" in result.stdout
