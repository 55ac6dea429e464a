"""The page's heat map of time. A cell's figure, and that of a range of cells, is what `report --time` gives."""
import json
import random
import sys
from urllib.parse import parse_qs

import pytest

from devkit.perfdata import Event
from helpers.named_stacks import CPU_CLOCK, WITH_STACKS, NamedStacks
from helpers.pages import MILLISECOND, rounds_to
from helpers.wall_recordings import runs, waits, write

SECOND = 1000 * MILLISECOND
FAULTS = Event("page-faults", config=2, sample_type=WITH_STACKS)
LEFT, TOP = 60, 20  # the pixels of the axes


@pytest.fixture(scope="module")
def bursts(tmp_path_factory):
    """20 s from 1 s on. Thread 7 serves at random, and thread 8 has a burst from 300 to 400 ms of each second."""
    stacks, choose = NamedStacks(tmp_path_factory.mktemp("bursts") / "perf.data", [CPU_CLOCK, FAULTS]), random.Random(2)
    for at in range(0, 20_000, 5):
        time = SECOND + at * MILLISECOND
        for wanted, name, fields in [(at in (0, 19_995) or choose.random() < 0.6, "serve", {}),
                                     (300 <= at % 1000 < 400, "flush", {"tid": 8}),
                                     (choose.random() < 0.3, "grow", {"event": 1})]:
            stacks.time = time + (at and choose.randrange(4 * MILLISECOND))
            if wanted:
                stacks.add(["main", name], period=choose.randrange(1, 5) * MILLISECOND, **fields)
    return stacks.write()


def cell_point(page, column, row, columns=20, rows=50):
    [box] = page.on("#heat", "e.getBoundingClientRect().toJSON()")
    width, height = min(64, (box["width"] - LEFT - 2) / columns), (box["height"] - TOP - 2) / rows
    return box["left"] + LEFT + (column + 0.5) * width, box["top"] + TOP + (row + 0.5) * height


def cell(page, *place):
    page.mouse("Moved", *cell_point(page, *place))
    return page.on("#tooltip:not([hidden]) > *", "e.textContent")


def chosen_range(page):
    return parse_qs(page.url().partition("#")[2]).get("range", [None])[0]


def reported(sonde, path, start, end, *flags, event="cpu-clock", origin=SECOND):
    """The samples and their period, between two times in milliseconds on the page."""
    times = ",".join(f"{time // SECOND}.{time % SECOND:09}"
                     for time in (origin + start * MILLISECOND, origin + end * MILLISECOND - 1))
    events = json.loads(sonde("report", "-i", path, "--format", "json", "--time", times, *flags).stdout)["events"]
    rows = [row for each in events if each["name"] == event for row in each["rows"]]
    return sum(row["self_samples"] for row in rows), sum(row["self_period"] for row in rows)


def check_cost(text, samples, period):
    if not samples:
        assert text == "Nothing"
        return
    amount, count = text.split(" · ")
    assert rounds_to(amount.removesuffix(" events"), period) and count.split()[0] == f"{samples:,}"


@pytest.mark.parametrize("fragment, flags, event", [
    pytest.param("&threads=8", ["--tid", 8], "cpu-clock", id="thread"),
    pytest.param("&event=page-faults", [], "page-faults", id="event"),
    pytest.param("", [], "cpu-clock", id="all", marks=pytest.mark.long),
    pytest.param("&search=serve", ["--symbols", "serve"], "cpu-clock", id="search", marks=pytest.mark.long)])
def test_a_cell_has_the_figures_of_report(sonde, show, bursts, fragment, flags, event):
    page = show("-i", bursts, fragment="tab=heat-map" + fragment)
    for column, row in (0, 0), (3, 15), (3, 20), (11, 19), (19, 49):
        start = 1000 * column + 20 * row
        times, cost = cell(page, column, row)
        assert all(map(rounds_to, times.split(" to "), (start * MILLISECOND, (start + 20) * MILLISECOND)))
        check_cost(cost, *reported(sonde, bursts, start, start + 20, *flags, event=event))


@pytest.mark.once
def test_dragging_and_keys_choose_the_range(sonde, show, bursts):
    page = show("-i", bursts)
    page.click("#tab-heat-map")
    page.mouse("Pressed", *cell_point(page, 5, 10))
    page.mouse("Moved", *cell_point(page, 4, 0), held=True)
    page.mouse("Moved", *cell_point(page, 2, 40), held=True)
    page.mouse("Released", *cell_point(page, 2, 40))
    assert chosen_range(page) == "2.8,5.22"
    check_cost(page.text("#chips .selected").removeprefix("100% is "), *reported(sonde, bursts, 2800, 5220))
    page.back()
    assert chosen_range(page) is None

    page.press("ArrowRight", "ArrowRight", *["ArrowDown"] * 15)
    page.press(*["ArrowDown"] * 4, shift=True)
    assert chosen_range(page) == "1.3,1.4"
    page.press("PageDown")
    page.reload()
    assert chosen_range(page) == "11.3,11.4"
    page.press("End")
    assert chosen_range(page).startswith("19.9,19.99")
    page.press("ArrowLeft", " ")
    assert chosen_range(page) == "18,19"
    page.press("Enter")
    assert page.own_samples()["flush"] == 20


