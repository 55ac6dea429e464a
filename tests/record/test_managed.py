"""How the recorder gets managed frames into a recording, whatever the runtime. Debian's CPython stands for all."""
import json
import os
import random
import re
import signal
import struct
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, pmus, quota, recorders, support
from helpers.recorders import needs_root

PYTHON = "/usr/bin/python3"
MIXED = support.PROGRAMS / "python" / "mixed.py"
MAGIC = struct.pack("<Q", 0x736f6e646501 << 16)[2:]
needs_two_cpus = pytest.mark.skipif(len(pmus.CPUS) < 2, reason="needs two CPUs")
RUNTIME_PERIOD, NATIVE_PERIOD = 10**9 // 233, 10**9 // 3919


def names(sample):
    return [frame["symbol"].split(":")[2] for frame in managed.managed_frames(sample)]


def in_key(sample):
    return names(sample) == ["key", "work", "main", "<module>"]


def assert_mostly_in_key(samples, least=100):
    working = managed.between_first_and_last(samples, in_key)
    assert sum(map(in_key, working)) >= max(least, 0.85 * len(working)), Counter(map(str, map(names, working)))


def unverified(sonde):
    short = json.loads(sonde("report", "--format", "json").stdout)["short_stacks"]
    return sum(entry["samples"] for entry in short if entry["reason"] == "managed-unverified")


@pytest.mark.threads
@pytest.mark.parametrize("flags", [("-g",), (), ("--call-graph", "fp"), ("--call-graph", "dwarf"),
                                   ("-z", "--user-regs=ax,sp", "-e", "cpu-clock,page-faults")], ids=" ".join)
def test_every_way_of_recording_has_the_frames_and_stays_readable_by_perf(sonde, perf, flags):
    result = sonde("record", *managed.at_rate(flags), "--", PYTHON, MIXED, 0.3)
    samples = managed.samples_of(sonde)
    assert "runtimes seen: CPython 3." in result.stderr
    assert_mostly_in_key([sample for sample in samples if not sample["event"].startswith("page-faults")])
    seen = perf("script", "-G", "-F", "tid,time,ip", "--ns").stdout.splitlines()
    assert sorted(line.split()[-1] for line in seen) == sorted(sample["ip"][2:] for sample in samples)
    assert len(samples) == recorders.written(result)


def wake_ups_of_pinned_threads(statuses):
    found = re.findall(r"^Cpus_allowed_list:\s+(\S+)$.*?^voluntary_ctxt_switches:\s+(\d+)", statuses, re.M | re.S)
    return sum(int(count) for cpus, count in found if cpus.isdigit())


@needs_two_cpus
def test_only_the_runtime_s_process_is_sampled_at_its_rate_and_none_twice(sonde, compile):
    """The shell hides the runtime from the choice of the rate. The interpreter's process then calls exec."""
    threads = "cat /proc/$PPID/task/*/status"
    watched = f"{threads} >before; {compile('fixed_work.c')}; {threads} >after"
    script = f'/usr/bin/time --format="%U %S" --output=all {PYTHON} {MIXED} 0.8 0 /bin/sh -c "{watched}"'
    sonde("record", "-g", "-e", "cpu-clock", "--", "sh", "-c", script)
    samples = managed.samples_of(sonde)
    native = [sample for sample in samples if sample["comm"] == "fixed_work"]
    assert {sample["period"] for sample in native} == {NATIVE_PERIOD}
    assert {sample["period"] for sample in samples if names(sample)} == {RUNTIME_PERIOD}
    assert_mostly_in_key(samples)
    # A reader would wake at every seventeenth sample.
    before, after = (wake_ups_of_pinned_threads((sonde.directory / name).read_text()) for name in ("before", "after"))
    assert before > 100 and after - before < len(native) / 20
    seconds = sum(map(float, (sonde.directory / "all").read_text().split()))
    assert sum(sample["period"] for sample in samples) / 1e9 == pytest.approx(seconds, rel=0.12)


def test_an_exec_into_another_interpreter_is_followed(sonde):
    samples = managed.record(sonde, PYTHON, MIXED, 0.15, 0, PYTHON, "-c", "def second():\n sum(range(10**7))\nsecond()")
    functions = Counter(name for sample in samples for name in names(sample))
    assert functions["key"] > 50 and functions["second"] > 20, functions
    assert not any({"main", "second"} <= set(names(sample)) for sample in samples)


def test_each_file_of_a_switched_recording_stands_alone(sonde):
    sonde("record", "-g", "-F", managed.RATE, "--switch-output=20K", "--", PYTHON, MIXED, 0.6)
    files = sorted(sonde.directory.glob("perf.data.*"))
    assert len(files) >= 3
    for path in files[1:-1]:
        assert_mostly_in_key(managed.samples_of(sonde, "-i", path), least=10)


