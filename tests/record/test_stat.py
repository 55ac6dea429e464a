"""`sonde stat` and `sonde list`, with perf as the judge of counts, layouts and names."""
import json
import re
import signal
import statistics

import pytest

from helpers import perf_versions, pmus
from helpers.recorders import assert_one_error, crowd, needs_barred_kernel, needs_root
from helpers.support import Runner

WRITES = ("-e", "syscalls:sys_enter_write", "--filter", "fd > 2")


def counted(result):
    return json.loads(result.stdout)


def values(result):
    return {event["name"]: event.get("value") for event in counted(result)["events"]}


def shape(text):
    """A layout without its numbers and the amount of its spacing."""
    if perf_versions.is_later():
        text = re.sub(r'("metric-value" : )"([\d.]+)"', r"\1\2", text)
    return [re.sub(r"\d+", "0", " ".join(line.split())) for line in re.sub("[KM]/sec", "/sec", text).splitlines()
            if line.strip()]


@pytest.fixture
def fixed_crowd(compile):
    return compile("crowd.c", "-O2 -no-pie")


@needs_root
def test_exact_counts_agree_with_perf(sonde, perf, fixed_crowd):
    address = Runner([fixed_crowd], sonde.directory, sonde.home)(1, 1).stdout.split()[-1]
    flags = ["-x;", *WRITES, "-e", f"mem:{address}/8:w:u,sched:sched_process_fork", fixed_crowd, 7, 1]
    ours = [line.split(";")[:3] for line in sonde("stat", *flags).stdout.splitlines()]
    theirs = [line.split(";")[0] for line in perf("stat", *flags).stderr.splitlines() if ";" in line]
    assert [row[0] for row in ours] == theirs == ["10", "100", "7"]


def test_faults_agree_with_perf_and_follow_threads(sonde, perf, fixed_crowd):
    flags = ["-x,", "-e", "faults:u", fixed_crowd, 4, 1000]
    ours, theirs = sonde("stat", *flags).stdout, perf("stat", *flags).stderr
    assert int(ours.split(",")[0]) == pytest.approx(int(theirs.split(",")[0]), abs=20)
    assert int(ours.split(",")[0]) > 4000 > 200 > int(sonde("stat", "-i", *flags).stdout.split(",")[0])


@pytest.mark.once
@pytest.mark.parametrize("flags", ["", "-x,", "-x, -r 2", "-j", "-I 1000", "-I 1000 -x,", "-I 1000 -j"])
def test_layouts_are_those_of_perf(sonde, perf, flags):
    words = [*flags.split(), "-e", "task-clock:u,faults:u,software/config=99/u", "sleep", 0.01]
    assert shape(sonde("stat", *words).stdout) == shape(perf("stat", *words).stderr)


def test_times_and_status_are_the_commands(sonde, compile):
    result = counted(sonde("stat", "--format", "json", "-e", "task-clock,duration_time,user_time", "sh", "-c",
                           f"{compile('busy.c')} 100; exit 3", status=3))
    clock, duration, user = result["events"]
    assert 90 <= clock["value"] < 200 and clock["unit"] == "msec"
    assert duration["value"] == result["elapsed"] >= 100e6
    assert user["value"] == result["user_time"] > 50e6
    assert clock["metric"] == {"value": pytest.approx(clock["raw"] / result["elapsed"], rel=1e-3),
                               "unit": "CPUs utilized"}


@needs_root
def test_repeats_give_the_mean_and_its_error(sonde, tmp_path):
    # Each run forks once for each earlier one.
    script = "while read line; do /bin/true; done < runs; echo >> runs"
    (tmp_path / "runs").touch()
    result = counted(sonde("stat", "--format", "json", "-r", 4, "-e", "sched:sched_process_fork", "sh", "-c", script))
    assert result["runs"] == 4 and result["events"][0]["value"] == 1.5
    assert result["events"][0]["standard_error"] == pytest.approx(statistics.stdev(range(4)) / 2, rel=1e-5)


def test_intervals_add_up_and_can_be_limited(sonde, compile):
    lines = sonde("stat", "--format", "json", "-I", 20, "-e", "task-clock", compile("busy.c"), 150).stdout.splitlines()
    intervals = list(map(json.loads, lines))
    assert len(intervals) > 2 and sum(part["elapsed"] for part in intervals) == intervals[-1]["time"]
    assert 140 <= sum(part["events"][0].get("value", 0) for part in intervals) < 250
    assert sonde("stat", "-x,", "-I", 10, "--interval-count", 3, "-e", "cs", "sleep", 600).stdout.count("\n") == 3


def test_a_null_run_gives_only_the_time(sonde):
    result = counted(sonde("stat", "--format", "json", "-n", "sleep", 0.02))
    assert result["events"] == [] and result["elapsed"] > 20e6


def test_a_delay_and_a_signal(sonde):
    assert values(sonde("stat", "--format", "json", "-D", 60000, "-e", "faults:u", "true")) == {"faults:u": None}
    with sonde.start("stat", "-x,", "-e", "faults:u", "sh", "-c", "echo ready; exec sleep 600") as process:
        process.stderr.readline()
        process.terminate()
        assert int(sonde.finish(process, status=-signal.SIGTERM).stdout.split(",")[0]) > 0


