"""Recordings that are cut or corrupted give what they still hold, with a warning, and never a crash or a hang.

SONDE_DAMAGE_SEEDS=FIRST:END runs other or more corruptions than the usual ones.
"""
import itertools
import json
import os
import random
import re
import struct

import pytest

from devkit.perfdata import Feature, Record
from helpers import specimens
from helpers.corruption import corrupt
from helpers.specimens import APP

pytestmark = pytest.mark.damage
SEEDS = range(*map(int, os.environ.get("SONDE_DAMAGE_SEEDS", "0:20").split(":")))
COMMANDS = [
    ("script", "--format", "jsonl"),
    ("report", "--format", "json"),
    ("report", "-D"),
    ("script", "--header", "--show-mmap-events", "--show-task-events", "--show-switch-events", "--show-lost-events"),
    ("report", "--stdio", "--header"),
]


def read(sonde, data, status=0):
    """The times of the samples, and the messages."""
    (sonde.directory / "perf.data").write_bytes(data)
    result = sonde("script", "--format", "jsonl", status=status)
    records = map(json.loads, result.stdout.splitlines())
    return [record["time"] for record in records if record["type"] == "sample"], result.stderr


def layout(recording, data):
    """Where each record starts in `data`, and where the last one ends."""
    return list(itertools.accumulate(map(len, recording.records), initial=data.index(recording.records[0])))


@pytest.mark.once
@pytest.mark.parametrize("order, pipe", [("<", False), (">", False), ("<", True)])
def test_a_cut_keeps_the_whole_samples_before_it(sonde, order, pipe):
    recording = specimens.plain(8, order=order)
    data = recording.as_pipe() if pipe else recording.as_file()
    starts = layout(recording, data)
    for cut in sorted({start + step for start in starts[:-1] for step in (0, 3, 8, 37)}):
        times, messages = read(sonde, data[:cut])
        assert times == [100 + number for number, end in enumerate(starts[3:]) if end <= cut]
        if pipe and cut in starts:
            assert "offset" not in messages, "a pipe may end after any record"
        else:
            damage = max(start for start in starts if start <= cut)
            assert re.search(rf"warning: perf.data: at offset {damage:#x} .*cut short", messages), (cut, messages)


@pytest.mark.once
def test_a_cut_in_the_trailer_keeps_every_sample(sonde):
    recording = specimens.plain()
    data = recording.as_file()
    for cut in [*range(layout(recording, data)[-1], len(data), 41), len(data) - 1]:
        times, messages = read(sonde, data[:cut])
        assert len(times) == 30
        assert re.search("at offset 0x.*feature sections.*cut short", messages), (cut, messages)


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.once
def test_a_cut_in_the_header_is_an_error_with_a_cure(sonde, pipe):
    recording = specimens.plain()
    data = recording.as_pipe() if pipe else recording.as_file()
    for cut in [0, 4, 8, 15, 16, 17, 71, 103, 104, 120, 150] + ([] if pipe else [layout(recording, data)[0] - 1]):
        times, messages = read(sonde, data[:cut], status=1)
        assert times == []
        assert re.search(r"error: perf.data.*(not a perf.data|ends (inside|before)).*\n +\w", messages), (cut, messages)


@pytest.mark.parametrize("type", [Record.COMPRESSED, Record.COMPRESSED2])
@pytest.mark.once
def test_a_cut_in_compressed_data(sonde, type):
    recording = specimens.plain().compress(type, plain_size=200)
    data = recording.as_file()
    starts = layout(recording, data)
    counts = []
    for start in starts[:-1]:
        times, messages = read(sonde, data[:start + 7])
        assert times == list(range(100, 100 + len(times)))
        assert f"at offset {start:#x}" in messages
        counts.append(len(times))
    assert counts == sorted(counts) and len(set(counts)) > 10 and counts[-1] == 30


def test_compressed_data_that_is_not(sonde):
    recording = specimens.plain().compress()
    recording.records[2] = recording.framed(Record.COMPRESSED, b"not zstd at all!")
    data = recording.as_file()
    times, messages = read(sonde, data)
    assert len(times) == 10
    assert re.search(f"at offset {layout(recording, data)[2]:#x}.*compressed data is damaged", messages)


@pytest.mark.parametrize("size", [0, 7, 0xffff])
def test_a_record_with_an_impossible_size_ends_the_reading(sonde, size):
    recording = specimens.plain(8)
    data = bytearray(recording.as_file())
    start = layout(recording, data)[7]
    struct.pack_into("<H", data, start + 6, size)
    times, messages = read(sonde, data)
    assert times == list(range(100, 105))
    assert re.search(f"at offset {start:#x}.*damaged", messages)


