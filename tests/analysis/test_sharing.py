"""`sharing` and `mem` on real programs."""
import json
import os
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from helpers import images, support

needs_two = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes two CPUs")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="physical addresses need privilege")

Worker = namedtuple("Worker", "pid tid address physical")
SOURCE = (support.PROGRAMS / "sharing.c").read_text().splitlines()
PLACE = (1 << 16) + 128
MILLISECONDS = 25
DECODED = ("--source", "decoded")
OBJECTS = {"file": "/counters", "posix": "/dev/shm/sonde-test-", "sysv": "/SYSV", "memfd": "/memfd:counters",
           "anonymous": "/dev/zero", "inherited": "/dev/zero"}


def workers_in(text):
    found = sorted(re.findall(r"^worker (\d) (\d+) (\d+) (\w+) (\w+)$", text, re.MULTILINE))
    return [Worker(*(int(number, 0) for number in numbers)) for _, *numbers in found]


def run_sharing(sonde, program, what, memory, flags=DECODED):
    result = sonde("sharing", "--format", "json", *flags, "--", program, what, memory, MILLISECONDS)
    return json.loads(result.stdout), workers_in(result.stderr), result.stderr


def counter_lines(answer):
    """The workers also tell each other their progress, which is real sharing."""
    return [line for line in answer["lines"]
            if any(access["symbol"] in ("push", "pop", "peek") for access in line["accesses"])]


def assert_counters(answer, workers, what):
    [line] = counter_lines(answer)
    assert line is answer["lines"][0]
    assert line["verdict"] == ("true-sharing" if what == "same" else "false-sharing")
    second = {"same": (8, True, "pop"), "adjacent": (16, True, "pop"), "reader": (16, False, "peek")}[what]
    assert {(access["pid"], access["tid"], int(access["addr"], 16), access["size"], access["offset"], access["write"],
             access["symbol"]) for access in line["accesses"]} == {
        (worker.pid, worker.tid, worker.address, 8, *wanted)
        for worker, wanted in zip(workers, [(8, True, "push"), second])}
    assert line["samples"] == sum(access["samples"] for access in line["accesses"])
    return line


@needs_two
@pytest.mark.parametrize("what", ["adjacent", "same", "reader"])
def test_threads_on_a_global(sonde, compile, what):
    program = compile("sharing.c")
    answer, workers, _ = run_sharing(sonde, program, what, "global")
    line = assert_counters(answer, workers, what)
    start = int(re.search(r"(\w+) b stats", images.run("nm", program))[1], 16)
    assert (answer["source"], line["object"], line["offset"], line["variable"]) == (
        "decoded", str(program), start, "stats")
    assert [(field["name"], field["offset"]) for field in line["fields"][:3]] == [
        ("stats.id", 0), ("stats.pushed", 8), ("stats.popped", 16)]
    pushing = next(access for access in line["accesses"] if access["symbol"] == "push")
    assert pushing["field"] == "stats.pushed" and SOURCE[pushing["line"] - 1].endswith("/* in push */")
    assert answer["samples"] == answer["addressed"] + sum(answer["dropped"].values())

    text = sonde("sharing").stdout
    drawn = {"adjacent": "........ WWWWWWWW", "same": "WWWWWWWW ........", "reader": "........ rrrrrrrr"}[what]
    assert re.search(rf"^ +{workers[1].tid} sharing +\.{{8}} {re.escape(drawn)}( \.{{8}}){{5}}$", text, re.MULTILINE)
    assert ("Padding will not help" if what == "same" else "Put stats.pushed and stats.popped on separate") in text


@needs_two
@pytest.mark.parametrize("user, memory, what", [  # any two of the three meet in each of their values
    (user, memory, ["adjacent", "same"][(row + column) % 2])
    for row, user in enumerate(["own", "unprivileged"]) for column, memory in enumerate(OBJECTS)])
