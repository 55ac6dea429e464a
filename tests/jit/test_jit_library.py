"""sonde/jit.h as runtime authors meet it, with sonde and perf as the readers."""
import json
import os
import platform
import re
import shlex
import struct
import time
from collections import Counter
from pathlib import Path

import pytest

from devkit.jitdump import MARKER_ADDRESS
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import libsonde_jit, support
from helpers.libsonde_jit import code, dump_in
from helpers.profiles import assert_three_to_one, self_samples
from helpers.support import records_of

HEADERS = [support.ROOT / "include" / "sonde" / name for name in ("jit.h", "elf.h")]
LIBRARY = support.BUILD / "libsonde-jit.so"
SCRIPT = support.ROOT / "examples" / "three_to_one.spin"
CODE = 0x7f0000001000

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the example makes code for x86-64")


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


def records(sonde, *flags):
    return [json.loads(line) for line in sonde("script", "--format", "jsonl", *flags).stdout.splitlines()]


@pytest.mark.once
def test_needs_only_libc_and_exports_what_the_headers_declare(run):
    declared = {name for header in HEADERS
                for name in re.findall(r"^SONDE_JIT_API .*?\b(sonde_\w+)\(", header.read_text(), re.MULTILINE)}
    assert "sonde_jit_load" in declared
    assert set(re.findall(r" [A-TV-Z] (\w+)@@SONDE_JIT_1", run("nm", "--dynamic", LIBRARY).stdout)) == declared
    for library in LIBRARY, support.BUILD / "libsonde-jvmti.so":
        assert re.findall(r"NEEDED.*\[(?!ld-linux)(.*)\]", run("readelf", "--dynamic", library).stdout) == ["libc.so.6"]
    archive = run("nm", "--extern-only", "--defined-only", LIBRARY.with_suffix(".a")).stdout
    assert all(name.startswith("sonde_") for name in re.findall(r" [A-Z] (\w+)", archive))
    manual = (support.ROOT / "docs/reference/runtime-authors.md").read_text()
    assert [name for name in declared if name not in manual] == []


@pytest.mark.once
@pytest.mark.parametrize("compiler, language, standard", [("gcc", "c", "c99"), ("g++", "c++", "c++11")])
def test_headers_are_standard(run, compiler, language, standard):
    run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", HEADERS[0].parents[1], "-x",
        language, "-", "-L", support.BUILD, "-lsonde-jit",
        input="#include <sonde/elf.h>\nint main(void) { return sonde_elf_to_file(0, 0, 0, 0) + !sonde_jit_now(0); }\n")


@pytest.mark.once
def test_lines_and_calls_move_and_late_code_counts_from_when_it_came(sonde, tmp_path):
    lines = [(0x50, 5, 0, 0, b"a.x"), (0x60, 20, 0, 1, b"b.x"), (0x70, 6, 0, 0, b"a.x")]
    recording, pid = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)]), os.getpid()
    recording.comm(pid, "jit", time=1)
    recording.mmap2(pid, CODE, 0x10000, "//anon", prot="rwx", time=2)
    with dump_in(tmp_path) as dump:
        def sample(*offsets):
            for offset in offsets:
                recording.sample(pid, CODE + offset, time=time.clock_gettime_ns(time.CLOCK_MONOTONIC),
                                 callchain=[CONTEXT_USER, CODE + offset])

        assert re.search(rf" r-xp .* {re.escape(dump.path)}\n", Path("/proc/self/maps").read_text())
        recording.mmap2(pid, MARKER_ADDRESS, 4096, dump.path, time=3)
        sample(0x50)
        number = dump.load(code(b"f", CODE, bytes(0x80), lines, [(b"g", b"a.x", 7, 0)]))
        sample(0x4f, 0x50, 0x6f, 0x7f)
        dump.move(number, CODE, CODE + 0x100, 0x80)
        sample(0x60, 0x160)
        since = dump.now()
        sample(0x200)
        dump.load(code(b"late", CODE + 0x200, bytes(1), since=since))
    recording.write(tmp_path / "perf.data")
    stacks = [[(frame["symbol"], frame.get("line")) for frame in record["stack"]]
              for record in records_of(sonde, "sample")]
    nothing, inlined = [("[unknown]", None)], [("g", 20), ("f", 7)]
    assert stacks == [nothing, [("f", None)], [("f", 5)], inlined, [("f", 6)], nothing, inlined, [("late", None)]]
    listed = records(sonde, "-i", dump.path)
    assert [record["type"][4:] for record in listed] == ["debug_info", "load", "move", "load", "close"]
    assert listed[0]["calls"] == [{"caller": 0, "name": "g", "file": "a.x", "line": 7}]
    assert listed[0]["runs"] == [{"offset": 0x60, "call": 1}, {"offset": 0x70, "call": 0}]


