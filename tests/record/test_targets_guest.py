"""What takes a machine of its own, a guest with two CPUs: -a, -C, -u and -G, top, sudo, and other paranoid levels."""
import collections
import json
import re

import pytest

from helpers import guest, support
from helpers.recorders import attrs, attrs_that_perf_opens, comparable, samples, symbols

pytestmark = [pytest.mark.once, pytest.mark.long]

# Two loads that were there before: `first` is root's, on CPU 0 and in a cgroup; `second` is nobody's, on CPU 1.
LOADS = """echo +pids > /sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box /sys/fs/cgroup/idle
sh -c 'echo $$ > /sys/fs/cgroup/box/cgroup.procs; exec taskset 1 first 900000' > one & echo $! > loads
su nobody -c 'exec taskset 2 /usr/local/bin/second 900000' > two & echo $! >> loads
until [ -s one -a -s two ]; do sleep 0.1; done
kill -STOP $(cat loads)"""
# The emulator is spared the loads while nothing looks at them.
LOADED = "kill -CONT $(cat loads); trap 'kill -STOP $(cat loads)' EXIT; {}".format
# perf would spend most of the guest's time on kernel symbols, which its attrs do not depend on.
WITHOUT_KALLSYMS = "mount --bind /dev/null /proc/kallsyms; trap 'umount /proc/kallsyms' EXIT; {}".format
TARGETS = {"all": "-a", "cpu": "-C 1", "user": "-u nobody", "cgroup": "-a -G box"}
FLAGS = "-e cpu-clock:u -F 200 -N"
WRITES = "-e syscalls:sys_enter_write --filter 'count == 7' -x, "
SEVEN_BYTES = "taskset 2 dd if=/dev/zero of=/dev/null bs=7 count=50 status=none"

NOBODY = "su nobody -c 'PATH=/usr/local/bin:/bin; cd /tmp; {}'".format
# `dd` starts only after a table has shown a load that was there before.
TOP = """sonde top -z -d 1 -F 100 -E 8 -s comm,dso,sym >tables & top=$!
until grep -q '] second' tables; do sleep 0.5; done; kill -STOP $(cat loads)
dd if=/dev/zero of=/dev/null bs=1M & late=$!
until grep -Eq 'dd .*k] [a-z_]{4}' tables; do sleep 0.5; done
kill $late $top; wait $top; cat tables"""
# As under `sudo -E`, and then as in a service.
SUDO = """rm -rf /root/.debug; mkdir /tmp/home; chown nobody /tmp/home; cp /usr/local/bin/fixed_work /tmp/app
export HOME=/tmp/home
sonde record -e cpu-clock:u -F 200 -o /tmp/sudo /tmp/app
sonde buildid-cache --add /usr/local/bin/second; rm /tmp/app
ls -A /tmp/home >left; unset HOME; sonde report -i /tmp/sudo --stdio; sonde buildid-cache --list"""
# Follows doctor's advice to the letter, until it has none left for the kernel.
CURES = f"""umount /sys/kernel/tracing; sysctl -q kernel.kptr_restrict=2 kernel.perf_event_max_sample_rate=1000
sonde doctor --format json >doctor-root
sudo() {{ "$@"; }}; id() {{ echo 65534; }}
for round in 0 1 2; do
    {NOBODY("sonde doctor --format json")} >doctor-$round || true
    grep -o '"cure": "sudo [sm][^"]*' doctor-$round | cut -c10- | awk '!seen[$0]++' >cures
    . ./cures >&2
done"""
CURED = "sonde record -q -a -N -F 100 -e cpu-clock,sched:sched_switch -o cured sleep 0.1"


