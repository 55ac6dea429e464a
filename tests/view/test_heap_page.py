"""What --heap adds to the page: live bytes over time, and the origins of contended lines."""
import base64
import gzip
import itertools
import json
import os
import re

import pytest

from helpers import support

MB = 1_000_000


@pytest.fixture(scope="module")
def steps(tmp_path_factory, compile):
    sonde = support.sonde_in(tmp_path_factory.mktemp("steps"))
    sonde("record", "--heap", compile("live_steps.c"))
    return sonde.directory / "perf.data"


def parts(sonde, *flags):
    page = sonde("export", "--format", "html", "-o", "-", *flags).stdout
    found = re.findall(r'id="data-(live|facts)">([^<]*)<', page)
    return {name: json.loads(gzip.decompress(base64.b64decode(text))) for name, text in found}


def test_the_curve_has_each_step_and_the_peak_of_the_report(sonde, steps):
    page = parts(sonde, "-i", steps)
    events = json.loads(sonde("report", "-i", steps, "--format", "json").stdout)["events"]
    [peak] = [event["period"] for event in events if event["name"] == "heap-peak"]
    assert page["live"]["peak"] == max(page["live"]["most"]) == peak == pytest.approx(40 * MB, rel=0.001)
    levels = [round(most / MB) for most in page["live"]["most"]]
    lasting = [(level, len(list(run))) for level, run in itertools.groupby(levels) if level]
    point = page["live"]["slotsPerPoint"] * page["facts"]["slotLength"]
    assert [level for level, count in lasting if count * point > 90_000_000] == [10, 40, 20]
    # The time after the last allocation has no sample, and is on the timeline all the same.
    assert page["facts"]["duration"] >= 300_000_000 and len(levels) <= 2000
    second = [sample["time"] for sample in support.records_of(sonde, "sample", "-i", steps)
              if sample["event"] == "heap-allocated" and sample["period"] == 30 * MB]
    assert [page["facts"]["start"] + page["live"]["peakTime"]] == second


@pytest.mark.once
def test_a_page_without_the_heap_has_no_curve(sonde):
    sonde("record", "true")
    assert "live" not in parts(sonde)


@pytest.mark.once
@pytest.mark.parametrize("dark", [False, pytest.param(True, marks=pytest.mark.long)])
def test_the_curve_is_drawn_with_its_peak(show, steps, dark):
    page = show("-i", steps, dark=dark)
    assert page.text("#live-peak") == "40.0 MB"
    page.mouse("Moved", *page.point("#live-bytes", 0.99))
    assert page.on("#tooltip > *", "e.textContent")[0] == "20.0 MB live"
    [heights] = page.on("#live-bytes", """{
        const { data } = e.getContext("2d").getImageData(0, 0, e.width, e.height), heights = new Set();
        for (let x = 0; x < e.width; x++) {
            let y = e.height - 1;
            while (y && data[4 * (y * e.width + x) + 3]) y--;
            heights.add(e.height - y);
        }
        return [...heights];
    }""")
    assert all(any(abs(height - 50 * share) < 4 for height in heights) for share in (0.25, 0.5, 1))


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes two CPUs")
def test_a_contended_line_has_its_origin(sonde, show, compile):
    page = show("--sharing", "--heap", "--", compile("sharing.c"), "adjacent", "heap", 50)
    line = json.loads(sonde("sharing", "--format", "json").stdout)["lines"][0]
    page.click("#tab-sharing")
    page.wait_for("#sharing .origin")
    assert page.on("#sharing .origin summary", "e.textContent")[0] == f"Allocated at {line['allocation_site']}"
    assert page.on("#sharing .card:first-of-type .origin li", "e.firstChild.data") == [
        frame["symbol"] for frame in line["allocated_at"]]
