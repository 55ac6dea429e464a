"""Frame-pointer recordings of code that keeps no frame record: what is mended, and what is warned of."""
import json
import platform
import re
import shutil
from pathlib import Path

import pytest

from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import images, known_stacks
from helpers.recorded_stacks import QUERY
from helpers.support import records_of

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the link register mends more")

FLAGS = "-O2 -g -fno-omit-frame-pointer -momit-leaf-frame-pointer -fno-optimize-sibling-calls"
RECORD = ("record", "-e", "cpu-clock:u", "--call-graph", "fp", "-o", "perf.data", "--")
WHOLE = {"under_main main", "called_once once main", "called_twice twice main", "in_library exported main"}
LEAVES = "under_|called_|in_library"
CHAINS = Event(sample_type=BASIC | Sample.CALLCHAIN)


@pytest.fixture
def frameless(compile):
    library = compile("frameless.c", f"{FLAGS} -DLIBRARY -shared -fPIC")
    return compile("frameless.c", f"{FLAGS} -Wl,--no-as-needed {library}")


def stacks(sonde, *flags):
    """The distinct (names outside libc, end) under the program's leaves."""
    return {(" ".join(frame["symbol"] for frame in sample["stack"] if "frameless" in frame.get("dso", "")),
             sample.get("stack_end"))
            for sample in records_of(sonde, "sample", *flags) if re.match(LEAVES, sample["symbol"])}


@needs_x86
@pytest.mark.parametrize("tool", ["sonde", "perf"])
def test_a_leafs_caller_is_found_by_the_call_to_it(sonde, perf, frameless, tool):
    (sonde if tool == "sonde" else perf)(*RECORD, frameless)
    assert stacks(sonde) == {(names, None) for names in WHOLE}
    assert stacks(sonde, "--no-mend") == {(re.sub(r" \w+", "", names, count=1), None) for names in WHOLE}
    assert "frame pointers" not in sonde("report", "--stdio").stderr


@needs_x86
def test_a_mended_frame_has_the_address_that_unwinding_finds(sonde, frameless):
    sonde("record", "-e", "cpu-clock/call-graph=fp/u,task-clock/call-graph=auto/u", frameless)
    callers = {(sample["event"], sample["symbol"], json.dumps(sample["stack"][1]))
               for sample in records_of(sonde, "sample")
               if sample["symbol"] in ("called_once", "in_library", "under_main")}
    assert len(callers) == 6 and len({caller[1:] for caller in callers}) == 3


@needs_x86
def test_what_cannot_be_told_is_marked(sonde, frameless):
    sonde(*RECORD, frameless, "all")
    marked = {names for names, end in stacks(sonde) if end == "no-frame-pointer"}
    assert {names for names, end in stacks(sonde) if not end} == WHOLE
    assert marked > {"called_by_pointer through main", "under_pointer through main"} and len(marked) == 3
    result = sonde("report", "--format", "json")
    assert [entry["reason"] for entry in json.loads(result.stdout)["short_stacks"]] == ["no-frame-pointer"]
    assert re.search("pass through code without frame pointers.*--call-graph auto", result.stderr)


@needs_x86
@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs sqlite3")
def test_perfs_recording_of_distribution_code_gets_a_warning_and_no_invented_callers(sonde, perf):
    perf(*RECORD, "sqlite3", ":memory:", QUERY)
    share = re.search(r"\(([\d.]+)%\) pass through code without frame pointers, most often in libsqlite3",
                      sonde("report", "--stdio").stderr)
    assert float(share[1]) > 90
    assert [frame for sample in records_of(sonde, "sample") if sample.get("stack_end")
            for frame in sample["stack"] if frame.get("unnamed") in ("unmapped", "not-code")] == []


