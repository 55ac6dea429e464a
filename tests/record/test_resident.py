"""resident-growth and resident-kept, which --heap records where it sees no allocations. The judge is the kernel's own
count of each process's anonymous memory, which tests/programs/resident.c reads around each of its ways to grow."""
import collections
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import hotspot, support

MIB = 1 << 20
OWN_HEAP = support.PROGRAMS / "own_heap"
WAYS = ("first", "second", "huge", "zero_page", "read_file", "rewrite", "shared", "system_call", "populate", "churn",
        "forks", "give_back")
# The faults between two samples can go to the stack before or after their own.
SLACK = 2 * MIB


@pytest.fixture(scope="module")
def static(compile):
    return compile("resident.c", "-O2 -g -static")


def risen(output):
    """By way, the bytes by which the kernel's count rose."""
    sums = collections.Counter()
    for name, size in re.findall(r"^(\w+) (-?\d+)$", output, re.M):
        sums[name] += int(size)
    return sums


def events(sonde, *flags):
    """By event, the bytes under each function, and under None all of them."""
    result = collections.defaultdict(collections.Counter)
    for event in json.loads(sonde("report", "--format", "json", "--sort", "symbol", *flags).stdout)["events"]:
        if event["name"].startswith("resident-"):
            assert event["unit"] == "bytes"
            result[event["name"]].update({row["symbol"]: row["total_period"] for row in event["rows"]})
            result[event["name"]][None] = event["period"]
    return result


def assert_agrees(found, expected):
    assert {way: found[way] for way in WAYS} == pytest.approx({way: expected[way] for way in WAYS}, abs=SLACK)
    assert found[None] == pytest.approx(expected.total(), abs=MIB / 2)


def unseen(result):
    match = re.search(r"at least ([\d.]+) MB became resident without a page fault", result.stderr)
    return float(match[1]) * 1e6 if match else 0


def test_a_static_program_is_named_and_grows_as_the_kernel_counts(unprivileged, static):
    """Loads map the zero page or a file's, and the stores after a fork find their pages mapped."""
    sonde = unprivileged.sonde
    result = sonde("record", "--heap", unprivileged.adopt(static), "first=24", "second=12", "huge=8", "zero_page=16",
                   "rewrite=4", "read_file=16", "rewrite=6", "second=8", "forks=8", "rewrite=8")
    assert "resident is linked statically" in result.stderr and "resident-growth shows" in result.stderr
    assert not unseen(result)
    expected = risen(result.stdout)
    assert expected.total() == pytest.approx(62 * MIB, abs=MIB)
    found = events(sonde)
    assert_agrees(found["resident-growth"], expected)
    assert_agrees(found["resident-kept"], expected)
    assert "linked statically" in sonde("report", "--stdio").stderr


def record_running(sonde, program, before, during):
    """Returns the result of a recording that begins after the first ways, and ends while the program still runs."""
    with support.Runner([program], sonde.directory, sonde.home).start(
            *before, "wait", *during, "wait", stdin=subprocess.PIPE) as process:
        assert [process.stdout.readline() for _ in (*before, "wait")][-1] == "waiting\n"
        ends = process.stdin.fileno(), process.stdout.fileno()
        # The command starts once the events run, and ends the recording once the program is waiting again.
        return sonde("record", "--heap", "-p", process.pid, "--", "sh", "-c",
                     f"echo > /dev/fd/{ends[0]}; head -n {len(during) + 1} /dev/fd/{ends[1]}", pass_fds=ends)


@pytest.mark.parametrize("ends", [False, pytest.param(True, marks=pytest.mark.long)])
def test_memory_that_is_given_back_grows_again_and_is_not_kept(sonde, static, ends):
    """`second` takes over the addresses of `churn`, and nothing touches those of `first` again."""
    ways = "churn=20", "second=12", "first=16", "give_back=16"
    if ends:
        # Without random addresses, the stack is at the very end of the address space, where pagemap is short.
        sonde.under("setarch", "-R")("record", "--heap", static, *ways, "sleep=2000")
    else:
        record_running(sonde, static, (), ways)
    found = events(sonde)
    assert_agrees(found["resident-growth"], collections.Counter(churn=20 * MIB, second=12 * MIB, first=16 * MIB))
    assert_agrees(found["resident-kept"], collections.Counter(second=12 * MIB))


@pytest.mark.once
def test_memory_that_is_freed_just_before_the_exit_is_still_kept(sonde, static):
    result = sonde("record", "--heap", static, "first=16", "sleep=200", "give_back=16")
    assert not unseen(result)
    assert_agrees(events(sonde)["resident-kept"], collections.Counter(first=16 * MIB))


@pytest.mark.once
def test_what_no_fault_shows_is_counted(unprivileged, static):
    result = unprivileged.sonde("record", "--heap", unprivileged.adopt(static), "first=8", "populate=12",
                                "system_call=16", "shared=20", "sleep=500")
    found = events(unprivileged.sonde)["resident-growth"]
    assert found["first"] == pytest.approx(8 * MIB, abs=SLACK) and not found["populate"] and not found["shared"]
    assert unseen(result) + found[None] == pytest.approx(36 * MIB, abs=SLACK)
    assert ("system calls" in result.stderr) == (found["system_call"] == 0)
    assert float(re.search(r"([\d.]+) MB of shared memory", result.stderr)[1]) == pytest.approx(21, abs=1)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to sample the kernel")
@pytest.mark.once
def test_faults_inside_a_system_call_go_to_its_caller(sonde, static):
    result = sonde("record", "--heap", static, "system_call=16", "first=8")
    assert_agrees(events(sonde)["resident-growth"], risen(result.stdout))


