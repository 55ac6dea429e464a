"""`--call-graph auto`, against known stacks, against `--call-graph dwarf`, and as perf reads it."""
import os
import re
import shutil
import signal
import struct
from collections import Counter
from pathlib import Path

import pytest

from helpers.recorded_stacks import KNOWN, NO_FRAME_POINTERS, Sample, assert_known, in_leaf, own, samples
from helpers.support import installed_runtime, wait_until

AUTO = ("record", "-e", "cpu-clock:u", "--call-graph", "auto")
DWARF = (*AUTO[:-1], "dwarf")
SECRET = struct.pack("Q", 0x00005ec2e75ec2e7)


@pytest.fixture
def stacks(compile):
    return compile("stacks.c", NO_FRAME_POINTERS)


@pytest.fixture
def calling_stub(compile):
    return compile("calling_stub.c", NO_FRAME_POINTERS)


def perf_samples(perf):
    result = perf("script", "--no-inline", "-F", "comm,ip,sym,dso")
    assert not result.stderr
    return [Sample(block.split()[0], tuple((symbol, Path(dso).name) for symbol, dso in
                                           re.findall(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", block, re.M)), None)
            for block in result.stdout.split("\n\n") if block.strip()]


@pytest.mark.threads
def test_known_stacks_are_those_of_dwarf_for_sonde_and_perf(sonde, perf, stacks, tmp_path):
    sonde(*AUTO, stacks, 60, *KNOWN)
    sonde(*DWARF, "-o", "dwarf.data", stacks, 60, *KNOWN)
    auto, dwarf = samples(sonde), samples(sonde, "dwarf.data")
    assert_known(auto, KNOWN)
    for phase in KNOWN:
        assert set(in_leaf(auto, comm=phase)) == set(in_leaf(dwarf, comm=phase))
    # perf names a return address by itself, and that of "last" lies outside its function.
    assert_known(perf_samples(perf), set(KNOWN) - {"last"})
    assert "handler" in perf("report", "--stdio", "--no-inline", "-g", "caller").stdout
    assert not re.search("REGS_USER|STACK_USER", perf("evlist", "-v").stdout)
    assert 20 * (tmp_path / "perf.data").stat().st_size / len(auto) < \
        (tmp_path / "dwarf.data").stat().st_size / len(dwarf)


def test_short_stacks_keep_their_reason(sonde, stacks):
    sonde(*AUTO, stacks, 60, "deep", "altstack")
    found = samples(sonde)
    assert {sample.end for sample in in_leaf(found, comm="deep")} == {"copy-too-small"}
    assert {sample.end for sample in in_leaf(found, comm="altstack")} == {"signal-stack"}
    assert "end early because the stack is deeper than the copy" in sonde("report", "--stdio").stderr


@pytest.mark.parametrize("size, depth", [(4096, 3), (65528, 60)])
def test_the_size_of_the_copy(sonde, stacks, size, depth):
    sonde(*AUTO[:-1], f"auto,{size}", stacks, 40, "deep")
    assert all(depth <= own(sample).count("recurse") <= depth + 6 for sample in in_leaf(samples(sonde)))


def test_frame_pointers_carry_a_stack_beyond_the_copy(sonde, compile):
    sonde(*AUTO, compile("stacks.c", "-O2 -fno-omit-frame-pointer -pthread"), 60, "deep")
    assert all(own(sample).count("recurse") == 80 and "run_deep main" in own(sample)
               for sample in in_leaf(samples(sonde)))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_kernel_frames_come_before_unwound_ones_for_each_event(sonde):
    sonde("record", "-e", "cpu-clock,task-clock", "--call-graph", "auto", "dd", "if=/dev/zero", "of=/dev/null",
          "bs=1M", "count=3000")
    reads = [sample for sample in samples(sonde) if any(symbol == "vfs_read" for symbol, _ in sample.frames)]
    assert len(reads) > 50
    assert sum(sample.frames[-1][1] == "dd" and not sample.end for sample in reads) > 0.95 * len(reads)


@pytest.mark.threads
def test_fork_exec_and_dlopen(sonde, compile):
    program = compile("lifecycle.c", NO_FRAME_POINTERS)
    alpha, beta = (compile("spinning_plugin.c", f"{NO_FRAME_POINTERS} -shared -fPIC -DWORK={name}")
                   for name in ("alpha", "beta"))
    sonde(*AUTO, "sh", "-c", f"{program} fork {alpha} {beta} && exec {program} orphan {alpha}")
    found = samples(sonde)
    assert {(own(sample, "lifecycle").split()[-1], sample.end) for sample in in_leaf(found, "beta")} == \
        {("_start", None)}
    assert {(sample.comm, own(sample, "lifecycle").split()[-1], sample.end) for sample in in_leaf(found, "alpha")} == \
        {("child", "_start", None), ("lifecycle", "outlive_main", None)}


def test_a_program_that_is_deleted_as_it_starts(sonde, stacks, tmp_path):
    shutil.copy(stacks, tmp_path / "stacks")
    sonde(*AUTO, "sh", "-c", "exec 3<stacks; rm stacks; exec /proc/self/fd/3 600 plain")
    shutil.copy(stacks, tmp_path / "stacks")
    assert {(len(sample.frames), sample.end) for sample in in_leaf(samples(sonde))} == {(8, None)}


def test_another_build_never_lends_its_tables(sonde, compile, stacks, tmp_path):
    other = compile("stacks.c", "-O0 -pthread")
    sonde(*AUTO, "sh", "-c", f"for i in 1 2 3 4; do cp {stacks} stacks; ./stacks 20 plain; cp {other} stacks; done; "
          "sleep 0.3")
    found = [sample for sample in samples(sonde) if sample.comm == "plain" and sample.frames[0][1] == "stacks"]
    assert len(found) > 50
    assert {(len(sample.frames), sample.end) for sample in found} <= {(8, None), (1, "missing-binary")}


@pytest.mark.threads
def test_a_generated_stub_is_crossed_without_a_dump(sonde, calling_stub):
    sonde(*AUTO, calling_stub, 300, 3)
    assert {(own(sample, "calling_stub"), sample.end) for sample in in_leaf(samples(sonde), "spin")} == \
        {("spin " + 4 * "interpret " + "main _start", None)}


def test_no_stack_memory_reaches_the_file(sonde, calling_stub, tmp_path):
    for method in ("auto", "auto,8", "dwarf"):
        sonde(*AUTO[:-1], method, calling_stub, 50, 2)
        assert (SECRET in (tmp_path / "perf.data").read_bytes()) == (method == "dwarf")


@pytest.mark.once
@pytest.mark.parametrize("switch", ["perf", "perf_jit"])
def test_cpython_trampolines(sonde, switch):
    python = installed_runtime("python313/bin/python3")
    script = ("import os, time\ndef hot():\n while time.process_time() < 1.5: sum(range(9999))\n"
              "hot()\nprint(os.getpid())")
    pid = int(sonde(*AUTO, python, "-X", switch, "-c", script).stdout)
    found = [sample for sample in samples(sonde) if any("py::hot" in str(symbol) for symbol, _ in sample.frames)]
    for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
        Path("/tmp", name).unlink(missing_ok=True)
    assert len(found) > 100
    assert sum(sample.frames[-1][0] == "_start" for sample in found) >= 0.99 * len(found)


def test_a_pipe(sonde, perf, stacks, tmp_path):
    (tmp_path / "perf.data").write_bytes(sonde(*AUTO, "-o", "-", stacks, 60, "plain", "deep", text=False).stdout)
    found = samples(sonde)
    assert_known(found, ["plain"])
    assert {sample.end for sample in in_leaf(found, comm="deep")} == {"copy-too-small"}
    assert_known(perf_samples(perf), ["plain"])


@pytest.mark.threads
@pytest.mark.skipif(os.cpu_count() > 4, reason="with this many CPUs the queue holds all of the run")
@pytest.mark.costly
def test_a_stalled_reader_costs_stacks_but_no_samples(sonde, calling_stub, tmp_path):
    done = tmp_path / "done"
    with sonde.start(*AUTO, "-o", "-", "sh", "-c", f"{calling_stub} 1700 110; touch {done}", text=False) as process:
        wait_until(done.exists)
        result = sonde.finish(process)
    (tmp_path / "perf.data").write_bytes(result.stdout)
    ends = Counter(sample.end for sample in in_leaf(samples(sonde), "spin"))
    assert ends["overloaded"] > 100 and ends.total() > 5000
    assert b"unwinding fell behind" in result.stderr and SECRET not in result.stdout


def test_an_ordinary_user(unprivileged, stacks):
    unprivileged.sonde("record", "--call-graph", "auto", unprivileged.adopt(stacks), 60, "plain", "thread")
    assert_known(samples(unprivileged.sonde), ["plain", "thread"])


@pytest.mark.threads
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_what_came_before_a_pause_survives_a_signal(sonde, perf, stacks, tmp_path, ending):
    with sonde.start(*AUTO, "sh", "-c", f"{stacks} 60 plain thread; exec flock done sleep 100") as process:
        wait_until((tmp_path / "done").exists)
        if ending == signal.SIGKILL:
            wait_until(lambda: "in_thread" in sonde("script", status=None).stdout)
        os.killpg(process.pid, ending)
        sonde.finish(process, status=-ending)
    assert_known(samples(sonde), ["plain"])
    assert_known(perf_samples(perf), ["plain"])


@pytest.mark.threads
def test_a_write_error_ends_the_recording(sonde, stacks):
    result = sonde.under("prlimit", "--fsize=200000")(*AUTO, stacks, 1000, "plain", status=1)
    assert "File too large" in result.stderr
    assert_known(samples(sonde), ["plain"])


def test_analysis_commands_record_with_it(sonde, stacks):
    assert "run_plain" in sonde("report", "--stdio", "--", stacks, 60, "plain").stdout
    assert_known(samples(sonde), ["plain"])


@pytest.mark.once
def test_frame_pointers_serve_where_the_kernel_refuses(sonde, compile):
    refusal = compile("deny_stack_samples.c", "-D_GNU_SOURCE -shared -fPIC")
    result = sonde(*AUTO, compile("stacks.c"), 60, "plain", env={"LD_PRELOAD": str(refusal)})
    assert "stacks follow frame pointers" in result.stderr
    assert all("run_plain main" in own(sample) for sample in in_leaf(samples(sonde)))