@needs_x86
@pytest.mark.parametrize("flags", ["", "-static"])
def test_the_start_of_a_thread_or_process_is_no_loss(sonde, compile, tmp_path, flags):
    sonde(*RECORD, compile("stacks.c", f"-O0 -pthread {flags}"), 30, "plain", "thread")
    # Without debug files, libc's first functions have no names.
    libc = Path(images.library("libc.so.6")).resolve()
    (tmp_path / "root" / libc.parent.relative_to("/")).mkdir(parents=True)
    shutil.copy(libc, tmp_path / "root" / libc.relative_to("/"))
    for words in [], ["--symfs", "root"]:
        found = [sample for sample in records_of(sonde, "sample", *words) if sample["symbol"] == "leaf"]
        # The timer's handler renames the thread just before `leaf` returns.
        assert {sample["comm"] for sample in found} - {"between"} == {"plain", "thread"}
        assert {sample.get("stack_end") for sample in found} == {None}


@needs_x86
def test_a_fiber_does_not_get_the_callers_of_its_maker(sonde, compile):
    sonde(*RECORD, compile("stacks.c", "-O0 -pthread"), 30, "context")
    known_stacks.assert_phase(known_stacks.read(sonde), "context")


def test_jit_code_whose_chain_goes_astray_is_marked(sonde, tmp_path):
    recording = Recording([CHAINS])
    recording.mmap2(7, 0x10000, 0x1000, "//anon", prot="rwx")
    for time, chain in enumerate([[0x10010, 0x10200], [0x10010, 0x10200, 0x77, 0x10300], [0x10010]], 1):
        recording.sample(7, chain[0], time, callchain=[CONTEXT_USER, *chain])
    recording.write(tmp_path / "perf.data")
    assert [(len(sample["stack"]), sample.get("stack_end")) for sample in records_of(sonde, "sample")] == \
        [(2, None), (2, "no-frame-pointer"), (1, "no-frame-pointer")]
    assert "most often in JIT code" in sonde("report", "--stdio").stderr


@pytest.mark.parametrize("has_link_register", [True, False])
def test_aarch64_at_every_instruction_of_a_function(sonde, compile, tmp_path, has_link_register):
    """`once` was called by `main`, and is sampled before, in and after its frame; its leaf has none."""
    program = compile("frameless.c", f"{FLAGS} -no-pie -mbranch-protection=pac-ret -Wl,--unresolved-symbols=ignore-all",
                      "aarch64-linux-gnu-gcc")
    listing = images.run("aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", program)
    code = {name: [(int(at, 16), text) for at, text in re.findall(r"(\w+):\t(.*)", body)]
            for name, body in re.findall(r"<(\w+)>:\n(.*?)\n\n", listing, re.S)}
    into_main, into_once = (next(at + 4 for at, text in code[caller] if text.endswith(f"<{callee}>"))
                            for caller, callee in [("main", "once"), ("once", "called_once")])
    into_start = next(at + 4 for at, text in code["_start"] if text.startswith("bl"))
    fields = Sample.CALLCHAIN | Sample.REGS_USER * has_link_register
    recording = Recording([Event(sample_type=BASIC | fields, regs_user=1 << 30)], arch="aarch64")
    recording.mmap2(7, 0x400000, 0x10000, program)
    link, chain = into_main | 0x2b << 48, [into_start]
    for at, text in code["once"]:
        recording.sample(7, at, at, callchain=[CONTEXT_USER, at, *chain], regs_user=[link])
        if re.match(r"mov\s+x29", text):
            chain = [into_main, into_start]
        elif text.startswith("bl"):
            link = into_once
        elif re.match(r"ldp\s+x29", text):
            link, chain = into_main, [into_start]
    leaf = code["called_once"][0][0]
    recording.sample(7, leaf, 1, callchain=[CONTEXT_USER, leaf, into_main, into_start], regs_user=[into_once])
    recording.write(tmp_path / "perf.data")
    found = [(" ".join(frame["symbol"] for frame in sample["stack"]), sample.get("stack_end"))
             for sample in records_of(sonde, "sample")]
    assert found[0] == ("called_once once main _start", None) and len(found) > 7
    # No direct call names `main`.
    assert set(found[1:]) == {("once main _start", None),
                              *[("once _start", "no-frame-pointer")] * (not has_link_register)}