@pytest.mark.once
@on_x86_64
def test_counter_stamps(sonde, run, compile, tmp_path):
    (tmp_path / "counter.c").write_text(
        '#include <stdio.h>\nint main(void) { printf("%llu", __builtin_ia32_rdtsc()); }')
    counter = compile(tmp_path / "counter.c")
    before = int(run(counter).stdout)
    with dump_in(tmp_path, libsonde_jit.COUNTER) as dump:
        dump.load(code(b"f", CODE, bytes(1)))
        now = dump.now()
    assert struct.unpack_from("<Q", Path(dump.path).read_bytes(), 32) == (1,)
    assert before < records(sonde, "-i", dump.path)[0]["time"] < now < int(run(counter).stdout)


@on_x86_64
def test_example_shows_its_lines_and_callers(sonde, run, tmp_path):
    sonde("record", "-e", "cpu-clock:u", "--call-graph", "auto", "--", support.BUILD / "tests" / "tools" / "spin_jit",
          SCRIPT, 0.5, ".", env={"JITDUMPDIR": str(tmp_path)})
    assert_three_to_one(self_samples(sonde("report", "--format", "json").stdout))
    stacks = Counter(tuple((frame["symbol"], frame.get("line")) for frame in record["stack"][:2]) +
                     (record["stack"][-1]["symbol"],) for record in records_of(sonde, "sample"))
    right = stacks[("heavy", 2), ("main", 6), "_start"] + stacks[("light", 4), ("main", 7), "_start"]
    assert right > 0.95 * stacks.total(), stacks
    assert re.search(rf"{SCRIPT}:2\n.*mov +\$0x493e0,%ecx", run("objdump", "-dl", "heavy.so").stdout)


@pytest.mark.once
@on_x86_64
def test_perf_reads_the_dump_of_the_installed_example(perf, run, tmp_path):
    run("meson", "install", "-C", support.BUILD, "--no-rebuild", "--destdir", tmp_path)
    [description] = tmp_path.rglob("sonde-jit.pc")
    flags = run("pkg-config", "--cflags", "--libs", "sonde-jit",
                env={"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(tmp_path)}).stdout
    run("gcc", support.ROOT / "examples" / "spin_jit.c", *shlex.split(flags), f"-Wl,-rpath,{description.parents[1]}")
    perf("record", "-e", "cpu-clock:u", "-F", "500", "-k", "mono", "--call-graph", "dwarf,1024", "-o", "perf.data",
         "./a.out", SCRIPT, 0.2, env={"JITDUMPDIR": str(tmp_path)})
    assert perf("inject", "--jit", "-i", "perf.data", "-o", "jitted.data").stderr == ""
    stacks = perf("script", "-i", "jitted.data", "-F", "ip,sym", "--no-inline").stdout
    assert len(re.findall(r" heavy\n.* main\n.* main\n", stacks)) > 0.9 * stacks.count(" heavy\n") > 0
    rows = perf("report", "-i", "jitted.data", "--stdio", "--no-children", "-g", "none", "--max-stack", "1",
                "--symbols", "heavy", "--sort", "sym,srcline").stdout
    assert re.search(r"[5-9]\d\.\d+% +three_to_one.spin:2\b", rows)
