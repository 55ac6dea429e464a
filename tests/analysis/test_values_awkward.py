"""`sonde values` where the DWARF, the breakpoint or ptrace would mislead."""
import os
import platform
import shutil

import pytest

from helpers.value_reports import counts_of, every_call, own_values, values, watching

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the program overwrites x86-64 registers")

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
EVER_HAD = {"pair": {"a = 1", "b = 2"}, "half": {"a = 3", "b = 4"}, "unread": {"a = 5", "b = 6", "c = 7"},
            "constant": {"8"}, "kept": {"9"}, "wide": {"10"}, "size": {"11", "12"}}


@pytest.fixture
def awkward(compile):
    return compile("values_awkward.c", "-O2 -g")


def check_nothing_is_made_up(result):
    for function in result.json["functions"]:
        for parameter in function["parameters"]:
            parts = {part for text in counts_of(parameter) for part in text.strip("{}").split(", ")
                     if "<unavailable>" not in part}
            if function["dso"].startswith("values_awkward"):
                assert parts <= EVER_HAD.get(parameter["name"], parts), function["symbol"]


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_no_value_is_made_up(sonde, compile, compiler, level):
    program = compile("values_awkward.c", f"{level} -g", compiler)
    sampled = own_values(sonde, "--event", "cpu-clock:u", "--freq", "25000",
                         "--record", "--call-graph dwarf,512", "--", program, 300000)
    check_nothing_is_made_up(sampled)
    assert sampled.function("realigned")["dso"].startswith("values_awkward")
    assert list(sampled.counts("flagged", "flag")) == ["true"]
    passed = every_call(sonde, ["overwrites_pair", "reads_half", "loses_constant", "splits_wide"], program, 3)
    check_nothing_is_made_up(passed)
    assert passed.counts("loses_constant", "kept") == {"9": 3}


def test_a_loop_through_the_entry_is_not_a_call(sonde, awkward):
    result = every_call(sonde, ["counts_down"], awkward, 10)
    assert result.json["exact"] and result.counts("counts_down", "left") == {"5": 10}


def test_nor_under_another_hard_link(sonde, awkward, tmp_path):
    os.link(shutil.copy(awkward, tmp_path / "first"), tmp_path / "second")
    result = every_call(sonde, ["counts_down"], "sh", "-c", "./first 10 && ./second 10")
    assert result.json["exact"] and sum(function["samples"] for function in result.json["functions"]) == 20


@pytest.mark.parametrize("flags", [[], ["--every-call", *watching("realigned", "reads_half", "splits_wide")]])
def test_such_a_loop_is_owned_up_to_where_it_cannot_be_told_apart(sonde, awkward, flags):
    result = values(sonde, *flags, *watching("counts_down"), "--", awkward, 2)
    function = result.function("counts_down")
    assert (function["shows"], function["weight"], result.json["exact"]) == ("current", "time", False)
    assert "starts with a loop" in result.stderr


def test_an_ignored_signal_does_not_end_a_wait(sonde, awkward):
    assert "epoll_wait gave 0\n" in every_call(sonde, ["realigned"], awkward).stderr


def test_windows_see_a_short_command_from_its_start(sonde, awkward):
    assert values(sonde, *watching("realigned"), "--", awkward, 5).counts("realigned", "size") == {"11": 5}


def test_windows_leave_the_command_untraced(sonde):
    result = values(sonde, *watching("malloc", "absent"), "--", "grep", "TracerPid", "/proc/self/status")
    assert "TracerPid:\t0\n" in result.stderr


def test_two_names_for_the_same_code_both_get_its_calls(sonde):
    result = every_call(sonde, ["malloc", "__libc_malloc"], "ls")
    assert result.function("malloc")["samples"] == result.function("__libc_malloc")["samples"] > 0
    assert "are the same code" in result.stderr


def test_two_names_for_the_same_code_both_show_where_slow_calls_waited(sonde):
    result = values(sonde, *watching("nanosleep", "__nanosleep"), "--slower", "5ms", "--wall", "--", "sleep", "0.05")
    assert result.function("nanosleep")["elapsed"] == result.function("__nanosleep")["elapsed"] != []
