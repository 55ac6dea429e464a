"""`sonde script` on constructed recordings, whose every value is known, and as a part of a pipeline."""
import json
import re
import select
import subprocess

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Read, Record, Recording, Sample
from helpers import support

MANUAL = support.ROOT / "docs/reference/scripting.md"
EVERYTHING = sum(Sample) & ~(Sample.WEIGHT | Sample.STACK_USER | Sample.READ)
# A locked load that hit a modified line in L3, and missed the second TLB.
HITM = 0x2 | (0x40 | 0x2) << 5 | 0x10 << 19 | 0x2 << 24 | (0x10 | 0x4) << 26 | 3 << 33


def keys_in(value):
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item)}
    if not isinstance(value, dict):
        return set()
    return set(value) | keys_in([inner for key, inner in value.items() if key not in ("fields", "iregs", "uregs")])


def listed(sonde, *flags):
    """The objects of --format jsonl, each of whose keys and types the manual must name."""
    records = [json.loads(line) for line in sonde("script", "--format", "jsonl", *flags).stdout.splitlines()]
    documented = set(re.findall(r"`(\w+)`", MANUAL.read_text()))
    assert keys_in(records) | {record["type"] for record in records} <= documented
    return records


def of_type(records, type):
    return [record for record in records if record["type"] == type]


def app(events=None, **options):
    recording = Recording(events, **options)
    recording.comm(7, "app", time=1, exec=True)
    recording.mmap2(7, 0x400000, 0x2000, "/absent/app", offset=0x1000, device=(8, 0x11), inode=42, generation=3, time=2)
    return recording


def unnamed(ip):
    return {"ip": ip, "symbol": "[unknown]", "unnamed": "binary-missing", "dso": "/absent/app"}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("pipe", [False, True])
def test_every_sample_field(sonde, tmp_path, order, pipe):
    recording = app([Event(sample_type=EVERYTHING, regs_user=1 << 7, regs_intr=1 | 1 << 5)], order=order)
    recording.kernel_record(19, recording.words([99]) + b"/slice\0\0", time=2)
    recording.sample(7, 0x400010, time=3, tid=8, cpu=2, period=9, addr=0x5000, raw=b"\1\2\3\4",
                     callchain=[CONTEXT_USER, 0x400010, 0x400200], branches=[(0x400001, 0x400002, True, 17)],
                     regs_user=[0x70], regs_intr=[0xA, 0xD1], weight=5 | 6 << 32 | 7 << 48, data_src=HITM,
                     transaction=0x22 | 255 << 32, phys_addr=0x1234, cgroup=99, data_page_size=2 << 20,
                     code_page_size=4096, aux=b"auxbytes")
    recording.write(tmp_path / "perf.data", pipe)
    assert of_type(listed(sonde), "sample") == [{
        "type": "sample", "event": "cpu-clock", "pid": 7, "tid": 8, "time": 3, "cpu": 2, "period": 9, "id": 1,
        "stream_id": 1, "mode": "user", **unnamed("0x400010"),
        "stack": [unnamed(ip) | {"inlined": False} for ip in ("0x400010", "0x400200")],
        "addr": "0x5000", "phys_addr": "0x1234", "weight": 5, "ins_lat": 6, "retire_lat": 7,
        "data_src": {"bits": hex(HITM), "op": ["load"], "level": ["l3"], "hit": True, "remote": False,
                     "snoop": ["hitm"], "tlb": ["l2"], "tlb_hit": False, "locked": True, "blocked": []},
        "data_page_size": 2 << 20, "code_page_size": 4096,
        "transaction": {"bits": "0xff00000022", "flags": ["transaction", "conflict"], "abort_code": 255},
        "cgroup_id": 99, "cgroup": "/slice", "iregs": {"ax": "0xa", "di": "0xd1"}, "uregs": {"sp": "0x70"},
        "branches": [{"from": unnamed("0x400001"), "to": unnamed("0x400002"), "mispredicted": True,
                      "in_transaction": False, "aborted": False, "cycles": 17}],
        "aux": b"auxbytes".hex(), "raw": "01020304"}]
    text = sonde("script", "-F", "data_src,weight,retire_lat,cgroup,iregs,brstack,data_page_size").stdout
    assert " ".join(text.split()) == (f"{HITM:x} |OP LOAD|LVL L3 or L3 hit|SNP HitM|TLB L2 miss|LCK Yes|BLK N/A 5 7 "
                                      "/slice ABI:2 AX:0xa DI:0xd1 0x400001/0x400002/M/-/-/17/ 2M")


def test_registers_go_by_the_recorded_architecture(sonde, tmp_path):
    recording = app([Event(sample_type=BASIC | Sample.REGS_INTR, regs_intr=1 | 1 << 32 | 1 << 60)], arch="aarch64")
    recording.sample(7, 0x400010, time=3, regs_intr=[1, 2, 3])
    recording.write(tmp_path / "perf.data")
    assert of_type(listed(sonde), "sample")[0]["iregs"] == {"x0": "0x1", "pc": "0x2", "reg60": "0x3"}