def test_a_damaged_event_in_the_stream_keeps_what_came_before(sonde):
    recording = specimens.plain(8)
    recording.records.insert(7, recording.framed(Record.HEADER_ATTR, bytes(16)))
    data = recording.as_pipe()
    times, messages = read(sonde, data)
    assert times == list(range(100, 105))
    assert re.search(f"at offset {layout(recording, data)[7]:#x}.*description is damaged", messages)


def test_a_directory_with_a_missing_and_a_cut_file_gives_the_rest(sonde, tmp_path):
    recording = specimens.plain(9)
    samples, recording.records = recording.records[2:], recording.records[:2]
    recording.features[Feature.DIR_FORMAT] = recording.words([1])
    (tmp_path / "parts").mkdir()
    for name, data in {"data": recording.as_file(), "data.1": b"".join(samples[1::3])[:-1],
                       "data.2": b"".join(samples[2::3]), "data.txt": b"not a part"}.items():
        (tmp_path / "parts" / name).write_bytes(data)
    result = sonde("script", "-i", "parts", "-F", "period")
    assert result.stdout.split() == ["1001", "1002", "1004", "1005", "1008"]
    assert "lacks a file between data.0 and data.2" in result.stderr and "parts/data.1: at offset" in result.stderr
    (tmp_path / "parts" / "data").unlink()
    assert "no recording in it" in sonde("script", "-i", "parts", status=1).stderr


def test_a_sample_that_is_too_short_costs_only_itself(sonde):
    recording = specimens.plain(8)
    recording.records[4] = recording.framed(Record.SAMPLE, recording.records[4][8:-8], 2)
    data = recording.as_file()
    times, messages = read(sonde, data)
    assert times == [100, 101, *range(103, 108)]
    assert re.search(f"at offset {layout(recording, data)[4]:#x}.*too short", messages)


@pytest.mark.parametrize("pipe", [False, True])
def test_an_aux_payload_that_is_cut(sonde, pipe):
    recording = specimens.plain(8)
    recording.aux_trace(bytes(100000))
    recording.sample(7, APP, time=500)
    data = recording.as_pipe() if pipe else recording.as_file()
    times, messages = read(sonde, data[:50000])
    assert len(times) == 8
    assert re.search(f"at offset {layout(recording, data)[10]:#x}.*payload", messages)


def survive(sonde, make):
    """`make` gives the bytes of a damaged file. Some of the damage must be mild enough to leave a result."""
    statuses = []
    for seed in SEEDS:
        (sonde.directory / f"{seed}.data").write_bytes(make(random.Random(seed)))
        command = COMMANDS[seed % len(COMMANDS)]
        result = sonde(*command, "-i", f"{seed}.data", status=None, timeout=60, text=False)
        assert result.returncode == 0 or (result.returncode == 1 and b"sonde: error: " in result.stderr), seed
        assert b"out of memory" not in result.stderr and b"\x1b" not in result.stdout + result.stderr, seed
        if "--format" in command and not result.returncode:
            for text in result.stdout.splitlines() if "jsonl" in command else [result.stdout]:
                json.loads(text.decode())
        statuses.append(result.returncode)
        (sonde.directory / f"{seed}.data").unlink()
    assert statuses.count(0) > len(statuses) / 3


@pytest.mark.parametrize("order, pipe", [("<", False), (">", False), ("<", True)])
def test_corrupted_constructed_files(sonde, order, pipe):
    recording = specimens.rich(order=order)
    data = recording.as_pipe() if pipe else recording.as_file()
    survive(sonde, lambda chance: corrupt(data, chance))


def test_corruption_inside_compressed_data(sonde):
    def make(chance):
        recording = specimens.rich()
        recording.records = [corrupt(b"".join(recording.records), chance)]
        return recording.compress(chance.choice([Record.COMPRESSED, Record.COMPRESSED2]), 500).as_file()

    survive(sonde, make)


def test_corrupted_recording_of_real_stacks(sonde, compile, tmp_path):
    sonde("record", "-e", "cpu-clock:u", "-F", "500", "--call-graph", "dwarf,512", compile("busy.c"), "30", "child")
    data = (tmp_path / "perf.data").read_bytes()
    survive(sonde, lambda chance: corrupt(data, chance))


def test_corrupted_corpus_files(sonde, corpus):
    small = [path.read_bytes() for path in sorted(corpus.glob("*.data")) if path.stat().st_size < 120000]
    survive(sonde, lambda chance: corrupt(chance.choice(small), chance))
