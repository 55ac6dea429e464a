"""What takes a CPU's own sampling of memory, on a public recording and on constructed files and machines."""
import json
import re
from collections import Counter, defaultdict

import pytest

from devkit.perfdata import BASIC, Event, Feature, Flag, Recording, Sample
from helpers import perf_versions, pmus

FIELDS = BASIC | Sample.IDENTIFIER | Sample.ADDR | Sample.DATA_SRC | Sample.WEIGHT | Sample.PHYS_ADDR
FLAGS = Event.flags | Flag.MMAP_DATA | Flag.PRECISE_SECOND

# The bit fields of a data source: operation, level from bit 5, snoop from bit 19.
LOAD = 2 | (0x02 | 0x08) << 5 | 0x02 << 19
STORE = 4 | (0x02 | 0x08) << 5 | 0x01 << 19
HITM = 2 | (0x02 | 0x40) << 5 | 0x10 << 19
REMOTE_HITM = 2 | (0x02 | 0x400) << 5 | 0x10 << 19
FIRST, SECOND = 0x7f0000000000, 0x7e0000000000
STEP = 100_000


def recording(order="<"):
    made = Recording([Event("cpu/mem-loads,ldlat=30/P", 4, 0x1cd, sample_type=FIELDS, flags=FLAGS),
                      Event("cpu/mem-stores/P", 4, 0x82d0, sample_type=FIELDS, flags=FLAGS)], order)
    for pid in 7, 9:
        made.comm(pid, f"app{pid}", exec=True)
    return made


def share(made, pid, address, path="/dev/shm/q", **identity):
    usual = dict(prot="rw-", shared=True, device=(0, 25), inode=42, generation=1, time=1)
    made.mmap2(pid, address, 0x4000, path, **usual | identity)


def take_turns(made, *accesses, rounds=20, start=1000):
    """Each access is (pid, address, data source), and then keywords of the sample."""
    for number in range(rounds * len(accesses)):
        pid, address, source, *more = accesses[number % len(accesses)]
        made.sample(pid, 0x1000, time=start + number * STEP, addr=address, data_src=source, event=int(source == STORE),
                    **{"cpu": number % len(accesses) % 4} | (more[0] if more else {}))


def lines(sonde, made, *flags, pipe=False):
    made.write(sonde.directory / "perf.data", pipe)
    return json.loads(sonde("sharing", "--format", "json", *flags).stdout)["lines"]


def test_levels_and_latencies_match_perf(sonde, perf, corpus):
    path = corpus / "pebs-loadlat-weightstruct-5.17.data"
    listed = perf("script", "-f", "-i", path, "-F", "tid,addr,data_src,weight").stdout
    theirs = [(int(tid), int(address, 16), level.split(" or ")[-1], snoop, tlb, int(weight))
              for tid, address, level, snoop, tlb, weight in
              re.findall(r"(\d+) +(\w+) +\w+ \|OP LOAD\|LVL (.*?)\|SNP (.*?)\|TLB (.*?)\|.* (\d+)$", listed,
                         re.MULTILINE)]
    answer = json.loads(sonde("mem", "-i", path, "-s", "tid,address,level,snoop,tlb", "--format", "json").stdout)
    assert len(theirs) == 14 and answer["source"] == "hardware"
    assert Counter((row["tid"], int(row["addr"], 16), row["level"], row["snoop"], row["tlb"], row["latency"]["total"])
                   for row in answer["rows"]) == Counter(theirs)
    by_level = defaultdict(list)
    for sample in theirs:
        by_level[sample[2]].append(sample[-1])
    rows = json.loads(sonde("mem", "-i", path, "-s", "mem", "--format", "json").stdout)["rows"]
    assert {row["level"]: row["latency"] for row in rows} == {
        level: {"samples": len(cycles), "total": sum(cycles), "min": min(cycles), "max": max(cycles)}
        for level, cycles in by_level.items()}