@pytest.mark.parametrize("order", "<>")
def test_other_records_in_order_of_time(sonde, tmp_path, order):
    recording = app(order=order)
    recording.exit(9, parent=7, time=30)
    recording.fork(9, 7, time=3)
    recording.mmap2(7, 0x7000, 4096, "/lib", prot="rw-", shared=True, build_id=b"\xab\xcd", time=4)
    recording.mmap(-1, 0x9000, 16, "/old", time=5)
    recording.lost(11, pid=7, time=6)
    recording.lost_samples(12, pid=7, time=7)
    recording.switch(7, out=True, time=8, cpu=1)
    recording.kernel_record(5, recording.words([9, 1, 1]), pid=7, time=9)
    recording.kernel_record(17, recording.pack("QIHH", 0xF000, 32, 1, 1) + b"bpf_x\0\0\0", time=10)
    recording.kernel_record(50, bytes(8), time=11)
    recording.tool_record(Record.HEADER_BUILD_ID)
    recording.round()
    recording.write(tmp_path / "perf.data")

    def record(type, time, pid=7, cpu=0, **rest):
        return {"type": type, "time": time, "cpu": cpu, "pid": pid, "tid": pid, **rest}

    assert listed(sonde) == [
        record("comm", 1, comm="app", exec=True),
        record("mmap", 2, address="0x400000", length=0x2000, offset=0x1000, path="/absent/app", executable=True,
               prot="r-x", shared=False, flags=2, device="08:11", inode=42, generation=3, mode="user"),
        record("fork", 3, pid=9, parent_pid=7, parent_tid=7),
        record("mmap", 4, address="0x7000", length=4096, offset=0, path="/lib", executable=False, prot="rw-",
               shared=True, flags=1, build_id="abcd", mode="user"),
        record("mmap", 5, pid=-1, address="0x9000", length=16, offset=0, path="/old", executable=True, mode="user"),
        record("lost", 6, id=1, event="cpu-clock", lost=11),
        record("lost_samples", 7, event="cpu-clock", lost=12),
        record("switch", 8, cpu=1, out=True, preempted=False),
        record("throttle", 9, id=1, event="cpu-clock", stream_id=1),
        record("ksymbol", 10, pid=0, address="0xf000", size=32, kind=1, removed=True, name="bpf_x"),
        {"type": "unknown", "number": 50, "size": 40},
        {"type": "damaged", "number": 67, "size": 8},
        {"type": "finished_round", "size": 8},
        record("exit", 30, pid=9, parent_pid=7, parent_tid=7)]
    assert sonde("script", "--show-lost-events", "-F", "tid").stdout == (
        "    7 PERF_RECORD_LOST lost 11\n    7 PERF_RECORD_LOST_SAMPLES lost 12\n")


def test_manual_names_every_key_in_the_corpus(sonde, corpus):
    for name in ("intel-pt-4.14.data", "ctxswitch-namespaces-4.14.data", "pipe-zstd2-dwarf-6.16.data", "lbr-6.8.data",
                 "leader-read-lost-dwarf-amd-6.6.data", "pipe-uprobe.data", "jit-nodejs.dump"):
        assert listed(sonde, "-i", corpus / name)


def test_group_is_one_object_and_a_line_for_each_counter_that_moved(sonde, tmp_path):
    layout = {"sample_type": BASIC | Sample.ID | Sample.READ, "read_format": Read.GROUP | Read.ID | Read.TIME_ENABLED}
    recording = app([Event("lead", **layout), Event("member", config=2, period=0, **layout)])
    recording.sample(7, 0x400010, time=3, read=(10, 4))
    recording.sample(7, 0x400010, time=4, read=(25, 4))
    recording.write(tmp_path / "perf.data")
    _, last = of_type(listed(sonde), "sample")
    assert last["time_enabled"] == 4
    assert last["read"] == [{"value": 25, "event": "lead", "id": 1, "period": 15},
                            {"value": 4, "event": "member", "id": 2, "period": 0}]
    assert sonde("script", "-F", "period,event").stdout.split() == ["10", "lead:", "4", "member:", "15", "lead:"]


def test_names_stay_text(sonde, tmp_path):
    recording = Recording([Event("ev\x1b[2J")])
    recording.comm(7, b'a\n"\xff', time=1)
    recording.mmap2(7, 0x400000, 0x1000, b"/x\x1b]0;\n", time=2)
    for time in (3, 4):
        recording.sample(7, 0x400010, time=time)
    recording.write(tmp_path / "perf.data")
    text = sonde("script", "--show-mmap-events", "--show-task-events").stdout
    assert text.count("\n") == 4 and text.replace("\n", "").isprintable() and text.count(r'a\x0a"\xff') == 5
    sample = of_type(listed(sonde), "sample")[0]
    assert (sample["comm"], sample["event"], sample["dso"]) == ('a\n"\ufffd', "ev\x1b[2J", "/x\x1b]0;\n")


