"""What exists for the sake of perf's users, in the cases that tests/cli/perf_lines.txt does not reach."""
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from helpers import support
from helpers.pmus import CPUS, PLAIN, opened, pretend
from helpers.terminals import terminal

FAULTS = ("-e", "page-faults:u", "-c", "1")


@pytest.fixture(scope="module")
def app(compile):
    return compile("everyday.c", "-O1 -g -fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def recording(app, tmp_path_factory):
    directory = tmp_path_factory.mktemp("surface")
    support.sonde_in(directory)("record", *FAULTS, app)
    return directory / "perf.data"


def test_counts_go_to_stderr_only_under_the_name_perf(sonde, tmp_path):
    (tmp_path / "perf").symlink_to(support.SONDE)
    linked = support.Runner([tmp_path / "perf"], tmp_path, sonde.home)("stat", "-x,", "-e", "cs", "echo", "hello")
    own = sonde("stat", "-x,", "-e", "cs", "echo", "hello")
    assert linked.stdout == "hello\n" and ",cs" in linked.stderr
    assert own.stderr.endswith("hello\n") and ",cs" in own.stdout


def test_pipes_carry_the_recording_under_the_name_perf(sonde, app, tmp_path):
    (tmp_path / "perf").symlink_to(support.SONDE)
    done = support.Runner(["sh", "-c"], tmp_path, sonde.home)(f"./perf record -e faults -c 1 {app} | ./perf script")
    assert done.stdout.count(" heavy+") == 300 and not (tmp_path / "perf.data").exists()


@pytest.mark.parametrize("record, script, has_cpu", [
    ("", "", False), ("", "-F +pid", False), ("", "-F +cpu", True), ("--sample-cpu", "", True), ("-R", "", True)])
def test_script_has_perfs_columns_under_the_name_perf(sonde, tmp_path, record, script, has_cpu):
    """The recorded command's own -a is none of record's."""
    (tmp_path / "perf").symlink_to(support.SONDE)
    lines = support.Runner(["sh", "-c"], tmp_path, sonde.home)(
        f"./perf record {record} -e faults -c 1 true -a | ./perf script {script}").stdout.splitlines()
    assert {bool(re.fullmatch(r"\[\d+\]", line.split()[2])) for line in lines} == {has_cpu}


@pytest.mark.parametrize("event, timer", [("cycles", "cpu-clock"), ("cpu-cycles:upp", "cpu-clock:u")])
def test_cycles_fall_back_on_the_timer_only_under_the_name_perf(sonde, tmp_path, event, timer):
    if "no hardware counter" not in sonde("record", "-e", event, "true", status=None).stderr:
        pytest.skip("this machine counts cycles")
    (tmp_path / "perf").symlink_to(support.SONDE)
    perf = support.Runner([tmp_path / "perf"], sonde.directory, sonde.home)
    result = perf("record", "-o", "perf.data", "-e", f"{event},faults", "true")
    assert f"so {timer} is sampled instead" in result.stderr
    assert [name.removesuffix(":u") for name in sonde("evlist").stdout.split()] == ["cpu-clock", "faults"]
    assert "no hardware counter for instructions" in perf("record", "-e", "instructions", "true", status=1).stderr


def test_an_ordinary_user_gets_only_rows_on_stderr_under_the_name_perf(unprivileged):
    link = unprivileged.directory / "perf"
    link.symlink_to(Path(support.SONDE).name)
    perf = unprivileged.runner(link)
    rows = perf("stat", "-j", "-e", "task-clock,faults", "true").stderr.splitlines()
    assert [json.loads(row)["event"].removesuffix(":u") for row in rows] == ["task-clock", "faults"]
    assert "stat record is a command of perf" in perf("stat", "record", "true", status=2).stderr


def test_every_row_by_thread_starts_with_its_thread(unprivileged):
    """No kernel has that software event, and an ordinary user cannot count migrations."""
    rows = unprivileged.runner("sh")(
        "-c", "echo $$; ./sonde stat -x, --per-thread -i -p $$ --timeout 1 "
        "-e faults,software/config=999/,migrations,duration_time; :").stdout.splitlines()
    assert [row.split(",")[0] for row in rows[1:]] == [f"sh-{rows[0]}"] * 4


def test_hooks_surround_each_run_and_are_not_counted(sonde, app, tmp_path):
    shown = json.loads(sonde("stat", "-r", "2", "--table", "--format", "json", "-e", "page-faults", "--pre",
                             f"{app}; echo pre >>log", "--post", f"{app}; echo post >>log",
                             "sh", "-c", "echo run >>log").stdout)
    assert (tmp_path / "log").read_text().split() == ["pre", "run", "post"] * 2
    assert 0 < shown["events"][0]["value"] < 400
    assert sum(shown["run_times"]) / 2 == pytest.approx(shown["elapsed"], abs=1)


@pytest.mark.parametrize("flag, runs", [("--pre", 0), ("--post", 1)])
def test_failing_hook_ends_the_runs(sonde, flag, runs):
    done = sonde("stat", "-r", "3", flag, "exit 7", "echo", "once", status=7)
    assert done.stdout.split().count("once") == runs and f"{flag} ended with status 7" in done.stderr


def test_summary_is_the_sum_of_the_intervals(sonde, app):
    text = sonde("stat", "-I", "10", "--summary", "-x,", "-e", "faults", app).stdout
    rows = [line.strip().split(",") for line in text.splitlines()]
    assert rows[-1][0] == "summary" and int(rows[-1][1]) == sum(int(row[1]) for row in rows[:-1] if row[1].isdigit())


def test_control_stops_a_count_and_names_a_bad_command(sonde, tmp_path):
    os.mkfifo(tmp_path / "control")
    done = sonde("stat", "--control", "fifo:control", "-e", "cs",
                 "sh", "-c", "echo 'nap\nstop' >control; exec sleep 600")
    assert "ignored 'nap' from --control" in done.stderr and "time elapsed" in done.stdout


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("level, expected", [
    ("core", [("S10-D0-C2", 1), ("S10-D0-C11", 1)]), ("die", [("S10-D0", 2)]), ("socket", [("S10", 2)]),
    ("node", [("N0", 1), ("N3", 1)])])
def test_counts_add_up_by_topology(sonde, compile, tmp_path, level, expected):
    """The pretended PMU watches no whole CPU, and each of its counts is 1000 in a quarter of the time."""
    for cpu, core, node in (CPUS[0], 11, 3), (CPUS[1], 2, 0):
        directory = tmp_path / f"sys/devices/system/cpu/cpu{cpu}"
        (directory / f"node{node}").mkdir(parents=True)
        (directory / "topology").mkdir()
        for name, number in ("physical_package", 10), ("die", -1), ("core", core):
            (directory / f"topology/{name}_id").write_text(f"{number}\n")
    shown = json.loads(sonde("stat", "-C", f"{CPUS[0]},{CPUS[1]}", f"--per-{level}", "-e", "cycles,instructions",
                             "--format", "json", "true",
                             env=pretend(PLAIN, tmp_path, compile) | {"FAKE_PMU_SHARED": "1"}).stdout)
    assert [(row[level], row["cpus"], row["name"], row["value"]) for row in shown["events"]] == [
        (place, cpus, name, 4000 * cpus) for place, cpus in expected for name in ("cycles", "instructions")]


def test_no_target_is_the_machine_under_the_name_perf(sonde, compile, tmp_path):
    (tmp_path / "perf").symlink_to(support.SONDE)
    done = support.Runner([tmp_path / "perf"], tmp_path, sonde.home)(
        "stat", "-e", "cycles", "--timeout", "10", env=pretend(PLAIN, tmp_path, compile))
    assert "'system wide'" in done.stderr and {pid for _, _, pid, *_ in opened(tmp_path)} == {-1}


@pytest.mark.parametrize("words, complaint", [
    ("stat --per-core true", "--per-core takes whole CPUs"), ("stat --table true", "add -r"),
    ("stat -A --per-die true", "-A and --per-die exclude"), ("evlist -g -v", "only the names"),
    ("data", "data convert --to-json FILE"), ("data convert --to-ctf x", "does not support"),
    ("c2c", "record or report"), ("c2c report -c pid", "-c is an option of perf c2c report"),
    ("mem -t fetch record true", "--type takes"), ("annotate --tui", "needs a terminal"),
    ("report -T --format json", "-T adds to the text")])
def test_bad_usage_is_explained(sonde, words, complaint):
    assert complaint in sonde(*words.split(), status=2).stderr


def test_dsoff_is_the_offset_in_the_file(sonde, app, recording):
    symbols = subprocess.run(["nm", app], text=True, capture_output=True).stdout
    start = int(re.search(r"(\w+) t heavy", symbols)[1], 16)
    (line, count), = Counter(sonde("script", "-i", recording, "-S", "heavy", "-F", "ip,sym,symoff,dsoff")
                             .stdout.splitlines()).items()
    in_symbol, in_file = re.search(rf"heavy\+(\w+) \({app}\+(\w+)\)$", line).groups()
    assert count == 300 and int(in_file, 16) == start + int(in_symbol, 16)
    row = sonde("report", "-i", recording, "-v").stdout
    assert re.search(rf"everyday +{app} +{start:#x} +\[\.\] heavy", row)


def test_conversion_keeps_an_earlier_file(sonde, recording, tmp_path):
    (tmp_path / "out.json").write_text("earlier")
    assert "--force" in sonde("data", "convert", "-i", recording, "--to-json", "out.json", status=1).stderr
    assert (tmp_path / "out.json").read_text() == "earlier"
    before = recording.read_bytes()
    assert sonde("data", "convert", "-f", "-i", recording, "--to-json", recording, status=None).returncode
    assert recording.read_bytes() == before
    piped = sonde("data", "convert", "-i", "-", "--to-json", "-", input=before, text=False).stdout
    assert [sample["callchain"][0].get("symbol") for sample in json.loads(piped)["samples"]].count("light") == 100


def test_annotate_opens_the_tui_at_the_function(recording, tmp_path):
    with terminal(tmp_path, "annotate", "--tui", "-M", "intel", "-i", recording, "light") as opened_tui:
        opened_tui.wait("light")
        opened_tui.cursor(r"100\.00.*byte ptr")
        opened_tui.press("q", until=r"heavy[\s\S]*light")
        opened_tui.finish("q")


@pytest.mark.parametrize("flags", [(), ("-g", "-z"), ("--window", "60s")], ids=["plain", "unwound", "window"])
def test_build_ids_cgroups_and_thread_counts_are_recorded(sonde, perf, app, flags):
    sonde("record", *FAULTS, *flags, "--buildid-mmap", "--all-cgroups", "-s", "sh", "-c", f"{app}; :")
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", app], text=True))
    assert re.search(rf"<{build_id[1]}>\]: r-xp {app}", perf("script", "--show-mmap-events", "-F", "comm").stdout)
    cgroups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    cgroup = cgroups.get("perf_event", cgroups.get(""))
    for tool in sonde, perf:
        text = tool("report", "--stdio", "-n", "--no-children", "-g", "none", "--sort", "cgroup,sym", "-T").stdout
        assert re.search(rf" 300 +{re.escape(cgroup)} +\[\.\] heavy", text)
        shell, child = sorted(int(count) for count in re.findall(r"(?m)^ +\d+ +\d+ +(\d+)$", text))
        assert 400 < child < 600 and shell + child == len(support.records_of(sonde, "sample"))


@pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need privilege")
def test_namespaces_of_a_running_process_are_recorded(sonde, app):
    with support.Runner([app], sonde.directory, sonde.home).start("idle") as target:
        sonde("record", "--namespaces", "-p", target.pid, "true")
        record, = (found for found in support.records_of(sonde, "namespaces") if found["pid"] == target.pid)
        assert record["namespaces"][0]["inode"] == os.stat("/proc/self/ns/net").st_ino


def test_namespaces_are_refused_with_their_own_reason(unprivileged):
    assert "leave out --namespaces" in unprivileged.sonde("record", "--namespaces", "true", status=1).stderr


def test_waits_are_not_given_the_counts_of_their_timer(sonde):
    said = sonde("record", "--wall", "-s", "--buildid-mmap", "sleep", "0.01").stderr
    assert "-s counts nothing" in said and "newer sonde" not in said and not support.records_of(sonde, "read")


def test_memory_is_recorded_and_reported_in_two_steps(sonde, compile, app, tmp_path):
    machine = pretend({"software": {"type": 1}}, tmp_path, compile)
    sonde("c2c", "record", "-u", "--", "-F", "2000", "-k", "raw", "-o", "record", app, env=machine)
    assert re.search("2000, .*REGS_INTR.*exclude_kernel: 1.*clockid: 4", sonde("evlist", "-v", "-i", "record").stdout)
    assert "sink" in sonde("mem", "-i", "record", "report", "--stdio").stdout
    assert sonde("c2c", "report", "--stdio", "-i", "record").stdout == sonde("sharing", "-i", "record").stdout


@pytest.mark.parametrize("kind, code", [("load", 0x1cd), ("store", 0x82d0)])
def test_mem_record_takes_one_kind_of_access(sonde, compile, tmp_path, kind, code):
    machine = {"cpu": PLAIN["cpu"] | {"events/mem-stores": "event=0xd0,umask=0x82"}}
    sonde("mem", "-t", kind, "record", "sh", "-c", "exit 3", env=pretend(machine, tmp_path, compile), status=3)
    assert {config for _, config, *_ in opened(tmp_path)} == {code}
