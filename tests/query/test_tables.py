"""-F, --hierarchy, --group, -w and CSV, against perf and on recordings whose right answer is known."""
import csv
import io
import json
import random
import re

import pytest

from devkit.perfdata import BASIC, KERNEL, Event, Sample
from helpers.named_stacks import NamedStacks
from helpers.profiles import only_event
from helpers.ten_functions import App


@pytest.fixture
def program(compile):
    return compile("ten_functions.c", "-O1 -g -no-pie -fno-asynchronous-unwind-tables")


def record(program, directory, names, group=None, stacks=False):
    """Three threads in two processes. The periods are random, so no two rows weigh the same."""
    generator = random.Random(2)
    fields = BASIC | Sample.IDENTIFIER | (Sample.CALLCHAIN if stacks else 0)
    app = App(program, [Event(name, config=number, sample_type=fields) for number, name in enumerate(names)])
    app.start(20, "other")
    app.recording.fork(7, 7, tid=8, time=3)
    app.recording.comm(7, "helper", tid=8, time=4)
    for _ in range(300):
        pid, tid = generator.choice([(7, 7), (7, 7), (7, 8), (20, 20)])
        event = generator.randrange(len(names))
        app.sample([generator.randrange(1, 6) + event, 9, 0], pid=pid, tid=tid, cpu=generator.randrange(3),
                   event=event, period=generator.randrange(10**6, 10**8))
    if group:
        app.recording.group(*group)
    app.write(directory)


def lines(text):
    """Without perf's padding, its tips, and the dots under the titles."""
    kept = [line.rstrip() for line in text.splitlines()]
    return [line for line in kept if line and not re.match(r"#$|# \.|# \(|# To display", line)]


def assert_as_perf(sonde, perf, flags, mend=str):
    expected = lines(mend(perf("report", "--stdio", *flags.split()).stdout))
    assert len([line for line in expected if not line.startswith("#")]) >= 2
    assert lines(sonde("report", *flags.split()).stdout) == expected


@pytest.mark.parametrize("flags", [
    "-F overhead,sample,sym", "-F sym,period,overhead", "-F overhead,comm -s sym", "-F period,cpu,comm",
    "-F overhead,overhead_us,overhead_sys,dso,sym", "-F +period", "-s period,sym", "-s sym,overhead",
    "-w 12,4,6,0", "-w 10,20,20,5",
    "--hierarchy", "--hierarchy -s comm,cpu,sym", "--hierarchy -n -s sym,comm", "--hierarchy -s {comm,dso},sym",
    "-s time,sym --time-quantum 50s",
])
def test_rows_are_perfs(sonde, perf, program, tmp_path, flags):
    record(program, tmp_path, ["cpu-clock"])
    assert_as_perf(sonde, perf, flags)


@pytest.mark.parametrize("flags", ["--hierarchy -s comm,sym", "-F overhead_children,overhead,sym -g none"])
def test_rows_with_stacks_are_perfs(sonde, perf, program, tmp_path, flags):
    record(program, tmp_path, ["cpu-clock"], stacks=True)
    # With --hierarchy, perf 6.12 prints the addresses of callers in place of their names.
    names = {hex(start + 2): f"f{number}" for number, start in App(program).starts.items()}
    assert_as_perf(sonde, perf, flags, lambda text: re.sub(r"0x\w+", lambda address: names[address[0]], text))


@pytest.mark.parametrize("group, last", [(None, 2), ((0, 2, "pair"), 1)])
def test_a_group_is_ordered_only_by_an_event_that_it_has(sonde, program, tmp_path, group, last):
    record(program, tmp_path, ["cpu-clock", "task-clock", "page-faults"], group)
    assert "# Samples" in sonde("report", "--group-sort-idx", str(last)).stdout
    assert f"takes at most {last}" in sonde("report", "--group-sort-idx", str(last + 1), status=2).stderr


@pytest.mark.parametrize("group", [None, (0, 2, "pair")])
@pytest.mark.parametrize("flags", [
    "--group", "--group -n --show-total-period -s sym", "--group --group-sort-idx 1 -s sym",
    "--group --hierarchy -s comm,sym", "--group -F sample,overhead,sym",
])
def test_groups_are_perfs(sonde, perf, program, tmp_path, group, flags):
    record(program, tmp_path, ["cpu-clock", "task-clock", "page-faults"], group)
    assert_as_perf(sonde, perf, flags)


def test_a_real_group_has_perfs_rows(sonde, perf, corpus):
    def rows(tool):
        text = tool("report", "--stdio", "--group", "-n", "-s", "comm,dso", "-i", corpus / "group-4.14.data").stdout
        return sorted(line.split() for line in lines(text))
    assert len(rows(perf)) > 6 and rows(sonde) == rows(perf)


