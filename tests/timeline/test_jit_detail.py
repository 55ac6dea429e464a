"""Source lines and tiers of JIT code, with each runtime's quirks in a constructed dump."""
import json
import platform
import re
from collections import Counter

import pytest

from devkit.jitdump import DEBUG_INFO, LOAD, Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers.profiles import places, self_samples
from helpers.support import records_of

PID = 2**22 + 9
CODE = 0x7f0000001000
BIAS = 0x40


def record_samples(sonde, dump, addresses):
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    recording.comm(PID, "jit", time=1)
    recording.mmap2(PID, CODE - 0x1000, 0x100000, "//anon", prot="rwx", time=2)
    dump.announce(recording, str(dump.write(sonde.directory)), time=3)
    for index, address in enumerate(addresses):
        recording.sample(PID, address, time=1000 + index, callchain=[CONTEXT_USER, address])
    recording.write(sonde.directory / "perf.data")


def lines_at(sonde, dump, offsets):
    """The "file:line" or None at each offset from CODE."""
    record_samples(sonde, dump, [CODE + offset for offset in offsets])
    found = []
    for index in range(len(offsets)):
        moment = f"0.{1000 + index:09}"
        output = sonde("report", "--format", "json", "--sort", "srcline", "--time", f"{moment},{moment}").stdout
        [row] = json.loads(output)["events"][0]["rows"]
        found.append(f"{row['file']}:{row['line']}" if "file" in row else None)
    return found


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bias", [0, BIAS])
def test_lines_with_and_without_the_bias(sonde, bias, order):
    dump = Jitdump(PID, order)
    dump.debug_info(CODE, [(CODE + bias, "a.x", 1), (CODE + bias + 0x30, "b.x", 2), (CODE + bias + 0x90, "a.x", 3)], 10)
    dump.load("f", CODE, 0x100, 11)
    assert lines_at(sonde, dump, [0, 0x2f, 0x30, 0x8f, 0x90, 0xff]) == [
        "a.x:1", "a.x:1", "b.x:2", "b.x:2", "a.x:3", "a.x:3"]


def test_a_late_first_line_is_no_bias_once_the_dump_has_shown_none(sonde):
    dump = Jitdump(PID)
    dump.debug_info(CODE + 0x200, [(CODE + 0x200, "a.x", 1)], 10)
    dump.load("first", CODE + 0x200, 16, 11)
    dump.debug_info(CODE, [(CODE + 0x50, "a.x", 7)], 12)
    dump.load("second", CODE, 0x100, 13)
    assert lines_at(sonde, dump, [0x4f, 0x50]) == [None, "a.x:7"]


def test_erlangs_table_starts_early_and_ends_with_line_zero(sonde):
    dump = Jitdump(PID)
    dump.debug_info(CODE, [(CODE - 8, "m.erl", 4), (CODE + 0x20, "m.erl", 5), (CODE + 0x60, "", 0)], 10)
    dump.load("$m:f/1", CODE, 0x80, 11)
    assert lines_at(sonde, dump, [0, 0x20, 0x60]) == ["m.erl:4", "m.erl:5", None]


def test_tables_may_all_come_before_their_functions(sonde):
    dump = Jitdump(PID)
    for index in range(2):
        dump.debug_info(CODE + 16 * index, [(CODE + 16 * index + BIAS, "e.c", 10 + index)], 10)
    for index in range(3):
        dump.load(f"f{index}", CODE + 16 * index, 16, 11)
    assert lines_at(sonde, dump, [0, 16, 32]) == ["e.c:10", "e.c:11", None]


def test_lines_move_with_their_code(sonde):
    dump = Jitdump(PID)
    dump.debug_info(CODE + 0x800, [(CODE + 0x800, "a.x", 1), (CODE + 0x808, "a.x", 2)], 10)
    dump.move(dump.load("f", CODE + 0x800, 16, 11), CODE, 12)
    assert lines_at(sonde, dump, [0, 8]) == ["a.x:1", "a.x:2"]


