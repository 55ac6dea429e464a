"""A recording names JIT code by itself: without the files, out of a container, through a pipe and after a kill."""
import bisect
import contextlib
import itertools
import json
import os
import platform
import re
import shutil
import signal
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from helpers import guest, support
from helpers.profiles import assert_three_to_one, self_samples
from helpers.support import wait_until

pytestmark = [pytest.mark.costly,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="the test JIT emits x86-64")]
JAVA_MAP = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs namespaces or another user")


@pytest.fixture
def jit(compile):
    return compile("reusing_jit.c")


def remove_files(directory, pid):
    for path in [*directory.glob("jit-*.dump"), Path(f"/tmp/perf-{int(pid)}.map")]:
        path.unlink(missing_ok=True)


def check(sonde, *flags):
    """Returns the warnings."""
    result = sonde("report", "--format", "json", *flags)
    counts = self_samples(result.stdout)
    assert_three_to_one(counts)
    assert "decoy" not in counts
    return result.stderr


@contextlib.contextmanager
def running(jit, directory, *words):
    """Yields the process and its pid, once its files are open."""
    with support.Runner([jit], directory, directory / "home").start(*words, stdin=-1) as process:
        pid = int(process.stdout.readline())
        try:
            yield process, pid
        finally:
            remove_files(directory, pid)


def tell(process):
    process.stdin.write("\n")
    process.stdin.flush()


@pytest.mark.threads
@pytest.mark.parametrize("words", ["dump", "map", "dump buffered unlink", "dump broken map unlink", "dump fork"])
def test_the_files_are_not_needed(sonde, jit, words):
    remove_files(sonde.directory, sonde("record", jit, *words.split()).stdout)
    assert "gone" not in check(sonde)


def test_a_map_written_before_the_recorder_is_ready_is_stored(sonde, compile):
    """The recorder asks for its priority once the command runs. strace holds it up there, and not the command."""
    slow = sonde.under("strace", "-o", "trace", "-e", "trace=getpriority", "-e", "inject=getpriority:delay_enter=200ms",
                       "-E", "ASAN_OPTIONS=detect_leaks=0")
    remove_files(sonde.directory, slow("record", compile("tiny_jit.c"), "map", "", "", "\n").stdout)
    assert "DELAYED" in (sonde.directory / "trace").read_text()
    hottest = self_samples(sonde("report", "--format", "json").stdout).most_common(2)
    assert [name for name, _ in hottest] == ["static int heavy(int, long) [tier 2]", "light  of day"]


