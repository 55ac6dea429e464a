"""`--returns`, `--slower`, `--within` and `--trigger`: calls from entry to return."""
import json
import os
import platform
import re
import statistics
import subprocess

import pytest

from helpers import support
from helpers.value_reports import counts_of, values, watching, without_libraries

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")

LONG = pytest.mark.long
BUILDS = [("gcc", "-O2"), *(pytest.param(*build, marks=LONG) for build in
                            [("gcc", "-O0"), ("clang", "-O0"), ("clang", "-O2")])]
SERVER = "server", 400, 2, 20000  # 20 of its 800 requests wait for 6 ms


@pytest.fixture
def program(compile):
    return compile("returns.c", "-O2 -g -pthread")


def returns(sonde, names, *command, flags=("--every-call",)):
    result = values(sonde, *without_libraries(sonde), "--returns", *flags, *watching(*names), "--", *command)
    for function in result.json["functions"]:
        assert function["duration"]["count"] + function["unpaired"] == function["samples"]
    return result


def results_of(function):
    return {int(value, 0): count for value, count in counts_of(function["result"]).items()}


def test_a_function_may_be_named_twice(sonde, program):
    result = returns(sonde, ["depth", "depth", "jumper"], program, "all", 40)
    assert results_of(result.function("depth")) == dict.fromkeys(range(6), 40)
    assert results_of(result.function("jumper")) == {7: 30}


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_recursion_tail_calls_and_longjmp(sonde, compile, compiler, level):
    command = compile("returns.c", f"{level} -g -pthread", compiler), "all", 40
    result = returns(sonde, ["depth", "jumper"], *command)
    assert results_of(result.function("depth")) == dict.fromkeys(range(6), 40)
    assert results_of(result.function("jumper")) == {7: 30} and result.function("jumper")["unpaired"] == 10
    result = returns(sonde, ["tail", "triple"], *command)
    assert results_of(result.function("tail")) == {3: 20, 6: 20}
    assert results_of(result.function("triple")) == {3: 40, 6: 70, 300: 40}


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_more_exits_than_breakpoints(sonde, compile, compiler, level):
    command = compile("returns.c", f"{level} -g -pthread", compiler), "all", 60
    result = returns(sonde, ["many_exits", "tail_through_pointer"], *command)
    assert results_of(result.function("many_exits")) == dict.fromkeys(range(0, 60, 10), 10)
    assert results_of(result.function("tail_through_pointer")) == {3: 30, 6: 30}


def test_every_call_is_paired_with_many_threads_and_callers(sonde, compile):
    function = returns(sonde, ["descend"], compile("returns_places.c", "-O2 -g -pthread")).function("descend")
    assert results_of(function) == dict.fromkeys(range(7), 50) and function["unpaired"] == 0


@pytest.mark.once
@pytest.mark.parametrize("name, expected", [("many_exits", {0, 10, 20, 30, 40, 50}), ("jumper_through_pointer", {6})])
def test_windows_learn_where_calls_return_to(sonde, program, name, expected):
    function = returns(sonde, [name], program, "all", 1500000, flags=()).function(name)
    assert set(results_of(function)) == expected
    if name.startswith("jumper"):
        assert function["unpaired"] >= function["samples"] // 4 - 20


@pytest.mark.parametrize("level", ["-O2", pytest.param("-O0", marks=LONG)])
def test_an_exception_leaves_a_call_unpaired(sonde, compile, level):
    function = returns(sonde, ["checked"], compile("returns.cc", f"{level} -g", "g++"), 40).function("checked")
    assert results_of(function) == {7: 30} and function["unpaired"] == 10


@LONG
@pytest.mark.parametrize("level", ["0", "2"])
def test_a_rust_panic_leaves_a_call_unpaired(sonde, level):
    program = sonde.directory / "returns"
    subprocess.run(["rustc", "-g", f"-Copt-level={level}", "-o", program, support.PROGRAMS / "returns.rs"], check=True)
    [function] = returns(sonde, ["halve"], program).json["functions"]
    assert results_of(function) == {0: 50, 1: 100} and function["unpaired"] == 50


@LONG
@pytest.mark.parametrize("flags", [(), ("-gcflags=-N -l",)])
def test_goroutines_move_their_stacks_and_change_threads(sonde, tmp_path_factory, flags):
    program = sonde.directory / "returns"
    subprocess.run(["go", "build", *flags, "-o", program, support.PROGRAMS / "returns.go"], check=True,
                   env={**os.environ, "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache"})
    work = returns(sonde, ["main.work"], program).function("main.work")
    assert (work["duration"]["count"], work["unpaired"]) == (40, 10) and work["duration"]["min"] > 1900000
    assert returns(sonde, ["main.grow"], program).function("main.grow")["duration"]["count"] == 40 * 41


@pytest.mark.once
@pytest.mark.statistical
def test_durations_agree_with_the_programs_clock(sonde, program):
    result = returns(sonde, ["timed"], program, "timed", 100)
    own = [int(time) for time in re.findall(r"took (\d+)", result.stderr)]
    duration = result.function("timed")["duration"]
    assert result.json["probe_cost"] > 0 and duration["count"] == len(own) == 100
    assert duration["median"] == pytest.approx(statistics.median(own), rel=0.05)


