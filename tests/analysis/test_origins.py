"""Where blocks were allocated, in `mem`, `sharing` and the key allocated-at. Every page fault is a sample here, so
the counts are exact."""
import csv
import json
import os

import pytest

from helpers import support

CASES = ("first", "second", "inherited", "own")
PAGES = 63  # that each case touches
SMALL_TOUCHES = 500


def line_of(program, text):
    [number] = [number for number, line in enumerate((support.PROGRAMS / program).read_text().splitlines(), 1)
                if text in line]
    return number


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compile):
    """Its interval is so long that hardly any small block is sampled."""
    sonde = support.sonde_in(tmp_path_factory.mktemp("origins"))
    sonde("mem", "--heap-interval", "1M", "--source", "faults", "--", compile("origins.c", "-O2 -g"))
    return sonde


def answer_of(sonde, *flags):
    return json.loads(sonde("mem", "--format", "json", *flags).stdout)


def rows_of(answer, symbol):
    return [row for row in answer["rows"] if row.get("symbol") == symbol]


def callers(row):
    return [frame["symbol"] for frame in row.get("allocated_at", [])]


@pytest.mark.threads
def test_each_access_has_the_block_of_its_time_and_process(recorded):
    """`second` has the address of `first`. A fork touches `inherited`, frees it, and has `own` in its place."""
    answer = answer_of(recorded)
    rows = {case: row for case in CASES for [row] in [rows_of(answer, f"use_{case}")]}
    assert {case: (row["samples"], callers(row)[0]) for case, row in rows.items()} == {
        case: (PAGES, f"make_{case}") for case in CASES}
    assert rows["first"]["owner_pid"] != rows["inherited"]["owner_pid"] == rows["own"]["owner_pid"]
    assert callers(rows["own"])[:3] == ["make_own", "by_one_caller", "main"]
    frame = rows["first"]["allocated_at"][1]
    assert frame["file"].endswith("origins.c") and frame["line"] == line_of("origins.c", "make_first(LARGE)")


def test_an_untracked_block_is_counted_and_has_no_origin(recorded):
    answer = answer_of(recorded)
    small = {row["allocation_site"].split()[0]: row for row in rows_of(answer, "use_small")}
    assert small.keys() <= {"[untracked]", "make_small"}
    assert sum(row["samples"] for row in small.values()) == SMALL_TOUCHES
    assert small["[untracked]"]["samples"] > SMALL_TOUCHES / 2 and "allocated_at" not in small["[untracked]"]
    assert answer["tracked"] == sum(row["samples"] for row in answer["rows"] if "allocated_at" in row)
    assert answer["untracked"] == sum(row["samples"] for row in answer["rows"]
                                      if row["allocation_site"] == "[untracked]")
    assert f"{answer['untracked']} are in small blocks that were not sampled" in recorded("mem").stdout


def test_a_row_of_several_blocks_has_only_the_frames_that_they_share(recorded):
    rows = answer_of(recorded, "--sort", "address", "--where", "symbol=use_first,use_second")["rows"]
    assert [(row["samples"], callers(row)) for row in rows] == [(2, [])] * PAGES
    rows = answer_of(recorded, "--sort", "address", "--where", "symbol=use_second")["rows"]
    assert [callers(row)[0] for row in rows] == ["make_second"] * PAGES


@pytest.mark.costly
def test_a_filter_on_time_keeps_the_blocks_from_before_it(recorded):
    start = min(sample["time"] for sample in support.records_of(recorded, "sample")
                if sample["symbol"] == "use_inherited")
    answer = answer_of(recorded, "--time", f"{start // 10**9}.{start % 10**9:09},")
    assert not rows_of(answer, "use_second") and callers(*rows_of(answer, "use_inherited"))[0] == "make_inherited"


@pytest.mark.costly
def test_the_key_works_in_every_command(recorded):
    site = f"make_own (origins.c:{line_of('origins.c', 'CASE(own)')}) < by_one_caller (origins.c:" \
           f"{line_of('origins.c', 'make_own(LARGE)')})"
    assert site in recorded("mem").stdout
    table = csv.DictReader(recorded("mem", "--format", "csv", "--sort", "allocated-at").stdout.splitlines())
    assert [row["samples"] for row in table if site in row.values()] == [str(PAGES)]
    [faults, *_] = json.loads(recorded("report", "--format", "json", "--sort", "allocated-at").stdout)["events"]
    assert [row["self_period"] for row in faults["rows"] if row.get("allocation_site") == site] == [PAGES]
    assert site in recorded("export", "--format", "folded", "--group-by", "allocated-at", "-o", "-").stdout
    assert site in recorded("diff", "--format", "csv", "--sort", "allocated-at", "perf.data", "perf.data").stdout
    assert [row["symbol"] for row in answer_of(recorded, "--where", "allocated-at=make_own*")["rows"]] == ["use_own"]
    (recorded.directory / "copy.data").write_bytes((recorded.directory / "perf.data").read_bytes())
    [both] = rows_of(answer_of(recorded, "-i", "perf.data", "copy.data", "--sort", "symbol"), "use_own")
    assert (both["samples"], callers(both)[0]) == (2 * PAGES, "make_own")


@pytest.mark.costly
def test_a_condition_chooses_one_event(recorded):
    chosen = ("--where", "event=heap-live")
    headings = [line for line in recorded("report", "--stdio", *chosen).stdout.splitlines() if "of event" in line]
    assert len(headings) == 1 and "'heap-live'" in headings[0]
    folded = recorded("export", "--format", "folded", "-o", "-", *chosen).stdout
    assert "make_second" in folded and "make_first" not in folded and "use_" not in folded


@pytest.mark.costly
def test_the_key_needs_a_recording_of_the_heap(sonde):
    sonde("mem", "--source", "faults", "--", "true")
    assert "tracked" not in answer_of(sonde)
    assert "mem --heap" in sonde("mem", "--sort", "allocated-at", status=1).stderr


@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes two CPUs")
def test_a_small_falsely_shared_block_has_its_origin(sonde, compile):
    text = sonde("sharing", "--heap", "--source", "decoded", "--", compile("sharing.c"), "adjacent", "heap", 50).stdout
    number = line_of("sharing.c", "aligned_alloc(64")
    assert f"(sharing.c:{number})" in text.split("allocated at ")[1].splitlines()[0]
    line = json.loads(sonde("sharing", "--format", "json").stdout)["lines"][0]
    assert line["verdict"] == "false-sharing"
    assert {each["allocated_at"][0]["line"] for each in (line, *line["accesses"])} == {number}
