"""The targets beyond one's own processes, in a guest with two CPUs: -a, -C, -u and -G, for record and stat."""
import collections
import re

import pytest

import guest
import support
from test_record import attrs, symbols
from test_record_events import attrs_that_perf_opens, comparable, samples

pytestmark = pytest.mark.once

# Two loads that were there before: `first` is root's, on CPU 0 and in a cgroup; `second` is nobody's, on CPU 1.
LOADS = """echo +pids > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box /sys/fs/cgroup/idle
sh -c 'echo $$ > /sys/fs/cgroup/box/cgroup.procs; exec taskset 1 first 900000' > one &
su nobody -c 'exec taskset 2 /usr/local/bin/second 900000' > two &
until [ -s one -a -s two ]; do sleep 0.1; done"""
TARGETS = {"all": "-a", "cpu": "-C 1", "user": "-u nobody", "cgroup": "-a -G box"}
FLAGS = "-e cpu-clock -F 200 -N"
WRITES = "-e syscalls:sys_enter_write --filter 'count == 7' -x, "
SEVEN_BYTES = "taskset 2 dd if=/dev/zero of=/dev/null bs=7 count=50 status=none"


@pytest.fixture(scope="module")
def booted(compile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.X86_64, cpus=2).install(support.SONDE, "perf")
    for name in "first", "second":
        machine.files[f"/usr/local/bin/{name}"] = compile("busy.c", f"-O2 -DBURN={name}")
    steps = {"loads": LOADS}
    for name, target in TARGETS.items():
        steps[name] = f"sonde record {FLAGS} {target} -o {name} --duration 0.3"
        steps[f"perf-{name}"] = f"perf record --no-bpf-event --synth=no -B -vv {FLAGS} {target} -o /tmp/p true"
    steps |= {
        "writes": f"sonde stat {WRITES} -a -A {SEVEN_BYTES}",
        "perf-writes": f"perf stat {WRITES} -a -A {SEVEN_BYTES}",
        "cgroups": "sonde stat -x, -e cpu-clock,cpu-clock -G box,idle --duration 0.2",
        "user-count": "sonde stat -x, -e task-clock -u nobody --per-thread --duration 0.2",
        "no-cgroup": "sonde record -G nowhere true",
        "denied": "echo 2 > /proc/sys/kernel/perf_event_paranoid; su nobody -c '/usr/local/bin/sonde stat -a true'",
        "barred": "echo 3 > /proc/sys/kernel/perf_event_paranoid; "
                  "su nobody -c '/usr/local/bin/sonde record -o /tmp/barred -u nobody true'",
    }
    return folder / "out", machine.steps(steps, folder, timeout=60)


@pytest.mark.parametrize("name, loads", [("all", {"first", "second"}), ("cpu", {"second"}), ("user", {"second"}),
                                         ("cgroup", {"first"})])
def test_a_target_has_its_loads_and_the_attrs_of_perf(booted, sonde, perf, name, loads):
    out, done = booted
    assert done[name].returncode == 0, done[name].stderr
    found = samples(sonde, out / name)
    comms = collections.Counter(sample.get("comm") for sample in found)
    assert {load for load in ("first", "second") if comms[load]} == loads
    assert all(sample["dso"] == f"/usr/local/bin/{sample['comm']}" or re.search(r"libc|^\[", sample["dso"])
               for sample in found if sample.get("comm") in loads)
    assert symbols(perf, out / name).total() == len(found)

    # perf leaves tasks and mappings to the sampled event in some of these cases, and sonde to a dummy.
    def sampling(attr):
        return {key: value for key, value in comparable(attr).items()
                if key not in ("mmap", "mmap2", "comm", "comm_exec", "task", "ksymbol")}

    assert sampling(attrs(perf, out / name)[0][1]) == sampling(attrs_that_perf_opens(done[f"perf-{name}"])[0])


def rows(text):
    return [line.split(",") for line in text.splitlines()]


def test_counts_by_cpu_agree_with_perf(booted):
    done = booted[1]
    ours, theirs = rows(done["writes"].stdout), rows(done["perf-writes"].stderr)
    assert [row[:4] for row in ours] == [row[:4] for row in theirs]
    assert [row[:2] for row in ours] == [["CPU0", "0"], ["CPU1", "50"]]


def test_counts_by_cgroup_and_user(booted):
    done = booted[1]
    box, idle = rows(done["cgroups"].stdout)
    assert float(box[0]) > 10 and box[3] == "box" and (idle[0], idle[3]) == ("<not counted>", "idle")
    [thread] = rows(done["user-count"].stdout)
    assert thread[0].startswith("second-") and float(thread[1]) > 10


def test_refusals_have_their_cure(booted):
    done = booted[1]
    assert "cannot open the cgroup /sys/fs/cgroup/nowhere" in done["no-cgroup"].stderr
    assert "on whole CPUs" in done["denied"].stderr and "perf_event_paranoid=0" in done["denied"].stderr
    assert "paranoid is 3" in done["barred"].stderr and "perf_event_paranoid=2" in done["barred"].stderr
