"""The events of `sonde record`, and what their samples hold. perf judges the attrs and reads the files."""
import collections
import os
import re
import signal

import pytest

from helpers import pmus
from helpers.recorders import (assert_one_error, assert_same_attrs, attrs, needs_root, samples, symbols,
                               wait_for_samples, written)
from helpers.support import wait_until

needs_two_cpus = pytest.mark.skipif(len(pmus.CPUS) < 2, reason="needs two CPUs")


@needs_root
@pytest.mark.once
@pytest.mark.parametrize("flags", [
    "-e {cpu-clock,faults:k}:u -e cs,task-clock:DI",
    "-e {cpu-clock,faults}:S -i",
    "-e software/config=2,period=7,name=mine/u,cpu-clock/freq=99,call-graph=fp,max-stack=5/",
    "-e mem:0x1000,mem:0x2000/8:w,mem:0x3000:x:u",
    "-e sched:sched_process_exe? -e syscalls:sys_enter_write --filter fd==1",
    "-e faults -d --phys-data --data-page-size --code-page-size -W",
    "-e cpu-clock -I --user-regs=ax,sp --switch-events",
    "-e cpu-clock -D 1",
    "-e cycles:pu,r1a8,LLC-load-misses:k",
    "-e cpu/event=0x1c2,umask=3,edge,cmask=2/p,cpu/mem-loads/u,cpu/needy,umask=2/,cpu/r0x1a8/",
    "-e cycles:P -b",
    "-e cycles -j any_call,u",
    "-e cycles --call-graph lbr",
])
def test_attrs_are_those_of_perf(sonde, perf, compile, tmp_path, flags):
    if "sched:" in flags:
        perf("list", "sched:*")  # mounts tracefs, which perf would not find under SYSFS_PATH
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile) if re.search("cycles|cpu/", flags) else None
    assert_same_attrs(sonde, perf, *flags.split(), "true", env=env)


def test_a_term_overrides_the_listed_event_wherever_it_stands(sonde, perf, compile, tmp_path):
    sonde("record", "-e", "cpu/ldlat=30,mem-loads/u", "true", env=pmus.pretend(pmus.PLAIN, tmp_path, compile))
    assert attrs(perf)[0][1]["config1"] == "0x1e"


def test_precision_falls_back_with_a_warning(sonde, perf, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile)
    assert "has precision 1 here, not 3" in sonde("record", "-e", "cycles:uppp", "true", env=env).stderr
    assert attrs(perf)[0][1]["precise_ip"] == "1"
    assert "precision" not in sonde("record", "--all-user", "true", env=env).stderr
    assert [(name, attr["precise_ip"]) for name, attr in attrs(perf)] == [("cycles", "1")]


def test_a_group_that_is_too_large_is_split_only_if_weak(sonde, perf, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile)
    assert_one_error(sonde("record", "-e", "{r1,r2,r3,r4,r5}:u", "true", env=env, status=1), "r4 does not fit", ":W")
    sonde("record", "-e", "{r1,r2,r3,r4,r5}:uW", "true", env=env)
    assert perf("evlist", "-g", "-i", "perf.data").stdout.split() == ["{r1,r2,r3}", "{r4,r5}"]


@needs_two_cpus
def test_each_kind_of_core_gets_its_own_events_on_its_own_cpus(sonde, perf, compile, tmp_path):
    env = pmus.pretend(pmus.HYBRID, tmp_path, compile)
    sonde("record", "-e", "{instructions,r3c,cs}:u,cpu_atom/mem-loads/u", compile("busy.c"), 100, env=env)
    core, atom = pmus.CPUS[0], pmus.CPUS[-1]
    assert [(kind, config, cpu, leads) for kind, config, _, cpu, leads in pmus.opened(tmp_path)] == [
        (0, 10 << 32 | 1, atom, 1), (10, 0x3c, atom, 0), (0, 4 << 32 | 1, core, 1), (4, 0x3c, core, 0),
        (10, 0x1cd, atom, 1)]
    assert [name for name, _ in attrs(perf)] == [
        "cpu_atom/instructions/", "cpu_atom/r3c/", "cs", "cpu_core/instructions/", "cpu_core/r3c/", "cs",
        "cpu_atom/mem-loads/u", "dummy:u"]
    assert symbols(perf).most_common(1)[0][0] == "burn"


@pytest.mark.parametrize("event, words", [
    ("cpu/umask=0x100/", ["bad value '0x100' for umask", "0xff"]),
    ("cpu/umsk=1/", ["unknown term 'umsk'", "cmask, edge, event, ldlat, umask"]),
    ("cpu/needy/", ["needs a value for umask"]),
    ("cpu/event=1", ["no end"]),
    ("gpu/event=1/", ["unknown PMU or event 'gpu'", "cpu software uncore_imc_0"]),
    ("cycles/period=0/", ["bad value '0' for period"]),
    ("{cycles,faults", ["bad group"]),
    ("{cycles,{faults}}", ["bad group"]),
    ("{cycles}u", ["bad group"]),
    ("cycles}", ["bad group"]),
    ("mem:main", ["bad breakpoint"]),
    ("mem:0x1000/9", ["bad breakpoint"]),
    ("duration_time", ["sonde stat"]),
])
def test_bad_events_are_explained(sonde, compile, tmp_path, event, words):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile)
    assert_one_error(sonde("record", "-e", event, "true", env=env, status=2), *words)