def test_a_pipe_and_a_killed_recording_have_the_frames(sonde):
    (sonde.directory / "piped").write_bytes(
        sonde("record", "-g", "-F", managed.RATE, "-o", "-", "--", PYTHON, MIXED, 0.3, text=False).stdout)
    assert_mostly_in_key(managed.samples_of(sonde, "-i", "piped"))
    with sonde.start("record", "-g", "--", PYTHON, MIXED, 60) as recorder:
        path = sonde.directory / "perf.data"
        support.wait_until(lambda: path.exists() and path.read_bytes().count(MAGIC) > 250)
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
    assert_mostly_in_key(managed.samples_of(sonde))


@pytest.mark.threads
@needs_root
def test_threads_that_were_waiting_before_the_recording_have_their_frames(sonde):
    """So many threads also need ring buffers of their own."""
    with managed.running(managed.program_in(sonde, PYTHON), MIXED, 60, 80) as process:
        samples = managed.attach(sonde, process.pid, 0.4, flags=("--off-cpu",))
    waits = [sample for sample in samples if sample["event"] == "offcpu-time" and sample["tid"] != process.pid]
    assert len({sample["tid"] for sample in waits if "rest" in names(sample)}) == 80
    busy = [sample for sample in samples if sample["event"] != "offcpu-time" and sample["tid"] == process.pid]
    assert_mostly_in_key(busy, least=50)
    assert min(b["time"] - a["time"] for a, b in zip(busy, busy[1:]) if a["cpu"] == b["cpu"]) > 10**9 / managed.RATE / 4


@needs_root
def test_a_wait_that_outlasts_a_file_has_its_frames_in_the_next(sonde):
    with managed.running(managed.program_in(sonde, PYTHON), MIXED, 60, 3) as process:
        sonde("record", "--off-cpu", "--switch-output=1s", "-p", process.pid, "--", "sleep", 1.7)
    files = sorted(sonde.directory.glob("perf.data.*"))
    assert len(files) >= 2
    for file in files[:2]:
        waits = [sample for sample in managed.samples_of(sonde, "-i", file)
                 if sample["event"] == "offcpu-time" and sample["tid"] != process.pid]
        assert len({sample["tid"] for sample in waits}) == 3
        assert {tuple(names(sample)[:1]) for sample in waits if sample["period"] > 10**8} == {("rest",)}


@pytest.mark.once
@pytest.mark.statistical
def test_idle_threads_do_not_keep_an_ordinary_user_s_reader_from_coming_in_time(unprivileged):
    sonde = unprivileged.sonde
    with managed.running(managed.program_in(sonde, PYTHON), unprivileged.adopt(MIXED), 60, 600) as process:
        assert_mostly_in_key(managed.of_busiest_thread(managed.attach(sonde, process.pid, 0.8)))


@needs_root
@needs_two_cpus
@pytest.mark.long
def test_on_a_busy_cpu_an_ordinary_user_gets_no_frames_of_a_later_call(unprivileged):
    """The kernel's sample says which checksum was being computed, and the reader who had called it."""
    script = ("import time, zlib\n"
              "data = bytes(4000)\n"
              "def crc32(): zlib.crc32(data)\n"
              "def adler32(): zlib.adler32(data)\n"
              "while time.process_time() < 12:\n"
              "    for _ in range(1000): crc32(); adler32()")
    sonde, cpu = unprivileged.sonde, min(os.sched_getaffinity(0))
    with managed.program_in(sonde, "taskset").start("-c", cpu, "sh", "-c", "while :; do :; done"):
        samples = managed.record(sonde, "taskset", "-c", cpu, "/usr/bin/python3", "-c", script,
                                 flags=("-g", "-F", 2999))
    pairs = Counter((sample["stack"][0]["symbol"].removesuffix("_z"), frames[0]["symbol"].split(":")[2])
                    for sample in samples if (frames := managed.managed_frames(sample))
                    and sample["stack"][0]["symbol"] in ("crc32_z", "adler32_z"))
    assert pairs.total() > 10000
    assert sum(count for (callee, caller), count in pairs.items() if callee != caller) <= 1, pairs


def test_a_thread_that_cannot_be_preempted_keeps_its_native_stack_and_is_counted(sonde):
    """Nor does it keep the recorder from ending, though the reader of its CPU never gets to run there."""
    if managed.program_in(sonde, "chrt")("--fifo", 2, "true", status=None).returncode:
        pytest.skip("real-time threads are not allowed here")
    with managed.running(managed.program_in(sonde, PYTHON), "-c", """if True:
            import os, sys, time
            print(flush=True)
            sys.stdin.readline()
            os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(2))
            def urgent():
                end = time.time() + 5
                while time.time() < end: pass
            urgent()
            os._exit(0)""", stdin=-1) as process, \
            sonde.start("record", "-g", "-F", managed.RATE, "-p", process.pid) as recorder:
        support.wait_until((sonde.directory / "perf.data").exists)
        process.stdin.write("\n")
        process.stdin.flush()
        support.wait_until(lambda: os.sched_getscheduler(process.pid) == os.SCHED_FIFO)
        time.sleep(0.3)
        recorder.send_signal(signal.SIGINT)
        recorder.wait()
        assert process.poll() is None
        process.kill()
    samples = managed.samples_of(sonde)
    failed = [sample for sample in samples if sample.get("stack_end") == "managed-unverified"]
    assert len(failed) >= max(100, 0.9 * len(samples)) and unverified(sonde) == len(failed)
    assert not any(map(names, failed))
    assert sum(sample["stack"][-1]["symbol"] == "_start" for sample in failed) >= 0.9 * len(failed)
    warnings = sonde("report", "--stdio").stderr
    assert "have only native frames" in warnings and "a real-time thread does not stand still" in warnings


