"""Tracepoint fields from constructed tracing data: each way of storing it, and each way of getting it wrong."""
import json
import random

import pytest

from perfdata import BASIC, Event, Feature, Recording, Sample, padded

ID = 300
FIELDS = """name: knock
ID: 300
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int level;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] door;\toffset:12;\tsize:4;\tsigned:1;
\tfield:void * where;\toffset:16;\tsize:8;\tsigned:0;
\tfield:u16 taps[2];\toffset:24;\tsize:4;\tsigned:0;
\tfield:char who[4];\toffset:28;\tsize:4;\tsigned:1;

print fmt: """
PRINT = '"%s knocks at %s: %d, %u", REC->who, __get_str(door), REC->level, REC->taps[1]'
PLAIN = "level=-5 door=a\\x0ab where=0xbeef taps=1,2 who=anna"
SIMPLEPERF_TRACING_DATA, HEADER_TRACING_DATA = 32777, 66


def tracing_data(recording, description):
    def sized(data):
        return recording.pack("Q", len(data)) + data

    return (b"\x17\x08Dtracing0.6\0" + recording.pack("BBI", recording.order == ">", 8, 4096) +
            b"header_page\0" + sized(b"") + b"header_event\0" + sized(b"") + recording.pack("II", 0, 1) +
            b"house\0" + recording.pack("I", 1) + sized(description) + recording.pack("IIQ", 0, 0, 0))


def payload(recording, level=-5, door=32 | 4 << 16):
    return recording.pack("H2xiiIQHH4s4s", ID, 7, level, door, 0xBEEF, 1, 2, b"anna", b"a\nb")


def knocks(path, description=(FIELDS + PRINT).encode(), order="<", stored="feature", payloads=None):
    recording = Recording([Event(type=2, config=ID, sample_type=BASIC | Sample.RAW)], order)
    del recording.features[Feature.EVENT_DESC]
    data = padded(tracing_data(recording, description))
    if stored == "feature":
        recording.features[Feature.TRACING_DATA] = data
    elif stored == "pipe":
        recording.records.append(recording.framed(HEADER_TRACING_DATA, recording.pack("I4x", len(data))) + data)
    elif stored == "simpleperf":
        recording.tool_record(SIMPLEPERF_TRACING_DATA, recording.pack("I", len(data)) + data + bytes(4))
    for raw in payloads or [payload(recording)]:
        recording.sample(7, 0x400000, time=1, raw=raw)
    recording.write(path / "perf.data", pipe=stored == "pipe")


def fields(sonde):
    records = map(json.loads, sonde("script", "--format", "jsonl").stdout.splitlines())
    return [record.get("fields") for record in records if record["type"] == "sample"]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("stored", ["feature", "pipe", "simpleperf"])
def test_names_and_fields(sonde, tmp_path, order, stored):
    knocks(tmp_path, order=order, stored=stored)
    assert sonde("script", "-F", "event,trace").stdout == "house:knock: anna knocks at a\\x0ab: -5, 2\n"
    assert fields(sonde) == [{"common_type": ID, "common_pid": 7, "level": -5, "door": "a\nb", "where": "0xbeef",
                              "taps": [1, 2], "who": "anna"}]


@pytest.mark.parametrize("print_format", [
    '"%d", 1 / (REC->level + 5)',
    '"%d", REC->taps[REC->where]',
    '"%s", __print_hex(REC->who, REC->level)',
    '"%*d", REC->level, 1',
    '"%2000000000d", 1',
    '"%s", no_such_helper(REC->level)',
])
def test_print_formats_that_cannot_be_followed_give_plain_fields(sonde, tmp_path, print_format):
    knocks(tmp_path, (FIELDS + print_format).encode())
    result = sonde("script", "-F", "trace")
    assert result.stdout == PLAIN + "\n" and "house:knock" not in result.stderr


def test_payloads_that_lack_a_field_give_the_others(sonde, tmp_path):
    knocks(tmp_path, payloads=[payload(Recording())[:12], payload(Recording(), door=0xFFF0FFF0)])
    assert sonde("script", "-F", "trace").stdout.splitlines() == ["level=-5", PLAIN.replace("door=a\\x0ab ", "")]
    assert ["door" in found for found in fields(sonde)] == [False, False]


def test_missing_description_is_a_warning(sonde, tmp_path):
    knocks(tmp_path, stored="nowhere")
    result = sonde("script", "-F", "event,trace")
    assert result.stdout == "tracepoint:300: \n" and "no sound description of tracepoint:300" in result.stderr
    assert fields(sonde) == [None]


def test_damaged_descriptions_lose_no_sample(sonde, tmp_path):
    chance = random.Random(1)
    for _ in range(60):
        description = bytearray((FIELDS + PRINT).encode())
        for _ in range(2):
            description[chance.randrange(20, len(description))] = chance.choice(b'09[]()%,;"*?:\0\n')
        knocks(tmp_path, bytes(description), payloads=[payload(Recording()), b"\x2c\x01" + chance.randbytes(34)])
        result = sonde("script", "-F", "event,trace")
        assert [line[:13] for line in result.stdout.split("\n")] == ["house:knock: "] * 2 + [""]
        assert all(line.startswith("sonde: ") for line in result.stderr.splitlines())
