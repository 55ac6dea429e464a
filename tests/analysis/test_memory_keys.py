"""The keys about data in every command, and the other keys in `mem`."""
import csv
import io
import json
import os
import platform
import re
from collections import Counter

import pytest

from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers.exports import pprof
from helpers.ten_functions import App

FIELDS = BASIC | Sample.CALLCHAIN | Sample.ADDR | Sample.DATA_SRC | Sample.WEIGHT | Sample.PHYS_ADDR
FLAGS = Event.flags | Flag.MMAP_DATA | Flag.PRECISE_SECOND
L1, L3, STORE = 2 | 0x0a << 5 | 0x02 << 19, 2 | 0x42 << 5 | 0x10 << 19, 4 | 0x0a << 5 | 0x01 << 19
USER_CONTEXT = 2**64 - 512
MILLISECOND = 1_000_000
PEBS = "pebs-loadlat-weightstruct-5.17.data"
ACCESS_KEYS = ["object", "region", "address", "line", "page", "phys-page", "node", "access", "size"]
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="decodes x86-64")


def write(path, pid=7, base=0x7f0000000000, rounds=10, name="/dev/shm/q", pipe=False):
    """Each round has two loads from a file, a store to the heap, and a sample without an address."""
    made = Recording([Event("mem", 4, 0x1cd, sample_type=FIELDS, flags=FLAGS)])
    heap = base + 0x100000
    made.comm(pid, "app", exec=True)
    made.mmap2(pid, base, 0x4000, name, prot="rw-", shared=True, device=(0, 25), inode=pid, time=1)
    made.mmap2(pid, heap, 0x4000, "[heap]", prot="rw-", time=1)
    steps = [(base + 0x48, L1, 4, 0), (base + 0x1000, L3, 40, 1), (heap + 8, STORE, 0, 1), (0, L1, 4, 0)]
    for number in range(rounds * len(steps)):
        address, source, weight, cpu = steps[number % len(steps)]
        made.sample(pid, 0x1000, time=1000 + number * 10 * MILLISECOND, cpu=cpu, period=100, addr=address,
                    data_src=source, weight=weight, callchain=[USER_CONTEXT, 0x1000, 0x2000 + cpu])
        if number % 500 == 499:
            made.round()
    return made.write(path, pipe)


@pytest.fixture
def made(sonde):
    return write(sonde.directory / "perf.data")


def mem_rows(sonde, *flags):
    return json.loads(sonde("mem", "--format", "json", *flags).stdout)["rows"]


def report_rows(sonde, *flags, **options):
    [event] = json.loads(sonde("report", "--format", "json", *flags, **options).stdout)["events"]
    return event["rows"]


def counts(rows, *keys, count="samples"):
    assert len({tuple(row.get(key) for key in keys) for row in rows}) == len(rows)
    return {tuple(row.get(key) for key in keys): row[count] for row in rows}


def test_mem_takes_the_keys_of_report(sonde, made):
    assert counts(mem_rows(sonde, "-s", "cpu,region"), "cpu", "object") == {
        (0, "/dev/shm/q"): 10, (1, "/dev/shm/q"): 10, (1, "[heap]"): 10}
    assert counts(mem_rows(sonde, "-s", "time", "--time-quantum", "200ms"), "time") == {
        (0,): 15, (200 * MILLISECOND,): 15}
    assert counts(mem_rows(sonde, "-s", "recording,tier,srcfile"), "recording") == {("perf.data",): 30}
    assert "no sort key 'colour'" in sonde("mem", "-s", "colour", status=2).stderr
    assert "tracepoints" in sonde("mem", "-s", "trace", "-i", made, made, status=2).stderr


@pytest.mark.parametrize("condition, wanted", [
    ("object=[heap]", {"write": 10}), ("level=L3*", {"read": 10}), ("weight<5", {"read": 10, "write": 10}),
    ("line=0x7f0000000040", {"read": 10}), ("region!=/dev/shm/q", {"write": 10}), ("cpu=0", {"read": 10})])
def test_conditions_choose_the_same_accesses_in_mem_and_report(sonde, made, condition, wanted):
    rows = mem_rows(sonde, "-s", "access", "--where", condition)
    assert {row["access"]: row["samples"] for row in rows} == wanted
    assert sum(row["percent"] for row in rows) == pytest.approx(100)
    assert f"--where admits {sum(wanted.values())} " in sonde("mem", "--where", condition).stdout
    assert {row["access"]: row["self_samples"] for row in report_rows(sonde, "-s", "access", "--where", condition)
            if "access" in row} == wanted


