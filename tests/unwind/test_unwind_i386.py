"""32-bit x86 programs get the same known stacks as 64-bit ones."""
import platform

import pytest

from helpers import known_stacks, support
from helpers.known_stacks import I386_FLAGS, MAIN, PHASES, WITHOUT_DWARF, assert_exact, assert_phase

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

OPTIMISED = f"{I386_FLAGS} -O2 -g -fomit-frame-pointer -fno-builtin"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
RECORD = ("record", "-e", "cpu-clock", "-F", "1000", "--call-graph")


@pytest.fixture(scope="module")
def every_phase(tmp_path_factory, compile):
    sonde = support.sonde_in(tmp_path_factory.mktemp("i386"))
    sonde(*RECORD, "auto", compile("stacks.c", OPTIMISED), 60, *PHASES)
    return known_stacks.read(sonde)


@pytest.mark.parametrize("phase", PHASES)
def test_phase(every_phase, phase):
    if phase == "edges":
        assert_exact([stack for stack in every_phase if stack.comm == phase], r"\S+",
                     rf"(__x86.get_pc_thunk\S+ )?(tiny saver |saver )?run_edges {MAIN}")
    else:
        assert_phase(every_phase, phase)


@pytest.mark.parametrize("compiler, flags, pattern", [
    ("gcc", f"{OPTIMISED} -static", None),
    ("clang", f"{OPTIMISED} -fuse-ld=lld {NO_TABLES}", None),
    ("gcc", f"{I386_FLAGS} -O2 -fno-omit-frame-pointer {NO_TABLES}", WITHOUT_DWARF),
])
def test_perfs_recording_of_each_kind_of_binary(sonde, perf, compile, compiler, flags, pattern):
    perf(*RECORD, "dwarf", "-o", "perf.data", compile("stacks.c", flags, compiler), 60, "plain")
    assert_phase(known_stacks.read(sonde), "plain", pattern)


def test_a_system_call_is_left_through_the_vdso(sonde, compile):
    sonde(*RECORD, "auto", compile("system_calls.c", OPTIMISED), 100)
    stacks = [stack for stack in known_stacks.read(sonde) if " ask_kernel " in stack.names or stack.end != "complete"]
    assert_exact(stacks, "__kernel_vsyscall", rf"__kernel_vsyscall \S*getppid ask_kernel {MAIN}")
