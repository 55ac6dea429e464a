"""The states of threads in the page and in the export for the Firefox Profiler."""
import json
from collections import Counter

import pytest

from helpers.exports import firefox_tracks
from helpers.wall_recordings import BLOCKED, Stretch, lock_and_pool, runs, waits, write

NASTY = "</script><b>&\x1b\u202e"


@pytest.fixture(scope="module")
def switching(tmp_path_factory):
    """One thread has 220,000 short stretches around a long wait, and another has three."""
    path = tmp_path_factory.mktemp("switching") / "perf.data"
    short = [runs(0.002, "main;ping"), Stretch(BLOCKED, 0.008, "main;pong")] * 55_000
    write(path, [("busy", [*short, waits(100, "main;stall", "disk", "/db/log"), *short]),
                 ("calm", [runs(600, "calm"), waits(0.005, "calm;blink", "sleep"), runs(599.995, "calm")])])
    return path


def row_of(page, name):
    names = page.on("#tracks .clip", "e.textContent")
    return f"#tracks .track:nth-child({names.index(name) + 1}) canvas"


def pixel(page, canvas, across, y):
    [colour] = page.on(canvas, f"""{{
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(e, -Math.round(e.width * {across}), -Math.round({y}));
        return [...copy.getImageData(0, 0, 1, 1).data];
    }}""")
    return colour


def drawn_state(page, canvas, across):
    red, green, blue, alpha = pixel(page, canvas, across, 10)
    return None if not alpha else {red: "runnable", green: "running", blue: "blocked"}[max(red, green, blue)]


def totals(page):
    return page.on("#state-buttons button:not([hidden])", "e.textContent")


def own_shares(page):
    return {name: own for name, own, _, _ in page.rows() if own}


def waits_table(page):
    page.press("4")
    return page.on("#waits tbody tr", "[...e.cells].map(cell => cell.textContent)")


@pytest.mark.once
def test_rows_have_the_states_and_the_critical_path(sonde, show):
    lock_and_pool(sonde.directory / "perf.data")
    page = show()
    app, logger, moments = row_of(page, "app"), row_of(page, "logger"), (0.05, 0.3, 0.55, 0.65, 0.75, 0.9)
    assert [drawn_state(page, app, at) for at in moments] == [
        "running", "blocked", "blocked", "running", "runnable", "running"]
    assert [drawn_state(page, "#path canvas", at) for at in moments] == [
        "running", "blocked", "running", "running", "runnable", "running"]
    assert [[bool(pixel(page, row, at, 19)[3]) for at in (0.3, 0.9)] for row in (app, logger)] == [
        [False, True], [True, False]]
    assert totals(page) == ["running 710 ms", "runnable 100 ms", "blocked 4.19 s"]

    page.press("p")
    assert totals(page) == ["running 510 ms", "runnable 100 ms", "blocked 390 ms"]
    assert own_shares(page)["flush"] == "39.0%" and "idle" not in own_shares(page)
    page.press("s", "s")
    assert own_shares(page) == {"parse": "100%"}
    page.press("Escape", "Escape")
    page.drag_time(0.2, 0.4)
    assert own_shares(page) == {"idle": "40.0%", "update": "20.0%", "commit": "20.0%", "flush": "20.0%"}

    page = show("--critical-path")
    assert totals(page) == ["running 510 ms", "runnable 100 ms", "blocked 390 ms"]


@pytest.mark.once
def test_a_chosen_wait_has_its_waker_and_arrows(sonde, show):
    lock_and_pool(sonde.directory / "perf.data", pool=9, lock=NASTY, holder="<i>holder")
    page, shown = show(), r"</script><b>&\x1b\xe2\x80\xae"
    page.click_at(*page.point(row_of(page, "app"), 0.3))
    assert page.on("#details h2, #details p", "e.textContent") == [
        "Blocked for 500 ms", "app (7) · from 100 ms", f"lock · {shown}", "Woken by <i>holder (8)"]
    assert page.on("#details h3, #details .entry", "e.textContent") == [
        "Its stack", "update", "main", "Its waker thenblocked, about 400 ms", "commit", "hold"]

    def has_arrow(across, *names):
        [top] = page.on("#arrows", "e.getBoundingClientRect().top")
        between = sum(page.point(row_of(page, name))[1] for name in names) / 2
        return pixel(page, "#arrows", across, between - top - 1)[3] > 0

    assert [has_arrow(at, "app", "<i>holder") for at in (0.6, 0.7)] == [True, False]
    assert [has_arrow(at, "logger", "<i>holder") for at in (0.5, 0.7)] == [True, False]
    page.press("b")
    assert page.on("#details p", "e.textContent")[1:] == ["pipe · pipe:[5]", "Woken by logger (9)"]
    page.press("Escape")
    assert page.on("#arrows", "e.hidden") == [True]

    table = waits_table(page)
    assert [row[5] for row in table[:4]] == ["idle"] * 3 + ["update"]
    assert table[3] == ["500 ms", "100 ms", "app (7)", "lock", shown, "update", "<i>holder (8)"]
    page.press("ArrowDown", "w", "w", "w", "w", "W")
    assert page.text("#details h2") == "Blocked for 500 ms" and "app" in page.text("#waits [aria-selected=true]")
    assert page.on("body i, #waits b, #details b b", "1") == []


