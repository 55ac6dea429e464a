"""Time and tracepoints as keys, and --where."""
import json
import os
import re

import pytest

from devkit.perfdata import Recording
from helpers.named_stacks import CPU_CLOCK, OFF_CPU, NamedStacks
from helpers.profiles import only_event, self_samples
from helpers.terminals import terminal
from helpers.tracepoint_data import FIELDS, knocks, payload

MILLISECOND = 10**6


def counts(sonde, *flags, keys=("symbol",)):
    found = self_samples(sonde("report", "--format", "json", *flags).stdout, *keys)
    return {key if len(key) > 1 else key[0]: count for key, count in found.items()}


@pytest.fixture
def mixed(tmp_path):
    made = NamedStacks(tmp_path / "perf.data")
    made.add(["main", "parse_a"], 8, cpu=0).add(["main", "parse_b"], 4, cpu=1)
    made.add(["main", "map<a, b>::at"], 2, cpu=2).add(["idle"], 1, cpu=5).write()


@pytest.mark.parametrize("conditions, expected", [
    (["cpu=1"], {"parse_b": 4}),
    (["cpu = 0,2-4"], {"parse_a": 8, "map<a, b>::at": 2}),
    (["cpu!=0-2"], {"idle": 1}),
    (["cpu>1", "cpu<=0x2"], {"map<a, b>::at": 2}),
    (["sym=parse_*"], {"parse_a": 8, "parse_b": 4}),
    (["sym=map<a, b>::at,idle"], {"map<a, b>::at": 2, "idle": 1}),
    (["sym!=parse_*", "comm==app"], {"map<a, b>::at": 2, "idle": 1}),
    (["tier=baseline"], {}),
    (["sym=*a*a*"], {"parse_a": 8, "map<a, b>::at": 2}),
    (["sym=idl*le,pars?_*,[ip]*"], {}),
])
def test_where(sonde, mixed, conditions, expected):
    assert counts(sonde, *(f"--where={condition}" for condition in conditions)) == expected


def test_brackets_in_a_pattern_are_text(sonde, tmp_path):
    NamedStacks(tmp_path / "perf.data").add(["operator[](int)"], 2).add(["[JIT] a"], 3).add(["Jump"], 4).write()
    assert counts(sonde, "--where", "sym=[JIT]*,*[](*") == {"operator[](int)": 2, "[JIT] a": 3}


def test_where_keeps_or_drops_whole_stacks_in_an_export(sonde, mixed):
    def folded(condition):
        return sonde("export", "--format", "folded", "--weight", "samples", "-o", "-", "--where", condition).stdout
    assert folded("sym!=main") == "app;idle 1\n" and folded("cpu=1") == "app;main;parse_b 4\n"
    assert len(folded("sym=main").splitlines()) == 3


@pytest.mark.parametrize("condition, message", [
    ("cpu", "write KEY=VALUE"), ("cpu=", "write KEY=VALUE"), ("cpu>x", "write KEY=VALUE"), ("=1", "no sort key ''"),
    ("bogus=1", "no sort key 'bogus'"), ("overhead>5", "--percent-limit"),
    ("cpu=zero", "cpu takes whole numbers"), ("cpu=0 && comm=app", "a --where of its own"), ("comm>5", "takes names"),
    ("mispredict=Y", "true or false"), ("time>12.5", "use --time"), ("time=12.5", "use --time"),
])
def test_bad_conditions_are_refused(sonde, mixed, condition, message):
    assert message in sonde("report", "--where", condition, status=2).stderr


def test_a_mistyped_key_costs_no_run(sonde, tmp_path):
    assert "no sort key 'smy'" in sonde("report", "-s", "smy", "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flags", ["-s trace", "-F overhead,trace_fields", "--where trace=x"])
