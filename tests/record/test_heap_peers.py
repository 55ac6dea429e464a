"""--heap against heaptrack, which sees every call of malloc and no mapping."""
import re
from collections import Counter

import pytest

from helpers.heaps import heap_of
from helpers.runtimes import find
from helpers.support import ROOT, Runner

pytestmark = pytest.mark.long
ENVIRONMENT = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
PARSING = """
import ast, argparse, doctest, inspect, typing
trees = [ast.parse(inspect.getsource(module)) for module in (argparse, doctest, inspect, typing) * 3]
texts = [ast.unparse(tree) for tree in trees]
"""


def heaptrack_peak(sonde, command, depth):
    """The peak, and each function's bytes in it with all that it called.

    heaptrack cuts stacks at 64 frames. So they are cut at `depth`, or else the functions that can be far from an
    allocation are left out.
    """
    run = Runner([], sonde.directory, sonde.home)
    run(find("", "heaptrack"), "--output", "theirs", *command, env=ENVIRONMENT, timeout=600)
    run("heaptrack_print", *sonde.directory.glob("theirs.*"), "--flamegraph-cost-type", "peak",
        "--print-flamegraph", "stacks", timeout=600)
    peak, functions, far = 0, Counter(), set()
    for line in (sonde.directory / "stacks").read_text().splitlines():
        stack, amount = line.rsplit(" ", 1)
        peak += int(amount)
        names = [re.sub(r" ?\(.*", "", name) for name in stack.rstrip(";").split(";")][-depth:]
        functions.update(dict.fromkeys(names, int(amount)))
        far.update(names[:-40])
    return peak, {name: amount for name, amount in functions.items() if name not in far}


def compare(sonde, *command, depth=0):
    peak, theirs = heaptrack_peak(sonde, command, depth)
    sonde("record", "--heap", "--jit=off", *command, env=ENVIRONMENT)
    ours = heap_of(sonde, "--inline", *["--max-stack", depth] * bool(depth)).peak
    assert heap_of(sonde, period="self_period").peak.total() == pytest.approx(peak, rel=0.05)
    top = {name: amount for name, amount in theirs.items() if amount > 0.1 * peak and ours[name]}
    assert len(top) >= 5 and len(top) >= 0.7 * sum(amount > 0.1 * peak for amount in theirs.values())
    assert {name: ours[name] for name in top} == pytest.approx(top, abs=0.05 * peak)


def test_cpython_agrees(sonde):
    (sonde.directory / "parsing.py").write_text(PARSING)
    compare(sonde, find("python312", "bin/python3"), "parsing.py")


def test_sqlite_agrees(sonde, compile):
    compare(sonde, compile(ROOT / "bench/queries.c", "-O2 -l:libsqlite3.a -lm"), "rounds", "1")


def test_a_cpp_compiler_agrees(sonde):
    """GCC keeps most of its data in mappings of its own, and clang none."""
    compare(sonde, "clang++", "-fsyntax-only", "-fintegrated-cc1", ROOT / "bench/compiled.cpp", depth=32)