@needs_root
@needs_two_cpus
def test_a_cpu_outside_the_recorder_s_cpuset_is_named_as_the_cause(sonde):
    with managed.running(managed.program_in(sonde, PYTHON), MIXED, 60) as process, \
            quota.only_cpu(pmus.CPUS[0]) as (shell, *confined):
        os.sched_setaffinity(process.pid, pmus.CPUS[-1:])
        result = managed.program_in(sonde, shell)(*confined, *sonde.command, "record", "-F", managed.RATE,
                                                  *managed.while_it_runs(process.pid, 0.25))
    assert "CPUs that sonde's cpuset lacks" in result.stderr


def test_two_hardware_events_have_frames_and_a_warning_explains_the_third(sonde, compile, tmp_path):
    result = sonde("record", "-F", managed.RATE, "-e", "cycles,instructions,branches", "--", PYTHON, MIXED, 0.3,
                   env=pmus.pretend(pmus.PLAIN, tmp_path, compile))
    events = Counter(sample["event"].split(":")[0] for sample in managed.samples_of(sonde) if in_key(sample))
    assert set(events) == {"cycles", "instructions"} and min(events.values()) > 50, events
    assert "only the first two hardware events have them" in result.stderr


def test_processes_are_counted_with_their_forks_and_once_each(sonde):
    """Two forks stay Python, two start other programs, one starts Python, and the first calls exec itself."""
    result = sonde("record", "--", PYTHON, "-S", "-c", """if True:
        import os, sys, time
        again = [sys.executable, "-S", "-c", "import time; time.sleep(0.4)"]
        time.sleep(0.2)
        for command in (None, None, ["/bin/true"], ["/bin/true"], again):
            if not os.fork():
                os.execv(command[0], command) if command else os._exit(0)
        os.execv(again[0], again)""")
    assert re.search(r"runtimes seen: CPython [\d.]+ \(4 processes\)", result.stderr), result.stderr


@pytest.mark.once
def test_a_process_that_may_not_be_read_is_explained_by_the_recording(unprivileged):
    sonde = unprivileged.sonde
    script = '''if True:
        import ctypes, time
        ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
        while time.process_time() < 0.6:
            sum(range(10**5))'''
    sonde("record", "-g", "--", PYTHON, "-c", script)
    assert unverified(sonde) > 50
    assert re.search("cannot read the frames of CPython.*may not read its memory", sonde("report", "--stdio").stderr)


def test_perl_is_named_as_unreadable_unless_it_hardly_ran(sonde, compile):
    sonde("record", "--", "perl", "-e", "$x += $_ for 1..1.2e7")
    assert "cannot read Perl's frames" in sonde("report", "--stdio").stderr
    assert (sonde.directory / "perf.data").read_bytes().count(b"cannot read Perl's frames") == 1
    assert "Perl" not in sonde("record", "--", "sh", "-c", f"perl -e 1; {compile('fixed_work.c')}").stderr


def test_jit_off_reads_nothing(sonde):
    sonde("record", "-g", "--jit=off", "-e", "cpu-clock", "--", PYTHON, MIXED, 0.1)
    samples = managed.samples_of(sonde)
    assert {sample["period"] for sample in samples} == {NATIVE_PERIOD} and not any(map(names, samples))


@pytest.mark.damage
@pytest.mark.parametrize("method", ["auto", "dwarf,2048"])
def test_damaged_frames_cost_only_their_samples(sonde, method):
    count = len(managed.record(sonde, PYTHON, MIXED, 0.2, flags=("--call-graph", method)))
    path = Path(sonde.directory / "perf.data")
    data, chance = bytearray(path.read_bytes()), random.Random(1)
    heads = [match.start() - 2 for match in re.finditer(re.escape(MAGIC), data) if data[match.start() - 2] == 0]
    assert len(heads) > 100
    for head in heads:
        value = chance.choice([0, 1, chance.getrandbits(12), chance.getrandbits(47), (1 << 60) - 1])
        data[head] = chance.randrange(8)
        struct.pack_into("<Q", data, head + 8 * chance.randint(1, 2), chance.randrange(8) << 60 | value)
    path.write_bytes(data)
    assert len(managed.samples_of(sonde)) == count
    sonde("report", "--stdio", "--frames", "managed")
