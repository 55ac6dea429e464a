"""record --wall, checked against the program's own clock and the kernel's accounts."""
import json
import os
import re
import signal
import struct
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import support
from helpers.managed import program_in, running
from helpers.support import records_of, wait_until

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
IS_PRIVILEGED = os.geteuid() == 0
BARE = "-O0 -g -pthread"
MILLISECOND = 1_000_000
MAX_SWITCH_NANOSECONDS = 10_000


def event_of(sonde, *flags, **options):
    [event] = json.loads(sonde("report", "--format", "json", *flags, **options).stdout)["events"]
    assert (event["name"], event["unit"]) == ("wall-time", "nanoseconds")
    return event


def times_by(sonde, keys, *flags):
    rows = event_of(sonde, "--sort", keys, "--no-children", "-g", "none", *flags)["rows"]
    return Counter({tuple(row.get(key) for key in keys.split(",")): row["self_period"] for row in rows})


def function_times(sonde, *flags):
    return Counter({row["symbol"]: row["total_period"] for row in event_of(sonde, "--sort", "sym", *flags)["rows"]})


def measure(sonde, program, mode, *flags):
    """Returns what the program has measured itself."""
    lines = sonde("record", "--wall", *flags, "--", program, mode).stdout.splitlines()
    return {name: int(number) for name, number in map(str.split, lines)}


@pytest.fixture(scope="module", params=["own user", "ordinary user"])
def user(request, compile):
    """sonde and the program, built without optimisation so that each frame needs the frame pointer."""
    if request.param == "ordinary user" and not IS_PRIVILEGED:
        pytest.skip("the own user is an ordinary one")
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as directory:
        if request.param == "own user":
            yield support.Runner([support.SONDE], directory, directory), compile("elapsed.c", BARE)
        else:
            nobody = support.Unprivileged(Path(directory))
            yield nobody.sonde, nobody.adopt(compile("elapsed.c", BARE))


def assert_states_match(sonde, truth, threads):
    states = times_by(sonde, "tid,state")
    born = times_by(sonde, "tid,comm")
    for thread in threads:
        life = truth[f"{thread}.life"]
        # A thread has its parent's name until it has run.
        [tid] = {tid for tid, comm in born if comm == thread}
        assert sum(time for (other, _), time in born.items() if other == tid) == pytest.approx(life, rel=0.02)
        assert states[tid, "runnable"] == pytest.approx(truth[f"{thread}.runnable"], abs=0.02 * life), thread
        # The kernel counts a switch itself as CPU time, and writes the record of it only afterwards.
        unseen = truth[f"{thread}.running"] - states[tid, "running"]
        assert unseen >= -0.02 * life, thread
        # The napper does little but wake an idle CPU, which under a hypervisor takes as long as the host likes.
        if thread != "napper":
            assert unseen <= 0.02 * life + truth[f"{thread}.switches"] * MAX_SWITCH_NANOSECONDS, thread


def assert_functions_match(sonde, truth):
    found = function_times(sonde)
    wanted = {name: time for name, time in truth.items() if "." not in name and name != "port"}
    # Nothing tells which of two naps a long wait for the CPU has followed, if neither nap was caught.
    for name in {"short_naps", "long_naps"} & set(wanted):
        nap = wanted.pop(name)
        assert found[name] == pytest.approx(nap, abs=max(0.05 * nap, truth["napper.runnable"] / 4)), name
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, rel=0.05)


