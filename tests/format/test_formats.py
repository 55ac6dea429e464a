"""Every form of perf.data gives the same samples. Files are constructed from the layouts, or made by perf."""
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter

import pytest

from devkit.perfdata import (BASIC, BRANCH_CALL_STACK, CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED, Event, Flag,
                             Read, Record, Recording, Sample, Stored)
from helpers import perf_versions, profiles, specimens
from helpers.specimens import APP, KERNEL_TEXT


def run_on(sonde, source, *command):
    """`source` is a path, or bytes for standard input."""
    piped = isinstance(source, bytes)
    return sonde(*command, "-i", "-" if piped else source, input=source if piped else None, text=False)


def listed(sonde, source, *types):
    lines = run_on(sonde, source, "script", "--format", "jsonl").stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["type"] in types]


def samples(sonde, source):
    return listed(sonde, source, "sample")


def report(sonde, source):
    return json.loads(run_on(sonde, source, "report", "--format", "json").stdout)


def warnings(sonde, source):
    return run_on(sonde, source, "report", "--format", "json").stderr.decode()


def results(sonde, source):
    """All that must not depend on a recording's form."""
    records = listed(sonde, source, "sample", "mmap", "comm", "fork", "exit", "switch", "lost")
    assert any(record["type"] == "sample" for record in records)
    return records, report(sonde, source)


def stacks(records):
    return [[int(frame["ip"], 16) for frame in record["stack"]] for record in records]


def totals(sonde, source):
    return {event["name"]: (event["samples"], event["period"]) for event in report(sonde, source)["events"]}


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "perf.data").write_bytes(data)
        return tmp_path / "perf.data"
    return write


FORMS = {
    "file": lambda recording: recording.as_file(),
    "file of a 32-bit producer": lambda recording: recording.as_file(word_bits=32),
    "old magic": lambda recording: b"PERFFILE" + recording.as_file()[8:],
    "pipe": lambda recording: recording.as_pipe(),
    "zstd": lambda recording: recording.compress().as_file(),
    "zstd, records across frames": lambda recording: recording.compress(plain_size=101).as_file(),
    "zstd, frames across records": lambda recording: recording.compress(payload_size=13).as_file(),
    "zstd 83": lambda recording: recording.compress(Record.COMPRESSED2, 101, 13).as_file(),
    "zstd 83 in a pipe": lambda recording: recording.compress(Record.COMPRESSED2, 101, 13).as_pipe(),
}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", FORMS)
def test_forms_and_byte_orders_agree(sonde, save, form, order):
    wanted = results(sonde, save(specimens.rich().as_file()))
    data = FORMS[form](specimens.rich(order=order))
    assert results(sonde, save(data)) == wanted
    assert results(sonde, data) == wanted
    assert "offset" not in warnings(sonde, data)


def test_big_endian_fields_have_their_values(sonde, save):
    path = save(specimens.rich(order=">").as_file())
    sample = samples(sonde, path)[0]
    assert {key: sample[key] for key in ("pid", "tid", "cpu", "weight", "ins_lat", "uregs", "iregs")} == {
        "pid": 7, "tid": 8, "cpu": 3, "weight": 150, "ins_lat": 2, "uregs": {"ax": "0x1122334455667788", "di": "0x7"},
        "iregs": {"bx": "0xabc"}}
    assert [(branch["mispredicted"], branch["cycles"]) for branch in sample["branches"]] == [(True, 513), (False, 2)]


@pytest.mark.parametrize("order", "<>")
def test_attr_flags(sonde, save, order):
    # precise_ip is one field of two bits, so its high bit comes first where bits are laid from the top.
    two = Flag.PRECISE_FIRST if order == ">" else Flag.PRECISE_SECOND
    event = Event(flags=Flag.EXCLUDE_KERNEL | two | Flag.SAMPLE_ID_ALL | Flag.BUILD_ID | Flag.DEFER_CALLCHAIN)
    header = sonde("report", "--header-only", "-i", save(Recording([event], order).as_file())).stdout
    assert ("PERIOD, exclude_kernel = 1, precise_ip = 2, sample_id_all = 1, build_id = 1, defer_callchain = 1, "
            "clockid = 1\n") in header


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("size", [64, 72, 80, 96, 104, 112, 120, 136, 144, 152, 1024])
def test_attrs_of_any_size(sonde, save, size, order):
    wanted = samples(sonde, specimens.plain().as_pipe())
    recording = specimens.plain(attr_size=size, order=order)
    assert len(wanted) == 30
    assert samples(sonde, save(recording.as_file())) == samples(sonde, recording.as_pipe()) == wanted