@pytest.mark.parametrize("flags, status, words", [
    ("--filter a==1 -e cs", 2, ["must follow"]),
    ("-e cs --filter a==1", 2, ["--filter cannot hold for cs"]),
    ("--intr-regs=xx", 2, ["unknown register 'xx'", " sp"]),
    ("-j sideways", 2, ["unknown kind of branch", "any_call"]),
    ("-z99", 2, ["compression level"]),
    ("-e cpu-clock -b", 1, ["cannot record branches"]),
    ("-e mem:0x1001/8:w", 1, ["cannot set the breakpoint", "divide"]),
    ("-e " + ",".join(f"mem:{0x1000 * n}" for n in range(1, 20)), 1, ["only a few"]),
    pytest.param("-e sched:nothing", 2, ["no such tracepoint"], marks=needs_root),
    pytest.param("-e sched:sched_switch --filter colour==1", 1, ["refuses the filter"], marks=needs_root),
])
def test_bad_flags_are_explained(sonde, tmp_path, flags, status, words):
    assert_one_error(sonde("record", *flags.split(), "touch", "ran", status=status), *words)
    assert not (tmp_path / "ran").exists()


@needs_root
@pytest.mark.parametrize("output", ["file", "pipe", "compressed pipe"])
def test_a_filtered_tracepoint_has_every_hit_with_its_fields(sonde, perf, compile, output):
    flags = ["-e", "syscalls:sys_enter_write", "--filter", "fd > 2 && count > 7 && count < 10",
             compile("crowd.c"), 1, 1]
    if output == "file":
        sonde("record", *flags)
    source = {"input": sonde("record", "-o", "-", *["-z"] * ("compressed" in output), *flags, text=False).stdout} \
        if output != "file" else {}
    for reader in sonde, perf:
        text = reader("script", "-i", "-" if source else "perf.data", text=False, **source).stdout
        assert re.findall(rb"syscalls:sys_enter_write: .*count(?:=|: 0x0*)(\w+)", text) == [b"8", b"9"]


@needs_root
def test_tracepoints_need_no_mount_and_survive_a_kill(sonde, compile, tmp_path):
    hide = "mount -t tmpfs none /sys/kernel/tracing && mount -t tmpfs none /sys/kernel/debug && exec \"$@\""
    hidden = sonde.under("unshare", "-m", "sh", "-c", hide, "sh")
    with hidden.start("record", "-e", "sched:sched_process_exec,cpu-clock", compile("busy.c"), 9000) as process:
        wait_for_samples(tmp_path / "perf.data")
        os.kill(process.pid, signal.SIGKILL)
    assert re.search(r"sched:sched_process_exec: .*filename=\S+/busy", sonde("script").stdout)


@needs_root
def test_samples_hold_registers_and_data_addresses(sonde, compile):
    sonde("record", "-e", "minor-faults:u", "-c", 1, "-d", "--phys-data", "-I", compile("crowd.c"), 1, 50)
    touches = [sample for sample in samples(sonde) if sample["symbol"] == "touch" and sample["tid"] != sample["pid"]]
    first = int(touches[0]["addr"], 16)
    assert [int(sample["addr"], 16) for sample in touches] == [first + 4096 * page for page in range(50)]
    assert len({sample["phys_addr"] for sample in touches} - {"0x0"}) == 50
    assert all(sample["ip"] in sample["iregs"].values() for sample in touches)


def test_a_leader_reads_its_members(sonde, perf, compile):
    sonde("record", "-e", "{cpu-clock,task-clock}:Su", "--call-graph", "auto", compile("busy.c"), 100)
    lines = perf("script", "-i", "perf.data", "-G", "-F", "event,period").stdout.splitlines()
    sums = collections.Counter()
    for period, event in map(str.split, lines):
        sums[event] += int(period)
    assert sums["task-clock:"] == pytest.approx(sums["cpu-clock:"], rel=0.1)
    assert sums["cpu-clock:"] > 80e6


def test_compression_keeps_every_sample(sonde, perf, compile, tmp_path):
    count = written(sonde("record", "-e", "cpu-clock", "-z", "--call-graph", "dwarf", compile("busy.c"), 150))
    assert symbols(perf).total() == len(samples(sonde)) == count > 300
    assert (tmp_path / "perf.data").stat().st_size < count * 16384 / 10
    assert "warning" not in sonde("report", "--stdio").stderr


def test_a_killed_compressed_recording_can_be_read(sonde, perf, compile, tmp_path):
    with sonde.start("record", "-e", "cpu-clock", "-z5", compile("busy.c"), 9000) as process:
        wait_until(lambda: (tmp_path / "perf.data").exists() and len(samples(sonde)) > 50)
        os.kill(process.pid, signal.SIGKILL)
    assert symbols(perf).total() == len(samples(sonde))


@needs_root
def test_a_pattern_stands_for_the_tracepoints_that_it_does_in_perf(sonde, perf):
    sonde("record", "-e", "sch*:sched_process_e*", "true")
    names = [name for name, _ in attrs(perf)]
    assert names == sorted(perf("list", "--raw-dump", "sched:sched_process_e*").stdout.split()) and len(names) > 1
