"""Full ring buffers: the loss is counted, and code whose mapping record was dropped never gets a wrong name."""
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from devkit.perfdata import Recording
from helpers.profiles import only_event, self_samples
from helpers.support import stop, wait_until

UNKNOWN = "[unknown]"


class Swapper:
    """swapping.c under a recorder whose ring buffers hold a third of what one spin gives."""

    def __init__(self, recorder):
        self.recorder = recorder
        self.pid = int(recorder.stdout.readline().split()[1])

    def do(self, *lines):
        for line in lines:
            print(line, file=self.recorder.stdin, flush=True)
            assert self.recorder.stdout.readline()

    @contextlib.contextmanager
    def unheard(self):
        """The ring buffer is full throughout the block."""
        stop(self.recorder)
        self.do("own")
        yield
        self.recorder.send_signal(signal.SIGCONT)


@pytest.fixture
def load(compile):
    return lambda name: f"load {compile('spinning_plugin.c', f'-O2 -shared -fPIC -DWORK={name}')} {name}"


@pytest.fixture
def swapping(compile):
    return lambda name: compile("swapping.c", f"-O2 -no-pie -DOWN={name} -ldl")


@contextlib.contextmanager
def recorded(sonde, program, *flags):
    # Without --jit=off a sample in the ring buffer also has its event's id, and fewer fit.
    with sonde.start("record", "-e", "cpu-clock:u", "-F", 10000, "-m", "8K", "--jit=off", *flags, program,
                     stdin=subprocess.PIPE) as recorder:
        swapper = Swapper(recorder)
        yield swapper
        swapper.last_words = sonde.finish(recorder, input="").stderr
        assert re.search(r"lost \d+ samples", swapper.last_words)


def named(sonde):
    result = sonde("report", "--format", "json")
    assert only_event(result.stdout)["lost"] > 100 and "were lost while recording" in result.stderr
    assert "mappings may have been lost" not in result.stderr
    return self_samples(result.stdout)


@pytest.mark.parametrize("flags, work", [
    ([], "work"), pytest.param(["-z"], "work", marks=pytest.mark.once), ([], "fork"),
    pytest.param(["--threads"], "work", marks=pytest.mark.threads)])
def test_a_library_swapped_during_a_loss_gets_its_own_name(sonde, swapping, load, flags, work):
    alpha, beta = load("alpha"), load("beta")
    with recorded(sonde, swapping("own"), *flags) as swapper:
        swapper.do(alpha)
        with swapper.unheard():
            swapper.do(beta)
        swapper.do(work, work, work)
    counts = named(sonde)
    assert "alpha" not in counts and counts["beta"] > 100, counts


def test_an_exec_during_a_loss_gets_its_own_names_also_in_perf(sonde, perf, swapping):
    second = swapping("second")
    with recorded(sonde, swapping("first")) as swapper:
        with swapper.unheard():
            swapper.do(f"exec {second}")
        swapper.do("own", "own", "own")
    counts = named(sonde)
    assert counts["first"] < 8192 / 40 + 10 and counts["second"] > 100, counts
    assert perf("script", "-F", "ip,sym").stdout.count("second") > 100


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a second ring buffer")
@pytest.mark.parametrize("swaps, ends, name", [(False, False, "alpha"), (True, False, UNKNOWN), (True, True, UNKNOWN)])
@pytest.mark.once
def test_samples_on_another_cpu_are_named_only_if_the_mapping_held(sonde, swapping, load, swaps, ends, name):
    alpha, beta = load("alpha"), load("beta")
    with recorded(sonde, swapping("own")) as swapper:
        swapper.do(alpha)
        with swapper.unheard():
            swapper.do(*[beta] * swaps)
            os.sched_setaffinity(swapper.pid, [min(os.sched_getaffinity(0) - os.sched_getaffinity(swapper.pid))])
            swapper.do("work")
            if ends:
                swapper.do("exit")
                wait_until(lambda: "zombie" in Path(f"/proc/{swapper.pid}/status").read_text())
        time.sleep(0.3)
    counts = named(sonde)
    assert counts[name] > 100 and counts["own"] > 100 and (name == "alpha" or "alpha" not in counts), counts


@pytest.mark.once
@pytest.mark.skipif(int(os.uname().release.split(".")[0]) < 6, reason="the kernel keeps no such count")
def test_the_kernels_count_of_loss_is_written_before_the_end(sonde, swapping):
    """So a kill keeps it. It also has what the kernel missed with room to spare, which no LOST record tells."""
    with recorded(sonde, swapping("own")) as swapper:
        with swapper.unheard():
            time.sleep(0.5)
        wait_until(lambda: swapper.do("own") or "LOST_SAMPLES" in sonde("report", "--stats").stdout)
    told = re.findall(r"(?:lost|missed) (\d+)", swapper.last_words)
    assert only_event(sonde("report", "--format", "json").stdout)["lost"] == sum(map(int, told))


def test_loss_in_another_recorders_file_puts_names_in_doubt(sonde):
    recording = Recording()
    recording.sample(7, 0x1000, time=1)
    recording.lost(5, time=2)
    recording.write(sonde.directory / "perf.data")
    assert "mappings may have been lost" in sonde("report", "--stdio").stderr


def test_throttling_is_shown(sonde):
    recording = Recording()
    recording.sample(7, 0x1000, time=1)
    for when in 2, 3:
        recording.kernel_record(5, recording.words([when, 1, 1]), time=when)
    recording.write(sonde.directory / "perf.data")
    assert "throttled sampling 2 times" in sonde("report", "--stdio").stderr


@pytest.mark.skipif(os.geteuid() != 0 or os.nice(0) != 0, reason="needs root at the usual priority")
@pytest.mark.parametrize("given, own", [(0, -20), (5, 5)])
def test_the_recorder_takes_priority_and_the_target_does_not(sonde, given, own):
    with sonde.under("nice", "-n", given).start("record", "sh", "-c", "nice; read line; exit 0",
                                                stdin=subprocess.PIPE) as recorder:
        assert int(recorder.stdout.readline()) == given
        wait_until(lambda: os.getpriority(os.PRIO_PROCESS, recorder.pid) == own)
        sonde.finish(recorder, input="")
