"""report's rows, graphs and options, on constructed recordings whose right answer is known or is perf's."""
import json
import os
import pty
import random
import re
import subprocess
from collections import Counter

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, KERNEL, USER, Event, Recording, Sample
from helpers.profiles import only_event, self_samples
from helpers.ten_functions import LOAD_ADDRESS, App


@pytest.fixture
def program(compile):
    return compile("ten_functions.c", "-O1 -g -no-pie -fno-asynchronous-unwind-tables")


@pytest.fixture
def tangle(program, tmp_path):
    """Random recursive stacks, each with its period. No two branches weigh the same, so there are no ties."""
    generator = random.Random(1)
    app = App(program)
    stacks = []
    for _ in range(400):
        stack = [generator.choice([1, 1, 1, 2, 2, 3, 4, 5]) for _ in range(generator.randrange(6))] + [9, 0]
        stack = stack if generator.randrange(50) else [0]
        stacks.append((stack, generator.randrange(10**6, 10**9)))
        app.sample(stack, period=stacks[-1][1])
    app.write(tmp_path)
    return stacks


@pytest.fixture
def two_processes(program, tmp_path):
    """Ten samples, one a second from 1 s on: six of pid 7 in two threads, then four of pid 20."""
    app = App(program)
    app.start(20, "other")
    app.recording.fork(7, 7, tid=8, time=3)
    app.recording.comm(7, "helper", tid=8, time=4)
    for stack, pid, tid, cpu, count in [([1, 0], 7, 7, 0, 4), ([2, 0], 7, 8, 1, 2), ([1, 3], 20, 20, 1, 3),
                                        ([4, 3], 20, 20, 3, 1)]:
        for _ in range(count):
            app.sample(stack, pid=pid, tid=tid, cpu=cpu)
    app.write(tmp_path)


def body(text):
    """A report's lines without the comments, in which perf pads and gives tips."""
    return [line.rstrip() for line in text.splitlines() if line.strip() and not line.startswith("#")]


def rows(sonde, *flags):
    return only_event(sonde("report", "--format", "json", *flags).stdout)["rows"]


@pytest.mark.parametrize("flags", [
    "", "-n --show-total-period", "--no-children", "--no-children -G", "--no-children --sort sym", "--sort dso",
    "-g graph,0,caller", "-g graph,3,caller,period", "--no-children -g graph,2,callee,count", "-g none",
    "--no-children -g fractal,0", "--no-children -g fractal,20", "--no-children -g flat", "--no-children -g folded",
    "--percent-limit 8", "--no-children --max-stack 2", "--no-children --comms app --dsos ten_functions",
    "--time 100,250.5", "--time 10%/3", "--time 0%-10%,70%-100%",
])
def test_text_is_perfs(sonde, perf, tangle, flags):
    if "%" in flags:
        # perf takes the length of a recording from its header, which this one lacks.
        seconds = {"--time 10%/3": "80.8,120.7", "--time 0%-10%,70%-100%": "1,40.9 280.3,400"}[flags]
        expected = perf("report", "--stdio", "--time", seconds)
    else:
        expected = perf("report", "--stdio", *flags.split())
    assert len(body(expected.stdout)) >= 2
    # Whether perf calls its line for the remaining branches inlined depends on its environment.
    theirs = expected.stdout.replace("[...] (inlined)", "[...]")
    assert body(sonde("report", "--stdio", *flags.split()).stdout) == body(theirs)


def test_headings_are_perfs(sonde, perf, tangle):
    ours, theirs = (tool("report", "--stdio", "-n").stdout.splitlines()[:11] for tool in (sonde, perf))
    assert ours == theirs


def test_a_recursion_counts_once_in_a_total(sonde, tangle):
    expected = {f"f{number}": (sum(period for stack, period in tangle if stack[0] == number),
                               sum(period for stack, period in tangle if number in stack),
                               sum(number in stack for stack, _ in tangle)) for number in (0, 1, 2, 3, 4, 5, 9)}
    assert {row["symbol"]: (row["self_period"], row["total_period"], row["total_samples"])
            for row in rows(sonde)} == expected