@pytest.mark.parametrize("order, pipe", [("<", False), (">", False), ("<", True)])
def test_hitms_rank_lines_and_are_counted_as_perf_does(sonde, perf, order, pipe):
    made = recording(order)
    share(made, 7, FIRST)
    share(made, 9, SECOND, offset=0x1000)
    take_turns(made, (7, FIRST + 0x1000, STORE), (9, SECOND, LOAD, dict(weight=40)), rounds=50)
    take_turns(made, (7, FIRST + 0x1080, STORE), (9, SECOND + 0x88, HITM, dict(weight=100)),
               (9, SECOND + 0x88, REMOTE_HITM, dict(weight=300)), rounds=10)
    worst, busiest = lines(sonde, made, pipe=pipe)
    assert [(line["verdict"], line["offset"], line["samples"], line["hitm"], line["remote_hitm"])
            for line in (worst, busiest)] == [
        ("false-sharing", 0x1080, 30, 20, 10), ("true-sharing", 0x1000, 100, 0, 0)]
    assert [(access["pid"], access["offset"], access["write"], access["hitm"], access.get("latency"))
            for access in worst["accesses"]] == [
        (7, 0, True, 0, None), (9, 8, False, 20, {"samples": 20, "total": 4000, "min": 100, "max": 300})]
    assert "20 HITM (10 remote)" in sonde("sharing").stdout
    if order == "<" and not pipe:
        totals = perf("script", "-F", "data_src").stdout
        assert (totals.count("HitM"), totals.count("Remote Cache")) == (20, 10)


def test_hitms_show_writers_whose_stores_were_not_sampled(sonde):
    for source, count in (HITM, 1), (LOAD, 0):
        made = recording()
        take_turns(made, (7, FIRST, source, dict(tid=7)), (7, FIRST + 8, source, dict(tid=8)))
        assert len(lines(sonde, made)) == count


@pytest.mark.parametrize("first, second, is_shared", [
    ({}, {}, True),
    ({}, dict(generation=0), True),
    (dict(generation=0), dict(path="/another/name"), True),
    ({}, dict(generation=2), False),
    ({}, dict(inode=43), False),
    ({}, dict(device=(0, 26)), False),
    ({}, dict(offset=0x1000), False),
    ({}, dict(shared=False), False),
    (dict(path="/SYSV00000000 (deleted)", inode=0), dict(path="/SYSV00000000 (deleted)", inode=0), True),
    (dict(path="/SYSV00000000 (deleted)", generation=0), dict(path="/memfd:q (deleted)"), False),
])
def test_what_makes_two_mappings_one_memory(sonde, first, second, is_shared):
    made = recording()
    share(made, 7, FIRST, **first)
    share(made, 9, FIRST, **second)
    take_turns(made, (7, FIRST, STORE), (9, FIRST + 8, STORE))
    assert len(lines(sonde, made)) == is_shared


@pytest.mark.parametrize("flags", [[], ["--phys-data"]])
def test_copy_on_write_and_reused_pages_are_not_sharing(sonde, flags):
    page = dict(phys_addr=0x5000)
    made = recording()
    share(made, 7, FIRST, "//anon", shared=False)
    made.fork(8, 7, time=10)
    take_turns(made, (7, FIRST, STORE, page), (8, FIRST, LOAD, page))
    share(made, 7, SECOND)
    share(made, 9, SECOND, inode=43)
    take_turns(made, (7, SECOND, STORE, page), start=100 * STEP)
    take_turns(made, (9, SECOND, STORE, page), start=120 * STEP)
    assert lines(sonde, made, *flags) == []


def test_physical_addresses_find_aliases_and_nodes(sonde):
    made = recording()
    made.features[Feature.MEM_TOPOLOGY] = made.words([1, 1 << 27, 2, 0, 64, 64, 0b11, 3, 70, 70, 0, 0b10])
    share(made, 7, FIRST, "/dev/uio0")
    share(made, 9, SECOND, "/dev/mem", inode=43)
    physical = (65 << 27) + 0x1040
    take_turns(made, (7, FIRST + 0x40, STORE, dict(phys_addr=physical)),
               (9, SECOND + 0x48, STORE, dict(phys_addr=physical + 8)))
    assert lines(sonde, made) == []
    assert [(line["phys_addr"], line["node"]) for line in lines(sonde, made, "--phys-data")] == [(hex(physical), 3)]


def test_an_earlier_write_to_other_bytes_leaves_the_verdict(sonde):
    made = recording()
    take_turns(made, (7, FIRST + 8, STORE))
    take_turns(made, (7, FIRST, STORE), (7, FIRST + 8, STORE, dict(tid=8)), rounds=100, start=300 * STEP)
    [line] = lines(sonde, made)
    assert [(access["tid"], access["offset"]) for access in line["accesses"]] == [(7, 0), (8, 8)]
    assert line["truly_shared"] == 0


