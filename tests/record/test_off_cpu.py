"""record --off-cpu, checked against the program's own clock."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers.support import wait_until

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
pytestmark = pytest.mark.skipif(os.geteuid() != 0 and PARANOID > 1, reason="context switches need privilege")


@pytest.fixture(scope="module")
def waiter(compile):
    return compile("waiter.c", "-O2 -g -pthread")


def waits(sonde, *flags):
    event = json.loads(sonde("report", "--format", "json", "--sort", "sym", *flags).stdout)["events"][0]
    assert event["name"] == "offcpu-time"
    return {row["symbol"]: row["total_period"] for row in event["rows"]} | {None: event["period"]}


@pytest.mark.threads
@pytest.mark.parametrize("flags", [["-g"], ["--call-graph", "dwarf"], ["-e", "task-clock", "-d", "-z", "--all-user"]])
def test_a_sleep_and_a_lock(sonde, waiter, flags):
    # The program's clock also counts preemptions, so its waits are long against those.
    napped, queued = map(int, sonde("record", "--off-cpu", *flags, waiter, 3, 150).stdout.split())
    found = waits(sonde)
    assert found["nap"] == pytest.approx(napped, rel=0.1)
    assert found["queue_up"] == pytest.approx(queued, rel=0.1)
    assert "schedule" not in " ".join(filter(None, found))


def test_perf_adds_up_the_same(sonde, perf, waiter):
    said = sonde("record", "--off-cpu", waiter, 3, 10).stderr
    periods = [line.split() for line in perf("script", "-G", "-F", "event,period").stdout.splitlines()]
    assert sum(int(period) for period, event in periods if event == "offcpu-time:") == waits(sonde)[None]
    assert int(re.search(r"(\d+) samples", said)[1]) == len(periods)


def test_a_wait_that_outlasts_the_recording(sonde, waiter):
    start = time.monotonic_ns()
    sonde("record", "--off-cpu", "--duration", "0.6", waiter, 0, 0)
    assert 0.3e9 < waits(sonde)["linger"] < time.monotonic_ns() - start


@pytest.mark.parametrize("flags", [[], ["--call-graph", "dwarf", "-d"]])
def test_a_wait_that_began_before_the_recording(sonde, perf, waiter, flags):
    with subprocess.Popen([waiter, "0", "0"]) as hung:
        try:
            wait_until(lambda: Path(f"/proc/{hung.pid}/stat").read_text().split()[2] == "S")
            start = time.monotonic_ns()
            said = sonde("record", "--off-cpu", *flags, "-p", hung.pid, "--duration", "0.2").stderr
        finally:
            hung.kill()
    found = waits(sonde)
    assert 0.1e9 < found["linger"] == found["main"] == found[None] < time.monotonic_ns() - start
    assert "1 sample" in said and "warning" not in said
    assert perf("script", "-G", "-F", "period").stdout.split() == [str(found[None])]


def test_a_killed_recorder_keeps_most_of_a_long_wait(sonde, waiter):
    with sonde.start("record", "--off-cpu", "sh", "-c", f"{waiter} 0 0 & {waiter} 1000 5") as recorder:
        deadline = time.monotonic() + 30
        while "linger" not in sonde("script", status=None).stdout:
            assert time.monotonic() < deadline
            time.sleep(0.5)
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
    assert waits(sonde)["linger"] >= 1e9


def test_being_preempted_is_not_waiting(sonde):
    spin = "timeout 0.4 sha1sum /dev/zero"
    cpu = min(os.sched_getaffinity(0))
    sonde("record", "--off-cpu", "--call-graph", "fp", "taskset", "-c", cpu, "sh", "-c", f"{spin} & {spin}; wait")
    rows = json.loads(sonde("report", "--format", "json", "--sort", "comm").stdout)["events"][0]["rows"]
    waited = {row["comm"]: row["self_period"] for row in rows}
    assert waited["timeout"] > 0.6e9 and waited.get("sha1sum", 0) < 0.1e9


@pytest.mark.skipif(PARANOID != 2, reason="the level that allows only user space")
def test_without_privilege_it_says_what_is_needed(unprivileged):
    said = unprivileged.sonde("record", "--off-cpu", "true", status=1).stderr
    assert "context switches" in said and "kernel.perf_event_paranoid=1" in said and "use --wall" in said
    assert not (unprivileged.directory / "perf.data").exists()


def test_a_long_wait_is_counted_once(sonde, perf):
    said = sonde("record", "--off-cpu", "sh", "-c", "for i in $(seq 18); do sleep 0.1; done & exec sleep 1.8")
    periods = [int(line) for line in sonde("script", "-G", "-F", "period", "--comms", "sleep").stdout.split()]
    assert max(periods) >= 1.79e9
    counted = len(sonde("script", "-G", "-F", "period").stdout.split())
    assert int(re.search(r"([\d,]+) samples", said.stderr)[1].replace(",", "")) == counted
    assert len(perf("script", "-G", "-F", "period").stdout.split()) > counted