@pytest.fixture(scope="module")
def booted(compile, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.X86_64, cpus=2).install(support.SONDE, "perf")
    machine.install(compile("waiter.c", "-O2 -g -pthread"), compile("fixed_work.c"))
    for name in "first", "second":
        machine.files[f"/usr/local/bin/{name}"] = compile("busy.c", f"-O2 -DBURN={name}")
    steps = {"loads": LOADS}
    for name, target in TARGETS.items():
        steps[name] = LOADED(f"sonde record {FLAGS} {target} -o {name} --duration 0.6")
        steps[f"perf-{name}"] = WITHOUT_KALLSYMS(
            f"perf record --no-bpf-event --synth=no -B -vv {FLAGS} {target} -o /tmp/p true")
    steps |= {
        "writes": f"sonde stat {WRITES} -a -A {SEVEN_BYTES}",
        "perf-writes": f"perf stat {WRITES} -a -A {SEVEN_BYTES}",
        "cgroups": LOADED("sonde stat -x, -e cpu-clock,cpu-clock -G box,idle --duration 0.2"),
        "user-count": LOADED("sonde stat -x, -e task-clock -u nobody --per-thread --duration 0.2"),
        "no-cgroup": "sonde record -G nowhere true",
        "top": LOADED(TOP),
        "rest": "kill -KILL $(cat loads)",
        "waits": "sonde record -a --off-cpu -e cpu-clock:u -F 50 -N -o waits -- waiter 3 60",
        "sudo": SUDO,
        "denied": "sysctl -q kernel.perf_event_paranoid=2; " + NOBODY("sonde stat -a true; sonde top --duration 1"),
        "own": NOBODY("sonde record -F 200 -o own fixed_work; sonde report -i own --stdio"),
        "barred": "sysctl -q kernel.perf_event_paranoid=3; " + NOBODY("sonde record -o barred true"),
        "cures": CURES,
        "cured": NOBODY(CURED) + "; cp /tmp/cured .",
    }
    return directory / "out", machine.steps(steps, directory, timeout=200)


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
    assert "on whole CPUs" in done["denied"].stderr and done["denied"].stderr.count("perf_event_paranoid=0") == 2
    assert "paranoid is 3" in done["barred"].stderr and "perf_event_paranoid=2" in done["barred"].stderr


def output(done, name):
    assert done[name].returncode == 0, done[name].stderr
    return done[name].stdout


def test_without_a_target_top_watches_the_machine(booted):
    tables = output(booted[1], "top")
    late = re.search(r"dd +\[kernel.kallsyms\] +\[k\] [a-z_]{4}", tables)
    assert "s of the whole machine" in tables and late, tables
    assert re.search(r"second +second +\[\.\] second", tables[:late.start()]), tables


def test_waits_on_the_whole_machine(booted, sonde):
    out, done = booted
    napped, queued = map(int, output(done, "waits").split())
    event = json.loads(sonde("report", "-i", out / "waits", "--format", "json", "--sort", "comm").stdout)["events"][0]
    waited = {row["comm"]: row["self_period"] for row in event["rows"]}
    # The lock's holder sleeps for as long as the other thread waits for it.
    assert event["name"] == "offcpu-time" and waited["waiter"] == pytest.approx(napped + 2 * queued, rel=0.3)
    assert not [comm for comm in waited if comm.startswith("swapper")]


def test_root_keeps_its_copies_out_of_another_users_home(booted):
    out, done = booted
    assert "[.] toil" in output(done, "sudo") and "/usr/local/bin/second" in output(done, "sudo")
    assert (out / "left").read_text() == ""


def test_level_two_gives_an_ordinary_user_a_profile(booted):
    assert "cpu-clock:u" in output(booted[1], "own") and "[.] toil" in output(booted[1], "own")


def test_doctors_cures_work(booted, sonde):
    out, done = booted

    def off(name):
        checks = json.loads((out / f"doctor-{name}").read_text())["checks"]
        return {check["name"] for check in checks if check["state"] == "off"} - {"debug_info", "symbol_server"}

    output(done, "cures")
    assert off("root") == {"kernel_symbols", "sample_rate"}
    assert {"sampling", "kernel_symbols", "sample_rate"} <= off(0)
    assert off(1) == {"system_wide", "tracepoints"}
    assert off(2) == set()
    assert not output(done, "cured") and not done["cured"].stderr
    assert "sched:sched_switch" in {sample["event"] for sample in samples(sonde, out / "cured")}