@pytest.mark.once
@pytest.mark.alone
@pytest.mark.statistical
def test_each_kind_of_wait_has_its_time_its_stack_and_its_object(user):
    sonde, program = user
    truth = measure(sonde, program, "waits")
    assert_states_match(sonde, truth, ["waiter", "worker", "napper"])
    assert_functions_match(sonde, truth)
    samples = records_of(sonde, "sample")
    waits = {}
    for sample in sorted(samples, key=lambda sample: sample["period"]):
        if sample["state"] == "blocked" and sample["stack_origin"] == "own":
            assert "stack_end" not in sample
            waits |= {frame["symbol"]: sample for frame in sample["stack"]}
    assert {name: (waits[name]["wait_kind"], re.sub(r"\d{3,}", "N", waits[name].get("wait_object", "")))
            for name in ("locking", "piping", "receiving", "sleeping", "reaping")} == {
        "locking": ("lock", "table_lock"), "piping": ("pipe", "pipe:[N]"), "sleeping": ("sleep", ""),
        "receiving": ("network", "TCP N.0.0.1:N to N.0.0.1:N"), "reaping": ("child", "")}
    assert waits["receiving"]["wait_object"].endswith(f":{truth['port']}")
    assert (waits["file_locking"]["wait_kind"], waits["file_locking"]["wait_object"]) == ("lock", str(program))
    assert "wall-time: blocked, own stack, lock: table_lock\n" in sonde("script", "-F", "+trace").stdout
    assert waits["joining"]["wait_kind"] == "child"
    callers = [frame["symbol"] for frame in waits["with_alloca"]["stack"] if frame["dso"] == str(program)]
    assert callers == ["rest", "with_many_arguments", "with_alloca", "with_large_frame", "worker", "run_task"]
    assert times_by(sonde, "wait_kind,wait_object")["lock", "table_lock"] == waits["locking"]["period"]
    origins = times_by(sonde, "comm,stack_origin", "--where", "state=blocked")
    assert origins["napper", "borrowed"] > 0 == origins["waiter", "borrowed"]

    # Whatever the cut, the waiter has lived through all of it.
    start = waits["locking"]["time"] - 100 * MILLISECOND
    cut = f"{start / 1e9:.9f},{(start + 250 * MILLISECOND) / 1e9:.9f}"
    clipped = times_by(sonde, "comm", "--time", cut)
    assert [clipped[thread, ] for thread in ("waiter", "worker", "napper")] == pytest.approx([250e6] * 3, abs=100)
    assert times_by(sonde, "wait_object", "--time", cut)["table_lock", ] == pytest.approx(100e6, abs=10)
    scripted = records_of(sonde, "sample", "--time", cut)
    assert sum(sample["period"] for sample in scripted) == sum(clipped.values())
    by_time = times_by(sonde, "time", "--comms", "waiter", "--time", cut)
    assert sum(by_time.values()) == clipped["waiter", ] and max(by_time.values()) <= 101e6


@pytest.mark.alone
@pytest.mark.statistical
def test_threads_that_share_a_cpu(user):
    sonde, program = user
    truth = measure(sonde, program, "one-cpu")
    assert truth["latecomer.runnable"] > 0.1 * truth["latecomer.life"] < truth["hog.runnable"]
    assert_states_match(sonde, truth, ["hog", "rival", "latecomer"])
    assert_functions_match(sonde, truth)


@pytest.mark.once
@pytest.mark.statistical
@pytest.mark.skipif(PARANOID != 2, reason="the level that allows only user space")
def test_time_in_a_kernel_that_cannot_be_sampled_is_kept(unprivileged, compile):
    truth = measure(unprivileged.sonde, unprivileged.adopt(compile("elapsed.c", BARE)), "kernel")
    found = function_times(unprivileged.sonde)
    assert event_of(unprivileged.sonde)["period"] > sum(truth.values())
    assert found["[kernel]"] > 0.9 * truth["reading_zeros"]
    assert found["computing"] == pytest.approx(truth["computing"], rel=0.05)
    if os.uname().machine == "x86_64":
        assert found["calling"] == pytest.approx(truth["calling"], rel=0.05)


def test_short_threads_keep_their_time_and_need_no_warning(sonde, compile):
    assert "warning" not in sonde("record", "--wall", compile("elapsed.c", BARE), "churn", 300).stderr
    assert len(times_by(sonde, "tid", "--where", "state=running")) == 301