@pytest.mark.parametrize("own, visits, verdict", [(8, 1, "false-sharing"), (1, 1, "true-sharing")])
def test_a_rare_look_at_each_others_counter_leaves_sharing_false(sonde, own, visits, verdict):
    made = recording()
    other = dict(tid=8)
    take_turns(made, *[(7, FIRST, STORE), (7, FIRST + 8, STORE, other)] * own,
               *[(7, FIRST + 8, LOAD), (7, FIRST, LOAD, other)] * visits)
    assert [line["verdict"] for line in lines(sonde, made)] == [verdict]


def test_a_precise_event_of_another_kind_claims_no_hitm_counts(sonde, corpus):
    path = corpus / "pipe-zstd2-dwarf-6.16.data"
    text = sonde("mem", "-i", path).stdout
    assert "but no level or HITM" in text and "Level" not in text and "[stack]" in text


def test_line_size(sonde):
    made = recording()
    take_turns(made, (7, FIRST, STORE), (7, FIRST + 127, STORE, dict(tid=8)))
    assert lines(sonde, made) == []
    assert [access["offset"] for access in lines(sonde, made, "--line-size", 128)[0]["accesses"]] == [0, 127]


@pytest.mark.threads
def test_any_number_of_threads_gives_the_same_bytes(sonde):
    made = recording()
    made.comm(7, "a\x1b[2Jb")
    share(made, 7, FIRST, "/dev/shm/\x1b[2J")
    share(made, 9, SECOND)
    take_turns(made, *((pid, base + offset, source, dict(tid=pid * 10 + offset % 3))
                       for offset in range(0, 4000, 40)
                       for pid, base, source in ((7, FIRST, STORE), (9, SECOND, HITM))),
               rounds=40)
    # As if from two rings.
    made.records[-8000:] = made.records[-4000:] + made.records[-8000:-4000]
    made.write(sonde.directory / "perf.data")
    for words in ["sharing", "-n", 0], ["mem", "-s", "address,tid,comm"], ["sharing", "--format", "json"]:
        alone = sonde(*words, "--jobs", 1).stdout
        assert alone == sonde(*words, "--jobs", 3).stdout
        assert len(alone.splitlines()) > 100 and "\x1b" not in alone


STORES = {"events/mem-stores": "event=0xd0,umask=0x82"}
CORE = {"type": 4, **pmus.CORE_FORMATS, **STORES}
LOADS_ATTR, STORES_ATTR = (4, 0x1cd, 30, False), (4, 0x82d0, 0, False)


@pytest.mark.parametrize("machine, flags, wanted", [
    ({"cpu": CORE}, [], [LOADS_ATTR, STORES_ATTR]),
    ({"cpu": CORE}, ["--ldlat", 64], [(4, 0x1cd, 64, False), STORES_ATTR]),
    ({"cpu": CORE | {"events/mem-loads-aux": "event=0x03,umask=0x82"}}, [],
     [(4, 0x8203, 0, False), (4, 0x1cd, 30, True), STORES_ATTR]),
    ({name: files | STORES for name, files in pmus.HYBRID.items()}, [],
     [(10, 0x1cd, 30, False), (10, 0x82d0, 0, False), LOADS_ATTR, STORES_ATTR]),
    ({"cpu": {"type": 4}, "ibs_op": {"type": 11, "format/cnt_ctl": "config:19"}}, [], [(11, 0, 0, False)]),
], ids=["pebs", "ldlat", "auxiliary", "hybrid", "ibs"])
def test_events_are_set_up_from_sysfs(sonde, perf, compile, tmp_path, machine, flags, wanted):
    sonde("mem", *flags, "--", "true", env=pmus.pretend(machine, tmp_path, compile), status=None)
    members = perf("evlist", "-g").stdout
    found = []
    for line in perf_versions.evlist(perf):
        def number(key):
            return int((re.search(rf"{key}: (\w+)", line) or [0, "0"])[1], 0)

        if number(" type") != 1:
            name = line.split(": type")[0]
            found.append((number(" type"), number("config"), number("config1 }"), f",{name}" in members))
            assert all(field in line for field in ("ADDR", "DATA_SRC", "WEIGHT"))
            assert "ibs" in name or number("precise_ip")
    assert found == wanted