@pytest.mark.once
def test_what_is_unknown_or_filtered_is_not_shown(sonde, show):
    lock_and_pool(sonde.directory / "perf.data", has_wakers=False)
    page = show("--time", "1.2,1.7", "--where", "sym!=commit")
    assert page.on("#path", "e.hidden") == [True] and "root" in page.text("#state-note")
    assert totals(page) == ["running 210 ms", "runnable 0 ns", "blocked 1.99 s"]
    assert ["300 ms", "0", "holder (8)", "pipe", "", "", ""] in waits_table(page)
    assert "export one alone" in sonde("export", "-i", "perf.data", "perf.data").stderr


@pytest.mark.once
def test_many_switches_are_blended_and_long_waits_stay(sonde, show, switching):
    page = show("-i", switching)
    assert (sonde.directory / "profile.html").stat().st_size < 200_000
    assert "110,000 waits" in page.text("#state-note")
    assert totals(page) == ["running 1.42 s", "runnable 0 ns", "blocked 980 ms"]
    assert [(row[0], row[5]) for row in waits_table(page)] == [("100 ms", "stall"), ("5.00 µs", "blink")]


def markers_of(thread):
    table = thread["markers"]
    return [(thread["stringArray"][name], start, end, data)
            for name, start, end, data in zip(table["name"], table["startTime"], table["endTime"], table["data"])]


def test_firefox_has_markers_and_categories(sonde):
    lock_and_pool(sonde.directory / "perf.data", lock=NASTY)
    text = sonde("export", "--format", "firefox", "-o", "-").stdout
    meta = json.loads(text)["meta"]
    app, _, weights = firefox_tracks(text)[0]
    markers = markers_of(app)
    assert [marker[:3] for marker in markers] == [
        ("Running", 0, 100), ("Blocked", 100, 600), ("Running", 600, 700), ("Runnable", 700, 800),
        ("Running", 800, 1000)]
    wait = markers[1][3]
    stack = wait.pop("cause")["stack"]
    assert wait == {"type": "Wait", "kind": "lock", "object": r"</script><b>&\x1b\xe2\x80\xae", "origin": "own",
                    "waker": "holder (8)"}
    [schema] = [schema for schema in meta["markerSchema"] if schema["name"] == wait["type"]]
    assert {field["key"] for field in schema["data"]} == set(wait) - {"type"}
    assert weights["main", "update"] == pytest.approx(500)

    samples, by_category = app["samples"], Counter()
    for row, weight in zip(samples["stack"], samples["weight"]):
        by_category[meta["categories"][app["stackTable"]["category"][row]]["name"]] += weight
    assert by_category == pytest.approx({"JIT": 400, "Blocked": 500, "Runnable": 100})
    assert sum(weight for row, time, weight in zip(samples["stack"], samples["time"], samples["weight"])
               if row == stack and 200 <= time < 300) == pytest.approx(100, abs=3)


def test_firefox_blends_many_switches_and_says_so(sonde, switching):
    result = sonde("export", "-i", switching, "--format", "firefox", "-o", "-")
    busy, calm = map(markers_of, json.loads(result.stdout)["threads"])
    assert "Short states" in result.stderr and len(busy) <= 200_000
    assert [name for name, *_ in calm] == ["Running", "Blocked", "Running"]
    assert [end - start for name, start, end, _ in busy if name == "Blocked" and end - start > 1] == [100]
    assert sum(data["running"] if name == "Short states" else end - start for name, start, end, data in busy
               if name != "Blocked") == pytest.approx(220)