@pytest.mark.once
def test_windows_give_long_calls_their_share(sonde, program):
    """Nearly all the time goes to one call in 40, so nearly every window opens during one."""
    function = returns(sonde, ["handle"], program, "server", 3000, 4, 0, flags=()).function("handle")
    tenants = counts_of(function["parameters"][0])
    long_calls = sum(bucket["count"] for bucket in function["duration"]["buckets"] if bucket["high"] > 6000000)
    assert function["weight"] == "time" and function["unpaired"] == 0
    assert tenants["17"] == pytest.approx(function["samples"] / 40, rel=0.3) and long_calls >= tenants["17"]


def check_slow_requests(result):
    function = result.function("handle")
    cause, wait, slowest = function["commoner"][0], function["elapsed"], function["slowest"]
    assert (cause["name"], cause["value"], cause["slow"], cause["rest"]) == ("tenant", "17", 20, 0)
    assert function["samples"] + function["faster"]["count"] == 800 and function["duration"]["min"] > 5000000
    assert sum(share["period"] for share in wait if share["state"] == "blocked" and
               share["stack"][-2:] == ["wait_for_quota", "handle"]) > 20 * 3000000
    assert len(slowest) == 5 and slowest[0]["duration"] == function["duration"]["max"]
    assert "end early" not in result.stderr
    assert slowest[0]["result"] == "200" and slowest[0]["stack"][:3] == ["handle", "handle_request", "serve"]


@pytest.mark.alone  # slow stops use up the budget in which every call is seen
def test_one_command_names_the_slow_value_and_the_wait(sonde, program):
    check_slow_requests(values(sonde, "--function", "handle", "--slower", "5ms", "--", program, *SERVER))
    text = sonde("values", "--slower", "5ms").stdout
    assert re.search(r"0.0% of the rest: tenant = 17\n", text) and "wait_for_quota <- handle\n" in text
    assert "no value is clearly" not in text and "size = " not in text.split("where the slow")[0]


@pytest.mark.parametrize("cause, name, value, flags", [
    ("tenant", "r->owner.tenant", "17", ()),
    ("path", "r->url->path", "/export", ()),
    ("path", "r.url.path", "/export", ("--show", "r.url.path")),
])
def test_members_behind_pointers_are_compared_unasked(sonde, compile, cause, name, value, flags):
    result = values(sonde, "--function", "handle", "--every-call", "--slower", "25ms", *flags, "--",
                    compile("returns_members.c", "-O2 -g"), cause)
    function = result.function("handle")
    assert [(each["name"], each["value"], each["slow"], each["rest"]) for each in function["commoner"]] == \
        [(name, value, 6, 0)]
    assert [parameter["name"] for parameter in function["parameters"]] == ["r", name]
    assert [argument["name"] for argument in function["slowest"][0]["arguments"]] == ["r", name]
    assert function["slowest"][0]["stack"][:3] == ["handle", "serve", "main"]
    assert "deeper than the copy" not in result.stderr
    assert not [share for share in function["elapsed"] if share.get("wait_kind") == "signal"]


@pytest.mark.alone
def test_an_ordinary_user_finds_the_same(unprivileged, program):
    check_slow_requests(values(unprivileged.sonde, "--function", "handle", "--slower", "5ms", "--",
                               unprivileged.adopt(program), *SERVER))


def periods(sonde, *arguments):
    [event] = json.loads(sonde("report", "--format", "json", *arguments).stdout)["events"]
    return {row["symbol"]: row["total_period"] for row in event["rows"]}


def test_within_keeps_only_the_inside_of_calls(sonde, program):
    inside = periods(sonde, "--within", "handle", "--wall", "--", program, "server", 200, 2, 200000)
    assert inside["parse"] > 20000000 and inside.get("between_requests", 0) < inside["parse"] / 10
    assert periods(sonde)["between_requests"] > inside["parse"] / 4
    slow = periods(sonde, "--within", "handle", "--slower", "6ms")
    assert slow["wait_for_quota"] == inside["wait_for_quota"] > 10 * 3000000 and slow.get("parse", 0) < inside["parse"]
    folded = sonde("export", "--format", "folded", "-o", "-", "--within", "handle", "--slower", "6ms").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines() if "wait_for_quota" in line) == \
        slow["wait_for_quota"]
    assert "the slowest took" in sonde("report", "--stdio", "--within", "handle", "--slower", "100s").stderr
    assert "those of 'handle'" in sonde("report", "--within", "parse", status=1).stderr


def test_a_slow_call_triggers_one_window(sonde, program):
    result = sonde("record", "--wall", "--window", "100ms", "--trigger", "wait_for_quota:5ms", "--trigger-interval",
                   "1h", "--", program, *SERVER)
    [window] = sonde.directory.glob("perf.data.2*")
    assert result.stderr.count("wait_for_quota took") == 1 and "19 slow calls came too soon" in result.stderr
    assert max(periods(sonde, "-i", window, "--within", "wait_for_quota").values()) > 3000000
    sonde("record", "-o", "calm.data", "--window", "100ms", "--trigger", "handle:100s", "--", program, *SERVER)
    assert not list(sonde.directory.glob("calm.data.*"))


@pytest.mark.parametrize("arguments, words", [
    ("values --returns -- true", "needs --function"),
    ("values --function f --slower 5 -- true", "give it a unit"),
    ("report --slower 5ms -- true", "add --within"),
    ("record --trigger f:5ms true", "add --window"),
    ("record --window 1s --trigger Cache::find true", "NAME:TIME"),
    ("record --window 1s --trigger f:-1ms true", "cannot use the time"),
])
def test_bad_requests_are_refused_before_the_run(sonde, arguments, words):
    assert words in sonde(*arguments.split(), status=2).stderr and not (sonde.directory / "perf.data").exists()
