"""annotate, with objdump as the judge of instructions and targets, and perf and report as judges of shares."""
import json
import os
import platform
import pty
import random
import re
import shutil
from collections import Counter

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import KERNEL, Event, Recording
from helpers import images, support
from helpers.profiles import self_samples

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the expected instructions are x86-64's")

BASE = 0x7F0000000000
SOURCE = support.PROGRAMS / "annotated.c"
ROW = re.compile(r"^([*+ ]) *(\d+\.\d\d)? +: +([0-9a-f]+): +(.*)$", re.MULTILINE)


def line_with(words):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if words in line)


def sample_at(sonde, binary, addresses):
    """Writes a recording with one sample at each ELF address."""
    recording = Recording()
    recording.mmap2(7, BASE, 1 << 30, binary, build_id=bytes.fromhex(images.build_id(binary)), time=1)
    for offset in images.offsets_of(binary, addresses):
        recording.sample(7, BASE + offset, time=2)
    recording.write(sonde.directory / "perf.data")


def sample_every_byte(sonde, binary, *names):
    sample_at(sonde, binary, [start + i for start, size, name in images.functions(binary) if name in names
                              for i in range(size)])


def annotate(sonde, *arguments):
    functions = json.loads(sonde("annotate", "--format", "json", *arguments).stdout)["functions"]
    for function in functions:
        assert sum(each["samples"] for each in function["instructions"]) == function["samples"]
        assert sum(each["period"] for each in function["instructions"]) == function["period"]
        assert sum(len(each["bytes"]) for each in function["instructions"]) == 2 * function["size"]
    return functions


def targets(function):
    return {each["target"] for each in function["instructions"] if "target" in each}


def objdump(binary, *options, tool="objdump"):
    rows = re.findall(r"^ *([0-9a-f]+):\t(.*)", images.run(tool, "-d", "--no-show-raw-insn", *options, binary), re.M)
    return {int(address, 16): text for address, text in rows}


def assert_like_objdump(functions, judge):
    """The same boundaries and targets. Returns the share of instructions whose text is the same too."""
    same = count = 0
    for function in functions:
        start = int(function["address"], 16)
        found = {int(each["address"], 16): each for each in function["instructions"]}
        assert list(found) == [address for address in range(start, start + function["size"]) if address in judge]
        for address, each in found.items():
            target = re.search(r" ([0-9a-f]+) <", judge[address].replace("\t", " "))
            if target and not judge[address].startswith("adrp"):
                assert each["target_address"] == "0x" + target[1], judge[address]
            ours, theirs = (re.sub(r" # .*|<.*|//.*", "", text).split() for text in (each["text"], judge[address]))
            same += ours == theirs
            count += 1
    return same / count


@pytest.fixture
def program(compile, sonde):
    """The sample program, with a recording that has one sample at each byte of work()."""
    program = compile("annotated.c")
    sample_every_byte(sonde, program, "work")
    return program


def test_shares_are_those_of_perf_and_report(sonde, perf, compile):
    perf("record", "-o", "perf.data", "--", compile("annotated.c"))
    theirs = {address: float(share) for _, share, address, _ in
              ROW.findall(perf("annotate", "--stdio", "-s", "work").stdout)}
    ours = {address: float(share or 0) for _, share, address, _ in ROW.findall(sonde("annotate", "work").stdout)}
    assert ours == pytest.approx(theirs, abs=0.011)
    assert sum(ours.values()) == pytest.approx(100, abs=0.1)
    [function] = annotate(sonde, "-s", "work", "--stdio")
    assert function["samples"] == self_samples(sonde("report", "--format", "json").stdout)["work"] > 100


def test_records_a_command_and_shows_its_hottest_function(sonde, compile):
    function = annotate(sonde, "--", compile("annotated.c"))[0]
    assert (function["symbol"], function["dso"]) == ("work", "annotated")
    assert function["lines"][0]["line"] in (line_with("the hot line"), line_with("calls step"))