@pytest.mark.parametrize("identity", [Sample.IDENTIFIER, Sample.ID])
def test_events_with_different_layouts(sonde, save, identity):
    # Sample.ID lies after these fields, so only IDENTIFIER lets them differ.
    early = Sample.ADDR | Sample.CPU if identity == Sample.IDENTIFIER else 0
    common = identity | Sample.IP | Sample.TID | Sample.TIME
    recording = specimens.started([Event("lean", sample_type=common, period=5),
                                   Event("full", sample_type=common | early | Sample.PERIOD | Sample.CALLCHAIN)])
    recording.sample(7, APP + 1, time=30, event=0)
    recording.sample(7, APP + 2, time=10, event=1, period=9, callchain=[CONTEXT_USER, APP + 2, APP + 3])
    recording.comm(7, "renamed", time=20, event=1)
    path = save(recording.as_file())
    assert [(sample["event"], sample["comm"], sample["ip"]) for sample in samples(sonde, path)] == [
        ("full", "app", "0x400002"), ("lean", "renamed", "0x400001")]
    assert totals(sonde, path) == {"lean": (1, 5), "full": (1, 9)}


def test_a_group_sample_counts_for_each_counter_that_moved(sonde, save):
    layout = {"sample_type": BASIC | Sample.ID | Sample.READ, "read_format": Read.ID | Read.GROUP}
    recording = specimens.started([Event("leader", **layout), Event("member", config=2, **layout)])
    recording.group(0, 2)
    for moment, counts in enumerate([(100, 5), (250, 5), (300, 12)], 10):
        recording.sample(7, APP, time=moment, read=counts)
    path = save(recording.as_file())
    assert totals(sonde, path) == {"leader": (3, 300), "member": (2, 12)}
    assert [[counter["value"] for counter in sample["read"]] for sample in samples(sonde, path)] == [
        [100, 5], [250, 5], [300, 12]]


def test_group_periods_are_perfs(sonde, perf, compile):
    perf("record", "-o", "perf.data", "-e", "{cpu-clock,page-faults,task-clock}:S", compile("busy.c"), "100")
    wanted = {}
    for period, name in re.findall(r"(\d+) +(\S+):", perf("script", "-F", "period,event").stdout):
        count, total = wanted.get(name, (0, 0))
        wanted[name] = count + 1, total + int(period)
    assert len(wanted) == 3
    assert totals(sonde, "perf.data") == wanted


def test_build_ids_in_mappings_tell_two_builds_apart(sonde, perf, compile, tmp_path):
    program = tmp_path / "busy"
    program.write_bytes(compile("busy.c").read_bytes())
    program.chmod(0o755)
    perf("record", "-o", "perf.data", "--buildid-mmap", "-e", "cpu-clock:u", program, "100")
    assert all("build_id" in mapping and "inode" not in mapping for mapping in listed(sonde, "perf.data", "mmap")
               if mapping["path"] == str(program))
    assert Counter(sample["symbol"] for sample in samples(sonde, "perf.data")).most_common(1)[0][0] == "burn"
    program.write_bytes(compile("busy.c", "-O2 -DBURN=impostor").read_bytes())
    assert {sample.get("unnamed") for sample in samples(sonde, "perf.data") if sample["dso"] == str(program)} == {
        "binary-changed"}


def deferring(order="<"):
    event = Event(sample_type=BASIC | Sample.CALLCHAIN)
    event.flags |= Flag.DEFER_CALLCHAIN | Flag.DEFER_OUTPUT
    return specimens.started([event], order=order)


def defer(recording, cookie, time, tid=7):
    recording.sample(7, KERNEL_TEXT, time=time, tid=tid,
                     callchain=[CONTEXT_KERNEL, KERNEL_TEXT, CONTEXT_USER_DEFERRED, cookie])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", ["file", "pipe", "zstd"])