def test_recordings_add_up_by_the_names_of_data(sonde):
    """More than stay open, each with another process and other addresses."""
    paths = [write(sonde.directory / f"{number}.data", 7 + number, 0x7f0000000000 + (number << 30))
             for number in range(10)]
    answer = json.loads(sonde("mem", "--format", "json", "-s", "object", "-i", *paths).stdout)
    assert (answer["samples"], answer["addressed"], answer["dropped"]) == (400, 300, {"no-address": 100})
    assert counts(answer["rows"], "object", "offset", "owner_pid") == {
        ("/dev/shm/q", 0x1000, None): 100, ("/dev/shm/q", 0x48, None): 100, ("[heap]", None, None): 100}
    assert [row["percent"] for row in answer["rows"]] == pytest.approx([4000 / 45, 400 / 45, 100 / 45], abs=0.001)
    assert answer["rows"][0]["latency"] == {"samples": 100, "total": 4000, "min": 40, "max": 40}
    assert counts(mem_rows(sonde, "-s", "line", "--where", "access=read", "-i", *paths), "cache_line") == {
        ("0x40",): 100, ("0x1000",): 100}
    assert counts(mem_rows(sonde, "-s", "recording", "--pid", "7,16", "-i", *paths), "recording") == {
        (str(paths[0]),): 30, (str(paths[9]),): 30}
    assert counts(report_rows(sonde, "-s", "region", "-i", *paths), "region", count="self_samples") == {
        ("/dev/shm/q",): 200, ("[heap]",): 100, (None,): 100}


def test_recordings_of_different_sources_are_refused(sonde, made):
    faults = Recording([Event("minor-faults", 1, 5, sample_type=BASIC | Sample.ADDR)])
    faults.sample(7, 0x1000, time=5, addr=0x5000)
    faults.write(sonde.directory / "faults.data")
    assert "faults.data are from another kind" in sonde("mem", "-i", made, "faults.data", status=1).stderr


def test_csv_has_every_row_and_keeps_names_as_text(sonde):
    write(sonde.directory / "perf.data", name='=cmd|"x"')
    rows = list(csv.DictReader(io.StringIO(sonde("mem", "-s", "region,level", "--format", "csv").stdout)))
    assert [(row["samples"], row["mean_latency"], row["region"], row["level"]) for row in rows] == [
        ("10", "40", "'=cmd|\"x\"", "L3 hit"), ("10", "4", "'=cmd|\"x\"", "L1 hit"),
        ("10", "", "[heap] of process 7", "L1 hit")]
    assert [float(row["percent"]) for row in rows] == [row["percent"] for row in mem_rows(sonde, "-s", "region,level")]


def test_report_and_export_keep_stacks_and_count_samples_without_an_address(sonde, made):
    result = sonde("report", "-s", "object", "--no-children", "-g", "none", "-n")
    assert sorted(re.findall(r"25.00% +10  (.*?) *$", result.stdout, re.MULTILINE)) == [
        "/dev/shm/q+0x0", "/dev/shm/q+0x1000", "[heap] of process 7", "[no address]"]
    assert "10 of 40 samples have no data address" in result.stderr
    folded = sonde("export", "--format", "folded", "--weight", "samples", "--group-by", "access,level").stdout
    assert sorted(folded.splitlines()) == [f"{groups};[unknown];[unknown] 10" for groups in (
        "[no access];L1 hit", "read;L1 hit", "read;L3 hit", "write;L1 hit")]


def test_listed_samples_follow_their_accesses(sonde, made):
    sonde("export", "--format", "firefox", "--where", "object=[heap]", "-o", "heap.json")
    [thread] = json.loads((sonde.directory / "heap.json").read_text())["threads"]
    assert thread["samples"]["length"] == 10


@pytest.mark.threads
def test_a_pipe_and_any_number_of_threads_give_the_same_rows(sonde):
    write(sonde.directory / "perf.data", rounds=5000)
    stream = write(sonde.directory / "pipe.data", rounds=5000, pipe=True)
    keys = "-s", "address,cpu,level"
    alone = report_rows(sonde, *keys, "--jobs", 1)
    assert [row["self_samples"] for row in alone] == [5000] * 4
    assert report_rows(sonde, *keys, "--jobs", 3) == alone
    with open(stream) as source:
        assert report_rows(sonde, *keys, "--jobs", 3, "-i", "-", stdin=source) == alone


def test_perfs_keys_give_perfs_rows(sonde, perf, corpus):
    listed = perf("report", "-f", "-i", corpus / PEBS, "--mem-mode", "--stdio", "-q", "-n", "-s", "local_weight").stdout
    theirs = {int(weight): int(samples) for samples, weight in re.findall(r"% +(\d+) +(\d+)", listed)}
    rows = json.loads(sonde("report", "-i", corpus / PEBS, "-s", "local_weight,symbol_daddr,mem,dcacheline",
                            "--format", "json").stdout)["events"][0]["rows"]
    ours = Counter()
    for row in rows:
        ours[row["weight"]] += row["self_samples"]
    assert ours == theirs and ours.total() == 14
    addresses = perf("script", "-f", "-i", corpus / PEBS, "-F", "addr").stdout.split()
    assert {row["cache_line"] for row in rows} == {hex(int(address, 16) & ~63) for address in addresses}