def long_recording(samples=10000):
    """Two processes hold one binary at different addresses, and two CPUs take turns in the file."""
    recording = app([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    recording.mmap2(8, 0x800000, 0x2000, "/absent/app", offset=0x1000, device=(8, 0x11), inode=42, generation=3, time=2)
    for cpu, pid, base in ((0, 7, 0x400000), (1, 8, 0x800000)):
        for number in range(cpu, samples, 2):
            ip = base + number // 2 % 100
            recording.sample(pid, ip, time=1000 * (number + 1), cpu=cpu, callchain=[CONTEXT_USER, ip, base + 0x200])
    return recording


@pytest.mark.threads
def test_output_is_the_same_for_any_number_of_threads(sonde, tmp_path):
    long_recording().write(tmp_path / "perf.data")
    for flags in (["--format", "jsonl"], [], ["--deltatime"]):
        assert len({sonde("script", *flags, "--jobs", jobs).stdout for jobs in (1, 2, 7)}) == 1
    assert sonde("script", "--deltatime", "-F", "time").stdout.split() == ["0.000000:"] + ["0.000001:"] * 9999
    assert sonde("script", "-G", "-F", "ip").stdout.split() == [
        f"{(0x400000, 0x800000)[number % 2] + number // 2 % 100:x}" for number in range(10000)]


def test_filters(sonde, tmp_path):
    long_recording(10).write(tmp_path / "perf.data")
    for flags, times in ((["--pid", 8], [2, 4, 6, 8, 10]), (["-C", 0], [1, 3, 5, 7, 9]), (["-c", "other"], []),
                         (["--time", "0.000003,0.000004"], [3, 4]), (["--dsos", "app", "--tid", 7], [1, 3, 5, 7, 9])):
        records = listed(sonde, *flags)
        assert [sample["time"] // 1000 for sample in of_type(records, "sample")] == times
        assert len(of_type(records, "mmap")) == 2


@pytest.mark.threads
def test_closed_pipe_ends_quietly(sonde, tmp_path):
    long_recording().write(tmp_path / "perf.data")
    with sonde.start("script", "--format", "jsonl") as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(support.TIMEOUT)) == ("", 0)


def test_live_pipe_prints_as_it_goes(sonde):
    recording = app()
    for time in (3, 4, 5):
        recording.sample(7, 0x400010, time=time)
        recording.round()
    with sonde.start("script", "-i", "-", "-F", "comm,ip", stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(recording.as_pipe())
        process.stdin.flush()
        assert select.select([process.stdout], [], [], support.TIMEOUT)[0]
        assert sonde.finish(process).stdout.split() == [b"app", b"400010"] * 3


def test_records_a_command_and_shows_inlined_calls(sonde, compile):
    records = listed(sonde, "--event", "page-faults:u", "--record", "-c 1", "--", compile("touch_pages.c"), "pages", 9)
    stacks = [sample["stack"] for sample in of_type(records, "sample") if sample["symbol"].startswith("touch")]
    assert len(stacks) == 9
    assert [(frame["symbol"], frame["inlined"], frame["file"].rpartition("/")[2], frame["line"])
            for frame in stacks[0][:2]] == [("poke", True, "touch_pages.c", 10), ("touch", False, "touch_pages.c", 16)]
    assert re.search(r"\t +(\w+) poke\+(0x\w+) \(inlined\)\n\t +\1 touch\+\2 \(/.*/touch_pages\)\n",
                     sonde("script").stdout)
    assert "poke" not in sonde("script", "--no-inline").stdout


def test_header(sonde, tmp_path):
    long_recording(2).write(tmp_path / "perf.data")
    header = sonde("script", "--header-only").stdout
    assert "# hostname : host\n" in header
    assert sonde("script", "--header").stdout == header + sonde("script").stdout


@pytest.mark.parametrize("flags, status, message", [
    (["-F", "+addr"], 1, r"(?s)do not have the field 'addr'.*record again with -d"),
    (["-F", "tod"], 1, r"(?s)'tod'.*-k monotonic"),
    (["-F", "ip,ipc"], 2, r"'ipc' is one of perf's"),
    (["-F", "tim"], 2, r"(?s)'tim' is unknown.* time,"),
    (["-F", "ip,+sym"], 2, r"mixes"),
    (["-F", "soft:ip"], 2, r"kind of event 'soft'"),
    (["-F", ""], 2, r"no field"),
    (["-F", "ip", "--format", "jsonl"], 2, r"only to text"),
    (["--reltime", "--deltatime"], 2, r"exclude"),
    (["--itrace=i"], 2, r"--itrace"),
])
def test_bad_requests(sonde, tmp_path, flags, status, message):
    long_recording(2).write(tmp_path / "perf.data")
    result = sonde("script", *flags, status=status)
    assert re.search(message, result.stderr) and not result.stdout


def test_fields_by_kind_of_event(sonde, tmp_path):
    recording = app([Event("cycles", type=0, sample_type=BASIC | Sample.IDENTIFIER | Sample.ADDR),
                     Event(sample_type=BASIC | Sample.IDENTIFIER)])
    recording.sample(7, 0x400010, time=3, addr=0xABC)
    recording.sample(7, 0x400020, time=4, event=1)
    recording.write(tmp_path / "perf.data")
    for flags, expected in ((["-F", "hw:tid", "-F", "sw:ip"], "7 400020"), (["-F", "ip", "-F", "sw:"], "400010"),
                            (["-F", "addr,ip"], "abc 400010 400020"), (["-F", "ip,tid", "-F", "hw:-ip"], "7 7 400020")):
        assert sonde("script", *flags).stdout.split() == expected.split()


@pytest.mark.parametrize("order", "<>")
def test_lists_a_jitdump(sonde, tmp_path, order):
    dump = Jitdump(7, order)
    dump.debug_info(0x1000, [(0x1001, "a.js", 5)], time=1)
    dump.unwinding_info(b"\1\2", 1, time=2)
    dump.move(dump.load("hot\n", 0x1000, b"\x90\xc3", time=3000), 0x2000, time=4)
    dump.record(77, b"", time=5)
    dump.close(time=6)
    dump.data += b"torn"
    path = dump.write(tmp_path)
    code = {"pid": 7, "tid": 7, "size": 2, "index": 1}
    assert listed(sonde, "-i", path) == [
        {"type": "jit_debug_info", "pid": 7, "time": 1, "address": "0x1000",
         "lines": [{"address": "0x1001", "file": "a.js", "line": 5, "discriminator": 0}], "calls": [], "runs": []},
        {"type": "jit_unwind_info", "pid": 7, "time": 2, "header_size": 1, "mapped_size": 0, "tables": "0102"},
        {"type": "jit_load", "time": 3000, "address": "0x1000", "name": "hot\n", "code": "90c3", **code},
        {"type": "jit_move", "time": 4, "address": "0x2000", "old_address": "0x1000", **code},
        {"type": "unknown", "pid": 7, "time": 5, "number": 77, "size": 16},
        {"type": "jit_close", "pid": 7, "time": 6}]
    result = sonde("script", "-i", path)
    assert "    7     0.000003: jit_load [0x1000(0x2)] hot\\x0a\n" in result.stdout
    assert f"offset {len(dump.data) - 4:#x}: the file ends inside a record" in result.stderr


def test_lists_a_perf_map(sonde, tmp_path):
    (tmp_path / "perf-42.map").write_text("1000 20 a name\n")
    assert listed(sonde, "-i", "perf-42.map") == [
        {"type": "jit_load", "pid": 42, "address": "0x1000", "size": 32, "name": "a name"}]
    assert sonde("script", "-i", "perf-42.map").stdout == "jit_load [0x1000(0x20)] a name\n"


def test_instructions_of_jit_code_and_of_nothing(sonde):
    recording, dump = Recording(), Jitdump(7)
    dump.load("hot", 0x10000, bytes.fromhex("4889e5c3"), time=3)
    dump.announce(recording, str(dump.write(sonde.directory)), time=2)
    for time, ip in enumerate((0x10000, 0x10003, 0x20000), 4):
        recording.sample(7, ip, time=time)
    recording.write(sonde.directory / "perf.data")
    assert sonde("script", "-F", "insnlen,insn,srccode").stdout.splitlines() == [
        " ilen: 3 insn: 48 89 e5", " ilen: 1 insn: c3", " ilen: 0"]


def test_source_text_is_found_where_it_was_moved(sonde, compile):
    program = compile("inlined_spin.c", ["-O2", "-g", f"-fdebug-prefix-map={support.PROGRAMS}=/moved"])
    sonde("record", "-e", "cpu-clock", "--", program)
    flags = ("script", "-S", "work", "-F", "ip,srccode")
    lost, found = sonde(*flags), sonde(*flags, "--source-map", f"/moved={support.PROGRAMS}")
    assert "|" not in lost.stdout and "--source-map" in lost.stderr
    source = (support.PROGRAMS / "inlined_spin.c").read_text().splitlines()
    shown = [line for line in found.stdout.splitlines() if line.startswith("|")]
    assert shown and all(line[10:] == source[int(line[1:9]) - 1] for line in shown)