def test_hardware_that_the_kernel_refuses_gives_way_to_decoding(sonde, compile, tmp_path):
    listed = {"SYSFS_PATH": pmus.pretend({"cpu": CORE | {"type": 9999}}, tmp_path, compile)["SYSFS_PATH"]}
    result = sonde("mem", "--", "true", env=listed)
    assert "Source: decoded" in result.stdout and "CPU's own sampling of memory failed" in result.stderr
    assert "mem-loads" in sonde("mem", "--source", "hardware", "--", "true", env=listed, status=1).stderr
    absent = sonde("mem", "--source", "hardware", "--", "true", env={"SYSFS_PATH": str(tmp_path)}, status=1)
    assert "offers no sampling of loads and stores" in absent.stderr


def shares(sonde, *flags):
    rows = json.loads(sonde("mem", "-s", "address", "--format", "json", *flags).stdout)["rows"]
    return [(int(row["addr"], 16) - FIRST, pytest.approx(row["percent"], abs=0.001)) for row in rows]


@pytest.mark.parametrize("store_latency", [0, 1])
def test_a_few_misses_outweigh_many_cheap_stores(sonde, store_latency):
    made = recording()
    share(made, 7, FIRST)
    take_turns(made, (7, FIRST, STORE, dict(weight=store_latency, period=500_000)), rounds=1000)
    take_turns(made, (7, FIRST + 64, HITM, dict(weight=300, period=100)), rounds=20)
    take_turns(made, (7, FIRST + 128, LOAD, dict(weight=30, period=100)), rounds=100)
    made.write(sonde.directory / "perf.data")
    assert shares(sonde) == [(64, 60), (128, 30), (0, 10)]
    assert re.findall(r"([\d.]+)% +(\d+) ", sonde("mem", "-s", "address", "--percent-limit", 20).stdout) == [
        ("60.00", "20"), ("30.00", "100")]


def test_a_sample_weighs_the_accesses_that_it_stands_for(sonde):
    """At a fixed frequency, a phase with few slow loads has as many samples as one with many."""
    made = recording()
    share(made, 7, FIRST)
    take_turns(made, (9, FIRST, LOAD, dict(weight=100, period=7777)),
               (7, FIRST, LOAD, dict(weight=100, period=100)), (7, FIRST + 64, LOAD, dict(weight=100, period=900)))
    made.write(sonde.directory / "perf.data")
    assert shares(sonde, "--pid", 7) == [(64, 90), (0, 10)]


def test_shares_of_a_real_recording_are_its_latency_times_its_periods(sonde, perf, corpus):
    path = corpus / "pebs-loadlat-weightstruct-5.17.data"
    costs = Counter()
    for line in perf("script", "-f", "-i", path, "-F", "period,addr,weight").stdout.splitlines():
        period, address, weight = line.split()
        costs[int(address, 16) - FIRST] += int(period) * int(weight)
    assert dict(shares(sonde, "-i", path)) == {address: 100 * cost / costs.total() for address, cost in costs.items()}


@pytest.mark.parametrize("flags, size", [([], 128), (["--line-size", 64], 64)])
def test_lines_have_the_size_that_the_recording_gives(sonde, flags, size):
    made = recording()
    made.features[34] = made.pack("I", 128)
    share(made, 7, FIRST)
    share(made, 9, SECOND)
    take_turns(made, (7, FIRST, STORE), (9, SECOND + 64, LOAD))
    assert [line["verdict"] for line in lines(sonde, made, *flags)] == ["false-sharing"] * (size == 128)


def test_cycles_on_arm_are_decoded_whatever_precision_they_claim(sonde):
    event = Event("cycles:P", 0, sample_type=FIELDS | Sample.REGS_INTR, flags=FLAGS, regs_intr=1)
    made = Recording([event], arch="aarch64")
    made.sample(7, 0x1000, time=5, regs_intr=[FIRST])
    made.write(sonde.directory / "perf.data")
    answer = json.loads(sonde("mem", "--format", "json").stdout)
    assert (answer["source"], answer["dropped"]) == ("decoded", {"no-code": 1})
