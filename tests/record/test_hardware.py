"""Machines with a PMU, by the habits of their drivers: default events, fallbacks, and what files say of the machine."""
import json
import os
import re

import pytest

from devkit.perfdata import Event
from helpers import exports, pmus, specimens
from helpers.named_stacks import OFF_CPU, WITH_STACKS, NamedStacks
from helpers.recorders import attrs, needs_root, symbols

needs_two_cpus = pytest.mark.skipif(len(pmus.CPUS) < 2, reason="needs two CPUs")
MILLISECOND = 10**6


@needs_root
def test_waits_are_recorded_beside_a_timer(sonde, perf, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile)
    sonde("record", "--off-cpu", "true", env=env)
    assert [name for name, _ in attrs(perf)] == ["offcpu-time", "cpu-clock"]


def folded(sonde, *flags):
    result = sonde("export", "--format", "folded", "--group-by", "none", *flags)
    return exports.folded(result.stdout), result.stderr


@pytest.mark.parametrize("flags", [[], ["--weight", "period"], ["-i", "perf.data", "empty.data"]])
def test_folded_cycles_beside_waits_are_nanoseconds(sonde, flags):
    """At 3 GHz the thread runs for a millisecond and waits for two, and is now and then preempted for one."""
    events = [OFF_CPU, Event("cycles", 0, sample_type=WITH_STACKS), Event("faults", config=2, sample_type=WITH_STACKS)]
    made = NamedStacks(sonde.directory / "perf.data", events)
    for turn in range(40):
        made.add(["main", "nap"], period=2 * MILLISECOND)
        made.add(["main", "work"], event=1, period=3 * MILLISECOND)
        made.time += (1 + turn % 2) * MILLISECOND
    made.add(["main", "touch"], event=2, period=5000).write()
    NamedStacks(sonde.directory / "empty.data", events).write()
    stacks, said = folded(sonde, *flags)
    assert stacks == {("offcpu-time", "main", "nap"): 80 * MILLISECOND, ("cycles", "main", "work"): 40 * MILLISECOND}
    assert "3.00 GHz" in said and "faults is left out" in said
    assert sorted(folded(sonde, "--weight", "samples")[0].values()) == [1, 40, 40]


@pytest.mark.parametrize("machine, driver", [(pmus.PLAIN, ""), (pmus.AMD, "ibs")], ids=["intel", "amd"])
def test_mem_reads_what_record_makes_with_addresses_and_registers(sonde, compile, tmp_path, machine, driver):
    sonde("record", "-d", "-I", compile("busy.c"), 100, env=pmus.pretend(machine, tmp_path, compile, driver))
    answer = json.loads(sonde("mem", "--format", "json").stdout)
    assert answer["source"] == "decoded" and answer["samples"] > 20


@needs_two_cpus
def test_big_little_is_sampled_where_events_cannot_name_their_pmu(sonde, perf, compile, tmp_path):
    sonde("record", "--all-user", compile("busy.c"), 100, env=pmus.pretend(pmus.BIG_LITTLE, tmp_path, compile, "arm"))
    assert [(kind, config, cpu) for kind, config, _, cpu, _ in pmus.opened(tmp_path)] == [
        (0, 0, pmus.CPUS[0]), (0, 0, pmus.CPUS[-1])]
    assert [event["name"] for event in json.loads(sonde("report", "--format", "json").stdout)["events"]] == ["cycles"]
    assert symbols(perf).most_common(1)[0][0] == "burn"


def test_big_little_is_counted_by_the_codes_of_each_pmu(sonde, compile, tmp_path):
    """A plain event that follows a task would count the first kind of core twice."""
    env = pmus.pretend(pmus.BIG_LITTLE, tmp_path, compile, "arm")
    said = sonde("stat", "-e", "cycles:u,instructions:u,bus-cycles:u", "true", env=env).stdout
    assert [(kind, config, cpu) for kind, config, _, cpu, _ in pmus.opened(tmp_path)] == [
        (8, 0x11, -1), (9, 0x11, -1), (8, 0x08, -1), (9, 0x08, -1)]
    assert said.count("<not supported>") == 2


def test_arm_claims_no_precision(sonde, perf, compile, tmp_path):
    env = pmus.pretend(pmus.ARM, tmp_path, compile, "arm")
    assert "has precision 0 here, not 2" in sonde("record", "-e", "cycles:upp", "true", env=env).stderr
    sonde("record", "--all-user", "true", env=env)
    assert [(name, attr.get("precise_ip")) for name, attr in attrs(perf)] == [("cycles", None)]


