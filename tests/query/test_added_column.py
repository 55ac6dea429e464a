"""A column that is one table entry, in tests/tools/added_column.c, works in every view."""
import json
import re

import pytest

from helpers import support
from helpers.named_stacks import NamedStacks
from helpers.profiles import self_samples
from helpers.terminals import terminal

PROGRAM = support.BUILD / "tests" / "tools" / "sonde_with_column"


@pytest.fixture
def extended(tmp_path):
    made = NamedStacks(tmp_path / "perf.data")
    made.add(["main", "parse"], 6, period=1001).add(["main", "parse"], 3, period=1000)
    made.add(["main", "write"], 1, period=1000).write()
    return support.Runner([PROGRAM], tmp_path, tmp_path / "home")


def test_sonde_itself_lacks_it(sonde, extended):
    assert "no sort key 'parity'" in sonde("report", "--sort", "parity", status=2).stderr


def test_text(extended):
    text = extended("report", "--sort", "parity,sym", "--no-children", "-g", "none").stdout
    assert re.search(r"^# Overhead  Parity  Symbol *$", text, re.M)
    assert re.findall(r"(\S+%) +(\w+) +\[\.\] (\w+)", text) == [
        ("60.02%", "odd", "parse"), ("29.98%", "even", "parse"), ("9.99%", "even", "write")]


def test_json_csv_and_filter(extended):
    assert self_samples(extended("report", "--sort", "parity", "--format", "json").stdout, "parity") == {
        ("odd",): 6, ("even",): 4}
    assert extended("report", "-F", "parity,sample", "--format", "csv").stdout.splitlines() == [
        "event,parity,sample", '"cpu-clock","even",4', '"cpu-clock","odd",6']
    assert self_samples(extended("report", "--where", "parity=even", "--format", "json").stdout, "symbol") == {
        ("parse",): 3, ("write",): 1}


def test_tui(extended, tmp_path):
    with terminal(tmp_path, "report", "--sort", "parity,sym", program=PROGRAM) as tui:
        screen = tui.wait("q quit").string
        assert re.search(r"Function +Parity", screen) and re.search(r"60\.02%.* parse +odd", screen)
        tui.finish("q")


def test_export(extended):
    folded = extended("export", "--format", "folded", "--group-by", "parity", "--weight", "samples", "-o", "-").stdout
    assert folded.splitlines() == ["even;main;parse 3", "even;main;write 1", "odd;main;parse 6"]


def test_diff(extended):
    compared = json.loads(extended("diff", "perf.data", "perf.data", "-s", "parity", "--format", "json").stdout)
    assert sorted(row["parity"] for row in compared["functions"]) == ["even", "odd"]