def test_callers_start_at_the_innermost_call(sonde, tangle):
    expected = Counter(";".join(f"f{number}" for number in stack[stack.index(2):]) for stack, _ in tangle if 2 in stack)
    lines = body(sonde("report", "--symbols", "f2", "--sort", "sym", "-g", "folded,0,callee,count").stdout)
    assert {line.split()[1]: int(line.split()[0]) for line in lines[1:]} == expected


@pytest.mark.parametrize("flags, key", [((), "self_period"), (("--children",), "total_period")])
def test_json_is_heaviest_first_and_drops_nothing(sonde, tangle, flags, key):
    weights = [row[key] for row in rows(sonde, "--percent-limit", "50", *flags)]
    assert len(weights) == 7
    assert weights == sorted(weights, reverse=True)


@pytest.mark.parametrize("keys, expected", [
    ("comm", {("app",): 4, ("helper",): 2, ("other",): 4}),
    ("pid", {(7,): 6, (20,): 4}),
    ("tid", {(7,): 4, (8,): 2, (20,): 4}),
    ("cpu", {(0,): 4, (1,): 5, (3,): 1}),
    ("dso", {("ten_functions",): 10}),
    ("pid,symbol", {(7, "f1"): 4, (7, "f2"): 2, (20, "f1"): 3, (20, "f4"): 1}),
])
def test_sort_keys(sonde, two_processes, keys, expected):
    found = rows(sonde, "--no-children", "--sort", keys)
    assert {tuple(row[key] for key in keys.split(",")): row["self_samples"] for row in found} == expected
    assert len(found) == len(expected)


def test_a_process_goes_by_the_name_of_its_main_thread(sonde, two_processes):
    lines = body(sonde("report", "--no-children", "-g", "none", "--sort", "pid,tid,cpu").stdout)
    assert [line.split() for line in lines] == [
        ["40.00%", "7:app", "7:app", "000"], ["30.00%", "20:other", "20:other", "001"],
        ["20.00%", "7:app", "8:helper", "001"], ["10.00%", "20:other", "20:other", "003"]]


@pytest.mark.parametrize("flags, expected", [
    ("--pid 7", {"f1": 4, "f2": 2}),
    ("--tid 8,20", {"f1": 3, "f2": 2, "f4": 1}),
    ("--comms helper --comms other", {"f1": 3, "f2": 2, "f4": 1}),
    ("--cpu 0,2-3", {"f1": 4, "f4": 1}),
    ("--time 4,5", {"f1": 1, "f2": 1}),
    ("--time ,2.5", {"f1": 2}),
    ("--time 10,", {"f4": 1}),
    ("--symbols f4,f2", {"f2": 2, "f4": 1}),
    ("--symbols file://names", {"f2": 2, "f4": 1}),
    ("--pid 20 --symbols f1", {"f1": 3}),
])
def test_filters(sonde, two_processes, flags, expected):
    (sonde.directory / "names").write_bytes(b"\xef\xbb\xbff2 \t\r\n\r\nf4")
    assert self_samples(sonde("report", "--format", "json", *flags.split()).stdout) == expected


def test_a_filtered_caller_keeps_its_total(sonde, two_processes):
    [row] = rows(sonde, "--symbols", "f3")
    assert (row["self_samples"], row["total_samples"]) == (0, 4)


@pytest.mark.parametrize("percentage, share", [("absolute", "30.00%"), ("relative", "75.00%")])
def test_what_shares_are_of(sonde, two_processes, percentage, share):
    lines = body(sonde("report", "--no-children", "--pid", "20", "--percentage", percentage).stdout)
    assert lines[0].split() == [share, "other", "ten_functions", "[.]", "f1"]


def test_relative_inclusive_shares_never_pass_the_whole(sonde, two_processes):
    lines = body(sonde("report", "-g", "none", "-s", "sym", "-S", "f2,f3,f4", "--percentage", "relative").stdout)
    assert [line.split() for line in lines] == [
        ["66.67%", "0.00%", "[.]", "f3"], ["33.33%", "33.33%", "[.]", "f2"], ["16.67%", "16.67%", "[.]", "f4"]]