@pytest.mark.once
def test_libc_reads_as_in_objdump(sonde):
    libc = images.library("libc.so.6")
    text = images.sections(libc)[".text"]
    sample_at(sonde, libc, range(text.address, text.address + text.size, 4001))
    functions = annotate(sonde, "--percent-limit", "0", "--no-source")
    assert len(functions) > 100
    assert assert_like_objdump(functions, objdump(libc)) > 0.93
    named = self_samples(sonde("report", "--format", "json").stdout)
    del named["[unknown]"]
    assert sum((Counter({each["symbol"]: each["samples"]}) for each in functions), Counter()) == named
    assert 1 <= len(annotate(sonde, "--no-source")) <= 10


def test_a_sample_inside_an_instruction_counts_for_it(sonde, program):
    [function] = annotate(sonde, "work")
    assert all(each["samples"] == len(each["bytes"]) // 2 for each in function["instructions"])
    assert sum(line["samples"] for line in function["lines"]) == function["size"]


@pytest.mark.parametrize("flags, callee", [("-O2 -g", "getenv@plt"), ("-O2 -g -fno-plt", "getenv@got"),
                                           ("-O2 -g -fno-pie -no-pie", "getenv@plt")])
def test_targets_are_named(sonde, compile, flags, callee):
    program = compile("annotated.c", flags)
    sample_every_byte(sonde, program, "work", "work.cold")
    hot, cold = annotate(sonde, "work")
    assert (hot["symbol"], cold["symbol"]) == ("work", "work.cold")
    assert targets(hot) >= {callee, "never_runs", "work.cold", "table+0x10"}
    assert assert_like_objdump([hot, cold], objdump(program)) > 0.9
    labels = {each["address"]: each["label"] for each in hot["instructions"] if "label" in each}
    jumps = [each for each in hot["instructions"] if each.get("target", "").startswith("work+")]
    assert jumps and all(each["text"].endswith(f" <{labels[each['target_address']]}>") for each in jumps)


def test_lines_and_inlined_calls(sonde, program):
    [function] = annotate(sonde, "work")
    [division] = [each for each in function["instructions"] if each["text"].startswith("div")]
    assert (division["file"], division["line"]) == (str(SOURCE), line_with("the hot line"))
    assert division["inlined"] == [
        {"symbol": "scramble", "call_file": str(SOURCE), "call_line": line_with("calls scramble")},
        {"symbol": "step", "call_file": str(SOURCE), "call_line": line_with("calls step")}]
    result = sonde("annotate", "work")
    assert result.stderr == "" and "\033" not in result.stdout
    assert re.search(r": annotated.c:\d+  value \+= step.*\n +:   step \(inlined\) annotated.c:\d+  return scr.*\n"
                     r" +:     scramble \(inlined\) annotated.c:\d+  return value .*the hot line", result.stdout)
    assert "inlined" not in sonde("annotate", "work", "--no-inline").stdout
    assert "annotated.c" not in sonde("annotate", "work", "--no-source").stdout


def test_hot_rows_are_marked_and_context_folds_the_rest(sonde, program):
    addresses = [int(each["address"], 16) for each in annotate(sonde, "work")[0]["instructions"]]
    sample_at(sonde, program, [addresses[5]] * 980 + [addresses[6]] * 19 + [addresses[12]])
    rows = ROW.findall(sonde("annotate").stdout)
    assert [row[:2] for row in rows if row[1]] == [("*", "98.00"), ("+", "1.90"), (" ", "0.10")]
    folded = sonde("annotate", "--context", "1").stdout
    assert [int(row[2], 16) for row in ROW.findall(folded)] == addresses[4:8]
    assert f"... {len(addresses) - 8} instructions with 0.10%" in folded
    assert re.search(r"^\* +98.00 +980 : ", sonde("annotate", "-n").stdout, re.M)
    assert sonde("annotate", "-M", "intel").stdout.count("%") == 1


def test_a_terminal_gets_colour_through_the_pager(sonde, program, tmp_path):
    ours, theirs = pty.openpty()
    try:
        sonde("annotate", stdout=theirs, env={"PAGER": "cat > paged", "TERM": "xterm"})
    finally:
        os.close(ours)
        os.close(theirs)
    assert "\033[32m+" in (tmp_path / "paged").read_text()


def test_names_that_lead_elsewhere(sonde, program):
    assert [each["symbol"] for each in annotate(sonde, "work_alias")] == ["work"]
    inlined = sonde("annotate", "scramble").stdout
    assert inlined.startswith("work\n") and "in scramble, which is inlined here" in inlined
    assert "div " in inlined and "getenv" not in inlined
    assert "never_runs in annotated has no samples" in sonde("annotate", "never_runs", status=1).stderr
    assert "nearest names with samples: 'work'" in sonde("annotate", "wrok", status=1).stderr
    assert len(annotate(sonde, "work", "-d", "annotated")) == 1
    assert sonde("annotate", "work", "-d", "other", status=1).stdout == ""


def test_overloads_are_each_shown(sonde, compile, tmp_path):
    (tmp_path / "twice.cpp").write_text("namespace n { int f(int x) { return x; } long f(long x) { return -x; } }\n"
                                        "int main() { return n::f(0) + n::f(0L); }\n")
    sample_every_byte(sonde, compile(tmp_path / "twice.cpp", "-O0", "g++"), "_ZN1n1fEi", "_ZN1n1fEl", "main")
    for name in ("n::f", "f"):
        assert {each["raw_symbol"] for each in annotate(sonde, name)} == {"_ZN1n1fEi", "_ZN1n1fEl"}
    assert [each["symbol"] for each in annotate(sonde, "_ZN1n1fEl")] == ["n::f"]
    assert targets(annotate(sonde, "main")[0]) == {"n::f"}
    assert "build it with -g" in sonde("annotate", "main").stderr


def test_each_event_has_its_own_listing(sonde, program):
    sample_type = Event().sample_type | 1 << 16
    recording = Recording([Event(name, config=config, sample_type=sample_type)
                           for config, name in enumerate(["cpu-clock", "task-clock"])])
    recording.mmap2(7, BASE, 1 << 30, program, build_id=bytes.fromhex(images.build_id(program)), time=1)
    for event in (0, 1, 1):
        recording.sample(7, BASE + images.address_of(program, "work"), time=2, event=event)
    recording.write(sonde.directory / "perf.data")
    assert [(each["event"], each["samples"]) for each in annotate(sonde, "work")] == [
        ("cpu-clock", 1), ("task-clock", 2)]


def test_binaries_that_cannot_serve_are_explained(sonde, program, compile, tmp_path):
    copy = tmp_path / "copy"
    shutil.copy(program, copy)
    sample_every_byte(sonde, copy, "work")
    images.run("strip", copy)
    assert f"{copy}: it is stripped" in sonde("annotate", "work", status=1).stderr
    shutil.copy(compile("annotated.c", "-O2 -g"), copy)
    changed = sonde("annotate", "work", status=1).stderr
    copy.unlink()
    missing = sonde("annotate", "work", status=1).stderr
    assert str(copy) in changed and images.build_id(program) in changed and str(copy) in missing != changed
    assert annotate(sonde) == []
    debug = images.by_build_id(tmp_path / "root/usr/lib/debug", images.build_id(program), ".debug")
    debug.parent.mkdir(parents=True)
    images.run("objcopy", "--only-keep-debug", program, debug)
    assert "not its instructions" in sonde("annotate", "work", "--symfs", "root", status=1).stderr


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_source_with_a_byte_order_mark_and_any_line_ending(sonde, tmp_path, ending):
    source = [b"int main(int count, char **words) {", b"return count + !words;", b"}"]
    (tmp_path / "saved.c").write_bytes(b"\xef\xbb\xbf" + ending.join(source) + ending)
    images.run("gcc", "-g", tmp_path / "saved.c", "-o", tmp_path / "saved")
    sample_every_byte(sonde, tmp_path / "saved", "main")
    shown = {line["line"]: line["text"].encode() for line in annotate(sonde, "main")[0]["lines"]}
    assert shown == dict(enumerate(source, 1))


def test_sources_that_moved_or_changed(sonde, compile, tmp_path):
    sample_every_byte(sonde, compile("annotated.c", f"-O2 -g -fdebug-prefix-map={support.PROGRAMS}=/ci/job/src"),
                      "work", "main")
    lost = sonde("annotate")
    assert lost.stderr.count("--source-map") == 1 and "/ci/job/src/" in lost.stderr
    assert f"annotated.c:{line_with('calls step')}\n" in lost.stdout
    (tmp_path / "src").mkdir()
    moved = tmp_path / "src/annotated.c"
    os.mkfifo(moved)
    assert "cannot be read" in sonde("annotate", "work", "--source-map", "/ci/job=.").stderr
    moved.unlink()
    moved.write_bytes(SOURCE.read_bytes().replace(b"the hot line", b"\033[2J\0\xff").replace(b"\n", b"\r\n"))
    os.utime(moved, (1, 1))
    for flags in (["--source-map", "/ci=/none", "--source-map", f"/ci/job/={tmp_path}"],
                  ["--prefix", tmp_path, "--prefix-strip", "2"]):
        found = sonde("annotate", "work", *flags)
        assert found.stderr == "" and "/* \\x1b[2J\\x00\\xff */\n" in found.stdout
    assert "cannot be read" in sonde("annotate", "work", "--source-map", "/ci/job/s=s").stderr
    moved.write_text("too short\n")
    os.utime(moved, (2**33, 2**33))
    assert sonde("annotate", "--source-map", "/ci/job=.").stderr.count("is newer than the code") == 1


def assemble(compile, directory, text, flags="", compiler="gcc"):
    (directory / "code.s").write_text(text)
    return compile(directory / "code.s", f"-g -nostdlib -static -Wl,--build-id {flags}", compiler)


def test_i386_and_undecodable_bytes(sonde, compile, tmp_path):
    program = assemble(compile, tmp_path, """
        .globl _start
        _start: inc %eax; mov counter, %ecx; call *4(%ebx); jne _start; .byte 0xff, 0xff, 0xe8
        .size _start, . - _start
        .data; .type counter, @object; counter: .long 0; .size counter, 4
        """, "-m32")
    sample_every_byte(sonde, program, "_start")
    [function] = annotate(sonde, "_start")
    texts = [" ".join(each["text"].split()) for each in function["instructions"]]
    assert (texts[0], texts[2], texts[4:]) == ("inc %eax", "call *0x4(%ebx)", [".byte 0xff"] * 2 + [".byte 0xe8"])
    assert targets(function) == {"counter", "_start"} and function["samples"] == function["size"]


def test_a_dot_makes_a_variant_only_before_a_compilers_mark(sonde, compile, tmp_path):
    names = ["_start", "_start.isra.0", "_start.run"]
    program = assemble(compile, tmp_path, ".globl _start\n" + "".join(f"{n}: ret; .size {n}, 1\n" for n in names))
    sample_every_byte(sonde, program, *names)
    assert [each["symbol"] for each in annotate(sonde, "_start")] == names[:2]


def test_aarch64(sonde, compile, tmp_path):
    program = assemble(compile, tmp_path, """
        .arch armv8.1-a; .globl _start; .type _start, %function; .type other, %function
        _start: adrp x0, table; ldr x1, [x0, :lo12:table + 8]; add x0, x0, :lo12:table; ldr x2, [x0, 16]
        1: ldaddal w1, w2, [x0]; casa x1, xzr, [sp]; swplb w3, w4, [x5]; cbz x1, 1b; tbnz w1, 3, 2f; b.ne 1b
        bl other; 2: b other; .inst 0xffffffff
        .size _start, . - _start
        other: ret; .size other, 4
        .data; .balign 8; .type table, %object; table: .zero 32; .size table, 32
        """, compiler="aarch64-linux-gnu-gcc")
    sample_every_byte(sonde, program, "_start")
    [function] = annotate(sonde, "_start")
    judge = objdump(program, tool="aarch64-linux-gnu-objdump")
    assert_like_objdump([function], judge)
    instructions = function["instructions"]
    assert [each.get("target") for each in instructions] == [
        None, "table+0x8", "table", *[None] * 4, "_start+0x10", "_start+0x2c", "_start+0x10", "other", "other", None]
    assert all(each["text"].split() == judge[int(each["address"], 16)].split() for each in instructions[4:7])
    assert instructions[-1]["text"] == ".inst  0xffffffff"


def test_kernel_code_needs_a_vmlinux_and_undoes_kaslr(sonde, compile, tmp_path):
    text, slide = 0xFFFFFFFF81000000, 0x1E00000
    vmlinux = assemble(compile, tmp_path, """.globl _text
        _text: nop
        .type schedule, @function; schedule: incq jiffies(%rip)
        call idle
        ret; .size schedule, . - schedule
        .type idle, @function; idle: ret; .size idle, 1
        .data; .type jiffies, @object; jiffies: .quad 0; .size jiffies, 8
        """, f"-Wl,-Ttext={text:#x},-Ttext-segment={text - 0x1000:#x},-e,_text")
    identifier = images.build_id(vmlinux)
    recording = Recording()
    recording.mmap(-1, text + slide, 0x1000, "[kernel.kallsyms]_text", offset=text + slide, misc=KERNEL)
    recording.build_id("[kernel.kallsyms]", bytes.fromhex(identifier), misc=KERNEL)
    recording.sample(7, text + slide + 8, time=2, misc=KERNEL)
    recording.write(tmp_path / "perf.data")

    (tmp_path / "kallsyms").write_text(f"{text:x} T _text\n{text + 1:x} T schedule\n{text + 14:x} T idle\n")
    refusal = sonde("annotate", "schedule", "--kallsyms", "kallsyms", status=1).stderr
    assert "--vmlinux" in refusal and identifier in refusal
    assert "--vmlinux" in sonde("annotate", "schedule", status=1).stderr
    [function] = annotate(sonde, "schedule", "-k", vmlinux)
    assert [(each["samples"], each["line"], each.get("target")) for each in function["instructions"]] == [
        (0, 3, "jiffies"), (1, 4, "idle"), (0, 5, None)]
    shutil.copy(vmlinux, tmp_path / "vmlinux")
    assert annotate(sonde, "schedule") == [function]


def test_each_compilation_of_a_jit_function_is_its_own_listing(sonde, tmp_path):
    dump, recording = Jitdump(7), Recording()
    dump.load("helper", BASE + 0x100, b"\xc3", time=10)
    dump.load("hot\033", BASE, b"\x90\xe8\xfa\0\0\0\xc3", time=10)
    dump.load("hot\033", BASE, b"\x31\xc0\xc3", time=20)
    dump.announce(recording, dump.write(tmp_path), time=1)
    recording.mmap2(7, BASE, 0x1000, "//anon", prot="rwx", time=1)
    for time, offset in ((15, 1), (15, 1), (25, 2)):
        recording.sample(7, BASE + offset, time=time)
    recording.write(tmp_path / "perf.data")
    first, second = annotate(sonde, "hot\033")
    assert [(each["samples"], each.get("target")) for each in first["instructions"]] == [
        (0, None), (2, "helper"), (0, None)]
    assert [(each["text"], each["samples"]) for each in second["instructions"]] == [("xor    %eax,%eax", 0), ("ret", 1)]
    assert sonde("annotate").stdout.startswith("hot\\x1b\n")


@pytest.mark.parametrize("arch, machine", [("x86_64", 62), ("i686", 3), ("aarch64", 183)])
def test_any_bytes_keep_their_samples(sonde, tmp_path, arch, machine):
    code = random.Random(1).randbytes(20001)
    dump, recording = Jitdump(7, machine=machine), Recording(arch=arch)
    dump.load("noise", 0x10000, code, time=2)
    dump.announce(recording, dump.write(tmp_path), time=1)
    recording.mmap2(7, 0x10000, 0x10000, "//anon", prot="rwx", time=1)
    for offset in range(0, len(code), 100):
        recording.sample(7, 0x10000 + offset, time=3)
    recording.write(tmp_path / "perf.data")
    [function] = annotate(sonde, "noise")
    assert function["samples"] == 201 and "".join(each["bytes"] for each in function["instructions"]) == code.hex()


def test_node(sonde):
    script = support.PROGRAMS / "ratio.js"
    functions = annotate(sonde, "heavy", "--jit=off", "--", "node", "--perf-prof", script)
    counts = self_samples(sonde("report", "--format", "json").stdout)
    assert sum(each["samples"] for each in functions) == sum(counts[name] for name in counts if "heavy" in name) > 100
    hottest = functions[0]["lines"][0]
    assert hottest["file"] == str(script) and "sum * 31" in hottest["text"]


@pytest.mark.parametrize("arguments", [["a", "-s", "b"], ["a", "b"], [""], ["-M", "motorola"], ["--source-map", "x"],
                                       ["--prefix-strip", "1"], ["--percent-limit", "x"], ["--objdump", "x"]])
def test_wrong_usage(sonde, arguments):
    assert sonde("annotate", *arguments, status=2).stdout == ""