@pytest.mark.parametrize("flags, compiler, method", [
    (BARE, "gcc", "--off-cpu"),
    ("-O2 -pthread -fno-omit-frame-pointer -fstack-clash-protection", "gcc", "--wall"),
    pytest.param("-O0 -pthread", "clang", "--wall", marks=pytest.mark.long),
    pytest.param("-O2 -pthread -fno-omit-frame-pointer", "clang", "--wall --call-graph dwarf", marks=pytest.mark.long),
    pytest.param("-O2 -pthread", "gcc", "--wall -e task-clock -z", marks=pytest.mark.long)])
def test_a_hung_program_has_whole_stacks_from_the_start(sonde, compile, flags, compiler, method):
    if method == "--off-cpu" and not IS_PRIVILEGED and PARANOID > 1:
        pytest.skip("context switches need privilege")
    with running(program_in(sonde, compile("elapsed.c", flags, compiler)), "hang", 50) as hung:
        tasks = list(Path(f"/proc/{hung.pid}/task").iterdir())
        wait_until(lambda: all((task / "stat").read_text().split()[2] == "S" for task in tasks))
        start = time.monotonic_ns()
        sonde("record", *method.split(), "-p", hung.pid, "--duration", "0.2")
        elapsed = time.monotonic_ns() - start
    samples = records_of(sonde, "sample")
    assert len({sample["tid"] for sample in samples}) == len(samples) == 51
    assert [sample for sample in samples if "stack_end" in sample] == []
    assert [sample["period"] for sample in samples if not 0.19e9 < sample["period"] < elapsed] == []
    [main] = [sample for sample in samples if sample["tid"] == hung.pid]
    callers = [frame["symbol"] for frame in main["stack"] if "with_" in frame["symbol"] or frame["symbol"] == "main"]
    assert callers[-3:] == ["with_alloca", "with_large_frame", "main"]


@pytest.mark.once
def test_top_shows_a_wait_before_it_has_lasted_a_second(sonde):
    shown = sonde("top", "--wall", "--stdio", "--sort", "wait_kind", "-d", "0.1", "--", "sleep", "0.9").stdout
    assert len(re.findall(r"% +sleep\b", shown)) >= 3


def test_a_wait_keeps_its_kind_after_a_stop(sonde):
    with subprocess.Popen(["sleep", "60"]) as sleeper:
        try:
            for number, state in ((0, "S"), (signal.SIGSTOP, "T"), (signal.SIGCONT, "S")):
                os.kill(sleeper.pid, number)
                wait_until(lambda: Path(f"/proc/{sleeper.pid}/stat").read_text().split()[2] == state)
            sonde("record", "--wall", "-p", sleeper.pid, "--duration", "0.1")
        finally:
            sleeper.kill()
    assert list(times_by(sonde, "wait_kind")) == [("sleep", )]


@pytest.mark.once
def test_a_connection_is_named_beside_the_local_socket_that_wakes_an_event_loop(sonde):
    script = ("import select, socket\n"
              "for _ in 1, 2:\n"
              " server, pair = socket.create_server(('127.0.0.1', 0)), socket.socketpair()\n"
              " print(server.getsockname()[1]); select.select([pair[0], server], [], [], 0.1)")
    ports = sonde("record", "--wall", "/usr/bin/python3", "-S", "-c", script).stdout.split()
    assert set(times_by(sonde, "wait_object", "--where", "wait_kind=network")) == {
        (f"TCP 127.0.0.1:{port}", ) for port in ports}


@pytest.mark.once
def test_a_spawn_waits_for_its_child(sonde, tmp_path):
    """The child opens a FIFO before its exec."""
    os.mkfifo(tmp_path / "gate")
    script = ("import os, time\n"
              "if not os.fork(): time.sleep(0.2); os.open('gate', os.O_WRONLY); os._exit(0)\n"
              "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'gate', 0, 0)])")
    sonde("record", "--wall", "/usr/bin/python3", "-S", "-c", script)
    assert times_by(sonde, "wait_kind")["child", ] > 0.1e9