@pytest.mark.parametrize("form", ["JS:*get size {}:4:9", "LazyCompile:*get size {}:4"], ids=["20", "18"])
def test_garbled_file_names_of_node(sonde, form):
    script = "/my app/a.js"
    garbage = b"\x01\0\0\xfe\0\x90\x91\0\0\0\0\x02"
    assert len(garbage) == len(script)
    names = [garbage, b"/lib/other.js", b"\0\x85short", garbage]
    dump = Jitdump(PID)
    entries = b"".join(dump.pack("Qii", CODE + BIAS + 16 * index, 5 + index, 1) + name + b"\0"
                       for index, name in enumerate(names))
    dump.record(DEBUG_INFO, dump.pack("QQ", CODE, len(names)) + entries + bytes(-len(entries) % 8), 10)
    dump.load(form.format(script), CODE, 64, 11)
    assert lines_at(sonde, dump, [0, 16, 32, 48]) == [f"{script}:5", "/lib/other.js:6", None, f"{script}:8"]


def test_the_bytecode_lines_of_v8s_baseline_code_are_not_used(sonde):
    dump = Jitdump(PID)
    dump.debug_info(CODE, [(CODE + BIAS, "/a.js", 5), (CODE + BIAS + 3, "/a.js", 6)], 10)
    dump.load("JS:^f /a.js:4:9", CODE, 0x400, 11)
    assert lines_at(sonde, dump, [0x200]) == [None]


@pytest.mark.parametrize("function, tiers", [
    ("JS:f /a.js:1:9", {"JS:~f /a.js:1:9": "interpreted", "JS:^f /a.js:1:9": "baseline", "JS:+f /a.js:1:9": "maglev",
                        "LazyCompile:*f /a.js:1:9": "optimized", "JS:o*'f /a.js:1:9": "optimized-osr"}),
    ("JS:fib-3", {"JS:fib-3-liftoff": "liftoff", "JS:fib-3-turbofan": "turbofan"}),
    ("void [app] P::Run(int32[])", {"void [app] P::Run(int32[])[QuickJitted]": "QuickJitted",
                                    "void [app] P::Run(int32[])[OptimizedTier1OSR]": "OptimizedTier1OSR"}),
    ("julia_solve", {"julia_solve_120": "120", "julia_solve_4031": "4031"}),
    ("m:f/1", {"m:f/1": None, "m:f/1-CodeInfoPrologue": "CodeInfoPrologue"}),
    ("App.run(int[])", {"App.run(int[])": None}),
    ("table_2", {"table_2": None}),
])
def test_tiers_add_up_and_sort_keys_split_them(sonde, function, tiers):
    dump = Jitdump(PID)
    names = 2 * list(tiers)
    for index, name in enumerate(names):
        dump.load(name, CODE + 16 * index, 16, 10 + index)
    record_samples(sonde, dump, [CODE + 16 * index for index in range(len(names))])

    def report(*flags):
        return sonde("report", "--format", "json", *flags).stdout

    assert self_samples(report()) == self_samples(report("--symbols", function)) == {function: len(names)}
    assert sonde("report", "-q", "--no-children", "--sort", "sym").stdout.strip() == f"100.00%  [.] {function}"
    by_tier = json.loads(report("--sort", "sym,tier"))["events"][0]["rows"]
    assert Counter({row.get("tier"): row["self_samples"] for row in by_tier}) == Counter(2 * list(tiers.values()))
    assert self_samples(report("--sort", "compilation"), "code_address", "load_time") == {
        (hex(CODE + 16 * index), 10 + index): 1 for index in range(len(names))}


def stacks_with_calls(sonde, calls, runs, order="<", version=1, count=None, flags=()):
    """The (symbol, line) frames at four offsets in a function whose table ends in inlined calls."""
    dump = Jitdump(PID, order)
    tail = dump.pack("I", count or len(calls))
    tail += b"".join(dump.pack("II", caller, line) + name + b"\0a.x\0" for caller, line, name in calls)
    tail += b"".join(dump.pack("II", *run) for run in runs)
    entries = b"".join(dump.pack("Qii", CODE + 16 * index, line, 0) + b"a.x\0"
                       for index, line in enumerate([1, 2, 0, 4]))
    footer = dump.pack("II", len(tail), version) + b"SONDEINL"
    dump.record(DEBUG_INFO, dump.pack("QQ", CODE, 4) + entries + tail + footer, 10)
    dump.load("f", CODE, 64, 11)
    record_samples(sonde, dump, range(CODE, CODE + 64, 16))
    return [[(frame["symbol"], frame.get("line")) for frame in record["stack"]]
            for record in records_of(sonde, "sample", *flags)]