@pytest.mark.parametrize("flags", [[], ["--per-thread"]])
def test_an_attach_counts_every_thread_under_a_low_limit(unprivileged, fixed_crowd, flags):
    sonde = unprivileged.sonde.under("prlimit", "--nofile=256:256")
    with crowd(unprivileged.runner(unprivileged.adopt(fixed_crowd)), 300, 10) as target:
        with sonde.start("stat", "--format", "json", "-e", "{faults,task-clock}:u", "-p", target.pid, *flags,
                         "sh", "-c", "echo ready; exec sleep 600") as process:
            process.stderr.readline()
            target.finish()
            rows = [row for row in counted(sonde.finish(process))["events"] if row["name"] == "faults"]
    assert 3000 <= sum(row["value"] for row in rows) < 3700
    assert len(rows) == (301 if flags else 1) and {row.get("comm") for row in rows} == {"crowd" if flags else None}


def test_a_shared_counter_is_scaled(sonde, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile) | {"FAKE_PMU_SHARED": "1"}
    text = sonde("stat", "-e", "cycles:u,instructions:u", "true", env=env).stdout
    assert re.search(r" 4000 +instructions:u +# +1.000 insn per cycle +\(25.00%\)", text)
    assert sonde("stat", "-x,", "--no-scale", "-e", "cycles:u", "true", env=env).stdout.startswith(
        "1000,,cycles:u,1000000,25.00,")


def test_time_on_another_kind_of_core_is_not_taken_for_sharing(sonde, compile, tmp_path):
    env = pmus.pretend(pmus.HYBRID, tmp_path, compile) | {"FAKE_PMU_SHARED": "1"}
    assert values(sonde("stat", "--format", "json", "-e", "cycles:u,cpu_core/branches/u", "true", env=env)) == {
        "cpu_atom/cycles/u": 2000, "cpu_core/cycles/u": 2000, "cpu_core/branches/u": 1000}


def test_uncore_events_count_on_their_cpu_in_their_unit(sonde, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile) | {"FAKE_PMU_SHARED": "1"}
    text = sonde("stat", "-x,", "--no-scale", "-e", "imc/reads/u", "true", env=env).stdout
    assert [line.split(",")[:3] for line in text.splitlines()] == [
        ["500.00", "MiB", f"uncore_imc_{number}/reads/u"] for number in (0, 1)]
    assert pmus.opened(tmp_path) == [(20, 4, -1, 0, 1), (21, 4, -1, 0, 1)]


@needs_barred_kernel
def test_an_ordinary_user_is_told_what_is_left_out(unprivileged):
    result = unprivileged.sonde("stat", "--format", "json", "true")
    assert values(result)["page-faults:u"] > 0 and "user space only" in result.stderr


@needs_barred_kernel
def test_an_ordinary_user_gets_the_context_switches_and_no_false_zero(unprivileged):
    naps = ("/usr/bin/python3", "-c", "import time; [time.sleep(0.001) for _ in range(200)]")
    counts = values(unprivileged.sonde("stat", "--format", "json", *naps))
    assert 200 <= counts["context-switches:u"] < 1000 and counts["cpu-migrations:u"] is None
    assert values(unprivileged.sonde("stat", "--format", "json", "-D", 1, *naps))["context-switches:u"] is None


def test_output_goes_where_it_is_told(sonde, tmp_path):
    for _ in range(2):
        assert sonde("stat", "-x,", "-e", "faults", "-o", "out", "--append", "echo", "hi").stdout == "hi\n"
    assert (tmp_path / "out").read_text().count(",faults") == 2
    assert "faults" in sonde("stat", "--log-fd", 2, "true").stderr


@pytest.mark.parametrize("flags, words", [
    ("", ["nothing to count"]), ("-I 0 true", ["-I"]), ("-x, -j true", ["exclude"]), ("-A true", ["-a or -C"]),
    ("--topdown true", ["option of perf stat"]), ("-e cylces true", ["did you mean cycles"]),
])
def test_bad_usage_is_explained(sonde, flags, words):
    assert_one_error(sonde("stat", *flags.split(), status=2), *words)


@needs_root
@pytest.mark.once
def test_list_has_the_events_of_perf_and_all_can_be_counted(sonde, perf):
    assert set(sonde("list", "--raw-dump", "tracepoint").stdout.split()) == \
        set(perf("list", "--raw-dump", "tracepoint").stdout.split())
    listed = counted(sonde("list", "--format", "json", "sw"))["events"]
    spellings = {name for event in listed for name in (event["name"], event.get("alias"))}
    assert spellings >= set(re.findall(r"^  ([\w-]+)(?: OR \w+)? +\[Software", perf("list", "sw").stdout, re.M))
    names = sonde("list", "--raw-dump", "hw", "sw", "cache").stdout.split()
    rows = counted(sonde("stat", "--format", "json", "-e", ",".join(names), "true"))["events"]
    assert len(rows) >= len(names) and all(row["supported"] for row in rows)


def test_list_shows_what_the_pmus_offer(sonde, compile, tmp_path):
    env = pmus.pretend(pmus.PLAIN, tmp_path, compile)
    text = sonde("list", "--details", "hw", "pmu", "cache", "form", env=env).stdout
    lines = [line.split() for line in text.splitlines()]
    assert ["cycles", "OR", "cpu-cycles", "[Hardware", "event]"] in lines
    assert lines[lines.index(["cpu/mem-loads/", "[Kernel", "PMU", "event]"]) + 1] == ["event=0xcd,umask=0x1,ldlat=3"]
    assert {"LLC-store-misses", "dTLB-prefetches", "uncore_imc_1/event=N/", "rNNN"} <= {line[0] for line in lines}
    assert sonde("list", "--raw-dump", "uncore*", env=env).stdout.split() == [
        "uncore_imc_0/reads/", "uncore_imc_1/reads/"]


@needs_root
def test_list_names_the_fields_of_a_tracepoint(sonde):
    assert "pid_t prev_pid; " in sonde("list", "--details", "sched_switch").stdout
