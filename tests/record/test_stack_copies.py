"""The copy of the stack fits the ring buffers and the rate, and the hints about it name what limits it."""
import re

import pytest

from helpers.recorded_stacks import NO_FRAME_POINTERS
from helpers.support import STOP_PARENT, records_of

pytestmark = pytest.mark.once

RECORD = ("record", "-v", "-e", "cpu-clock:u")


@pytest.fixture
def deep(compile):
    return compile("large_frame.c", NO_FRAME_POINTERS)


@pytest.fixture
def little_memory(compile):
    refusal = compile("deny_large_rings.c", "-shared -fPIC")
    return {"LD_PRELOAD": str(refusal), "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}


def copy_size(result):
    return int(re.search(r"sample_stack_user = (\d+)", result.stderr)[1])


def short_stack_warning(sonde):
    return "".join(line for line in sonde("report").stderr.splitlines() if "end early" in line)


@pytest.mark.parametrize("stacks", ["-g", "--call-graph=auto,65528", "--call-graph=dwarf,65528"])
def test_small_rings_take_samples_and_the_hint_works(sonde, deep, stacks):
    assert "ring buffers of 32 KB" in sonde(*RECORD, "-F", 1000, stacks, "-m", 8, deep).stderr
    assert len(records_of(sonde, "sample")) > 10
    step = re.search(r"ring buffers of 32 KB .* record with (-m \w+)$", short_stack_warning(sonde))[1]
    sonde(*RECORD, "-F", 1000, stacks, *step.split(), deep)
    assert not short_stack_warning(sonde)


@pytest.mark.parametrize("stacks", ["-g", "--call-graph=auto,65528"])
def test_the_limit_of_locked_memory_is_named(sonde, deep, little_memory, stacks):
    assert "locked memory" in sonde(*RECORD, "-F", 1000, stacks, deep, env=little_memory).stderr
    assert len(records_of(sonde, "sample")) > 10
    assert re.search("locked memory .* `ulimit -l` or the sysctl [a-z_.]+$", short_stack_warning(sonde))


@pytest.mark.parametrize("flags, size", [("-g -c 40000", 32768), ("-g -c 20000", 16384), ("-g -c 10000", 4096),
                                         ("--call-graph auto,32768 -c 10000", 32768)])
def test_the_default_copy_shrinks_at_high_rates(sonde, flags, size):
    result = sonde(*RECORD, *flags.split(), "true")
    assert copy_size(result) == size
    assert ("would lose samples at this rate" in result.stderr) == (size < 32768)


def test_loss_under_auto_names_frame_pointers(sonde, deep):
    script = f"{STOP_PARENT}; {deep}; kill -CONT $PPID; {deep}"
    assert re.search("lost .* --call-graph fp", sonde(*RECORD, "-g", "-m", 8, "sh", "-c", script).stderr)
    assert re.search("lost .* --call-graph fp", sonde("report").stderr)


def test_stacks_during_exec_are_as_whole_as_they_can_be(sonde):
    said = sonde("record", "-g", "-F", 19591, "sh", "-c", "for i in $(seq 40); do /bin/true; done").stderr
    if "user space only" in said or "ring buffers were full" in said:
        pytest.skip("needs all samples of the kernel")
    ends = [sample.get("stack_end") for sample in records_of(sonde, "sample")]
    assert "unmapped" in ends and "executable mapping" not in short_stack_warning(sonde)