def test_deferred_callchains(sonde, save, form, order):
    recording = deferring(order)
    defer(recording, 1, time=10)
    defer(recording, 1, time=11)
    defer(recording, 1, time=12, tid=8)
    defer(recording, 99, time=13, tid=9)
    recording.deferred_callchain(7, 1, [APP + 8, APP + 9], time=14, tid=8)
    recording.deferred_callchain(7, 1, [APP + 1, APP + 2], time=15)
    path = save(FORMS[form](recording))
    assert stacks(samples(sonde, path)) == [[KERNEL_TEXT, APP + 1, APP + 2]] * 2 + [
        [KERNEL_TEXT, APP + 8, APP + 9], [KERNEL_TEXT]]
    [event] = report(sonde, path)["events"]
    assert sum(row["total_samples"] for row in event["rows"] if row["dso"] == "app") == 3


def test_a_deferred_callchain_that_comes_many_batches_later(sonde):
    recording = deferring()
    defer(recording, 1, time=10)
    defer(recording, 2, time=11, tid=8)
    for moment in range(20, 320):
        recording.sample(9, KERNEL_TEXT, time=moment)
        recording.tool_record(Record.FINISHED_INIT, bytes(60000))
        recording.round()
    recording.deferred_callchain(7, 1, [APP + 1], time=400)
    found = samples(sonde, recording.as_pipe())
    assert len(found) == 302
    assert stacks(found[:2]) == [[KERNEL_TEXT, APP + 1], [KERNEL_TEXT]]
    [event] = report(sonde, recording.as_pipe())["events"]
    assert [row["total_samples"] for row in event["rows"] if row["dso"] == "app"] == [1]


def test_lbr_call_stacks_are_perfs(sonde, perf, save):
    recording = specimens.started([Event(sample_type=BASIC | Sample.CALLCHAIN | Sample.BRANCH_STACK,
                                         branch_sample_type=BRANCH_CALL_STACK | 1)])
    calls = [(APP + 0x210, APP + 0x300, False, 0), (APP + 0x110, APP + 0x200, False, 0)]
    recording.sample(7, APP + 0x310, time=10, callchain=[CONTEXT_USER, APP + 0x310], branches=calls)
    recording.sample(7, KERNEL_TEXT, time=11, callchain=[CONTEXT_KERNEL, KERNEL_TEXT, CONTEXT_USER, APP + 0x310],
                     branches=calls)
    path = save(recording.as_file())
    assert stacks(samples(sonde, path)) == [[APP + 0x310, APP + 0x210, APP + 0x110],
                                            [KERNEL_TEXT, APP + 0x310, APP + 0x210, APP + 0x110]]
    assert sonde("script", "--no-mend", "-F", "ip").stdout.split() == perf_versions.script(perf, "-F", "ip").split()


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_unknown_records_and_features_are_skipped_and_counted(sonde, save, form):
    recording = specimens.plain()
    wanted = results(sonde, recording.as_pipe())
    for position, type in ((3, 40), (9, 120), (20, 70000)):
        recording.records.insert(position, recording.framed(type, b"\xff" * 40))
    recording.features |= {45: b"new", 200: b"newer"}
    path = save(FORMS[form](recording))
    assert results(sonde, path) == wanted
    assert "skipped 3 unknown records and 2 unknown feature sections from" in warnings(sonde, path)


def test_a_warning_names_only_what_was_skipped(sonde, save):
    recording = specimens.plain()
    recording.features |= {45: b"new"}
    assert "skipped 1 unknown feature section from" in warnings(sonde, save(recording.as_file()))


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_aux_traces_are_skipped_with_a_note(sonde, form):
    recording = specimens.plain(5)
    recording.aux_trace(recording.records[-1] * 10000)
    recording.sample(7, APP, time=500)
    assert len(samples(sonde, FORMS[form](recording))) == 6
    assert re.search("AUX trace.* not decoded", warnings(sonde, FORMS[form](recording)))