def test_shares_by_mode(sonde, program, tmp_path):
    app = App(program)
    for _ in range(3):
        app.sample([1])
    app.recording.sample(7, 0xffffffff81000000, time=app.time, misc=KERNEL, callchain=[])
    app.write(tmp_path)
    assert sonde("report", "-q", "-F", "overhead_us,overhead_sys,comm", "-g", "none").stdout.split() == [
        "75.00%", "25.00%", "app"]


def test_nested_json_adds_up(sonde, program, tmp_path):
    record(program, tmp_path, ["cpu-clock"], stacks=True)
    flat = only_event(sonde("report", "--format", "json", "--no-children", "-s", "comm,cpu,sym").stdout)["rows"]
    nested = only_event(sonde("report", "--format", "json", "--hierarchy", "-s", "comm,cpu,sym").stdout)["rows"]
    assert {(comm["comm"], cpu["cpu"], row["symbol"]): row["self_period"]
            for comm in nested for cpu in comm["rows"] for row in cpu["rows"]} == {
        (row["comm"], row["cpu"], row["symbol"]): row["self_period"] for row in flat}
    for row in [*nested, *nested[0]["rows"]]:
        assert row["self_samples"] == sum(part["self_samples"] for part in row["rows"])


def test_a_limit_applies_at_each_level(sonde, tmp_path):
    NamedStacks(tmp_path / "perf.data").add(["hot"], 95).add(["cold"], 5).write()
    text = sonde("report", "-q", "--hierarchy", "-s", "comm,sym", "--percent-limit", 10, "-g", "none").stdout
    assert text.split() == ["100.00%", "app", "95.00%", "[.]", "hot"]


def test_csv_has_the_rows_of_json(sonde, program, tmp_path):
    record(program, tmp_path, ["cpu-clock", "task-clock"], stacks=True)
    events = json.loads(sonde("report", "--format", "json", "--children", "-s", "pid,sym").stdout)["events"]
    table = list(csv.reader(io.StringIO(sonde("report", "--format", "csv", "-s", "pid,sym").stdout)))
    assert table[0] == ["event", "overhead_children", "overhead", "sample", "period", "pid", "symbol"]
    assert table[1:] == [
        [event["name"], *(f"{100 * row[key] / event['period']:.4f}" for key in ("total_period", "self_period")),
         *(str(row[key]) for key in ("self_samples", "self_period", "pid", "symbol"))]
        for event in events for row in event["rows"]]


def test_a_name_stays_text_for_a_spreadsheet(sonde, tmp_path):
    marked = ["=HYPERLINK(\"x\")", "+1", "-[NSView draw]", "@SUM(A1)", " =1", "＝1", "1e5", "007", "1/2", "TRUE", "'a"]
    plain = {"map<a, \"b\">": None, "漢字": None, "7z": None, "e": None, "a\nb\r=c": "a\\x0ab\\x0d=c", "\t=1": "\\x09=1"}
    made = NamedStacks(tmp_path / "perf.data", comm="=cmd")
    for name in [*marked, *plain]:
        made.add([name])
    made.write()
    text = sonde("report", "--format", "csv", "-F", "comm,sym").stdout
    rows = list(csv.reader(io.StringIO(text), strict=True))[1:]
    assert len(text.splitlines()) == len(rows) + 1 and {row[1] for row in rows} == {"'=cmd"}
    assert {row[2] for row in rows} == {"'" + name for name in marked} | {plain[name] or name for name in plain}


@pytest.mark.parametrize("flags, message", [
    ("-F bogus", "no sort key 'bogus'"),
    ("--group-sort-idx 1", "takes at most 0"),
    ("-F ,", "needs at least one key"),
    ("-w 5,x", "-w cannot use '5,x'"),
    ("-w 99999999999", "-w cannot use"),
    ("--hierarchy --children", "leave out one of them"),
    ("--hierarchy -F overhead", "name at least one key"),
    ("--time-quantum 5parsecs", "such as 1s, 10ms"),
    ("--time-quantum 0", "such as 1s, 10ms"),
])
def test_refusals(sonde, tmp_path, flags, message):
    NamedStacks(tmp_path / "perf.data").add(["main"]).write()
    assert message in sonde("report", *flags.split(), status=2).stderr


def test_top_has_them_too(sonde):
    spin = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"]
    text = sonde("top", "--stdio", "--hierarchy", "-s", "comm,dso", "-n", "--where", "comm=sh", "--", *spin).stdout
    assert re.search(r"# +Overhead +Samples  Command / Shared Object", text)
    assert re.search(r"^ +[\d.]+% +\d+ +sh\n +[\d.]+% +\d+ +\S", text, re.M)


def test_csv_refuses_another_separator(sonde):
    assert "CSV always has commas" in sonde("report", "--format", "csv", "-t", ";", status=2).stderr