@pytest.mark.many
def test_processes_on_shared_memory(sonde, unprivileged, compile, user, memory, what):
    program = compile("sharing.c")
    if user == "unprivileged":
        sonde, program = unprivileged.sonde, unprivileged.adopt(program)
    answer, workers, messages = run_sharing(sonde, program, what, memory)
    line = assert_counters(answer, workers, what)
    assert workers[0].pid != workers[1].pid
    assert (workers[0].address // 64 == workers[1].address // 64) == (memory == "inherited")
    assert OBJECTS[memory] in line["object"] and line["offset"] == PLACE
    if not workers[0].physical:
        assert "phys_addr" not in line and re.search("physical addresses.*root", messages)
        return
    assert {access["tid"]: int(access["phys_addr"], 16) for access in line["accesses"]} == {
        worker.tid: worker.physical for worker in workers}
    by_physical = json.loads(sonde("sharing", "--phys-data", "--format", "json").stdout)
    again = assert_counters(by_physical, workers, what)
    assert again["phys_addr"] == line["phys_addr"] and again["samples"] >= 0.9 * line["samples"]


@needs_two
@pytest.mark.parametrize("what, level", [("adjacent", "-O2"), ("same", "-O0")])
def test_increments_that_are_not_atomic(sonde, compile, what, level):
    answer, workers, _ = run_sharing(sonde, compile("sharing.c", f"{level} -g -DPLAIN"), what, "global")
    assert_counters(answer, workers, what)


def test_only_moved_mappings_get_a_record_of_the_recorder(sonde, perf, compile):
    def mappings(tool, memory):
        tool("record", "-o", "perf.data", "-e", "cpu-clock:u", "-d", "--", compile("sharing.c"), "same", memory, 10)
        records = [json.loads(line) for line in sonde("script", "--format", "jsonl").stdout.splitlines()]
        return Counter((record["path"], record["length"], record["prot"]) for record in records
                       if record["type"] == "mmap" and record["pid"] > 0 and record["path"] != "[stack]"
                       and record["prot"] != "---")

    assert mappings(sonde, "memfd") == mappings(perf, "memfd")
    assert mappings(sonde, "anonymous") - mappings(perf, "anonymous") == {("/dev/zero (deleted)", 1 << 17, "rw-"): 1}


def test_moved_memory_does_not_take_the_name_of_a_file_that_lay_there(sonde, compile, tmp_path):
    answer = json.loads(sonde("mem", *DECODED, "--format", "json", "--", compile("successor.c")).stdout)
    kinds = {symbol: {row["kind"] for row in answer["rows"] if row["symbol"] == symbol}
             for symbol in ("in_file", "in_successor", "in_file_again")}
    assert kinds["in_file"] == kinds["in_file_again"] == {"file"}
    assert kinds["in_successor"] and kinds["in_successor"] <= {"anonymous", "unknown"}


@needs_two
def test_unprivileged_threads_on_the_heap(unprivileged, compile):
    answer, workers, _ = run_sharing(unprivileged.sonde, unprivileged.adopt(compile("sharing.c")), "adjacent", "heap")
    line = assert_counters(answer, workers, "adjacent")
    assert line["object"] == "[heap]" and "aligned_alloc" in line["advice"]


@needs_two
@pytest.mark.parametrize("what, memory", [
    ("padded", "global"), ("padded", "memfd"), ("adjacent", "private"), ("same", "private"), ("read-only", "global"),
    ("read-only", "posix"), ("turns", "global"), ("turns", "file")])
@pytest.mark.many
def test_controls_report_nothing(sonde, compile, what, memory):
    answer, workers, _ = run_sharing(sonde, compile("sharing.c"), what, memory)
    assert counter_lines(answer) == []
    assert counter_lines(json.loads(sonde("sharing", "--phys-data", "--format", "json").stdout)) == []
    # And that is not for want of samples.
    rows = json.loads(sonde("mem", "-s", "tid,address", "--format", "json").stdout)["rows"]
    seen = {(row["tid"], int(row["addr"], 16)) for row in rows if row["samples"] >= 10}
    assert seen >= {(worker.tid, worker.address) for worker in workers}


@needs_two
def test_attaching_to_two_processes(sonde, compile, tmp_path):
    with support.Runner([compile("sharing.c")], tmp_path, sonde.home).start("adjacent", "sysv", 60_000) as target:
        children = ""
        while not children and target.poll() is None:
            children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().strip()
        for _ in range(20):
            answer = sonde("sharing", *DECODED, "-p", f"{target.pid},{children}", "--duration", 0.15,
                           "--format", "json")
            if lines := counter_lines(json.loads(answer.stdout)):
                break
    assert {(access["pid"], access["offset"]) for access in lines[0]["accesses"]} == {
        (target.pid, 8), (int(children), 16)}
    assert lines[0]["offset"] == PLACE


@needs_two
def test_watchpoints(sonde, compile):
    program = compile("sharing.c", "-O2 -g -no-pie -DBATCH=50")
    start = int(re.search(r"(\w+) b stats", images.run("nm", program))[1], 16)
    events = f"mem:{start + 8:#x}/8:w:u,mem:{start + 16:#x}/8:rw:u"
    answer, workers, _ = run_sharing(sonde, program, "reader", "global", ("--event", events))
    assert answer["source"] == "watchpoint"
    assert_counters(answer, workers, "reader")


@needs_two
@pytest.mark.alone
def test_java(sonde, tmp_path):
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, support.PROGRAMS / "Neighbours.java"],
                   check=True, timeout=support.TIMEOUT)

    def lines(what):
        answer = json.loads(sonde("sharing", *DECODED, "--format", "json", "--", "java", "-cp", tmp_path, "-Xbatch",
                                  "-XX:+UseSerialGC", "Neighbours", what).stdout)
        rows = json.loads(sonde("mem", "-s", "tid,symbol", "--format", "json").stdout)["rows"]
        assert len({row["tid"] for row in rows if row["symbol"].startswith("Neighbours.") and row["samples"] > 20}) == 2
        return [line for line in answer["lines"]
                if any("Neighbours.p" in str(access) or "Neighbours.add" in str(access) for access in line["accesses"])]

    def writers(line):
        return {(access["offset"], access["size"], access.get("inlined", access["symbol"]).split("(")[0])
                for access in line["accesses"] if access["write"] and "line" in access}

    adjacent = lines("adjacent")[0]
    left = min(writers(adjacent))[0]
    assert adjacent["verdict"] == "false-sharing" and "annotation.Contended" in adjacent["advice"]
    assert writers(adjacent) == {(left, 4, "Neighbours.push"), (left + 4, 4, "Neighbours.pop")}
    same = lines("same")[0]
    assert same["verdict"] == "true-sharing" and len({access["offset"] for access in same["accesses"]}) == 1
    assert lines("padded") == []