@pytest.mark.long
@pytest.mark.parametrize("words", [["ruby", "-e", "Thread.new { sleep 0.5 }.join"], ["java", "Nap.java"]],
                         ids=["ruby", "java"])
def test_a_sleep_on_a_futex_is_no_lock(sonde, tmp_path, words):
    (tmp_path / "Nap.java").write_text(
        "class Nap { public static void main(String[] words) throws Exception { Thread.sleep(500); } }")
    sonde("record", "--wall", *words)
    assert times_by(sonde, "wait_kind,wait_object")["sleep", None] == pytest.approx(0.5e9, rel=0.1)


@pytest.mark.threads
def test_perf_and_a_pipe_add_up_the_same(sonde, perf, tmp_path):
    script = "sleep 0.2; sha1sum /bin/sh; sleep 0.1"
    piped = sonde("record", "--wall", "-o", "-", "sh", "-c", script, text=False)
    (tmp_path / "perf.data").write_bytes(piped.stdout)
    event = event_of(sonde, "--sort", "comm")
    assert 0.3e9 < {row["comm"]: row["self_period"] for row in event["rows"]}["sleep"] < event["period"] / 2
    said = sonde("report", "--format", "json", "-i", "-", input=piped.stdout, text=False)
    assert json.loads(said.stdout)["events"][0]["period"] == event["period"] and b"order" not in said.stderr
    periods = [line.split() for line in perf("script", "-G", "-F", "event,period").stdout.splitlines()]
    assert sum(int(period) for period, name in periods if name == "wall-time:") == event["period"]
    assert int(re.search(rb"(\d+) samples", piped.stderr)[1]) == len(periods)


@pytest.mark.once
def test_each_file_of_switch_output_stands_alone(sonde, tmp_path):
    start = time.monotonic_ns()
    script = "import time\ndef dozing(): time.sleep(0.9)\ndozing()"
    sonde("record", "--wall", "--switch-output=0.3s", "/usr/bin/python3", "-c", script)
    elapsed = time.monotonic_ns() - start
    files = sorted(tmp_path.glob("perf.data.*"))
    dozed = [function_times(sonde, "-i", file)["py::dozing:<string>"] for file in files]
    assert sum(dozed) == pytest.approx(0.9e9, rel=0.05) and sum(time > 0.1e9 for time in dozed) >= 2
    assert 0.9e9 < sum(event_of(sonde, "-i", file)["period"] for file in files) < elapsed


@pytest.mark.once
def test_time_whose_records_were_lost_is_unknown(sonde, compile):
    with sonde.start("record", "--wall", "-m", "8", "--", compile("elapsed.c", BARE), "waits") as recorder:
        wait_until(lambda: (sonde.directory / "perf.data").exists())
        time.sleep(0.1)
        support.stop(recorder)
        time.sleep(0.9)  # the ring buffers take some of that to fill
        recorder.send_signal(signal.SIGCONT)
        truth = dict(map(str.split, sonde.finish(recorder).stdout.splitlines()))
    states = times_by(sonde, "comm,state")
    assert states["napper", "unknown"] > 0.4e9
    assert sum(time for (comm, _), time in states.items() if comm == "napper") == pytest.approx(
        int(truth["napper.life"]), rel=0.02)
    assert function_times(sonde)["[lost records]"] == times_by(sonde, "state")["unknown", ]


def waits_in(recording):
    """(tid, length, waker) of each wait in the chunks of states, by docs/internals/formats.md."""
    data = recording.read_bytes()
    for chunk in re.finditer(re.escape(b"sonde\0\0\0" + struct.pack("HH", 64, 1)), data):
        *_, tid, _, _, count = struct.unpack_from("=IQQiiiHH", data, chunk.end())
        for index in range(count):
            length, waker, state = struct.unpack_from("QiB", data, chunk.end() + 36 + 16 * index)
            if state == 3:
                yield tid, length, waker


