"""A sample that repeats an earlier one is counted from a cache, which must not outlive what it says."""
import json
from collections import Counter

import pytest

from devkit.perfdata import BASIC, CONTEXT_KERNEL, CONTEXT_USER, KERNEL, Event, Recording, Sample
from helpers.jit_chunks import KERNEL_SYMBOLS, add_chunk

LEAF, CALLER = 0x400010, 0x800020
REPEATS = 800
DEEP = 1000  # frames, so that compressed records are read in several batches


def totals(result):
    return {row["dso"]: row["total_samples"] for row in json.loads(result.stdout)["events"][0]["rows"]}


def repeat(recording, pid, start, depth=1):
    for time in range(start + 1, start + REPEATS + 1):
        recording.sample(pid, LEAF, time, callchain=[CONTEXT_USER, LEAF, *[CALLER] * depth])
        if time % 50 == 0:
            recording.round()


def started(*callers):
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    for pid, caller in enumerate(callers, 7):
        recording.comm(pid, "app", time=1, exec=True)
        recording.mmap2(pid, 0x400000, 0x1000, "/absent/leaf", time=2)
        recording.mmap2(pid, 0x800000, 0x1000, f"/absent/{caller}", time=2)
    return recording


@pytest.mark.parametrize("compressed", [False, True])
def test_a_caller_that_is_mapped_anew_ends_the_repetition(sonde, tmp_path, compressed):
    recording = started("first")
    repeat(recording, 7, 1000, DEEP if compressed else 1)
    recording.mmap2(7, 0x800000, 0x1000, "/absent/second", time=2000)
    repeat(recording, 7, 2000, DEEP if compressed else 1)
    if compressed:
        recording.compress()
    recording.write(tmp_path / "perf.data")
    assert totals(sonde("report", "--sort", "dso", "--format", "json", "--jobs", 1)) == {
        "leaf": 2 * REPEATS, "first": REPEATS, "second": REPEATS}


def test_equal_addresses_in_two_processes_of_one_name_stay_apart(sonde, tmp_path):
    recording = started("first", "second")
    repeat(recording, 7, 1000)
    repeat(recording, 8, 2000)
    recording.write(tmp_path / "perf.data")
    assert totals(sonde("report", "--sort", "dso", "--format", "json", "--jobs", 1)) == {
        "leaf": 2 * REPEATS, "first": REPEATS, "second": REPEATS}


def test_frames_get_their_names_whether_they_come_early_or_late(sonde, tmp_path):
    """The first ones are named while the workers go on, and the stacks are more than the cache holds."""
    text, functions = 0xffffffff81000000, 500
    (tmp_path / "kallsyms").write_text(f"{text:x} T _text\n" + "".join(
        f"{text + 0x100 * (number + 1):x} T f{number}\n" for number in range(functions)))
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    recording.mmap(-1, text, 1 << 24, "[kernel.kallsyms]_text", text, misc=KERNEL)
    numbers = [max(time // 4 - time % 2 * 50, 0) for time in range(4 * functions)]
    for time, number in enumerate(numbers):
        address = text + 0x100 * (number + 1)
        recording.sample(7, address, time + 1, misc=KERNEL, callchain=[CONTEXT_KERNEL, address, *[text + 8] * DEEP])
    recording.write(tmp_path / "perf.data")
    for jobs in 1, 2, 3:
        report = json.loads(sonde("report", "--kallsyms", "kallsyms", "--format", "json", "--jobs", jobs).stdout)
        assert {row["symbol"]: row["total_samples"] for row in report["events"][0]["rows"]} == {
            "_text": 4 * functions, **Counter(f"f{number}" for number in numbers)}


def test_frames_of_a_stream_wait_for_the_symbols_at_its_end(sonde, tmp_path):
    """The first round is taken before the end, and has more blocks than the workers take in one turn."""
    text, samples = 0xffffffff81000000, 1800
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    recording.mmap(-1, text, 1 << 24, "[kernel.kallsyms]_text", text, misc=KERNEL)
    for time in range(1, samples + 1):
        recording.sample(7, text, time, misc=KERNEL, callchain=[CONTEXT_KERNEL, text, *[text + 8] * DEEP])
        if time in (1200, samples):
            recording.round()
    recording.compress()
    add_chunk(recording, KERNEL_SYMBOLS, recording.pack("Q20sIQI2s", text, b"", 1, text, 16, b"f"))
    recording.write(tmp_path / "perf.data", pipe=True)
    for jobs in 1, 2:
        report = json.loads(sonde("report", "--format", "json", "--jobs", jobs).stdout)
        assert {row["symbol"]: row["total_samples"] for row in report["events"][0]["rows"]} == {"f": samples}