def test_data_from_a_newer_sonde_is_skipped_with_a_note(sonde):
    recording = specimens.plain()
    recording.tool_record(Record.FINISHED_INIT, b"sonde\0\0\0" + recording.pack("HHI", 1, 2, 8) + bytes(8))
    assert len(samples(sonde, recording.as_pipe())) == 30
    assert "newer sonde" in warnings(sonde, recording.as_pipe())


TWO_PROCESSES = '"$0" 100 thread & "$0" 100 child; wait'


def places(records):
    return Counter((record["tid"], record["ip"]) for record in records)


def perf_places(perf, path):
    lines = perf("script", "-G", "-F", "tid,ip", "-i", path).stdout.splitlines()
    return Counter((int(tid), f"0x{ip}") for tid, ip in map(str.split, lines))


@pytest.mark.parametrize("flags", [["-z"], ["--threads"], ["--threads", "-z"], ["--overwrite"], ["--no-timestamp"]],
                         ids=" ".join)
def test_what_perf_records(sonde, perf, compile, flags):
    # Without times, only one CPU's ring keeps samples and mappings in order.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))] if "--no-timestamp" in flags else []
    perf.under(*pinned)("record", "--no-bpf-event", *flags, "-o", "perf.data", "-e", "cpu-clock", "-g", "sh", "-c",
                        TWO_PROCESSES, compile("busy.c"))
    found = samples(sonde, "perf.data")
    output = sonde("report", "--format", "json").stdout
    counts = profiles.self_samples(output)
    assert places(found) == perf_places(perf, "perf.data")
    assert counts == Counter(sample["symbol"] for sample in found)
    assert counts["burn"] > 0.6 * profiles.user_samples(output) > 100
    if "--no-timestamp" not in flags:
        assert [sample["time"] for sample in found] == sorted(sample["time"] for sample in found)
    if "--threads" in flags:
        assert "give -i its directory" in sonde("report", "-i", "perf.data/data", status=None).stderr


@pytest.mark.threads
@pytest.mark.parametrize("flags", [[], ["-z"]], ids=" ".join)
def test_straight_from_perf_through_a_pipe(sonde, perf, compile, flags):
    with perf.start("record", *flags, "-o-", "-e", "cpu-clock", "-m", "16", "-g", compile("busy.c"), "200") as source:
        output = sonde.under("sh", "-c", 'tee copy.data | "$@"', "sh")(
            "report", "--format", "json", "-i", "-", stdin=source.stdout).stdout
    assert profiles.self_samples(output)["burn"] > 0.6 * profiles.user_samples(output) > 100
    assert json.loads(output) == report(sonde, "copy.data")


def test_a_live_pipe_shows_samples_before_its_end(sonde):
    with sonde.start("script", "--format", "jsonl", "-i", "-", stdin=subprocess.PIPE, text=False) as process:
        patience = threading.Timer(60, process.kill)
        patience.start()
        process.stdin.write(specimens.plain().as_pipe())
        process.stdin.flush()
        found = any(json.loads(line)["type"] == "sample" for line in process.stdout)
        patience.cancel()
    assert found


def assert_copies_agree(sonde, save, path):
    wanted = results(sonde, path)
    assert results(sonde, Stored(path.read_bytes()).as_pipe()) == wanted
    assert results(sonde, save(Stored(path.read_bytes()).compress(plain_size=50001).as_file())) == wanted


@pytest.mark.threads
@pytest.mark.parametrize("stack_kind", ["fp", "dwarf"])
def test_copies_of_a_real_recording_agree(sonde, perf, save, compile, tmp_path, stack_kind):
    perf("record", "-o", "real.data", "-e", "cpu-clock:u", "--call-graph", stack_kind, "sh", "-c", TWO_PROCESSES,
         compile("busy.c"))
    assert_copies_agree(sonde, save, tmp_path / "real.data")


@pytest.mark.parametrize("name", ["callgraph-3.4", "forkexit-3.8", "hybrid-5.15", "lbr-callstack-5.4",
                                  "leader-read-lost-dwarf-amd-6.6", "pebs-lost-samples-4.4", "remmap-3.2"])
def test_copies_of_corpus_files_agree(sonde, save, corpus, name):
    assert_copies_agree(sonde, save, corpus / f"{name}.data")