@pytest.fixture
def partly_named(program, tmp_path):
    """Under f9, f5 and f7, outermost first: three samples in f1, and one outside every mapping."""
    app = App(program)
    app.starts["nowhere"] = 0x900000
    for leaf in (1, 1, 1, "nowhere"):
        app.sample([leaf, 7, 5, 9])
    app.write(tmp_path)


@pytest.mark.parametrize("flags", ["-U", "-U --no-children"])
def test_hidden_samples_leave_the_shares(sonde, perf, partly_named, flags):
    ours, theirs = (tool("report", "--stdio", "-g", "none", *flags.split()).stdout for tool in (sonde, perf))
    assert sorted(body(ours)) == sorted(body(theirs))
    assert "100.00%  app" in ours and "# Samples: 3 " in ours


def test_callers_of_equal_weight_read_from_the_top_down(sonde, partly_named):
    assert [line.split()[-1] for line in body(sonde("report", "-g", "none").stdout)][:4] == ["f9", "f5", "f7", "f1"]


def test_code_without_lines_goes_by_function_and_offset(sonde, compile):
    app = App(compile("ten_functions.c", "-O1 -no-pie -fno-asynchronous-unwind-tables"))
    for leaf in (1, 1, 2):
        app.sample([leaf])
    app.write(sonde.directory)
    flags = ("report", "--stdio", "--no-children", "-g", "none", "--sort", "srcline")
    assert body(sonde(*flags).stdout) == ["    66.67%  f1+2", "    33.33%  f2+2"]


def test_a_graph_by_address_shows_lines(sonde, two_processes):
    assert re.search(r"f3 ten_functions\.c:\d+$", sonde("report", "--no-children", "-g", "address").stdout, re.M)


@pytest.mark.parametrize("ip, misc, lost, advice", [
    (0x1000, USER, 0, "during exec"),
    (0x1000, USER, 1, "records were lost"),
    (0xffffffff81000100, KERNEL, 0, "in the kernel"),
    (0xffffffff81000100, USER, 0, "in the kernel"),
])
def test_a_missing_mapping_gets_the_cause_that_fits(sonde, ip, misc, lost, advice):
    recording = Recording()
    recording.sample(7, ip, time=1, misc=misc)
    if lost:
        recording.lost(lost, time=2)
    recording.write(sonde.directory / "perf.data")
    warnings = sonde("report").stderr
    assert re.search(rf"1 sample \(100.0%\) has no name: .*{advice}", warnings)
    assert ("lost" in warnings) == bool(lost)


def test_an_unknown_kernel_is_not_called_another(sonde):
    recording = Recording()
    recording.mmap(-1, 0xffffffff81000000, 1 << 24, "[kernel.kallsyms]_text", misc=KERNEL)
    recording.sample(7, 0xffffffff81000100, time=1, misc=KERNEL)
    (sonde.directory / "perf.data").write_bytes(recording.as_file(finished=False))
    assert "does not say which kernel ran" in sonde("report").stderr


def test_a_person_is_told_that_a_pipe_is_not_read(sonde, two_processes):
    assert sonde("report", input="").stderr == ""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        sonde("report", input="", stderr=terminal)
        os.write(theirs, b".")
        assert b"add `-i -`" in screen.read(4096)


def test_a_caller_has_no_row_of_its_own(sonde, two_processes):
    assert "a row only with --children" in sonde("report", "--no-children", "-S", "f3").stderr


def test_a_filter_that_admits_nothing_says_so(sonde, two_processes):
    result = sonde("report", "--comms", "nobody")
    assert body(result.stdout) == []
    assert "no sample is left after the filters" in result.stderr