@pytest.mark.parametrize("machine, driver, precise, loads", [
    (pmus.ARM, "arm", False, False), (pmus.PLAIN, "", True, True), (pmus.AMD, "ibs", True, True),
], ids=["arm", "intel", "amd"])
def test_doctor_knows_which_cpus_are_precise(sonde, compile, tmp_path, machine, driver, precise, loads):
    answer = sonde("doctor", "--format", "json", env=pmus.pretend(machine, tmp_path, compile, driver))
    works = {check["name"]: check["state"] == "ok" for check in json.loads(answer.stdout)["checks"]}
    assert (works["counters"], works["precise"], works["memory_sampling"]) == (True, precise, loads)


@needs_root
@pytest.mark.parametrize("event", ["cycles:p", "ibs_op//"])
def test_ibs_costs_only_what_it_refuses(sonde, perf, compile, tmp_path, event):
    """Apart from exclude_guest, the attr is the one that another CPU gets."""
    found = {}
    for driver in "", "ibs":
        sonde("record", "-e", event, "-d", "-W", "true", env=pmus.pretend(pmus.AMD, tmp_path, compile, driver))
        found[driver] = attrs(perf)[0][1]
    assert found[""].pop("exclude_guest") == "1" and found[""]["ksymbol"] == "1"
    assert found["ibs"] == found[""]


def test_ibs_leaves_out_the_kernel_by_its_software_filter(sonde, perf, compile, tmp_path):
    sonde("record", "-e", "ibs_op//u", "true", env=pmus.pretend(pmus.AMD, tmp_path, compile, "ibs"))
    (_, attr), = attrs(perf)
    assert (attr["exclude_kernel"], attr["config2"]) == ("1", "0x1")


@needs_root
def test_mem_uses_ibs_without_privilege(unprivileged, compile):
    env = pmus.pretend(pmus.AMD, unprivileged.sonde.directory, compile, "ibs")
    env["LD_PRELOAD"] = str(unprivileged.adopt(compile("fake_pmu.c", "-O1 -shared -fPIC")))
    result = unprivileged.sonde("mem", "--", "true", env=env, status=None)
    assert "sampling of memory failed" not in result.stderr
    assert "name = ibs_op//" in unprivileged.sonde("report", "--header-only").stdout


@pytest.mark.parametrize("pipe", [False, True])
def test_what_perf_7_adds_is_known(sonde, pipe):
    made = specimens.started([Event()])
    made.features |= {32: made.pack("II", 17, 0), 33: made.pack("II", 62, 5), 34: made.pack("I", 128)}
    made.tool_record(85, bytes(64))
    made.tool_record(86, bytes(64))
    made.sample(7, specimens.APP, time=10)
    made.write(sonde.directory / "perf.data", pipe)
    assert "unknown" not in sonde("report").stderr
    assert "# e_machine : 62\n#   e_flags : 5\n# cacheline size: 128\n" in sonde("report", "--header-only").stdout
    assert re.findall(r"SCHEDSTAT_(\w+) events: +1\b", sonde("report", "--stats").stdout) == ["CPU", "DOMAIN"]


def test_perf_c2c_reads_a_recording(sonde, perf, compile):
    sonde("record", "-e", "minor-faults:u", "-c", 1, "-d", "-W", compile("busy.c"), 1)
    faults = json.loads(sonde("report", "--format", "json").stdout)["events"][0]["samples"]
    assert int(re.search(r"Total records +: +(\d+)", perf("c2c", "report", "--stdio").stdout)[1]) == faults > 0


def nodes(perf):
    return re.findall(r"# node(\d+) meminfo +: total = (\d+) kB, free = (\d+) kB\n# node\d+ cpu list : (.*)",
                      perf("report", "--header-only", "-I").stdout)


@needs_two_cpus
def test_files_name_the_nodes_and_the_kinds_of_core(sonde, perf, compile, tmp_path):
    system = tmp_path / "sys/devices/system"
    system.mkdir(parents=True)
    env = pmus.pretend(pmus.HYBRID, tmp_path, compile)
    sonde("record", "--all-user", "true", env=env)
    assert [(node, cpus) for node, _, _, cpus in nodes(perf)] == [("0", f"0-{os.cpu_count() - 1}")]
    for node, cpu in (0, 0), (2, 1):
        directory = system / f"node/node{node}"
        directory.mkdir(parents=True)
        (directory / "cpulist").write_text(f"{cpu}\n")
        (directory / "meminfo").write_text(f"Node {node} MemTotal:   {9000 + node} kB\nNode {node} MemFree:    70 kB\n")
    sonde("record", "--all-user", "true", env=env)
    assert nodes(perf) == [("0", "9000", "70", "0"), ("2", "9002", "70", "1")]
    header = perf("report", "--header-only", "-I").stdout
    assert "pmu mappings: cpu_atom = 10, cpu_core = 4" in header
    assert f"# cpu_atom cpu list : {pmus.CPUS[-1]}\n# cpu_core cpu list : {pmus.CPUS[0]}\n" in header
