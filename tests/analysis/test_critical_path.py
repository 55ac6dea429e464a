"""report --critical-path, the key waker and --waits, on drawn recordings."""
import json

import pytest

from devkit.perfdata import Recording
from helpers.drawn_threads import TICK, at, wall, window

CHAIN = dict(main="##mmmmmmmmm2.#", holder="#####mmm3.####", sleeper="####ssss######", busy="##############",
             idle="ssssssssssssss")


def ticks_by(sonde, keys, *flags, name="critical-path", **options):
    [event] = json.loads(sonde("report", "--format", "json", "--sort", keys, *flags, **options).stdout)["events"]
    assert (event["name"], event["unit"]) == (name, "nanoseconds")
    return {" ".join(str(row[key]) for key in keys.split(",") if key in row): row["self_period"] / TICK
            for row in event["rows"]}


def waits(sonde, *flags):
    return json.loads(sonde("report", "--format", "json", *flags).stdout)["waits"]


@pytest.mark.threads
def test_the_path_is_an_event_like_any_other(sonde):
    made = wall(**CHAIN)
    made.write(sonde.directory / "perf.data")
    wanted = dict(main=4, holder=6, sleeper=4)
    assert ticks_by(sonde, "comm", "--critical-path") == wanted
    assert ticks_by(sonde, "comm,wait_kind", "--critical-path", "--where", "state=blocked") == {"sleeper sleep": 3}
    assert ticks_by(sonde, "time,comm", "--critical-path", "--time-quantum", "10ms") == {
        f"{at(0)} main": 2, f"{at(0)} holder": 4, f"{at(0)} sleeper": 4, f"{at(10)} holder": 2, f"{at(10)} main": 2}
    assert ticks_by(sonde, "comm", "--critical-path", "-i", "-", input=made.as_pipe(), text=False) == wanted
    assert ticks_by(sonde, "comm", "--critical-path", "-i", "perf.data", "./perf.data")["holder"] == 12
    assert f"# Critical path of main (1): 0.014 s, at {window(0, 14)}\n" in sonde("report", "--critical-path").stdout
    folded = sonde("export", "--critical-path", "--format", "folded", "--weight", "period", "-o", "-").stdout
    assert {line.partition(";")[0]: int(line.split()[-1]) / TICK for line in folded.splitlines()} == wanted

    wall(main="##mmmm2#", holder="########", sleeper="ssssssss").write(sonde.directory / "after")
    compared = json.loads(sonde("diff", "--critical-path", "--format", "json", "perf.data", "after").stdout)
    assert compared["event"] == "critical-path"
    assert (compared["total"]["before"], compared["total"]["after"]) == (14 * TICK, 8 * TICK)


def test_a_path_is_that_of_a_chosen_thread_and_time(sonde):
    wall(**CHAIN).write(sonde.directory / "perf.data")
    for thread in ("holder", "2"):
        assert ticks_by(sonde, "comm", f"--critical-path={thread}") == dict(holder=10, sleeper=4)
    assert ticks_by(sonde, "comm", "--critical-path=idle") == dict(idle=14)
    assert ticks_by(sonde, "comm", "--critical-path", "--time", window(1, 6.5)) == dict(main=1, holder=3, sleeper=1.5)
    assert ticks_by(sonde, "comm", "--critical-path", "--time", f"{window(0, 3)} {window(8, 10)}") == dict(
        main=2, holder=2, sleeper=1)
    assert "has no thread 'nobody'" in sonde("report", "--critical-path=nobody", status=1).stderr
    assert "only from 1.000000 to 1.014000" in sonde("report", "--critical-path", "--time", "5,6", status=1).stderr


def test_no_chain_is_joined_across_lost_records(sonde):
    wall(main="#mmm???mmm2#", holder="####???#####").write(sonde.directory / "perf.data")
    assert ticks_by(sonde, "comm,state", "--critical-path") == {
        "main running": 2, "main blocked": 3, "main unknown": 3, "holder running": 4}
    assert ticks_by(sonde, "symbol", "--critical-path")["[lost records]"] == 3
    assert "25.0% of the critical path is [lost records]" in sonde("report", "--critical-path").stderr


def test_without_wake_ups_only_exits_are_followed_and_the_rest_is_marked(sonde):
    wall(False, main="#jjjjjjjj#!", worker=" #mmm3ss#!", holder=" ########").write(sonde.directory / "perf.data")
    assert ticks_by(sonde, "comm", "--critical-path") == dict(main=2, worker=8)
    assert ticks_by(sonde, "symbol", "--critical-path")["[unknown waker]"] == 4
    warning = sonde("report", "--critical-path").stderr
    assert "needs privilege" in warning and "40%" in warning and "--latency" in warning
    assert ticks_by(sonde, "waker", "--where", "state=blocked", name="wall-time") == {"worker": 8, "": 6}


def test_a_sample_of_several_waits_is_shared_among_their_wakers(sonde):
    wall(main="u2#uu3#u2#uu#m2", one="#" * 15, two="#" * 15).write(sonde.directory / "perf.data")
    assert ticks_by(sonde, "waker,waker_tid", "--comms", "main", name="wall-time") == {
        "one 2": 6, "two 3": 3, "[external]": 2, "": 4}
    assert ticks_by(sonde, "comm", "--where", "waker=two", "--time", window(4, 15), name="wall-time") == dict(main=2)
    assert ticks_by(sonde, "comm,state", "--critical-path")["main blocked"] == 2


def test_the_longest_waits_are_listed_with_their_times_and_wakers(sonde):
    wall(**CHAIN, short="#uu4#u4#######").write(sonde.directory / "perf.data")
    listed = waits(sonde, "--waits")
    assert [(wait["comm"], wait["duration"] // TICK, wait["waker"], len(wait["stack"])) for wait in listed] == [
        ("idle", 14, "[external]", 1), ("main", 10, "holder", 1), ("sleeper", 4, "[external]", 1),
        ("holder", 4, "sleeper", 1), ("short", 3, "busy", 0), ("short", 2, "busy", 0)]
    assert waits(sonde, "--waits=1", "--where", "wait_kind=lock") == [dict(
        start=at(2), end=at(12), duration=10 * TICK, pid=1, tid=1, comm="main", wait_kind="lock", waker="holder",
        waker_tid=2, stack=[dict(symbol="[unknown]", dso="app")])]
    assert [(wait["comm"], wait["duration"]) for wait in waits(sonde, "--waits", "--critical-path")] == [
        ("sleeper", 3 * TICK)]
    assert f"10.000 ms  {window(2, 12)}  main (1)  lock  woken by holder (2)\n" in sonde("report", "--waits").stdout


@pytest.mark.parametrize("flags, status, words", [
    (["--critical-path"], 1, "record it with --wall"), (["--waits"], 1, "record it with --wall"),
    (["--sort", "waker"], 1, "record it with --wall"), (["--waits=0"], 2, "number of waits"),
    (["--waits", "--format", "csv"], 2, "--format json")])
def test_what_cannot_work_is_refused_with_its_cure(sonde, flags, status, words):
    made = Recording()
    made.sample(1, 1, time=1)
    made.write(sonde.directory / "perf.data")
    assert words in sonde("report", *flags, status=status).stderr


def test_the_flag_records_a_command_itself(sonde):
    ticks = ticks_by(sonde, "comm,state", "--critical-path", "--", "sleep", "0.05")
    assert ticks["sleep blocked"] > 25