@needs_x86
def test_report_records_what_the_keys_need_and_agrees_with_mem(sonde, compile):
    program = compile("sharing.c")
    rows = report_rows(sonde, "-s", "object,sym", "--children", "--", program, "padded", "global", 100)
    for row in rows:
        if row.get("object", "").startswith("stats.pushed"):
            assert row["self_samples"] == 0 or row["symbol"] == "push"
    pushed = {row["symbol"]: row["total_samples"] for row in rows if row.get("object", "").startswith("stats.pushed")}
    assert len(pushed) > 1 and set(pushed.values()) == {
        next(row["samples"] for row in mem_rows(sonde, "-s", "object") if row.get("field") == "stats.pushed")}
    for key in ACCESS_KEYS:
        known = [row["self_samples"] for row in report_rows(sonde, "-s", key) if len(row) > 4]
        assert sorted(known) == sorted(row["samples"] for row in mem_rows(sonde, "-s", key) if len(row) > 4), key
        assert known or (key in ("phys-page", "node") and (os.geteuid() or key == "node"))


def test_a_recording_without_the_data_is_refused(sonde):
    plain = Recording()
    plain.sample(7, 0x1000, time=5)
    plain.write(sonde.directory / "perf.data")
    for key, cure in ("object", "-d -I"), ("level", "--source hardware"), ("weight", "-W"):
        assert cure in sonde("report", "-s", key, status=1).stderr


def test_abbreviations_keep_their_meaning(sonde, made):
    for short, whole in ("s", "symbol"), ("p", "pid"), ("t", "tid"), ("r", "recording"), ("d", "dso"):
        assert report_rows(sonde, "-s", short) == report_rows(sonde, "-s", whole)
    assert "no sort key 'addr'" in sonde("report", "-s", "addr", status=2).stderr


def test_top_shows_what_a_sample_says_and_refuses_the_rest(sonde, compile):
    faults = "top", "--stdio", "-e", "minor-faults:u", "--record", "-d --data-page-size"
    text = sonde(*faults, "-s", "page-size", "--", compile("busy.c"), 100).stdout
    assert re.search(r"^ +[\d.]+% +(4|16|64)K$", text, re.MULTILINE)
    assert "sonde mem -p" in sonde(*faults, "-s", "object", "--", "true", status=2).stderr


def test_a_data_source_with_every_bit_set(sonde):
    made = Recording([Event("mem", 4, 0x1cd, sample_type=FIELDS, flags=FLAGS)])
    for hops in 0, 3:
        made.sample(7, 0x1000, time=5, addr=0x5000, data_src=(1 << 43) - 1 | hops << 43)
    made.write(sonde.directory / "perf.data")
    rows = report_rows(sonde, "-s", "level,snoop,tlb")
    assert len(rows) == 2 and all(row["level"].endswith(" hit miss") and "HitM" in row["snoop"] for row in rows)


def test_the_key_line_leaves_json_the_source_line(sonde, compile):
    app = App(compile("ten_functions.c", "-O1 -g -no-pie"), [Event("mem", 4, 0x1cd, sample_type=FIELDS, flags=FLAGS)])
    app.sample([1], addr=0x5048, data_src=L1)
    app.write(sonde.directory)
    [row] = report_rows(sonde, "-s", "line,srcline", "--no-children")
    assert (row["cache_line"], row["srcline"]) == ("0x5040", f"ten_functions.c:{row['line']}")
    text = sonde("mem", "--format", "json", "-s", "srcfile,srcline").stdout
    assert (text.count('"file"'), text.count('"line"')) == (1, 1)


def test_diff_joins_data_by_name(sonde):
    write(sonde.directory / "before.data", 7, 0x7f0000000000, rounds=10)
    write(sonde.directory / "after.data", 9, 0x7e0000000000, rounds=30)
    text = sonde("diff", "before.data", "after.data", "-s", "region", "--where", "access=read,write").stdout
    rows = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert [(row.split()[-1], "+200.0%" in row) for row in rows] == [("/dev/shm/q", True), ("[heap]", True)]


def test_the_pages_of_a_file_stay_apart_in_diff_and_pprof(sonde):
    """One instruction touches each, and after the change the second twice as often."""
    for name, pages in ("before.data", [0, 1]), ("after.data", [0, 1, 1]):
        made = Recording([Event("mem", 4, 0x1cd, sample_type=FIELDS, flags=FLAGS)])
        made.mmap2(7, 0x50000, 0x4000, "/dev/shm/q", prot="rw-", shared=True, device=(0, 25), inode=7, time=1)
        for number, page in enumerate(pages * 10):
            made.sample(7, 0x1000, time=1000 + number, addr=0x50000 + 0x1000 * page, data_src=L1)
        made.write(sonde.directory / name)
    rows = json.loads(sonde("diff", "before.data", "after.data", "-s", "object", "--format", "json").stdout)
    assert {row["object"]: (row["before_samples"], row["after_samples"]) for row in rows["functions"]} == {
        "/dev/shm/q+0x0": (10, 10), "/dev/shm/q+0x1000": (10, 20)}
    sonde("export", "-i", "before.data", "after.data", "--format", "pprof", "--group-by", "object")
    tags = pprof(sonde, "-tags", "-sample_index=samples", "profile.pb.gz")
    assert sorted(re.findall(r"([\d.]+)%\): (/dev/shm/\S+)", tags)) == [
        ("40.00", "/dev/shm/q+0x0"), ("60.00", "/dev/shm/q+0x1000")]