@pytest.mark.long
def test_a_burst_stands_out_in_both_themes_and_at_each_width(show, bursts):
    for dark, width in (False, 1280), (True, 960), (False, 420):
        page = show("-i", bursts, fragment="tab=heat-map&threads=8", dark=dark, width=width)

        def colour(row):
            x, y = cell_point(page, 7, row)
            return page.on("#heat-cells", f"""{{
                const copy = new OffscreenCanvas(1, 1).getContext("2d"), box = e.getBoundingClientRect();
                copy.drawImage(e, Math.round(box.left - {x}), Math.round(box.top - {y}));
                return [...copy.getImageData(0, 0, 1, 1).data];
            }}""")[0]

        (red, _, blue, _), (idle_red, _, idle_blue, _) = colour(17), colour(30)
        assert red - blue > 80 and abs(idle_red - idle_blue) < 15 and (idle_red < 60) == dark
        assert page.on("html, #heat-map", "e.scrollWidth <= e.clientWidth") == [True, True]


@pytest.mark.once
def test_wall_time_shows_the_running_time_or_the_chosen_state(sonde, show):
    write(sonde.directory / "perf.data", [("app", [runs(100, "main;work"), waits(900, "main;nap", "sleep")] * 8)])
    page = show(fragment="tab=heat-map")
    assert [cell(page, 3, row, 8)[1] for row in (2, 20)] == ["20.0 ms", "Nothing"]
    page.press("s", "s", "s")
    assert "blocked" in page.text("#heat-most")
    assert [cell(page, 3, row, 8)[1] for row in (2, 20)] == ["Nothing", "20.0 ms"]
    assert reported(sonde, "perf.data", 3400, 3420, "--where", "state=blocked", event="wall-time")[1] == pytest.approx(
        20 * MILLISECOND, abs=1)


@pytest.mark.long
def test_the_running_time_of_a_real_program_is_that_of_report(sonde, show):
    """It runs for less than a sample's period at a time."""
    script = "import time\nfor turn in range(1500):\n    sum(range(turn % 50 * 600))\n    time.sleep(0.004)"
    sonde("record", "--wall", "--", sys.executable, "-c", script)
    page = show(fragment="tab=heat-map")
    facts = page.evaluate("""new Response(new Blob([Uint8Array.from(atob(document.getElementById("data-facts").text),
        letter => letter.charCodeAt(0))]).stream().pipeThrough(new DecompressionStream("gzip"))).text()""")
    origin, columns = json.loads(facts)["start"], json.loads(facts)["duration"] // SECOND + 1
    for column, row in (1, 7), (2, 8), (3, 31), (4, 32), (5, 0):
        start = 1000 * column + 20 * row
        _, period = reported(sonde, "perf.data", start, start + 20, "--where", "state=running", event="wall-time",
                             origin=origin)
        shown = cell(page, column, row, columns)[1]
        assert rounds_to(shown, period) if period else shown == "Nothing"


@pytest.mark.once
def test_a_short_recording_has_none(sonde, show):
    NamedStacks(sonde.directory / "perf.data").add(["main"]).add(["main"]).write()
    assert "Heat map" not in show().on("#tabs button", "e.textContent")


@pytest.mark.long
def test_hours_of_samples_make_no_larger_page(sonde, show):
    """Each second has 250 samples of 400 stacks."""
    sizes = {}
    for hours in 1, 4:
        stacks = NamedStacks(sonde.directory / "perf.data")
        time = stacks.time.to_bytes(8, "little")
        halves = []
        for number in range(400):
            stacks.time = SECOND
            halves.append(stacks.add([f"f{number}"]).recording.records.pop().split(time))
        stacks.recording.records += [(SECOND + 4 * at * MILLISECOND).to_bytes(8, "little").join(each) for at, each in
                                     enumerate(random.Random(3).choices(halves, k=hours * 3600 * 250))]
        stacks.write()
        page = show(fragment="tab=heat-map")
        sizes[hours] = (sonde.directory / "profile.html").stat().st_size
    assert sizes[4] < 1.2 * sizes[1] < 2_000_000
    assert page.text("#heat-about").startswith("A column is 100 s, and a cell 10 s.")
    check_cost(cell(page, 100, 3, 144, 10)[1], *reported(sonde, "perf.data", 10_030_000, 10_040_000))