CALLS, RUNS = [(0, 10, b"g"), (1, 20, b"h")], [(16, 2), (32, 1), (48, 0)]
NOT_INLINED = [[("f", 1)], [("f", 2)], [("f", None)], [("f", 4)]]


@pytest.mark.parametrize("order", "<>")
def test_inlined_calls(sonde, order):
    assert stacks_with_calls(sonde, CALLS, RUNS, order) == [
        [("f", 1)], [("h", 2), ("g", 20), ("f", 10)], [("g", None), ("f", 10)], [("f", 4)]]
    assert stacks_with_calls(sonde, CALLS, RUNS, order, flags=["--no-inline"]) == NOT_INLINED


@pytest.mark.parametrize("change", [{"version": 2}, {"count": 2**32 - 1}, {"runs": [(16, 1), (32, 3)]},
                                    {"calls": [(0, 10, b"g"), (2, 20, b"h")]}])
def test_unsound_inlined_calls_leave_the_lines(sonde, change):
    assert stacks_with_calls(sonde, **{"calls": CALLS, "runs": RUNS} | change) == NOT_INLINED


def test_fields_that_runtimes_fill_with_nonsense(sonde):
    """Wall-clock microseconds in the header (V8, CPython), a vma of 0 (LLVM), and a tid that is none (Erlang)."""
    dump = Jitdump(PID)
    dump.data = dump.data[:24] + dump.pack("Q", 1_700_000_000_000_000) + dump.data[32:]
    for index, name in enumerate([b"old", b"new"]):
        dump.record(LOAD, dump.pack("II4Q", PID, 0xdeadbeef, 0, CODE, 1, index) + name + b"\0\xc3", 1000 + index)
    record_samples(sonde, dump, [CODE, CODE])
    assert [place.symbol for place in places(sonde)] == ["old", "new"]


def test_a_close_by_one_writer_ends_nothing(sonde):
    """PHP's forked children share their parent's dump, and each closes it."""
    dump = Jitdump(PID)
    dump.load("before", CODE, 16, 10)
    dump.close(11)
    dump.load("after", CODE + 16, 16, 12)
    dump.close(13)
    record_samples(sonde, dump, [CODE, CODE + 16])
    assert [place.symbol for place in places(sonde)] == ["before", "after"]


def test_a_maps_lines_for_what_is_no_code_name_nothing(sonde, tmp_path):
    """V8 lists its bytecode, and the builtins inside its own binary."""
    recording = Recording()
    recording.comm(PID, "jit", time=1)
    recording.mmap2(PID, CODE, 0x1000, "//anon", prot="rwx", time=2)
    recording.mmap2(PID, CODE + 0x1000, 0x1000, "/opt/node", time=3)
    for offset in (0, 0x1000):
        recording.sample(PID, CODE + offset, time=10)
    recording.write(tmp_path / "perf.data")
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{PID}.map").write_text(f"{CODE:x} 10 code\n{CODE + 0x1000:x} 10 stale\n1f00 10 bytecode\n")
    assert [place.symbol for place in places(sonde, "--symfs", tmp_path)] == ["code", "[unknown]"]


def test_zeros_are_not_taken_for_code(sonde):
    dump = Jitdump(PID)
    dump.load("julia_f_1", CODE, bytes(32), 10)
    record_samples(sonde, dump, [CODE])
    result = sonde("annotate", "julia_f", status=None)
    assert "zeros" in result.stderr and "(%rax)" not in result.stdout
    assert "only zeros" in sonde("inject", "--jit").stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the code is x86-64")
def test_the_recorder_reads_code_that_was_announced_as_zeros(sonde, compile):
    program = compile("blank_jit.c")
    assert re.search(r"dec +%edi\n.* jne", sonde("annotate", "countdown", "--", program).stdout)
