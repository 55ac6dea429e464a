"""`sonde values --function` on Go, whose runtime restarts functions and preempts them anywhere."""
import os
import platform
import re
import subprocess

import pytest

from helpers import images, support
from helpers.value_reports import every_call, values, watching

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def built(*flags):
        program = tmp_path_factory.mktemp("go") / "values_go"
        subprocess.run(["go", "build", *flags, "-o", program, support.PROGRAMS / "values_go.go"], check=True,
                       env={**os.environ, "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache"})
        return program
    return built


@pytest.fixture(scope="module")
def program(build):
    return build()


def test_a_preempted_call_counts_once(sonde, program):
    result = every_call(sonde, ["main.leaf", "main.descend"], program, "preempted", 5000)
    assert result.json["exact"] and result.counts("main.leaf", "tag") == dict.fromkeys("1234", 5000)
    assert result.counts("main.descend", "tag") == dict.fromkeys("1234", 50)


def test_without_spare_breakpoints_preemption_is_not_called_exact(sonde, program):
    result = every_call(sonde, ["main.leaf", "main.descend", "main.mixed"], program, "types")
    assert not result.json["exact"] and "preempted" in result.stderr


def test_a_stack_that_grows_takes_no_breakpoint_and_is_no_loop(sonde, program):
    result = every_call(sonde, ["descend", "inGoroutines", "main.main", "runtime.newproc"], program, "growing")
    assert result.json["exact"] and result.counts("main.descend", "depth") == {str(n): 4 for n in range(1, 101)}
    result = values(sonde, *watching("descend"), "--", program, "growing")
    assert result.function("main.descend")["shows"] == "passed" and "warning" not in result.stderr


@pytest.mark.parametrize("name", ["Cache.Find", "main.(*Cache).Find", "main.(*Cache[...]).Find"])
def test_a_generic_method(sonde, program, name):
    result = every_call(sonde, [name], program, "types")
    assert sorted(result.arguments(function["symbol"])[1:3] for function in result.json["functions"]) == [
        [("key", "11"), ("limit", "12")], [("key", "13"), ("limit", "14")]]


def test_results_are_no_parameters_and_types_are_spelled_as_in_go(sonde, program):
    [shape] = re.findall(r"main\.Larger\[(go\.shape\.int8\w*)\]", images.run("nm", program))  # Go 1.19 adds _0
    result = every_call(sonde, ["mixed", f"main.Larger[{shape}]"], program, "types")
    assert result.function("main.mixed")["signature"] == (
        "func main.mixed(small int8, text string, ratio float64, point main.Point, unused int, items []int, ok bool) "
        "(int, error)")
    assert [name for name, _ in result.arguments("main.mixed")][-1] == "ok"
    larger = result.function(f"main.Larger[{shape}]")["parameters"]
    assert [(each["name"], each["type"]) for each in larger] == [("a", shape), ("b", shape)]


def test_a_stripped_program_shows_the_registers_of_go_and_gets_a_cure_for_go(sonde, build):
    stripped = build("-ldflags=-s -w")
    result = every_call(sonde, ["spilled"], stripped, "types")
    assert result.json["exact"] and result.arguments("main.spilled")[:2] == [("rax", "0x7"), ("rbx", "0xa")]
    text = sonde("values", "--event", "page-faults:u", "--record", "-c 1", "--", stripped, "growing").stdout
    assert "without -s or -w in -ldflags" in text and "with -g" not in text
