"""libsonde as other programs meet it: installed, from C and C++, and through ctypes."""
import ctypes
import json
import re
import shlex
import sys
from collections import Counter

import pytest

from devkit.perfdata import BASIC, Event, Feature, Record, Sample
from helpers import libsonde, specimens, support
from helpers.libsonde import items
from helpers.specimens import APP, DATA, KERNEL_TEXT
from helpers.support import records_of

# A sanitized library cannot be loaded into a plain program; tests/engine/test_library.c runs under the sanitizers.
pytestmark = pytest.mark.once

HEADER = support.ROOT / "include" / "sonde" / "sonde.h"


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


def members(structure, names):
    return tuple(getattr(structure, name) for name in names.split())


def line_of(source, text):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def test_exports_exactly_what_the_header_declares(run):
    declared = set(re.findall(r"^SONDE_API .*?\b(sonde_\w+)\(", HEADER.read_text(), re.MULTILINE))
    listing = run("nm", "--dynamic", "--defined-only", support.BUILD / "libsonde.so").stdout
    exported = [name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"]
    assert "sonde_open" in declared
    assert {name.partition("@@SONDE_")[0] for name in exported} == declared
    assert all("@@SONDE_" in name for name in exported)
    assert "[libsonde.so.1]" in run("readelf", "--dynamic", support.BUILD / "libsonde.so").stdout


def test_neither_prints_nor_exits(run):
    imported = set(re.findall(r" U (\w+)", run("nm", "--dynamic", support.BUILD / "libsonde.so").stdout))
    assert "malloc" in imported
    assert not imported & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "sigaction", "signal"}


@pytest.mark.parametrize("compiler, language, standard", [("gcc", "c", "c99"), ("g++", "c++", "c++11")])
def test_header_stands_alone(run, tmp_path, compiler, language, standard):
    (tmp_path / "user").write_text(
        "#include <sonde/sonde.h>\n"
        "int has_aux(const struct sonde_sample *sample) { return SONDE_HAS(sample, aux_size); }\n"
        "int main(void) { return !*sonde_version(); }\n")
    run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", HEADER.parents[1], "-x",
        language, "user", "-L", support.BUILD, "-lsonde")
    run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(support.BUILD)})


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """examples/stacks.c, built by pkg-config against an installed copy."""
    directory = tmp_path_factory.mktemp("installed")
    run = support.Runner([], directory, directory / "home")
    run("meson", "install", "-C", support.BUILD, "--no-rebuild", "--destdir", directory)
    [description] = directory.rglob("sonde.pc")
    flags = run("pkg-config", "--cflags", "--libs", "sonde", env={"PKG_CONFIG_PATH": str(description.parent)}).stdout
    run("gcc", "-Wall", "-Wextra", "-Werror", support.ROOT / "examples" / "stacks.c", *shlex.split(flags),
        f"-Wl,-rpath,{description.parents[1]}", "-o", "stacks")
    return directory / "stacks"


@pytest.mark.parametrize("stacks", ["fp", "dwarf"])
def test_example_prints_inlined_frames_and_lines(example, run, sonde, compile, stacks):
    source = support.PROGRAMS / "inlined_spin.c"
    sonde("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", stacks, compile(source))
    samples = re.findall(r"^(\d+) cpu-clock:u thread \d+\n((?:\t.*\n)+)", run(example).stdout, re.MULTILINE)
    wanted = re.compile(rf"\tspin \(inlined\) at \S*{source.name}:\d+\n"
                        rf"\twork at \S*{source.name}:{line_of(source, 'the inlined call')}\n"
                        rf"\tmain at \S*{source.name}:{line_of(source, 'the real call')}\n")
    times = [int(time) for time, _ in samples]
    assert len(samples) == json.loads(sonde("report", "--format", "json").stdout)["events"][0]["samples"] > 50
    assert times == sorted(times)
    assert sum(bool(wanted.match(stack)) for _, stack in samples) > 0.9 * len(samples)


def test_example_reads_standard_input_and_reports_trouble(example, run):
    result = run(example, "-", input=specimens.plain().as_pipe()[:-20], text=False)
    assert result.stdout.count(b"cpu-clock thread 7") == 29
    assert b"\t0x400000 (binary-missing)\n" in result.stdout
    assert b"warning: standard input: at offset" in result.stderr
    assert "cannot open absent.data" in run(example, "absent.data", status=1).stderr