@pytest.mark.once
def test_report_counts_every_sample_of_the_corpus(sonde, corpus):
    paths = sorted(corpus.glob("*.data"))
    assert paths
    for path in paths:
        wanted = Counter()
        for sample in samples(sonde, path):
            moved = [counter["event"] for counter in sample.get("read", []) if counter.get("period")]
            wanted.update(moved if "read" in sample else [sample["event"]])
        counted = Counter()
        apart = run_on(sonde, path, "report", "--format", "json", "--no-hybrid-merge")
        for event in json.loads(apart.stdout)["events"]:
            counted[event["name"]] += event["samples"]
        assert counted == wanted, path
        sonde("report", "--stdio", "-i", path)


@pytest.mark.parametrize("recorder", ["perf", "sonde"])
def test_a_killed_recorder_leaves_its_samples(sonde, compile, tmp_path, request, recorder):
    path = tmp_path / "perf.data"
    with request.getfixturevalue(recorder).start("record", "-o", path, "-e", "cpu-clock:u", "-m", "8",
                                                 compile("busy.c"), "100000") as process:
        deadline = time.monotonic() + 60
        while not path.exists() or path.stat().st_size < 64000:
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)
    result = sonde("report", "--format", "json")
    assert profiles.self_samples(result.stdout)["burn"] > 500
    assert "not finished" in result.stderr


def test_an_unfinished_file_names_its_event_as_perf_would(sonde, save):
    path = save(specimens.plain().as_file(finished=False))
    assert [(name.partition(":")[0], count) for name, (count, _) in totals(sonde, path).items()] == [("cpu-clock", 30)]
    assert "not finished" in warnings(sonde, path)


ROUNDS, SAMPLES_A_ROUND = 300, 1000
MAX_MEGABYTES = 100


def write_long_stream(sink, compressed, marks_rounds):
    """About 300 MB of samples, from two CPUs whose buffers are emptied in turn."""
    recording = specimens.started([Event(sample_type=BASIC | Sample.RAW)])
    sink.write(recording.as_pipe())
    recording.sample(7, APP, time=0, raw=bytes(1000))
    sample = recording.records[-1]
    for start in range(10, 10 + ROUNDS * SAMPLES_A_ROUND, SAMPLES_A_ROUND):
        times = [*range(start, start + SAMPLES_A_ROUND, 2), *range(start + 1, start + SAMPLES_A_ROUND, 2)]
        recording.records = [b"".join(sample[:24] + moment.to_bytes(8, "little") + sample[32:] for moment in times)]
        if compressed:
            recording.compress()
        if marks_rounds:
            recording.round()
        sink.writelines(recording.records)


@pytest.mark.once
@pytest.mark.parametrize("command, compressed, piped, marks_rounds", [
    ("report", False, True, False), ("report", True, False, True), ("script", False, True, True),
    ("script", True, False, False)])
def test_long_streams_stay_in_bounded_memory(sonde, tmp_path, command, compressed, piped, marks_rounds):
    flags = ["--format", "json"] if command == "report" else ["-F", "time", "--ns"]
    # The child of a small process starts small; one of pytest's would inherit its peak.
    measured = sonde.under("time", "--format=%M", "--output=peak")
    if not piped:
        with open(tmp_path / "perf.data", "wb") as file:
            write_long_stream(file, compressed, marks_rounds)
    with open(tmp_path / "output", "wb") as output, measured.start(
            command, *flags, "--jobs", "2", "-i", "-" if piped else "perf.data", stdin=subprocess.PIPE, stdout=output,
            text=False, env={"TMPDIR": str(tmp_path)}) as process:
        if piped:
            write_long_stream(process.stdin, compressed, marks_rounds)
        measured.finish(process)
    text = (tmp_path / "output").read_text()
    if command == "report":
        assert profiles.only_event(text)["samples"] == ROUNDS * SAMPLES_A_ROUND
    else:
        assert [int(line[2:-1]) for line in text.split()] == list(range(10, 10 + ROUNDS * SAMPLES_A_ROUND))
    assert int((tmp_path / "peak").read_text()) < MAX_MEGABYTES * 1024
