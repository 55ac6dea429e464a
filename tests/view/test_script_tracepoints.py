"""Tracepoint fields from constructed tracing data: each way of storing it, and each way of getting it wrong."""
import random

import pytest

from devkit.perfdata import Recording
from helpers.support import records_of
from helpers.tracepoint_data import FIELDS, ID, PRINT, knocks, payload

PLAIN = "level=-5 door=a\\x0ab where=0xbeef taps=1,2 who=anna"


def fields(sonde):
    return [record.get("fields") for record in records_of(sonde, "sample")]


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
    assert result.stdout == "tracepoint:300: \n" and "no valid description of tracepoint:300" in result.stderr
    assert fields(sonde) == [None]


def test_damaged_descriptions_lose_no_sample(sonde, tmp_path):
    chance = random.Random(1)
    for _ in range(60):
        description = bytearray((FIELDS + PRINT).encode())
        for _ in range(2):
            description[chance.randrange(20, len(description))] = chance.choice(b'09[]()%,;"*?:\0\n')
        knocks(tmp_path, bytes(description), payloads=[payload(Recording()), b"\x2c\x01" + chance.randbytes(34)])
        # libtraceevent 1.7 loses a token when it gives up on a description.
        result = sonde("script", "-F", "event,trace", env={"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"})
        assert [line[:13] for line in result.stdout.split("\n")] == ["house:knock: "] * 2 + [""]
        assert all(line.startswith("sonde: ") for line in result.stderr.splitlines())