def test_python_in_the_manual_runs(run, tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", (support.ROOT / "docs/reference/library.md").read_text(), re.DOTALL)
    specimens.plain(3).write(tmp_path / "perf.data")
    assert run(sys.executable, "-c", code, env={"LD_LIBRARY_PATH": str(support.BUILD)}).stdout == "b'app' 7\n" * 3


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_every_field_of_a_sample(tmp_path, order, pipe):
    with libsonde.opened(specimens.rich(order=order).write(tmp_path / "rich.data", pipe)) as reader:
        sample = next(reader.samples())
        assert sample.size >= ctypes.sizeof(libsonde.Sample)
        assert (sample.event[0].name, sample.comm, sample.stack_end) == (b"leader", b"app", None)
        assert members(sample, "pid tid cpu mode time ip period id stream_id") == (7, 8, 3, 2, 10, APP + 0x10, 77, 1, 1)
        assert members(sample, "addr phys_addr data_source transaction cgroup data_page_size code_page_size") == (
            DATA + 0x40, 0x11c591040, specimens.LOAD_FROM_L1, 0x12, 21, 4096, 2 << 20)
        assert members(sample, "weight weight2 weight3 time_enabled time_running") == (150, 2, 3, 10, 10)
        assert members(sample.frame[0], "address symbol unnamed dso") == (
            APP + 0x10, None, b"binary-missing", b"/opt/app")
        assert [frame.address for frame in items(sample.stack, sample.depth)] == [APP + 0x10, APP + 0x200]
        assert members(sample.data_mapping[0], "address length offset time path minor inode protection flags") == (
            DATA, 0x2000, 0x1000, 3, b"/dev/shm/q", 25, 9, 3, 1)
        assert [(branch.source[0].address, branch.target[0].dso, branch.mispredicted, branch.predicted, branch.cycles)
                for branch in items(sample.branches, sample.branch_count)] == [
            (APP + 0x20, b"/opt/app", 1, 0, 513), (APP + 0x40, b"[kernel.kallsyms]", 0, 1, 2)]
        assert [dict(zip(registers.names[:registers.count], registers.values[:registers.count]))
                for registers in (sample.user_registers[0], sample.interrupt_registers[0])] == [
            {b"ax": 0x1122334455667788, b"di": 7}, {b"bx": 0xabc}]
        assert [ctypes.string_at(*members(sample, f"{name} {name}_size")) for name in ("raw", "user_stack", "aux")] == [
            b"payload-1234", b"stack-01", b"auxbytes"]


def test_a_stack_says_why_it_ends_early(tmp_path):
    recording = specimens.started([Event(sample_type=BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER,
                                         regs_user=specimens.SP | specimens.IP, stack_user=64)])
    recording.sample(7, APP, time=5, regs_user=(0x7ffe0000, APP), stack=bytes(64))
    recording.sample(7, APP, time=6)
    with libsonde.opened(recording.write(tmp_path / "perf.data")) as reader:
        assert [(sample.depth, sample.stack_end) for sample in reader.samples()] == [
            (1, b"missing-binary"), (1, b"no-registers")]


def test_counters_of_a_group(tmp_path):
    with libsonde.opened(specimens.rich().write(tmp_path / "rich.data")) as reader:
        assert [[(counter.event[0].name, counter.value, counter.period)
                 for counter in items(sample.counters, sample.counter_count)] for sample in reader.samples()] == [
            [(b"leader", 100, 100), (b"member", 5, 5)], [(b"leader", 250, 150), (b"member", 5, 0)],
            [(b"leader", 300, 50), (b"member", 12, 7)], [(b"leader", 301, 1), (b"member", 12, 0)]]


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_metadata_and_events(tmp_path, order, pipe):
    recording = specimens.rich(order=order)
    with libsonde.opened(recording.write(tmp_path / "rich.data", pipe)) as reader:
        metadata = reader.metadata()
        assert members(metadata, "hostname os_release arch memory cpus_online big_endian") == (
            b"host", b"6.1-test", b"x86_64", 2 << 20, 4, order == ">")
        assert metadata.command_line[:metadata.command_line_count] == [b"perf", b"record"]
        assert reader.feature(Feature.TOTAL_MEM) == recording.words([2048])
        assert reader.feature(Feature.CPUID) is reader.feature(9999) is None
        assert len(list(reader.samples())) == 4
        leader, member = reader.events()
        assert members(leader, "name index lost sample_type") == (b"leader", 0, 6, specimens.EVERY_FIELD)
        assert leader.leader == member.leader == ctypes.addressof(leader)
        assert ctypes.c_uint64.from_address(member.attr + 8).value == 2, "the attr's config"
        assert any("6 samples" in warning and "lost" in warning for warning in reader.warnings())


def test_raw_records_are_the_bytes_of_the_file_in_its_order(tmp_path):
    recording = specimens.started()
    recording.sample(7, APP, time=9)
    recording.tool_record(200, b"whatever")
    recording.sample(7, APP, time=5)
    path = recording.write(tmp_path / "perf.data")
    with libsonde.opened(path, flags=libsonde.RAW) as reader:
        found = [(ctypes.string_at(record.bytes, record.length), record.offset, record.time)
                 for record in reader.records()]
    assert [data for data, _, _ in found] == recording.records
    assert all(path.read_bytes().startswith(data, offset) for data, offset, _ in found)
    assert [time for _, _, time in found] == [1, 2, 9, 0, 5]
    with libsonde.opened(path) as reader:
        assert [(record.type, record.time, bool(record.sample)) for record in reader.records()] == [
            (Record.COMM, 1, False), (Record.MMAP2, 2, False), (Record.SAMPLE, 5, True), (Record.SAMPLE, 9, True),
            (200, 0, False)]


def test_what_was_mapped_when(tmp_path):
    recording = specimens.rich()
    recording.fork(9, 7, time=50)
    recording.mmap2(7, APP, 0x800, "/opt/other", build_id=b"\xab" * 20, time=60)
    recording.comm(9, "fresh", exec=True, time=70)
    with libsonde.opened(recording.write(tmp_path / "perf.data")) as reader:
        def path(*query):
            return (mapping := reader.mapping(*query)) and mapping.path

        assert [path(7, time, APP) for time in (1, 2, 59, 60)] == [None, b"/opt/app", b"/opt/app", b"/opt/other"]
        assert [path(7, 60, APP + offset) for offset in (0x7ff, 0x800, 0x1000)] == [b"/opt/other", b"/opt/app", None]
        assert [path(9, time, APP) for time in (65, 70)] == [b"/opt/app", None]
        assert path(12345, 60, APP) is None
        assert path(7, 60, KERNEL_TEXT).startswith(b"[kernel.kallsyms]")
        assert members(reader.mapping(7, 2, APP), "build_id major minor inode generation") == (
            specimens.BUILD_ID.hex().encode(), 8, 1, 42, 3)
        assert reader.mapping(7, 60, APP).build_id == b"ab" * 20


def test_a_stream_does_not_guess_about_times_that_it_has_not_reached(tmp_path):
    recording = specimens.started([Event(sample_type=BASIC | Sample.RAW)])
    for time in range(10, 310):
        recording.sample(7, APP, time=time, raw=bytes(60000))
        recording.round()
    recording.mmap2(7, APP, 0x1000, "/opt/late", time=400)
    with libsonde.opened(recording.compress().write(tmp_path / "perf.data")) as reader:
        with pytest.raises(libsonde.Failure, match="not been read up to time 400"):
            reader.mapping(7, 400, APP)
        assert [reader.mapping(7, sample.time, sample.ip).path for sample in reader.samples()] == [b"/opt/app"] * 300
        assert reader.mapping(7, 400, APP).path == b"/opt/late"


def test_corpus_gives_the_samples_that_script_does(sonde, corpus):
    paths = sorted(corpus.glob("*.data"))
    assert paths
    for path in paths:
        wanted = Counter((record.get("tid", -1), int(record["ip"], 16))
                         for record in records_of(sonde, "sample", "-i", path))
        with libsonde.opened(path) as reader:
            assert Counter((sample.tid, sample.ip) for sample in reader.samples()) == wanted, path