@pytest.mark.parametrize("flags, compiler", [
    ("-O2 -g", "gcc"), ("-O2 -gdwarf-4 -no-pie", "gcc"), ("-O2 -g -gsplit-dwarf", "gcc"),
    ("-O2 -g -fuse-ld=lld", "clang")])
def test_mem_names_each_kind_of_data(sonde, compile, tmp_path, flags, compiler):
    result = sonde("mem", *DECODED, "--format", "json", "--", compile("places.c", flags, compiler))
    thread = int(re.search(r"^thread (\d+)", result.stderr, re.MULTILINE)[1])
    top = {}
    for row in json.loads(result.stdout)["rows"]:
        top.setdefault(row["symbol"], row)

    def named(function, *keys):
        return tuple(top[function].get(key) for key in keys)

    assert named("in_data", "kind", "variable", "field") == ("global", "config", "config.limits.high")
    assert named("in_bss", "kind", "field") == ("global", "table[].hits")
    assert top["in_static"]["field"].endswith("calls.hits")
    assert named("in_heap", "kind", "object") == ("heap", "[heap]")
    assert named("in_large_heap", "kind") == named("in_moved_heap", "kind") == ("anonymous",)
    assert named("in_stack", "kind", "owner_tid") == ("stack", top["in_heap"]["owner_pid"])
    assert named("in_thread_stack", "kind", "owner_tid") == ("stack", thread)
    assert named("in_file", "object", "offset", "last_offset") == (str(tmp_path / "mapped"), 0x23040, 0x23040)
    if os.uname().machine == "x86_64":
        assert named("in_tls", "kind", "field") == ("thread-local", "own.hits")
    text = sonde("mem").stdout
    for words in "config.limits.high (places)", "mapped+0x23040", f"[stack] of thread {thread}", "[heap]":
        assert words in text