def test_each_event_has_a_section(sonde, program):
    fields = BASIC | Sample.IDENTIFIER
    app = App(program, events=[Event(sample_type=fields), Event("page-faults", config=2, period=1, sample_type=fields)])
    for stack, event in [([1], 0), ([2], 1), ([2], 1), ([3], 1)]:
        app.sample(stack, event=event)
    app.recording.lost(5, event=1, time=app.time)
    app.write(sonde.directory)
    result = sonde("report", "--format", "json")
    assert [(event["name"], event["samples"], event["period"], event["lost"], [row["symbol"] for row in event["rows"]])
            for event in json.loads(result.stdout)["events"]] == [
        ("cpu-clock", 1, 1000, 0, ["f1"]), ("page-faults", 3, 3, 5, ["f2", "f3"])]
    assert "5 samples (55.6%) were lost" in result.stderr
    assert re.findall(r"# Samples: (\d+)  of event '(.*)'", sonde("report").stdout) == [
        ("1", "cpu-clock"), ("3", "page-faults")]


def test_branches_by_source_and_target(sonde, perf, program):
    app = App(program, events=[Event(sample_type=BASIC | Sample.BRANCH_STACK, branch_sample_type=8)])
    at = app.starts
    app.sample([1], branches=[(at[1] + 2, at[2], True, 5)] * 3 + [(at[2] + 2, at[3], False, 9)] * 2)
    app.sample([1], branches=[(at[1] + 2, at[2], True, 5), (at[3] + 2, at[1], False, 1)])
    app.write(sonde.directory)
    assert self_samples(sonde("report", "--format", "json", "-b").stdout, "symbol_from", "symbol_to", "cycles") == {
        ("f1", "f2", 5): 4, ("f2", "f3", 9): 2, ("f3", "f1", 1): 1}
    assert self_samples(sonde("report", "--format", "json", "--sort", "mispredict").stdout, "mispredict") == {
        (True,): 4, (False,): 3}
    ours, theirs = ([line.split() for line in body(tool("report", "--stdio", "-b").stdout)] for tool in (sonde, perf))
    assert ours == theirs


def test_inlined_functions_have_inclusive_rows_and_lines(sonde, compile):
    source = "inlined_spin.c"
    sonde("record", "-g", "--", compile(source))
    by_symbol = {row["symbol"]: row for row in rows(sonde)}
    samples = by_symbol["work"]["self_samples"]
    assert by_symbol["spin"]["inlined"] and "inlined" not in by_symbol["work"]
    assert by_symbol["spin"]["self_samples"] == 0
    assert by_symbol["spin"]["total_samples"] > 0.9 * samples > 100
    assert "[.] spin (inlined)" in sonde("report").stdout
    assert "spin" not in {row["symbol"] for row in rows(sonde, "--no-inline")}

    by_line = {row.get("srcline"): row for row in rows(sonde, "--sort", "srcline")}
    assert sum(by_line.get(f"{source}:{line}", {}).get("self_samples", 0) for line in (8, 9)) > 0.9 * samples
    assert by_line[f"{source}:15"]["total_samples"] > 0.9 * samples
    assert rows(sonde, "--sort", "srcfile")[0]["srcfile"] == source


@pytest.mark.parametrize("path, reason, advice", [
    (None, "unmapped", "no mapping"),
    ("//anon", "no-jit-names", "perf support"),
    ("/no/such/library.so", "binary-missing", "--symfs"),
    ("stripped", "stripped", "debug package"),
])
def test_unnamed_samples_are_counted_and_explained(sonde, program, path, reason, advice):
    if path == "stripped":
        path = str(sonde.directory / path)
        subprocess.run(["strip", program, "-o", path], check=True)
    app = App(program)
    app.sample([1])
    pid = 2**22 + 5
    if path:
        app.recording.mmap2(pid, LOAD_ADDRESS, 0x2000, path, time=3)
    for stack in ([1], [2], [2]):
        app.sample(stack, pid=pid)
    app.write(sonde.directory)
    result = sonde("report", "--format", "json")
    assert [(group["reason"], group["samples"]) for group in json.loads(result.stdout)["unnamed"]] == [(reason, 3)]
    assert self_samples(result.stdout) == {"[unknown]": 3, "f1": 1}
    assert re.search(rf"3 samples \(75.0%\).* have no name: .*{advice}", result.stderr)
    assert len(body(sonde("report", "-g", "none").stdout)) == 3
    assert len(body(sonde("report", "-g", "none", "-U").stdout)) == 1