def test_a_maps_code_is_read_from_the_process_and_perf_is_not_disturbed(sonde, perf, jit):
    remove_files(sonde.directory, sonde("record", jit, "map").stdout)
    assert re.search(r"dec +%rdi", sonde("annotate", "--stdio", "heavy").stdout)
    samples = self_samples(sonde("report", "--format", "json").stdout).total()
    assert len(perf("script", "-G", "-F", "ip").stdout.splitlines()) == samples
    sonde("inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    assert_three_to_one(Counter(perf("script", "-i", "injected.data", "-G", "-F", "ip,sym").stdout.split()[1::2]))


@as_root
@pytest.mark.parametrize("words", ["dump buffered", "map", "dump fork"])
def test_a_container_leaves_nothing_behind(sonde, jit, words):
    shutil.copy(jit, sonde.directory)
    script = f"mount -t tmpfs none /tmp; cp ./{jit.name} /tmp; cd /tmp; exec ./{jit.name} {words}"
    assert sonde("record", "unshare", "--pid", "--mount", "--fork", "sh", "-ec", script).stdout == "1\n"
    check(sonde)


@as_root
@pytest.mark.long
def test_a_map_that_is_written_as_a_container_ends(sonde):
    script = f"mount -t tmpfs none /tmp; cd /tmp; cat >Ratio.java; javac Ratio.java; exec java {JAVA_MAP} Ratio"
    sonde("record", "--jit=off", "unshare", "--pid", "--mount-proc", "--fork", "sh", "-ec", script,
          input=(support.PROGRAMS / "Ratio.java").read_text())
    assert_three_to_one(self_samples(sonde("report", "--format", "json").stdout), coverage=0.1)


@pytest.mark.parametrize("words", ["rewrite", "rewrite replace"])
def test_snapshots_in_a_map_are_all_kept_but_leave_doubt(sonde, jit, words):
    sonde("record", jit, "map", "unlink", *words.split())
    result = sonde("report", "--format", "json")
    counts = self_samples(result.stdout)
    assert min(counts["heavy"], counts["light"]) > 100 and "ambiguous" in result.stderr


@pytest.mark.threads
def test_a_pipe_waits_for_the_dump(sonde, jit):
    with sonde.start("record", "-o", "-", jit, "dump", "buffered", "unlink") as recorder:
        assert_three_to_one(self_samples(sonde("report", "-i", "-", "--format", "json", stdin=recorder.stdout).stdout))


@pytest.mark.parametrize("words", ["frameless", "frameless map"])
def test_stacks_cross_code_whose_dump_has_not_come(sonde, jit, words):
    sonde("record", "--call-graph", "auto", jit, "dump", "buffered", "unlink", *words.split())
    lines = map(json.loads, sonde("script", "--format", "jsonl").stdout.splitlines())
    stacks = Counter(tuple(frame["symbol"] for frame in line["stack"][:3]) for line in lines
                     if line.get("symbol") == "heavy")
    assert stacks["heavy", "run", "main"] >= max(300, 0.99 * stacks.total()), stacks


@pytest.mark.parametrize("words", ["dump", "dump buffered map"])
def test_a_killed_recorder_has_stored_the_names(sonde, jit, words):
    with sonde.start("record", jit, "unlink", "linger", *words.split(), stdin=-1) as recorder:
        recorder.stdout.readline(), recorder.stdout.readline()
        time.sleep(1)
        recorder.kill()
        recorder.wait()
        check(sonde)


def test_what_a_runtime_writes_after_the_recorders_death_is_read_from_disk(sonde, jit):
    with sonde.start("record", jit, "dump", "buffered", "linger", stdin=-1) as recorder:
        dump = sonde.directory / f"jit-{int(recorder.stdout.readline())}.dump"
        recorder.stdout.readline()
        time.sleep(1)
        recorder.kill()
        tell(recorder)
        wait_until(lambda: dump.stat().st_size)
    check(sonde)


def test_what_a_runtime_writes_when_interrupted_is_stored(sonde):
    script = "function heavy(n) { while (n--); } process.on('SIGTERM', () => process.exit()); let turns = 0;" \
        "setInterval(() => { heavy(1e7); if (++turns === 20) console.log(process.pid); }, 1)"
    with sonde.start("record", "node", "--perf-prof", "-e", script) as recorder:
        pid = recorder.stdout.readline()
        recorder.send_signal(signal.SIGTERM)
        sonde.finish(recorder, status=None)
    remove_files(sonde.directory, pid)
    [(name, _)] = self_samples(sonde("report", "--format", "json").stdout).most_common(1)
    assert "heavy" in name


@pytest.mark.parametrize("words", ["dump", "map", "dump flag counter", "dump flag"])
def test_attaching_finds_the_code_that_was_there(sonde, jit, words):
    with running(jit, sonde.directory, "wait", *words.split()) as (process, pid):
        with sonde.start("record", "-p", pid) as recorder:
            wait_until(lambda: (sonde.directory / "perf.data").exists() and
                       str(pid).encode() + (b".dump\0" if "dump" in words else b".map\0") in
                       (sonde.directory / "perf.data").read_bytes().partition(b"sonde\0\0\0\x0a")[2])
            tell(process)
            sonde.finish(recorder)
    check(sonde)


@pytest.mark.parametrize("clock, words, is_false", [
    ("mono", "flag counter", False), ("mono", "flag", True), ("mono", "counter", True),
    ("real", "", False), ("boot", "flag counter", False)])
def test_any_two_clocks_are_related(sonde, jit, clock, words, is_false):
    sonde("record", "-k", clock, jit, "dump", "unlink", *words.split())
    warnings = check(sonde)
    assert ("says that it is stamped" in warnings) == is_false and "address alone" not in warnings


def test_reuse_in_a_recording_by_perf_without_k(sonde, perf, jit):
    perf("record", "-o", "perf.data", jit, "dump")
    assert "-k mono" in check(sonde)


@pytest.mark.long
def test_counter_stamps_in_a_guest(sonde, jit):
    """Its kernel offers TIME_CONV, which most virtual machines do not."""
    machine = guest.Guest(guest.X86_64).install(support.SONDE, "perf", jit)
    out = machine.run(f"perf record --no-bpf-event -e cpu-clock -o by-perf {jit.name} dump flag counter\n"
                      f"sonde record -o by-sonde {jit.name} dump flag counter unlink", {}, sonde.directory)
    assert re.search(r"TIME_CONV events: +1", sonde("report", "--stats", "-i", out / "by-perf").stdout)
    for name in "by-perf", "by-sonde":
        result = sonde("script", "--format", "jsonl", "-i", out / name)
        samples = [line for line in map(json.loads, result.stdout.splitlines())
                   if re.search(r"\.(dump|map)$", line.get("dso", ""))]
        # An emulator on a busy machine skews shares, so the judge is that names change only where the JIT rested.
        turns = [list(turn) for _, turn in itertools.groupby(samples, lambda sample: sample["symbol"])]
        assert [turn[0]["symbol"] for turn in turns] == ["heavy", "light"] * 3
        assert all(later[0]["time"] - earlier[-1]["time"] >= 40e6 for earlier, later in itertools.pairwise(turns))
        assert "matched by address" not in result.stderr


def plant_then_run(sonde, jit, command):
    """Records a JIT that announces nothing, after `command` has made its map. Returns both commands' results."""
    recorded = sonde("record", "setarch", "-R", "sh", "-ec", f"map=/tmp/perf-$$.map; {command}; exec {jit}", timeout=30)
    try:
        return recorded, sonde("report", "--format", "json", timeout=30)
    finally:
        remove_files(sonde.directory, recorded.stdout)


COVER_ALL = "echo 1000 7fffffff0000 planted"


@pytest.mark.parametrize("command, complaint", [
    ("mkfifo $map", "not a regular file"),
    (f"{COVER_ALL} >$map; touch -d yesterday $map", "before process"),
    pytest.param(f"{COVER_ALL} >other; chown 4242 other; mv other $map", "belongs to user 4242", marks=as_root),
], ids=["fifo", "stale", "stranger's"])
def test_a_map_that_is_not_the_processs_own_is_refused(sonde, jit, command, complaint):
    _, report = plant_then_run(sonde, jit, command)
    assert "planted" not in self_samples(report.stdout)
    assert complaint in report.stderr


def test_the_same_map_is_used_if_it_is(sonde, jit):
    _, report = plant_then_run(sonde, jit, f"{COVER_ALL} >$map")
    assert self_samples(report.stdout)["planted"] > 500


@as_root
def test_root_records_another_users_files(sonde, unprivileged, jit):
    words = [*unprivileged.prefix, unprivileged.adopt(jit), "dump", "broken", "map", "unlink"]
    sonde("record", "-o", sonde.directory / "perf.data", *words, cwd=unprivileged.directory)
    check(sonde)


@pytest.mark.parametrize("words", ["dump broken map unlink", "dump nameless"])
def test_an_ordinary_user_records_their_own(unprivileged, jit, words):
    unprivileged.sonde("record", unprivileged.adopt(jit), *words.split())
    check(unprivileged.sonde)


@pytest.mark.once
@pytest.mark.long
def test_twenty_thousand_v8_functions_that_reuse_addresses(sonde):
    flags = "--expose-gc --always-sparkplug --no-opt --no-compilation-cache --perf-prof --perf-basic-prof".split()
    *runs, pid = sonde("record", "-F", 8000, "node", *flags, support.PROGRAMS / "churn.js").stdout.splitlines()
    remove_files(sonde.directory, pid)
    starts, verdicts, tenants = list(map(int, runs)), Counter(), defaultdict(set)
    for sample in map(json.loads, sonde("script", "--format", "jsonl", "-G").stdout.splitlines()):
        if sample["type"] != "sample" or not re.search(r"\.(dump|map)$", sample.get("dso", "")):
            continue
        if match := re.search(r"churn(\d+)|^\[unknown\]", sample["symbol"]):
            verdicts[match[1] == str(bisect.bisect(starts, sample["time"]) - 1)] += 1
            tenants[int(sample["ip"], 16) >> 8].add(match[1])
    assert len(starts) == 20000 and sum(map(len, tenants.values())) > 2 * len(tenants)
    assert verdicts[True] >= max(1000, 0.999 * verdicts.total()), verdicts