@needs_root
def test_physical_pages_and_nodes(sonde, perf, compile):
    result = sonde("mem", *DECODED, "-s", "tid,symbol,phys-page,node", "--format", "json", "--", compile("sharing.c"),
                   "same", "private", MILLISECONDS)
    rows = [row for row in json.loads(result.stdout)["rows"] if row["symbol"] in ("push", "pop") and "phys_page" in row]
    workers = workers_in(result.stderr)
    assert {row["tid"]: int(row["phys_page"], 16) for row in rows} == {
        worker.tid: worker.physical & ~0xfff for worker in workers}
    assert workers[0].physical != workers[1].physical
    system = Path("/sys/devices/system")
    if (system / "memory/block_size_bytes").exists():
        size = int((system / "memory/block_size_bytes").read_text(), 16)
        for row in rows:
            assert (system / f"node/node{row['node']}/memory{int(row['phys_page'], 16) // size}").exists()
        assert f"block size {size:#x}" in perf("report", "--header-only", "-I").stdout


def test_page_faults_agree_with_perf(sonde, perf, compile):
    answer = json.loads(sonde("mem", "--source", "faults", "-s", "address,phys-page,page-size", "--format", "json",
                              "--", compile("sharing.c"), "same", "file", 0).stdout)
    fields = "addr,phys_addr" if any("phys_page" in row for row in answer["rows"]) else "addr"
    theirs = [[int(word, 16) for word in line.split()] for line in perf("script", "-F", fields).stdout.splitlines()]
    assert answer["source"] == "faults" and answer["addressed"] == len(theirs) > 20
    assert {int(row["phys_page"], 16) for row in answer["rows"]
            if row.get("page_size") == 4096 and "phys_page" in row} <= {numbers[-1] & ~0xfff for numbers in theirs}
    ours = Counter()
    for row in answer["rows"]:
        ours[int(row["addr"], 16) % 4096] += row["samples"]
    assert ours == Counter(numbers[0] % 4096 for numbers in theirs)


def test_a_recording_by_perf_with_registers(sonde, perf, compile):
    perf("record", "-o", "perf.data", "-e", "cpu-clock:u", "--user-regs", "--", compile("places.c", "-O2 -g"))
    result = sonde("mem")
    assert "config.limits.high" in result.stdout and "table[].hits" in result.stdout
    assert "lacks the mappings of data" in result.stderr and "record with -d" in result.stderr


@pytest.mark.parametrize("command", ["mem", "sharing"])
@pytest.mark.parametrize("flags", [[], ["-d"]])
def test_a_plain_recording_gets_the_command_that_would_do(sonde, compile, command, flags):
    sonde("record", "-e", "cpu-clock:u", *flags, "true")
    cure = re.search(r"`sonde (record [^`]*) COMMAND`", sonde(command, status=1).stderr)[1]
    sonde(*cure.split(), compile("sharing.c"), "same", "global", 1)
    assert "Source: decoded" in sonde(command).stdout


@pytest.mark.parametrize("words, message", [
    (["mem", "-s", "colour"], "no sort key 'colour'"),
    (["mem", "recrod", "--", "true"], "put a command after --"),
    (["mem", "--source", "guess"], "unknown source 'guess'"),
    (["mem", "--duration", "1"], "there is no command"),
    (["mem", "--ldlat", "0", "--", "true"], "--ldlat takes"),
    (["sharing", "--line-size", "48"], "--line-size takes"),
    (["sharing", "--source", "watchpoint", "--", "true"], "--event mem:ADDRESS"),
])
def test_wrong_usage(sonde, words, message):
    assert message in sonde(*words, status=2).stderr