def test_a_key_about_tracepoints_costs_no_run_without_one(sonde, tmp_path, flags):
    assert "none would be recorded" in sonde("report", *flags.split(), "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_a_wait_is_shared_among_the_quanta_that_it_spans(sonde, tmp_path):
    made = NamedStacks(tmp_path / "perf.data", [CPU_CLOCK, OFF_CPU])
    made.time = 1270 * MILLISECOND
    made.add(["sleep"], event=1, period=250 * MILLISECOND).write()
    waits = json.loads(sonde("report", "--format", "json", "-s", "time").stdout)["events"][1]["rows"]
    assert {row["time"] / MILLISECOND: row["self_period"] / MILLISECOND for row in waits} == {
        1000: 80, 1100: 100, 1200: 70}
    assert "longer --time-quantum" in sonde("report", "-s", "time", "--time-quantum", "1ns", status=2).stderr


def test_recordings_are_a_key(sonde, tmp_path):
    NamedStacks(tmp_path / "a.data").add(["main"], 2).write()
    NamedStacks(tmp_path / "b.data").add(["main"], 3).write()
    assert counts(sonde, "-i", "a.data", "b.data", "-s", "recording", keys=["recording"]) == {"a.data": 2, "b.data": 3}


@pytest.mark.parametrize("stored", ["feature", "pipe"])
def test_tracepoint_fields_keep_their_types(sonde, tmp_path, stored):
    knocks(tmp_path, stored=stored, payloads=[payload(Recording(), level) for level in (-5, -5, 3)])
    keys = ["knock.level", "door", "%1.where", "taps"]
    assert counts(sonde, "-s", ",".join(keys), keys=keys) == {
        (-5, "a\nb", "0xbeef", "1,2"): 2, (3, "a\nb", "0xbeef", "1,2"): 1}
    assert counts(sonde, "-s", "trace", "--where", ".level<0", keys=["trace"]) == {"anna knocks at a\\x0ab: -5, 2": 2}
    assert sonde("report", "-q", "-s", "door").stdout.split() == ["100.00%", "a\\x0ab"]


def test_a_field_is_shown_as_the_kernel_prints_it(sonde, tmp_path):
    knocks(tmp_path, (FIELDS + '"who=%s level=%s, more", REC->who, REC->where ? "low" : "high"').encode())
    assert sonde("report", "-q", "-s", ".level", "--where", ".level=low").stdout.split() == ["100.00%", "low"]
    assert sonde("report", "-q", "-s", ".level", "--raw-trace").stdout.split() == ["100.00%", "-5"]
    assert only_event(sonde("report", "-s", ".level", "--format", "json").stdout)["rows"][0][".level"] == -5


def test_a_field_is_a_level_with_its_name(sonde, tmp_path):
    knocks(tmp_path, payloads=[payload(Recording(), 3)])
    assert sonde("export", "--format", "folded", "--group-by", ".level,who").stdout.startswith(".level 3;who anna;")


def test_the_tui_gives_a_long_value_the_room_that_there_is(tmp_path):
    knocks(tmp_path)
    with terminal(tmp_path, "report", "-s", "comm,trace") as tui:
        assert tui.wait(r"anna knocks.*")[0].rstrip() == "anna knocks at a\\x0ab: -5, 2"


def test_a_payload_that_lacks_the_field_has_no_value(sonde, tmp_path):
    knocks(tmp_path, payloads=[payload(Recording())[:12], payload(Recording())])
    rows = only_event(sonde("report", "-s", "who", "--format", "json").stdout)["rows"]
    assert sorted(row.get("who", "") for row in rows) == ["", "anna"]


def test_an_unknown_field_gets_the_list(sonde, tmp_path):
    knocks(tmp_path)
    assert "have level, door, where, taps, who" in sonde("report", "-s", "whom", status=2).stderr
    assert "no sort key 'ring.who'" in sonde("report", "-s", "ring.who", status=2).stderr


def test_trace_needs_tracepoints(sonde, mixed):
    assert "has no tracepoints" in sonde("report", "-s", "trace", status=1).stderr


@pytest.mark.parametrize("keys", ["trace", "id,sys_exit.ret,prev_state,next_comm", "comm,sys_exit.id"])
def test_real_tracepoints_have_perfs_rows(sonde, perf, keys):
    """perf 6.12 would take a bare `ret` as short for its key retire_lat."""
    if not os.access("/sys/kernel/tracing/events/raw_syscalls", os.R_OK):
        pytest.skip("tracefs is not readable")
    perf("record", "-o", "perf.data", "-e", "raw_syscalls:sys_exit,sched:sched_switch", "--",
         "sh", "-c", "ls / /none; sleep 0.01")

    def rows(tool):
        text = tool("report", "--stdio", "-n", "-s", keys).stdout
        return sorted(line.split() for line in text.splitlines() if re.match(r" +\d", line))
    assert len(rows(perf)) > 5 and rows(sonde) == rows(perf)
