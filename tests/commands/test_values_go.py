"""`sonde values --function` on Go, whose runtime restarts functions and preempts them anywhere."""
import os
import platform
import subprocess

import pytest

import support
from value_reports import every_call, values, watching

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
