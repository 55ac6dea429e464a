"""Shares against what the program knows of itself: they are right, or the error is measured."""
import json
import os
import re
import shutil
from collections import Counter

import pytest

from helpers.recorders import PARANOID

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def short_threads(compile):
    return compile("short_threads.c", "-O2 -pthread")


def parent_share(sonde):
    tasks = [line.strip().split("/") for line in sonde("script", "-G", "-F", "pid,tid").stdout.splitlines()]
    return 100 * sum(pid == tid for pid, tid in tasks) / len(tasks)


@pytest.mark.statistical
def test_a_loop_that_follows_the_clock(sonde, compile):
    sonde("record", "--call-graph", "auto", "-e", "cpu-clock", compile("paced.c", "-O2"))
    rows = json.loads(sonde("report", "--format", "json", "--sort", "sym").stdout)["events"][0]["rows"]
    samples = {row["symbol"]: row["total_samples"] for row in rows}
    assert samples["tenth"] / samples["main"] == pytest.approx(0.1, abs=0.025)
    # However the two clocks happen to start, no part of a turn is favoured. A fair part has 2%.
    times = sonde("script", "-G", "-F", "time").stdout.replace(":", "").split()
    assert max(Counter(int(time[-3:]) // 20 for time in times).values()) < 0.05 * len(times)


@pytest.mark.statistical
def test_short_threads_are_measured_against_their_cpu_time(sonde, short_threads):
    cpu = min(os.sched_getaffinity(0))
    result = sonde("record", "-e", "cpu-clock", "taskset", "-c", cpu, short_threads, 2000, 150)
    figures = re.search(r"(\d+)% of the CPU time is unsampled(?: and (\d+)% is misplaced: .*\(short_threads, )?",
                        result.stderr)
    assert int(figures[1]) > 10
    # Other tasks on that CPU keep the kernel from swapping events, which can even the shares out.
    assert int(figures[2] or 0) == pytest.approx(abs(float(result.stdout) - parent_share(sonde)), abs=8)
    assert figures[0] in sonde("report").stderr


def test_a_command_that_reads_its_own_recording_says_it_once(sonde, short_threads):
    assert sonde("report", "--event", "cpu-clock", "--", short_threads, 1000, 100).stderr.count("unsampled") == 1


def test_threads_that_live_long_enough_get_no_warning(sonde, short_threads):
    result = sonde("record", "-e", "cpu-clock", short_threads, 40, 5000)
    assert "unsampled" not in result.stderr
    assert parent_share(sonde) == pytest.approx(float(result.stdout), abs=5)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_set_user_id_child(sonde, short_threads):
    if os.statvfs(sonde.directory).f_flag & os.ST_NOSUID:
        pytest.skip("the file system ignores the set-user-id bit")
    program = shutil.copy(short_threads, sonde.directory / "raised")
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    said = sonde("record", "sh", "-c", f"{short_threads} 1 100000; ./raised 1 100000; true").stderr
    share = re.search(r"(\d+)% of the command's CPU time \(.*\) is unsampled: the kernel stopped sampling raised", said)
    assert int(share[1]) == pytest.approx(50, abs=10)
    assert share[0] in sonde("report").stderr
    said = sonde("report", "--freq", 100, "--", "./raised", 1, 30000).stderr
    assert "has no samples" in said and "stopped sampling raised" in said and "asleep" not in said


def test_a_program_that_may_be_run_but_not_read(unprivileged, short_threads):
    program = unprivileged.adopt(short_threads)
    os.chmod(program, 0o111)
    said = unprivileged.sonde("record", "-e", "cpu-clock", program, 1, 150000).stderr
    assert re.search(r"stopped sampling short_threads.* a file that its user may not read", said)


@pytest.mark.skipif(PARANOID != 2, reason="the level that allows only user space")
def test_kernel_time_that_an_ordinary_user_may_not_sample(unprivileged):
    unprivileged.sonde("record", "sh", "-c", "ulimit -t 1; dd if=/dev/urandom of=/dev/null bs=1M; true")
    share = re.search(r"(\d+)% of the CPU time .* was in the kernel", unprivileged.sonde("report", status=None).stderr)
    assert int(share[1]) > 80