@pytest.mark.skipif(not IS_PRIVILEGED, reason="wake-ups need privilege")
@pytest.mark.parametrize("wrapper", [[], ["unshare", "--pid", "--fork", "--mount-proc"]], ids=["host", "container"])
def test_a_wait_names_the_thread_that_ended_it(sonde, wrapper):
    has_tracepoints = "sched_waking" in sonde("list", "sched", status=None).stdout
    if subprocess.run([*wrapper, "true"]).returncode or not has_tracepoints:
        pytest.skip("this machine has no tracepoints, or no pid namespaces")
    sonde.under(*wrapper)("record", "--wall", "sh", "-c", "(sleep 0.1; exec /bin/echo) | head -1")
    tids = {comm: tid for tid, comm in times_by(sonde, "tid,comm")}
    wakers = {tid: waker for tid, length, waker in waits_in(sonde.directory / "perf.data") if length > 0.05e9}
    assert wakers[tids["head"]] == tids["echo"] and wakers[tids["sleep"]] == 0


@pytest.mark.parametrize("flags, cause", [(["--off-cpu"], "leave out --off-cpu"), (["-C", "0"], "from CPU to CPU"),
                                          (["--call-graph", "fp"], "use --call-graph auto")])
def test_what_does_not_go_with_it_is_refused(sonde, flags, cause):
    assert cause in sonde("record", "--wall", *flags, "true", status=2).stderr


def test_the_keys_and_the_flag_say_what_they_need(sonde):
    assert "wall-time" in sonde("report", "--stdio", "--wall", "--sort", "state", "--", "true").stdout
    assert "there is no command" in sonde("report", "--wall", status=2).stderr
    sonde("record", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done")
    assert "record it with --wall" in sonde("report", "--sort", "state", status=1).stderr


@pytest.mark.long
def test_a_killed_recorder_keeps_most_of_a_long_wait(sonde, compile):
    with sonde.start("record", "--wall", compile("elapsed.c", BARE), "hang") as recorder:
        wait_until(lambda: "with_alloca" in sonde("script", status=None).stdout)
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
    assert function_times(sonde)["with_alloca"] >= 1e9


@pytest.mark.long
def test_threads_that_may_not_be_read_keep_their_states(unprivileged):
    """Once a process is not dumpable it cannot be read, as under Yama, but its events stay."""
    script = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); time.sleep(0.5)"
    said = unprivileged.sonde("record", "--wall", "/usr/bin/python3", "-c", script).stderr
    assert "may not read" in said and "as root" in said
    assert "may not read" in unprivileged.sonde("report").stderr
    assert times_by(unprivileged.sonde, "state,stack_origin")["blocked", "none"] == pytest.approx(0.5e9, rel=0.03)


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.statistical
def test_python_waits_for_the_gil_and_sonde_takes_no_notable_time(sonde):
    script = ("import threading, time\n"
              "def spin(end):\n while time.monotonic() < end: pass\n"
              "def alone(): spin(time.monotonic() + 1)\n"
              "def together(): spin(time.monotonic() + 1)\n"
              "def delay(): return int(open('/proc/thread-self/schedstat').read().split()[1])\n"
              "before = delay(); alone(); print(delay() - before)\n"
              "threading.Thread(target=together).start(); together()\n")
    delay = int(sonde("record", "--wall", "/usr/bin/python3", "-c", script).stdout)
    found = function_times(sonde)
    assert found["py::together:<string>"] == pytest.approx(2e9, rel=0.05)
    assert found["[GIL wait]"] == pytest.approx(1e9, rel=0.15)
    assert function_times(sonde, "--where", "state=runnable")["py::alone:<string>"] < delay - 5 * MILLISECOND


def peak_memory(sonde, *words):
    return int(sonde.under("/usr/bin/time", "-f", "%M")("record", *words).stderr.split()[-1]) << 10