def test_names_stay_text(sonde):
    name = b"f<[u8; 2]> \"</script>\\ \x1b[2J\n\xff\xc2\x9b\xc3\xa9"
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    dump = Jitdump(7)
    recording.comm(7, "a\x1b]0;b\x07", time=1)
    dump.load(name, 0x10000, 16, time=3)
    dump.announce(recording, str(dump.write(sonde.directory)), time=2)
    recording.sample(7, 0x10000, time=4, callchain=[CONTEXT_USER, 0x10000])
    recording.write(sonde.directory / "perf.data")
    text = sonde("report", "--sort", "comm,pid,sym", text=False).stdout.decode()
    assert text.count('f<[u8; 2]> "</script>\\ \\x1b[2J\\x0a\\xff\\xc2\\x9bé') == 2
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    [row] = only_event(sonde("report", "--format", "json", text=False).stdout.decode())["rows"]
    assert (row["comm"], row["symbol"]) == ("a\x1b]0;b\x07", name.decode(errors="replace"))


@pytest.mark.parametrize("flags, status, message", [
    ("--sort bogus", 2, "no sort key 'bogus'"),
    ("-g dwarf", 2, "--record '--call-graph MODE'"),
    ("--time 5,4", 2, "--time cannot use"),
    ("--pid x", 2, "--pid takes numbers"),
    ("--percent-limit many", 2, "from 0 to 100"),
    ("--jobs 0", 2, "--jobs takes a number"),
    ("--format xml", 2, "text, json or csv"),
    ("--total-cycles", 2, "--total-cycles is an option of perf report that sonde does not support"),
    ("--srot sym", 2, "did you mean --sort?"),
    ("./app", 2, "a command to run after --"),
    ("--", 2, "no command follows"),
    ("--freq 99", 2, "there is no command"),
    ("-i perf.data -- true", 2, "leave out one of them"),
    ("-b", 1, "has no branch stacks"),
    ("-g caller", 1, "record it with -g"),
    ("--sort cpu", 1, "--sample-cpu"),
    ("-i absent.data", 1, "sonde record -- COMMAND"),
    ("-i /bin/sh", 1, "it is a program"),
    ("-i /dev/null", 1, "it is empty"),
    ("-i /etc/passwd", 1, "not a perf.data recording"),
    ("-i home", 1, "a directory with no recording"),
    ("--symfs absent", 1, "given with --symfs"),
    ("--symfs perf.data", 2, "--symfs takes a directory"),
    ("-- ./absent", 1, "./absent"),
])
def test_bad_input_gets_one_message(sonde, program, flags, status, message):
    app = App(program, events=[Event(sample_type=Sample.IP | Sample.TID | Sample.TIME)])
    app.sample([1])
    app.write(sonde.directory)
    result = sonde("report", *flags.split(), status=status)
    assert message in result.stderr
    assert result.stderr.count("sonde: ") == 1
    assert result.stdout == ""


def test_recording_options_reach_the_recorder(sonde):
    result = sonde("report", "--format", "json", "--event", "page-faults", "--record", "-c 1 -o 'my file.data'", "--",
                   "sh", "-c", "echo noise; exit 3")
    event = only_event(result.stdout)
    assert event["name"].startswith("page-faults") and event["samples"] == event["period"] > 10
    assert "noise" in result.stderr and "ended with status 3" in result.stderr
    assert (sonde.directory / "my file.data").exists() and not (sonde.directory / "perf.data").exists()


def test_a_closed_pipe_ends_the_output_quietly(sonde, tangle):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        assert sonde("report", stdout=closed).stderr == ""


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_colour_and_a_pager(sonde, tangle, no_colour):
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "wb") as terminal:
        sonde("report", stdout=terminal, env={"TERM": "xterm", "PAGER": "cat >paged", "NO_COLOR": no_colour})
    paged = (sonde.directory / "paged").read_text()
    assert ("\033[31m" in paged) == (not no_colour)
    assert re.sub("\033\\[\\d*m", "", paged) == sonde("report").stdout
