"""Calls as weighted stacks: `--function` and `--weight` in record, report, export and diff."""
import collections
import json
import platform
import re
import shutil
import subprocess

import pytest

from helpers import support
from helpers.value_reports import counts_of, parameter_of, values, without_libraries

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")

ROUNDS = 50
SMALL, LARGE = "small;wrapper;put", "large;" * 31 + "wrapper;put"


@pytest.fixture(scope="module")
def program(compile):
    return compile("call_stacks.c", "-O2 -g")


@pytest.fixture(scope="module")
def recording(tmp_path_factory, program):
    directory = tmp_path_factory.mktemp("calls")
    support.sonde_in(directory)("record", "--function", "put", "--returns", "--every-call", "--", program, ROUNDS)
    return directory / "perf.data"


def folded(sonde, *arguments, **options):
    """The weights by the part of each stack above main, and the warnings."""
    result = sonde("export", "--format", "folded", *without_libraries(sonde), *arguments, **options)
    stacks = collections.Counter()
    for line in result.stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[stack.split(";main;")[-1]] += int(weight)
    return stacks, result.stderr


def test_each_call_is_one_sample_with_its_whole_stack(sonde, recording):
    assert folded(sonde, "-i", recording)[0] == {SMALL: 3 * ROUNDS, LARGE: ROUNDS}
    report = sonde("report", "-i", recording, *without_libraries(sonde), "-S", "small", "-g", "none", "-n").stdout
    assert re.search(r"# symbol: small.* 75\.00% +0\.00% ", report, re.DOTALL)


def test_rounds_of_a_loop_are_no_calls(sonde, program):
    assert folded(sonde, "--function", "count_down", "--every-call", "--", program, ROUNDS)[0] == {"count_down": ROUNDS}


@pytest.mark.parametrize("weight, small, large, negative", [("size", 20, 1000, True), ("result", 10, 500, True),
                                                            ("last", 9, 3, False)])
def test_weights(sonde, recording, weight, small, large, negative):
    stacks, warnings = folded(sonde, "-i", recording, "--weight", weight)
    assert stacks == {SMALL: small * ROUNDS, LARGE: large * ROUNDS}
    assert (f"50 of 200 calls add nothing to the weight {weight}: 50 negative" in warnings) == negative
    assert "not totals" not in warnings


def test_an_expression_as_weight(sonde, program):
    command = "--function", "put", "--every-call", "--", program, ROUNDS
    assert folded(sonde, "--weight", "request->length", *command)[0] == {SMALL: 21 * ROUNDS, LARGE: 7 * ROUNDS}
    refused = sonde("report", *without_libraries(sonde), "--weight", "request->size", *command, status=2)
    assert "length" in refused.stderr and not refused.stdout


def test_a_pipe_and_a_sum(sonde, recording):
    with open(recording, "rb") as file:
        assert folded(sonde, "-i", "-", recording, "--weight", "size", stdin=file)[0][LARGE] == 2000 * ROUNDS


def test_nested_durations_count_once(sonde, program):
    stacks, output = folded(sonde, "--function", "nest", "--every-call", "--weight", "duration", "--", program, 1)
    measured = int(re.search(r"^\d+$", output, re.MULTILINE)[0])
    assert set(stacks) == {"nest", "nest;nest", "nest;nest;nest"} and min(stacks.values()) > 9.5e6
    assert sum(stacks.values()) <= measured * 1.01
    assert set(folded(sonde, "--slower", f"{sum(stacks.values()) - 5000000}ns")[0]) == {"nest"}


def test_windows_are_not_totals(sonde, program):
    stacks, warnings = folded(sonde, "--function", "put", "--weight", "size", "--", program, 100000)
    # On a busy machine the first stop can take all the credit, so only the first call is sure to be seen.
    assert "weights are not totals" in warnings and 0 < stacks.total() < 1000 * 100000


def test_diff(sonde, program, recording):
    sonde("record", "--function", "put", "--every-call", "--", program, 2 * ROUNDS)
    result = json.loads(sonde("diff", recording, "perf.data", *without_libraries(sonde), "--weight", "size",
                              "--absolute", "--format", "json").stdout)
    [row] = result["functions"]
    assert (row["symbol"], row["before"], row["after"]) == ("put", 1020 * ROUNDS, 2040 * ROUNDS)


def test_callers_of_any_depth(sonde, recording):
    def sizes(depth):
        put = values(sonde, "-i", recording, *without_libraries(sonde), f"--caller-depth={depth}").function("put")
        return {tuple(caller["stack"]): counts_of(parameter_of(caller, "size")) for caller in put["callers"]}

    assert sizes(2) == {("wrapper", "small"): {"10": 2 * ROUNDS, "-4": ROUNDS}, ("wrapper", "large"): {"1000": ROUNDS}}
    assert {stack.index("main") for stack in sizes("all")} == {2, 32}


def test_bad_input(sonde, program, recording):
    def refusal(*arguments, status=2):
        return sonde("report", *without_libraries(sonde), *arguments, status=status).stderr

    assert re.search(r"no value 'sise'.*size, .*result, duration", refusal("-i", recording, "--weight", "sise"), re.S)
    assert "whole number" in refusal("-i", recording, "--weight", "request")
    assert "add --function" in refusal("--weight", "size", "--", program)
    assert "needs a command" in refusal("-i", recording, "--function", "put")
    assert "--within" in refusal("--function", "put", "--wall", "--", program)
    sonde("record", "--function", "put", "--", program)
    assert "--returns" in refusal("--weight", "result", status=1)


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_bytes_written_by_tar_agree_with_strace(sonde):
    command = ["tar", "-cf", sonde.directory / "out.tar", "-C", support.PROGRAMS, "."]
    trace = subprocess.run(["strace", "-e", "trace=write", "-s0", *command], capture_output=True, text=True).stderr
    written = [int(count) for count in re.findall(r"^write\(.*= (\d+)$", trace, re.MULTILINE)]
    sonde("record", "--function", "write", "--returns", "--every-call", "--", *command)
    assert sum(folded(sonde)[0].values()) == len(written) > 1
    assert sum(folded(sonde, "--weight", "result")[0].values()) == sum(written)
