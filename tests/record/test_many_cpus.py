"""The threads that empty the ring buffers, and what an ordinary user with little locked memory gets."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from helpers import support
from helpers.recorded_stacks import NO_FRAME_POINTERS, in_leaf, own, samples
from helpers.recorders import SAMPLE, attrs, needs_root, records, written

WITH_RINGS = support.BUILD / "tests" / "tools" / "sonde_with_rings"
CPUS = os.cpu_count()
needs_default_locked_memory = pytest.mark.skipif(
    Path("/proc/sys/kernel/perf_event_mlock_kb").read_text() != "516\n" or os.sysconf("SC_PAGESIZE") != 4096,
    reason="needs kernel.perf_event_mlock_kb=516")


@pytest.mark.threads
def test_every_sample_of_many_ring_buffers_arrives_with_its_stack(sonde, perf, compile, tmp_path):
    recorder = support.Runner([WITH_RINGS], tmp_path, sonde.home).under("env", "RINGS=64", "COPIES=4")
    result = recorder("record", "-e", "cpu-clock:u", "-g", compile("calling_stub.c", NO_FRAME_POINTERS), 200, 3)
    figures = json.loads(result.stderr.splitlines()[-1])
    assert figures["pump_count"] == 4
    assert figures["samples"] == written(result) == sum(kind == SAMPLE for kind, _ in records(tmp_path / "perf.data"))
    assert {(own(sample, "calling_stub"), sample.end) for sample in in_leaf(samples(sonde), "spin")} == \
        {("spin " + 4 * "interpret " + "main _start", None)}
    ordered = perf("script", "-G", "-F", "time")
    assert not ordered.stderr and len(ordered.stdout.splitlines()) == figures["samples"]


def pumps_of(sonde, *flags):
    """A thread gives itself its name, so this waits until only the first has the recorder's."""
    with sonde.start("record", "-N", *flags, "sh", "-c", "echo; read line; exit 0", stdin=subprocess.PIPE) as recorder:
        def names():
            return [path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/comm")]

        recorder.stdout.readline()
        support.wait_until(lambda: names().count("sonde\n") == 1)
        count = names().count("sonde-pump\n")
        sonde.finish(recorder, input="")
    return count


@pytest.mark.once
@pytest.mark.parametrize("flags, count", [
    ("", 0), ("--threads", CPUS), ("--threads=1", 1), ("--threads=numa", 1), ("-g -m 512K --threads=0", 0),
    ("-g -m 512K", -(-CPUS // 16)),
    pytest.param("-g", 0, marks=[needs_root, pytest.mark.skipif(CPUS > 4, reason="needs a small machine")])])
def test_threads_empty_the_ring_buffers_where_needed_or_asked_for(sonde, flags, count):
    assert pumps_of(sonde, *flags.split()) == count


@pytest.mark.once
@needs_default_locked_memory
@pytest.mark.parametrize("flags, frequency", [
    ("", 3919), ("--call-graph fp", 3919), ("-g", 1957), ("-g -F 3919", 3919)])
def test_the_smallest_ring_buffers_get_fewer_stack_copies_by_default(unprivileged, perf, flags, frequency):
    unprivileged.sonde.under("prlimit", f"--memlock={CPUS << 18}")("record", "-N", *flags.split(), "true")
    [(_, attr)] = attrs(perf, unprivileged.directory / "perf.data")
    assert int(attr["sample_freq"]) == frequency