@pytest.mark.long
@pytest.mark.parametrize("flags", [["--wall"], ["--off-cpu", "--call-graph", "fp"]])
def test_memory_does_not_follow_the_number_of_threads_that_have_ended(sonde, compile, flags):
    if flags[0] == "--off-cpu" and not IS_PRIVILEGED:
        pytest.skip("context switches need privilege")
    words = (*flags, "--switch-output=0.5s", "--switch-max-files", 1, "-m", "1M", compile("elapsed.c", BARE), "churn")
    assert peak_memory(sonde, *words, 120_000) < peak_memory(sonde, *words, 40_000) + (3 << 20)


@pytest.mark.long
@pytest.mark.statistical
def test_idle_threads_cost_no_polling(sonde, compile):
    def recorder_time(count):
        with running(program_in(sonde, compile("elapsed.c", BARE)), "hang", count) as hung, \
                sonde.start("record", "--wall", "-p", hung.pid) as recorder:
            time.sleep(1.5)
            stat = Path(f"/proc/{recorder.pid}/schedstat")
            before = int(stat.read_text().split()[0])
            time.sleep(1)
            return int(stat.read_text().split()[0]) - before

    assert recorder_time(1000) < 2 * recorder_time(1) + 10 * MILLISECOND


@pytest.mark.long
def test_a_postmaster_shows_its_backends_time_row_locks_and_flushes(unprivileged):
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    if not found:
        pytest.skip("PostgreSQL is not installed; run scripts/install-runtimes")
    sonde, directory = unprivileged.sonde, unprivileged.directory
    run = {name: unprivileged.runner(found[-1].parent / name) for name in ("initdb", "postgres", "pgbench")}
    target = ("-h", directory, "postgres")
    run["initdb"]("--no-sync", "data")
    with run["postgres"].start("-D", "data", "-k", directory, "-h", "", stderr=subprocess.DEVNULL) as server:
        wait_until(lambda: run["pgbench"]("-i", *target, status=None).returncode == 0)
        with run["pgbench"].start("-c", 8, "-T", 30, *target):
            time.sleep(1)
            sonde("record", "--wall", "-p", server.pid, "--duration", 2)
        server.send_signal(signal.SIGQUIT)
        server.wait()
    busy = function_times(sonde, "--where", "state=running")
    locks = function_times(sonde, "--where", "state=blocked")
    disk = times_by(sonde, "wait_object", "--where", "wait_kind=disk")
    assert busy["PostgresMain"] > 0.05e9
    assert locks["XactLockTableWait"] + locks["LockTuple"] > 2e9 and locks["XLogFlush"] > 0
    assert "/pg_wal/" in disk.most_common(1)[0][0][0]


@pytest.mark.once
def test_a_shifted_clock_is_refused_and_an_unshifted_one_is_not(sonde):
    def within(offset):
        return sonde.under("unshare", "--time", "--fork", f"--monotonic={offset}")

    if subprocess.run(["unshare", "--time", "true"], capture_output=True).returncode:
        pytest.skip("needs a time namespace")
    assert "time namespace" in within(100)("record", "--wall", "true", status=1).stderr
    assert "frames of runtimes are not read" in within(-1)("record", "true").stderr
    assert "time namespace" not in within(0)("record", "--wall", "true").stderr


@pytest.mark.once
def test_a_wait_that_began_before_its_runtime_was_seen_has_its_frames(sonde):
    script = ("import os, signal, sys, time\n"
              "def nap(): time.sleep(1.5)\n"
              "if not os.fork(): time.sleep(0.1); os.kill(int(sys.argv[1]), signal.SIGCONT); os._exit(0)\n"
              "nap()")
    sonde("record", "--wall", "sh", "-c", f'{support.STOP_PARENT}; exec /usr/bin/python3 -S -c "$0" $PPID', script)
    assert function_times(sonde)["py::nap:<string>"] > 0.5e9
