"""`diff` on recordings of --wall: constructed ones with exact times, and a real program."""
import csv
import json

import pytest

from helpers.wall_recordings import EXCLUSIVE, MILLISECOND, UNKNOWN, Stretch, lock_and_pool, runs, waits, write

each_privilege = pytest.mark.parametrize("has_wakers", [True, False], ids=["with wakers", "without"])


def compare(sonde, *flags, status, paths=("a", "b")):
    result = sonde("diff", *paths, "--fail-on-regression", "--format", "json", *flags, status=status)
    return json.loads(result.stdout), result.stderr


def flagged(document):
    return {row["symbol"]: (row["verdict"], row["mostly"], round(row["change"] / MILLISECOND))
            for row in document["functions"] if row["verdict"] in ("slower", "faster")}


@each_privilege
def test_a_longer_wait_stands_out_beside_an_idle_pool(sonde, has_wakers):
    lock_and_pool(sonde.directory / "a", pool=50, has_wakers=has_wakers)
    lock_and_pool(sonde.directory / "b", pool=50, flush=600, has_wakers=has_wakers)
    document, said = compare(sonde, status=1)
    assert "there is a regression" in said
    assert [document["elapsed"][side] / MILLISECOND for side in ("before", "after")] == [1000, 1200]
    assert flagged(document) == dict.fromkeys(["flush", "update", *["commit"] * (not has_wakers)],
                                              ("slower", "blocked", 200))
    everything = json.loads(sonde("diff", "a", "b", "--idle", "--format", "json").stdout)
    assert everything["functions"][0]["symbol"] == "idle"
    assert everything["total"]["after"] == document["total"]["after"] + document["idle"]["after"] == 53 * 1200e6
    assert flagged(compare(sonde, status=0, paths="ba")[0])["flush"] == ("faster", "blocked", -200)


@each_privilege
def test_a_larger_pool_is_no_regression(sonde, has_wakers):
    lock_and_pool(sonde.directory / "a", pool=2, has_wakers=has_wakers)
    lock_and_pool(sonde.directory / "b", pool=60, has_wakers=has_wakers)
    document, _ = compare(sonde, status=0)
    assert (flagged(document), document["total"]["change"], document["elapsed"]["change"]) == ({}, 0, 0)


def test_each_output_has_the_states(sonde):
    lock_and_pool(sonde.directory / "a")
    lock_and_pool(sonde.directory / "b", parse=600, flush=300)
    document, _ = compare(sonde, status=1)
    assert flagged(document)["parse"] == ("slower", "running", 500)
    assert {state: (times["before"] / MILLISECOND, times["after"] / MILLISECOND)
            for state, times in document["total"]["states"].items()} == {
        "running": (710, 1210), "runnable": (100, 100), "blocked": (890, 690), "unknown": (0, 0)}
    text = sonde("diff", "a", "b").stdout
    assert "running 710 ms → 1.21 s, runnable 100 ms → 100 ms, blocked 890 ms → 690 ms" in text
    assert "# Elapsed: 1.00 s → 1.40 s, +40.0%" in text and "slower   running   [.] parse" in text
    rows = csv.DictReader(sonde("diff", "a", "b", "--format", "csv").stdout.splitlines())
    assert {row["symbol"]: row["mostly"] for row in rows}["flush"] == "blocked"
    assert flagged(compare(sonde, "--children", status=1)[0])["log"] == ("faster", "blocked", -100)
    assert "idle" not in sonde("diff", "a", "b", "--format", "svg").stdout


def test_only_repeated_runs_tell_waits_for_a_cpu_from_load(sonde):
    for run, extra in enumerate((0, 5, 10)):
        lock_and_pool(sonde.directory / f"a{run}", preempted=100 + extra)
        lock_and_pool(sonde.directory / f"b{run}", preempted=700 + extra)
        lock_and_pool(sonde.directory / f"c{run}", preempted=100 + 60 * extra)
    document, said = compare(sonde, status=0, paths=("a0", "b0"))
    assert flagged(document) == {} and "the machine's load" in said
    compare(sonde, "--absolute", status=1, paths=("a0", "b0"))
    document, _ = compare(sonde, "--runs", "3", status=1, paths="a0 a1 a2 b0 b1 b2".split())
    assert flagged(document) == {"parse": ("slower", "runnable", 600)}
    compare(sonde, "--runs", "3", status=0, paths="a0 a1 a2 c0 c1 c2".split())


def test_work_that_nobody_waits_for_fails_only_when_it_is_asked_about(sonde):
    for name, busy in ("a", 200), ("b", 900):
        write(sonde.directory / name, [("app", [waits(1000, "main;nap", "sleep")]),
                                       ("other", [runs(busy, "spin"), waits(1000 - busy, "rest", "lock")])])
    assert flagged(compare(sonde, status=0)[0]) == {"spin": ("slower", "running", 700)}
    compare(sonde, "--comms", "other", status=1)


@each_privilege
def test_it_does_not_matter_which_sleeps_are_on_the_path(sonde, has_wakers):
    for name, first in ("a", 100), ("b", 300):
        early = [waits(first, "work;nap", "sleep"), waits(500 - first, "work;rest", "lock")]
        late = [runs(first, "work;spin"), waits(500 - first, "work;nap", "sleep")]
        write(sonde.directory / name, [("app", late), ("other", early)], has_wakers=has_wakers)
    assert "nap" not in flagged(compare(sonde, status=0)[0])


def test_a_server_is_judged_by_what_is_not_idle(sonde):
    for name, locked in ("a", 100), ("b", 500):
        write(sonde.directory / name, [("server", [
            runs(200, "main;handle"), waits(locked, "main;update", "lock", "table_lock", flags=EXCLUSIVE),
            waits(800 - locked, "main;accept", "network")])], has_ended=False)
    document, _ = compare(sonde, status=1)
    assert "elapsed" not in document and flagged(document) == {"update": ("slower", "blocked", 400)}
    compare(sonde, status=0, paths="ba")


def test_lost_records_flag_nothing(sonde):
    write(sonde.directory / "a", [("app", [runs(400, "main;parse"), Stretch(UNKNOWN, 600, "main")])])
    write(sonde.directory / "b", [("app", [runs(1000, "main;parse")])])
    assert flagged(compare(sonde, status=0)[0]) == flagged(compare(sonde, status=0, paths="ba")[0]) == {}


@pytest.mark.once
def test_a_real_sleep_goes_to_its_caller_and_is_not_compared_with_cpu_time(sonde, compile):
    (sonde.directory / "nap.c").write_text("#include <stdlib.h>\n#include <unistd.h>\n"
                                           "int main(int n, char **words) { return usleep(atoi(words[1])); }\n")
    program = compile(sonde.directory / "nap.c", "-O0")
    for name, microseconds in ("a", 100_000), ("b", 600_000):
        sonde("record", "--wall", "-o", name, program, microseconds)
    document, _ = compare(sonde, "--absolute", status=1)
    [row] = [row for row in document["functions"] if row["symbol"] == "main"]
    assert (row["verdict"], row["mostly"]) == ("slower", "blocked")
    sonde("record", "-e", "cpu-clock", "-o", "b", "sh", "-c", "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done")
    assert "b has no samples of wall-time" in sonde("diff", "a", "b", status=1).stderr
