"""What `sonde record` watches, for how long, and into how many files. Only the tests' own processes are watched."""
import collections
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from helpers.recorders import (ROUND, Crowd, assert_one_error, assert_same_attrs, attrs, crowd, needs_barred_kernel,
                               needs_root, records, samples, symbols, written)
from helpers.support import Runner, wait_until

EVERY_FAULT = ("-e", "page-faults:u", "-c", 1)


@pytest.fixture
def crowds(compile, tmp_path):
    return Runner([compile("crowd.c")], tmp_path, tmp_path)


def has_a_round(path):
    return path.exists() and any(kind == ROUND for kind, _ in records(path))


def record_crowd(sonde, target, *flags):
    """Lets the crowd go once the recording has begun, and waits for sonde to notice its end."""
    with sonde.start("record", *flags) as recorder:
        wait_until(lambda: has_a_round(sonde.directory / "perf.data") or recorder.poll() is not None)
        target.finish()
        return sonde.finish(recorder)


def touches(sonde):
    return collections.Counter(sample["tid"] for sample in samples(sonde) if sample["symbol"] == "touch")


@pytest.mark.once
@pytest.mark.parametrize("flags", ["-p {pid}", "-t {tid}", "-p {pid} --no-inherit"])
def test_attrs_of_an_attach_are_those_of_perf(sonde, perf, crowds, flags):
    with crowd(crowds, 2, 1) as target:
        assert_same_attrs(sonde, perf, "-e", "cpu-clock:u", *flags.format(**target._asdict()).split(), "true")


def test_two_processes_are_watched_until_they_end(sonde, perf, crowds):
    with crowd(crowds, 3, 20) as one, crowd(crowds, 2, 30) as two:
        both = one._replace(finish=lambda: (one.finish(), two.finish()))
        record_crowd(sonde, both, *EVERY_FAULT, "-p", f"{one.pid},{two.tid}")
    assert sorted(touches(sonde).values()) == [20, 20, 20, 30, 30]
    assert symbols(perf)["touch"] == 120
    assert {sample["comm"] for sample in samples(sonde)} == {"crowd"}


def test_one_thread_is_watched_alone(sonde, crowds):
    with crowd(crowds, 3, 20) as target:
        record_crowd(sonde, target, *EVERY_FAULT, "-t", target.tid)
    assert touches(sonde) == {target.tid: 20}


def test_a_breakpoint_sees_every_write(sonde, crowds):
    with crowd(crowds, 1, 1) as target:
        record_crowd(sonde, target, "-e", f"mem:{target.address}/8:w:u", "-d", "-p", target.pid)
    assert [sample["addr"] for sample in samples(sonde)] == [target.address] * 100


def test_data_mappings_from_before_have_their_inode(sonde, crowds):
    with crowd(crowds, 1, 1) as target:
        maps = [line.split() for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines()]
        sonde("record", "-d", "-p", target.pid, "true")
    listed = re.findall(r"MMAP2 \S+ \[0x(\w+)\S+ @ \w+ (\S+) (\d+) 0\]: (\S+)",
                        sonde("script", "--show-mmap-events").stdout)
    assert listed == [(line[0].split("-")[0].lstrip("0"), line[3], line[4], line[1]) for line in maps]


@pytest.mark.parametrize("limit", ["1024:", "1024:1024"])
def test_a_thousand_threads_fit_the_usual_limit_on_descriptors(unprivileged, compile, limit):
    sonde = unprivileged.sonde
    with crowd(unprivileged.runner(unprivileged.adopt(compile("crowd.c"))), 1000, 2) as target:
        record_crowd(sonde.under("prlimit", f"--nofile={limit}"), target, *EVERY_FAULT, "-p", target.pid)
    assert list(touches(sonde).values()) == [2] * 1000


def test_threads_born_during_the_attach_count_once(sonde, crowds):
    with crowd(crowds, 700, 2, "chain") as target:
        record_crowd(sonde, target, *EVERY_FAULT, "-p", target.pid)
    assert list(touches(sonde).values()) == [2] * 700


@needs_root
def test_a_process_in_a_container_keeps_its_names(sonde, compile, tmp_path):
    (tmp_path / "inside").mkdir()
    script = f"mount -t tmpfs none inside && cp {compile('crowd.c')} inside && exec inside/crowd 2 20"
    with Runner(["unshare", "-mpf", "sh", "-c", script], tmp_path, tmp_path).start(stdin=-1) as outer:
        assert outer.stdout.readline().startswith("ready 1 ")
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().split()[0]
        record_crowd(sonde, Crowd(pid, 0, 0, outer.stdin.close), *EVERY_FAULT, "-p", pid)
    assert list(touches(sonde).values()) == [20, 20]