def test_lost_faults_are_counted_as_faults(sonde, static):
    """The recorder is stopped while the program touches far more than its ring buffers can tell of."""
    with sonde.start("record", "--heap", "-m", "512K", static, "first=4", "wait", "second=28", "wait", "sleep=300",
                     "first=1", stdin=subprocess.PIPE) as recorder:
        assert [recorder.stdout.readline() for _ in range(2)][1] == "waiting\n"
        support.stop(recorder)
        os.write(recorder.stdin.fileno(), b"\n")
        assert [recorder.stdout.readline() for _ in range(2)][1] == "waiting\n"
        recorder.send_signal(signal.SIGCONT)
        result = sonde.finish(recorder, input="\n")
    lost = float(re.search(r"([\d.]+)% of the page faults were lost", result.stderr)[1])
    assert events(sonde)["resident-growth"][None] == pytest.approx(33 * MIB * (1 - lost / 100), abs=SLACK)
    assert "without sonde's library" not in result.stderr


def test_a_running_process_has_only_what_came_after_sonde(sonde, compile):
    result = record_running(sonde, compile("resident.c", "-O2 -g"), ["first=16"],
                            ["forks=16", "rewrite=16", "second=12"])
    assert "running already" in result.stderr
    assert_agrees(events(sonde)["resident-growth"], risen(result.stdout))
    assert risen(result.stdout)["second"] == pytest.approx(12 * MIB, abs=MIB)


REMAPPER = """
import mmap, subprocess, sys
native = subprocess.Popen([sys.argv[1], *["wait", "first=1"] * 16, "wait"], stdin=-1, stdout=-1, bufsize=0)
native.stdout.readline()
print(flush=True)
input()
for _ in range(16):
    with mmap.mmap(-1, 1 << 20, mmap.MAP_PRIVATE) as memory:
        memory[::mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)
    with mmap.mmap(-1, 1 << 20, mmap.MAP_SHARED):
        native.stdin.write(b"\\n")
        while native.stdout.readline() != b"waiting\\n":
            pass
print(flush=True)
input()
"""


@pytest.mark.once
def test_a_runtimes_faults_go_by_the_mappings_of_their_time_beside_a_native_process(sonde, static):
    """Shared memory takes the place of each private block, and then the other process has faults."""
    with support.Runner([sys.executable], sonde.directory, sonde.home).start(
            "-c", REMAPPER, static, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        ends = process.stdin.fileno(), process.stdout.fileno()
        sonde("record", "--heap", "-p", process.pid, "--", "sh", "-c",
              f"sleep 0.2; echo > /dev/fd/{ends[0]}; head -n 1 /dev/fd/{ends[1]}", pass_fds=ends)
    assert events(sonde)["resident-growth"][None] == pytest.approx(32 * MIB, abs=SLACK)


@pytest.mark.once
def test_a_static_program_is_seen_behind_a_script(sonde, static):
    result = sonde("record", "--heap", "sh", "-c", f"{static} first=12; true")
    assert "resident is linked statically" in result.stderr
    assert_agrees(events(sonde)["resident-growth"], risen(result.stdout))
    summary = sonde("report", "--summary").stdout
    assert "Made resident by page faults: 12." in summary and "Allocated" not in summary


@pytest.mark.once
def test_a_program_with_the_library_has_no_page_faults_and_no_warning(sonde, compile):
    result = sonde("record", "--heap", "sh", "-c", f"{compile('resident.c', '-O2 -g')} first=12; true")
    assert "resident" not in result.stderr and not events(sonde)["resident-growth"][None]


@pytest.mark.once
def test_a_program_that_lost_the_library_is_named(sonde, compile):
    result = sonde("record", "--heap", "env", "-i", compile("resident.c", "-O2 -g"), "first=12")
    assert "resident ran without sonde's library" in result.stderr
    assert events(sonde)["resident-growth"]["first"] == pytest.approx(12 * MIB, abs=SLACK)


def own_heap_command(runtime, directory):
    if not shutil.which(runtime):
        pytest.skip(f"needs {runtime}")
    if runtime == "go":
        support.Runner(["go"], directory, directory)("build", "-o", "keep", OWN_HEAP / "keep.go")
    if runtime == "java":
        support.Runner([hotspot.tool(hotspot.DEBIAN, "javac")], directory, directory)("-d", ".", OWN_HEAP / "Keep.java")
    return {"go": "./keep", "node": f"node {OWN_HEAP}/keep.js",
            "java": "java -Xmn400m -Xmx1g -XX:+UseSerialGC Keep"}[runtime]


@pytest.mark.long
@pytest.mark.parametrize("runtime, name", [("go", "Go"), ("node", "Node.js"), ("java", "HotSpot")])
def test_a_runtime_with_its_own_heap_is_named_and_has_its_functions(sonde, runtime, name):
    result = sonde("record", "--heap", "sh", "-c", own_heap_command(runtime, sonde.directory) + "; true")
    assert f"runs {name}, which has a heap of its own" in result.stderr
    kept = events(sonde, "--frames", "own")["resident-kept"]
    large, small = (sum(size for symbol, size in kept.items() if symbol and function in symbol) / MIB
                    for function in ("keepLarge", "keepSmall"))
    assert 88 < large < 112 and 26 < small < 48


@pytest.mark.skipif(os.geteuid() != 0, reason="makes a set-user-id program")
@pytest.mark.once
def test_a_program_that_changes_its_user_is_explained(sonde, unprivileged, static):
    program = unprivileged.adopt(static)
    Path(program).chmod(0o4755)
    result = sonde("record", "--heap", program, "first=1")
    assert "resident changes its privileges, so --heap sees neither" in result.stderr
