"""The keys that only some machines fill."""
import re

import pytest

from devkit.perfdata import BASIC, Event, Feature, Recording, Sample
from helpers.profiles import only_event, self_samples

LOCKED, BLOCKED_BY_DATA, BLOCKED_BY_ADDRESS = 2 << 24, 2 << 40, 4 << 40
IN_TRANSACTION, ABORTED = 4, 8


def counts(sonde, key, *flags):
    found = self_samples(sonde("report", "--format", "json", "-s", key, *flags).stdout, key)
    return {value: count for (value,), count in found.items()}


def rows(tool, *flags):
    text = tool("report", "--stdio", "-n", *flags).stdout
    return sorted(line.split() for line in text.splitlines() if re.match(r" +\d", line))


@pytest.fixture
def made():
    fields = BASIC | Sample.WEIGHT_STRUCT | Sample.DATA_SRC | Sample.CODE_PAGE_SIZE
    made = Recording([Event("cycles", type=0, sample_type=fields)])
    made.comm(7, "app")
    for time, (cpu, latency, stage, source, page) in enumerate([
            (0, 5, 1, LOCKED, 4096), (2, 5, 2, BLOCKED_BY_DATA, 4096),
            (3, 9, 2, BLOCKED_BY_DATA | BLOCKED_BY_ADDRESS, 2 << 20)], 1):
        made.sample(7, 0x1000, time, cpu=cpu, weight=70 | latency << 32 | stage << 48, data_src=source,
                    code_page_size=page)
    return made


@pytest.mark.parametrize("key, expected", [
    ("ins_lat", {5: 2, 9: 1}),
    ("retire_lat", {1: 1, 2: 2}),
    ("code_page_size", {4096: 2, 2 << 20: 1}),
    ("locked", {"Yes": 1, "No": 2}),
    ("blocked", {"N/A": 1, "Data": 1, "Data Addr": 1}),
])
def test_what_the_cpu_adds_to_a_sample(sonde, tmp_path, made, key, expected):
    made.write(tmp_path / "perf.data")
    assert counts(sonde, key) == expected


@pytest.mark.parametrize("key", ["local_ins_lat", "code_page_size"])
def test_they_have_perfs_rows(sonde, perf, tmp_path, made, key):
    made.write(tmp_path / "perf.data")
    assert len(rows(perf, "-s", key)) == 2 and rows(sonde, "-s", key) == rows(perf, "-s", key)


def test_sockets_come_from_the_topology(sonde, tmp_path, made):
    lists = made.pack("I", 2) + made.string("0-1") + made.string("2-3") + made.pack("I", 1) + made.string("0")
    made.features[Feature.CPU_TOPOLOGY] = lists + made.pack("8I", 8, 0, 9, 0, 8, 1, 9, 1)
    made.write(tmp_path / "perf.data")
    assert counts(sonde, "socket") == {0: 1, 1: 2}
    assert counts(sonde, "cpu", "--where", "socket=1") == {2: 1, 3: 1}

    made.features[Feature.CPU_TOPOLOGY] = lists
    made.write(tmp_path / "perf.data")
    assert "does not say which socket" in sonde("report", "-s", "socket", status=1).stderr


def test_branches_by_transaction_and_instruction(sonde, tmp_path):
    made = Recording([Event("cycles", type=0, sample_type=BASIC | Sample.BRANCH_STACK, branch_sample_type=8)])
    made.branch_stack = lambda *_: made.words(
        [3, 0x1004, 0x2008, 0, 0x1004, 0x2008, IN_TRANSACTION, 0x1010, 0x2000, IN_TRANSACTION | ABORTED])
    made.comm(424242, "app")
    made.mmap2(424242, 0x1000, 0x2000, "//anon")
    made.sample(424242, 0x1000, 1)
    made.write(tmp_path / "perf.data")
    assert counts(sonde, "in_tx") == {False: 1, True: 2} and counts(sonde, "abort") == {False: 2, True: 1}
    assert [row[1:] for row in rows(sonde, "-s", "addr_from,addr_to")] == [
        ["1", "[.]", "0x0000000000001010", "[.]", "0x0000000000002000"],
        ["2", "[.]", "0x0000000000001004", "[.]", "0x0000000000002008"]]
    row = only_event(sonde("report", "-s", "addr_from,addr_to", "--format", "json").stdout)["rows"][0]
    assert {"symoff_from", "offset_from", "symoff_to", "offset_to"} <= set(row)


@pytest.mark.parametrize("flag, cure", [
    ("--csv", "use --format csv"), ("--symbol-filter", "use --where 'sym=*TEXT*'"),
    ("--socket-filter", "use --where socket=N"), ("--mem-mode", "`sonde mem`"),
])
def test_a_refused_flag_names_its_equivalent(sonde, flag, cure):
    assert cure in sonde("report", flag, status=2).stderr
