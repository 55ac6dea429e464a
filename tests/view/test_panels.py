"""The page's values and cache lines come from the pass that makes its profile."""
import base64
import gzip
import json
import os
import platform
import re

import pytest

from devkit.perfdata import BASIC, Event, Flag, Record, Recording, Sample
from helpers.ten_functions import App

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="decodes x86-64")
STORE = 4 | 0x0a << 5 | 0x01 << 19


def parts(sonde, *flags, **options):
    result = sonde("export", "--format", "html", "-o", "-", *flags, **options)
    found = re.findall(r'id="data-([\w-]+)">([^<]*)<', result.stdout)
    return {name: gzip.decompress(base64.b64decode(text)) for name, text in found}, result.stderr


def results(found, name):
    return [(part.get("recording"), part["result"]) for part in json.loads(found[name])]


def contended(rounds=4000):
    """Two threads store to one line. The samples have registers, so the values' driver makes the pass."""
    fields = BASIC | Sample.ADDR | Sample.DATA_SRC | Sample.REGS_INTR
    made = Recording([Event("stores", 4, 0x82d0, sample_type=fields, regs_intr=1,
                            flags=Event.flags | Flag.MMAP_DATA | Flag.PRECISE_SECOND)])
    made.comm(7, "app", exec=True)
    made.fork(7, 7, tid=8, parent_tid=7, time=1)
    made.mmap2(7, 0x1000, 0x1000, "/no/such/app", time=1)
    made.mmap2(7, 0x50000, 0x1000, "[heap]", prot="rw-", time=1)
    for number in range(2 * rounds):
        made.sample(7, 0x1000, time=1000 + 1000 * number, tid=7 + number % 2, cpu=number % 2, data_src=STORE,
                    addr=0x50000 + 8 * (number % 2), regs_intr=[0])
        if number % 1000 == 999:
            made.round()
    return made


@pytest.mark.threads
@pytest.mark.parametrize("form", ["file", "pipe", "compressed"])
def test_cache_lines_in_every_form_and_each_sample_counts_once(sonde, form):
    made = contended()
    made.tool_record(Record.SAMPLE, b"")
    made.write(sonde.directory / "perf.data")
    wanted = json.loads(sonde("sharing", "--format", "json").stdout)
    plain, plain_warnings = parts(sonde, "--no-values", "--no-sharing")
    if form == "compressed":
        made.compress()
    with open(made.write(sonde.directory / "perf.data", form == "pipe")) as source:
        found, warnings = parts(sonde, "--jobs", 3, "-i", "-" if form == "pipe" else "perf.data", stdin=source)
    assert results(found, "sharing") == [(None, wanted)] and wanted["lines"][0]["samples"] > 7900
    assert found["numbers"] == plain["numbers"] and "values" not in found
    assert "8000 samples (100.0%) in app have no name" in warnings
    assert re.findall(r"\d+ sample", warnings) == re.findall(r"\d+ sample", plain_warnings)


def test_a_page_shows_no_samples_that_where_leaves_out(sonde):
    contended(50).write(sonde.directory / "perf.data")
    assert results(parts(sonde)[0], "sharing")[0][1]["samples"] == 100
    assert "sharing" not in parts(sonde, "--where", "tid=8")[0]
    for flag in "--sharing", "--values":
        assert "--where cannot narrow" in sonde("export", flag, "--where", "tid=8", status=2).stderr


def test_a_page_has_no_code_from_the_stacks_that_where_drops(sonde, compile):
    app = App(compile("ten_functions.c", "-O1 -g -no-pie -fno-asynchronous-unwind-tables"))
    for stack in [1, 2, 0], [1, 3, 0], [4, 3, 0], [4, 3, 0]:
        app.sample(stack)
    app.write(sonde.directory)
    code = json.loads(parts(sonde, "--where", "sym!=f3")[0]["code-all"])
    assert [(int(function["address"], 16), sum(row[0] for row in function["instructions"]))
            for function in code] == [(app.starts[1], 1)]


def test_several_recordings_each_have_their_cache_lines(sonde):
    paths = [contended(20 + number).write(sonde.directory / f"{number}.data").name for number in range(9)]
    plain = Recording()
    plain.sample(7, 0x1000, time=5)
    plain.write(sonde.directory / "plain.data")
    found, warnings = parts(sonde, "--sharing", "-i", "plain.data", *paths)
    assert [(path, result["samples"]) for path, result in results(found, "sharing")] == [
        (path, 40 + 2 * number) for number, path in enumerate(paths[:8])]
    assert "only for the first 8 recordings" in warnings
    assert "plain.data has neither" in sonde("export", "--sharing", "-i", "plain.data", "plain.data", status=1).stderr


@needs_x86
def test_values_from_a_pipe_and_from_several_recordings(sonde, compile):
    with open(sonde.directory / "pipe.data", "wb") as stream:
        sonde("record", "-o", "-", "--call-graph", "dwarf", "-I", "--", "sh", "-c",
              f"exec {compile('values_known.c')} shares 1000000 >{os.devnull}", stdout=stream)
    wanted = json.loads(sonde("values", "--format", "json", "--percent-limit", 1, "-i", "pipe.data").stdout)
    assert any(function["parameters"] for function in wanted["functions"])
    with open(sonde.directory / "pipe.data") as source:
        found, _ = parts(sonde, "--values", "-i", "-", stdin=source)
    [(_, shown)] = results(found, "values")
    assert shown["samples"] == wanted["samples"] and shown["functions"] == wanted["functions"][:len(shown["functions"])]
    assert shown["functions"] and found["numbers"] == parts(sonde, "--no-values", "-i", "pipe.data")[0]["numbers"]
    assert results(parts(sonde, "-i", "pipe.data", "pipe.data")[0], "values") == [("pipe.data", shown)] * 2
