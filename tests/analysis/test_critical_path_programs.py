"""The critical path of real programs that one thing holds up. A time on a busy machine includes waiting for a CPU."""
import json
import os
import statistics
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers.support import Runner

FLAGS = "-O1 -g -pthread"
GIL = Path(__file__).parent.parent / "programs/gil.py"
# On a busy machine, a row of side jobs could take as long as the first step.
MAKEFILE = """all: third side
first: ; @$(PROGRAM) step $(PERCENT)
second: first ; @$(PROGRAM) step $(PERCENT)
third: second ; @$(PROGRAM) step $(PERCENT)
side: ; @$(PROGRAM) side
"""
# The cause, and what must get next to nothing.
SCENARIOS = {
    "lock": ("sleeping_with_lock", ["waiting_for_lock", "idling", "standing_by"]),
    "pipeline": ("slow_stage", ["producing", "consuming"]),
    "make": ("chain_step", ["side_job"]),
    "gil": (f"py::hogging:{GIL}", []),
}


def command(scenario, directory, program, percent=100):
    """`percent` of the cause is left."""
    (directory / "Makefile").write_text(MAKEFILE)
    return {"lock": [program, "lock", percent],
            "pipeline": ["sh", "-c", f"{program} produce | {program} slow {percent} | {program} consume"],
            "make": ["make", "-j2", f"PROGRAM={program}", f"PERCENT={percent}"],
            "gil": ["/usr/bin/python3", "-IS", GIL, percent]}[scenario]


def path_of(sonde, *flags):
    """The path's length, and each function's total time on it."""
    result = sonde("report", "--critical-path", "--format", "json", "--sort", "sym", *flags)
    [event] = json.loads(result.stdout)["events"]
    assert (event["name"], event["unit"]) == ("critical-path", "nanoseconds")
    return event["period"], Counter({row["symbol"]: row["total_period"] for row in event["rows"]})


def elapsed(sonde):
    """By the kernel's records of the command's exec and its exit."""
    records = [json.loads(line) for line in sonde("script", "--format", "jsonl").stdout.splitlines()]
    start = next(record for record in records if record["type"] == "comm" and record.get("exec"))
    return max(record["time"] for record in records
               if record["type"] == "exit" and record["tid"] == start["tid"]) - start["time"]


@pytest.fixture
def privileged(sonde):
    if os.geteuid() or "sched_waking" not in sonde("list", "sched", status=None).stdout:
        pytest.skip("wake-ups need privilege and tracepoints")
    return sonde


@pytest.mark.once
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_path_adds_up_and_names_the_cause(privileged, compile, scenario):
    sonde, (cause, others) = privileged, SCENARIOS[scenario]
    length, _ = path_of(sonde, "--", *command(scenario, sonde.directory, compile("held_up.c", FLAGS)))
    assert length == pytest.approx(elapsed(sonde), rel=0.001)
    # Who has to wait for a CPU is up to the other tests.
    _, times = path_of(sonde, "--where", "state!=runnable")
    assert times[cause] > {"lock": 390e6, "pipeline": 300e6, "make": 380e6, "gil": 50e6}[scenario]
    assert all(times[other] < 0.15 * times[cause] for other in others), times
    assert times["side_job"] < 10e6
    if scenario == "gil":
        assert path_of(sonde, "--where", "state=blocked")[1]["[GIL wait]"] < 0.15 * times[cause]
    if scenario == "lock":
        [wait] = json.loads(sonde("report", "--waits=1", "--format", "json", "-S", "waiting_for_lock").stdout)["waits"]
        assert (wait["comm"], wait["wait_object"], wait["waker"]) == ("waiter", "table_lock", "holder")
        assert "waiting_for_lock" in [frame["symbol"] for frame in wait["stack"]]


@pytest.mark.alone
def test_an_ordinary_user_gets_the_path_through_exits_and_is_told_what_is_missing(unprivileged, compile):
    sonde, program = unprivileged.sonde, unprivileged.adopt(compile("held_up.c", FLAGS))
    length, _ = path_of(sonde, "--", *command("make", sonde.directory, program))
    warning = sonde("report", "--critical-path").stderr
    if "sched_waking" in sonde("list", "sched", status=None).stdout and "needs privilege" not in warning:
        pytest.skip("here any user can see wake-ups")
    assert "needs privilege" in warning and "--latency" in warning
    assert length == pytest.approx(elapsed(sonde), rel=0.001)
    _, times = path_of(sonde, "--where", "state=running")
    assert times["chain_step"] > 300e6 and times["side_job"] < 10e6


@pytest.mark.once
def test_an_ordinary_user_gets_the_main_thread_of_a_child_and_not_its_idle_one(unprivileged):
    script = ("import _thread, time\n"
              "def idle(): time.sleep(60)\n"
              "def work(): time.sleep(0.3)\n"
              "_thread.start_new_thread(idle, ()); work()")
    path_of(unprivileged.sonde, "--", "sh", "-c", '/usr/bin/python3 -S -c "$0"; true', script)
    report = unprivileged.sonde("report", "--critical-path", "--format", "json", "--sort", "pid,tid,comm",
                                "--no-children", "--where", "state=blocked")
    longest = json.loads(report.stdout)["events"][0]["rows"][0]
    assert longest["tid"] == longest["pid"] and longest["comm"] == "python3"


@pytest.mark.once
def test_the_path_goes_back_through_an_exec_by_another_thread(sonde):
    script = ("import _thread, os, time\n"
              "def launch(): time.sleep(0.4); os.execv('/bin/true', ['true'])\n"
              "_thread.start_new_thread(launch, ()); time.sleep(60)")
    length, times = path_of(sonde, "--", "/usr/bin/python3", "-S", "-c", script)
    assert length == pytest.approx(elapsed(sonde), rel=0.001)
    assert times["py::launch:<string>"] > 0.05e9


def duration(runner, words):
    start = time.monotonic_ns()
    runner(*words)
    return time.monotonic_ns() - start


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.statistical
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_halving_the_cause_shortens_the_run_as_predicted(privileged, compile, scenario):
    sonde, program = privileged, compile("held_up.c", FLAGS)
    # Time spent waiting for other programs does not shrink with the cause.
    whole, halved = (["nice", "-n", "-20", *command(scenario, sonde.directory, program, percent)]
                     for percent in (100, 50))
    plain = Runner([], sonde.directory, sonde.home)
    # They take turns, since the machine's load changes.
    rounds = [(path_of(sonde, "--", *whole)[1][SCENARIOS[scenario][0]] / 2,
               duration(plain, whole) - duration(plain, halved)) for _ in range(5)]
    predicted, saved = map(statistics.median, zip(*rounds))
    print(f"{scenario}: predicted {predicted / 1e6:.0f} ms, saved {saved / 1e6:.0f} ms")
    assert saved == pytest.approx(predicted, rel=0.15)