@pytest.mark.parametrize("how", ["duration", "command", "signal"])
def test_the_end_of_an_attach_leaves_the_target_running(sonde, compile, tmp_path, how):
    with Runner([compile("busy.c")], tmp_path, tmp_path).start(60000) as target:
        target.stdout.readline()
        flags = {"duration": ["--duration", "200ms"], "command": ["sleep", 0.2], "signal": []}[how]
        with sonde.start("record", "-e", "cpu-clock", "-p", target.pid, *flags) as recorder:
            if how == "signal":
                wait_until(lambda: (tmp_path / "perf.data").exists() and samples(sonde))
                recorder.send_signal(signal.SIGINT)
            sonde.finish(recorder)
        assert target.poll() is None
    assert collections.Counter(sample["symbol"] for sample in samples(sonde)).most_common(1)[0][0] == "burn"
    assert {sample["pid"] for sample in samples(sonde)} == {target.pid}


def test_a_duration_ends_the_command(sonde):
    sonde("record", "--duration", 0.1, "sleep", 600, timeout=30)


def test_a_delay_leaves_out_the_start_but_not_its_mappings(sonde, perf, compile, tmp_path):
    sonde("record", "-e", "cpu-clock", "-D", 100, compile("busy.c"), 400)
    assert [name for name, _ in attrs(perf)] == ["cpu-clock", "dummy:u"]
    assert symbols(perf).most_common(1)[0][0] == "burn"
    assert written(sonde("record", "-e", "cpu-clock", "-D", 60000, compile("busy.c"), 50)) == 0


@pytest.mark.parametrize("flags, status, words", [
    ("-p 2147483647", 1, ["no running process 2147483647"]),
    ("-p app", 2, ["not a list of process ids"]),
    ("-t 1,x", 2, ["not a list of thread ids"]),
    ("-u no-such-user", 2, ["no user"]),
    ("-C 60000", 1, ["CPU 60000 is not online"]),
    ("-C 1-", 2, ["not a list of CPUs"]),
    ("-G x -p 1", 2, ["-G does not go with"]),
    ("--duration soon", 2, ["bad time"]),
    ("--switch-output=5", 2, ["bad value '5'"]),
    ("--switch-output -o /dev/null", 2, ["only a file"]),
])
def test_bad_targets_are_explained(sonde, flags, status, words):
    assert_one_error(sonde("record", *flags.split(), "true", status=status), *words)


@needs_root
@needs_barred_kernel
def test_another_users_process_is_refused_with_the_cure(unprivileged, crowds):
    with crowd(crowds, 1, 1) as target:
        assert_one_error(unprivileged.sonde("record", "-p", target.pid, status=1), "another user's", "as root")


def switched_files(directory):
    return sorted(path.name for path in directory.iterdir() if re.fullmatch(r"perf\.data\.\d{16}", path.name))


@pytest.mark.threads
@pytest.mark.parametrize("flags", ["--switch-output=100ms --call-graph auto", "--switch-output=4K -z"])
def test_each_switched_file_stands_alone_and_none_loses_a_sample(sonde, perf, compile, tmp_path, flags):
    program = shutil.copy(compile("busy.c"), tmp_path)
    result = sonde("record", "-e", "cpu-clock:u", *flags.split(), program, 600, "child")
    files = switched_files(tmp_path)
    assert len(files) > 2 and not (tmp_path / "perf.data").exists()
    found = [symbols(perf, name) for name in files]
    assert sum(counts.total() for counts in found) == written(result)
    assert all(counts["burn"] > 0.7 * counts.total() for counts in found if counts.total() > 100)
    assert {sample["symbol"] for sample in samples(sonde, files[-2])} >= {"burn"}


def test_a_signal_switches_and_old_files_go(sonde, compile, tmp_path):
    with sonde.start("record", "--switch-output", "--switch-max-files", 2, "sleep", 600) as recorder:
        wait_until((tmp_path / "perf.data").exists)
        finished = []
        for _ in range(3):
            os.kill(recorder.pid, signal.SIGUSR2)
            finished += [next(line.split()[-1] for line in recorder.stderr if "finished" in line)]
        recorder.terminate()
        sonde.finish(recorder, status=-signal.SIGTERM)
    files = switched_files(tmp_path)
    assert len(files) == 2 and files[0] == finished[-1]


def test_a_size_ends_the_recording(sonde, compile, tmp_path):
    assert "stopped at --max-size" in sonde("record", "--max-size", "20K", compile("busy.c"), 60000).stderr
    assert (tmp_path / "perf.data").stat().st_size >= 20 << 10
