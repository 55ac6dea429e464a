"""Go's stacks across each of its stack switches, with and without symbols."""
import platform
import re
from collections import Counter

import pytest

from helpers import known_stacks, support
from helpers.known_stacks import assert_exact

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

RECORD = ("record", "-e", "cpu-clock:u", "-F", "1000", "--call-graph")
MAIN = r"main.main.func\d main.main runtime.main runtime.goexit"
TO_C = r"runtime.cgocall main._Cfunc_\w+"
FROM_C = r"main.spin _cgoexp\w+ (runtime.cgocallbackg1? )+runtime.cgocallback crosscall2"


def build(directory, go="go", strips=False, c_flags="-O2 -g -fno-omit-frame-pointer"):
    """In a stripped program the C functions keep their names as dynamic symbols, as they did by default in Go 1.19."""
    support.Runner([go], support.PROGRAMS / "go_stacks", directory)(
        "build", "-ldflags=" + "-s -w -extldflags=-rdynamic" * strips, "-o", directory / "go_stacks",
        env={"CGO_ENABLED": "1", "CC": "gcc", "CGO_CFLAGS": c_flags, "GOFLAGS": "-buildvcs=false"})
    return directory / "go_stacks"


def read(sonde):
    """Assembly functions have the mark of their ABI in their symbols, and not in Go's own table."""
    return [stack._replace(names=stack.names.replace(".abi0", "")) for stack in known_stacks.read(sonde, "--no-inline")]


def having(stacks, name):
    return [stack for stack in stacks if name in stack.names.split()]


@pytest.fixture(scope="module", params=["installed", pytest.param("go126", marks=pytest.mark.long)])
def program(request, tmp_path_factory):
    go = "go" if request.param == "installed" else support.installed_runtime(f"{request.param}/bin/go")
    return build(tmp_path_factory.mktemp(request.param), go)


@pytest.fixture(scope="module")
def stacks(program):
    sonde = support.sonde_in(program.parent)
    sonde(*RECORD, "auto", program, 100, "clock", "cgo", "callback", "system", "grow", "yield", "collect")
    return read(sonde)


def test_the_vdso(stacks):
    assert_exact(having(stacks, "time.now"), r"\S+", rf"(\S+ )*time.now (time.\S+ )+main.readsClock {MAIN}")


def test_a_call_of_c(stacks):
    assert_exact(stacks, "c_leaf", f"c_leaf c_work runtime.asmcgocall {TO_C} main.callsC {MAIN}")


def test_a_call_back_from_c(stacks):
    assert_exact(stacks, "main.spin",
                 f"{FROM_C} calledBack c_calls_back runtime.asmcgocall {TO_C} main.isCalledBack {MAIN}")


def test_the_system_stack(stacks):
    assert_exact(having(stacks, "runtime.callers.func1"), r"\S+",
                 rf"(\S+ )*runtime.callers.func1 runtime.systemstack runtime.callers main.tracesItself {MAIN}")


def test_the_garbage_collector(stacks):
    assert_exact(having(stacks, "runtime.gcBgMarkWorker.func2"), r"\S+",
                 r".* runtime.systemstack runtime.gcBgMarkWorker (\S+gowrap1 )?runtime.goexit")


def test_a_stack_that_grows(program, stacks):
    """Recent releases clear the frame pointer. Older ones leave out the function that has no frame yet."""
    growing = having(stacks, "runtime.copystack")
    if int(re.search(rb"\xff Go buildinf:.{19}go1\.(\d+)", program.read_bytes(), re.DOTALL)[1]) >= 24:
        assert_exact(growing, r"\S+", r".* runtime.morestack", "stack-switch")
        assert "switched stacks" not in support.sonde_in(program.parent)("report", "--stdio").stderr
    else:
        assert_exact(growing, r"\S+", r".* runtime.morestack (main.recurse )*(main.grows.func1 )?runtime.goexit")
        assert len(having(growing, "main.grows.func1")) > len(growing) / 2


def test_a_goroutine_deeper_than_the_copy(stacks):
    assert_exact(stacks, "main.recurse", "(main.recurse )+main.grows.func1 runtime.goexit", least=3)


def test_the_scheduler_works_for_no_goroutine(stacks):
    assert_exact(having(stacks, "runtime.gosched_m"), r"\S+", r"(\S+ )*runtime.gosched_m runtime.mcall")


def test_whole_stacks_are_not_called_short(stacks):
    ends = Counter(stack.end for stack in stacks if "runtime.morestack" not in stack.names)
    assert ends["complete"] >= 0.98 * ends.total(), ends


def test_without_the_kernels_chain_no_caller_is_invented(sonde, program):
    sonde(*RECORD, "dwarf", program, 60, "cgo")
    assert_exact(read(sonde), "c_leaf", "c_leaf c_work runtime.asmcgocall", "stack-switch")
    assert re.search("switched stacks.*--call-graph auto", sonde("report", "--stdio").stderr)


def test_a_release_build_with_c_that_keeps_no_frame_pointers(sonde, tmp_path):
    sonde(*RECORD, "auto", build(tmp_path, strips=True, c_flags="-O2"), 60, "system", "cgo", "callback")
    stacks = read(sonde)
    assert_exact(having(stacks, "runtime.callers.func1"), r"\S+", rf".* runtime.callers main.tracesItself {MAIN}")
    assert_exact(having(stacks, "c_work"), r"\S+", rf"\S+ c_work runtime.asmcgocall {TO_C} main.callsC {MAIN}")
    assert_exact(stacks, "main.spin", f"{FROM_C} calledBack runtime.systemstack_switch {TO_C} main.isCalledBack {MAIN}",
                 "stack-switch")
    assert "CGO_CFLAGS='-O2 -g -fno-omit-frame-pointer'" in sonde("report", "--stdio").stderr
