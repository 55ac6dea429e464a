"""Links, Back, the search, the zoom, the keyboard and narrow windows."""
import pytest

from devkit.perfdata import BASIC, Event, Recording, Sample
from helpers.pages import MILLISECOND, write_phases, write_recording
from helpers.wall_recordings import lock_and_pool

pytestmark = pytest.mark.once

SNAPSHOT = """[document.body.innerText, document.documentElement.className, document.getElementById("search").value]"""
# What sticks out of the window, is cut off or lies on another.
MISFITS = """(() => {
    const all = [...document.querySelectorAll("header > :not(p, h1), nav button, nav input, #chips small, .bar button")]
        .filter(e => e.offsetWidth).map(e => [e, e.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    return all.filter(([e, box]) => box.left < 0 || box.right > innerWidth || e.scrollWidth > e.offsetWidth + 1 ||
        all.some(([other, its]) => other != e && meet(box, its))).map(([e]) => e.textContent || e.id);
})()"""


@pytest.fixture
def phases(sonde):
    write_phases(sonde.directory)


@pytest.mark.firefox
def test_back_undoes_each_step_and_a_reload_keeps_all(show, phases):
    page = show()
    steps = [lambda: page.drag_time(0.2, 0.8), lambda: page.click("#tracks .track:nth-child(2) button"),
             lambda: page.click_at(*page.box_point(3, 0.9)), lambda: page.press("/", *"a&#%é"),
             lambda: page.click("#theme"), lambda: page.press("z"), lambda: page.press("2"),
             lambda: page.click("#functions th.name button")]
    seen = [(page.url(), page.evaluate(SNAPSHOT))]
    for step in steps:
        step()
        page.mouse("Moved", 0, 0)
        seen.append((page.url(), page.evaluate(SNAPSHOT)))
    assert "#" not in seen[0][0] and len({url for url, _ in seen}) == len(seen)
    assert set(page.fields()) == {"tab", "threads", "range", "stretch", "search", "function", "zoom", "sort", "theme"}
    page.reload()
    for view in reversed(seen[1:]):
        assert (page.url(), page.evaluate(SNAPSHOT)) == view
        page.back()
    assert (page.url(), page.evaluate(SNAPSHOT)) == seen[0]
    page.go(3)
    assert (page.url(), page.evaluate(SNAPSHOT)) == seen[3] and page.box(3, 0.05)[0] == "hash"


def test_a_link_has_the_wait_and_the_state(sonde, show):
    lock_and_pool(sonde.directory / "perf.data")
    page = show()
    page.press("p", "s", "4", "w", "w", "w", "w")
    before, link = page.evaluate(SNAPSHOT), page.url().partition("#")[2]
    assert set(page.fields()) == {"tab", "critical-path", "state", "wait"}
    assert show(fragment=link).evaluate(SNAPSHOT) == before


def test_a_link_to_what_the_page_lacks_says_so(show, phases):
    page = show(fragment="tab=values&event=x&threads=7,9&range=5,6&zoom=a.b&function=gone&wait=1@2&frames=x&theme=dark")
    assert page.text("#notice").endswith(": tab, event, frames, threads, range, wait, function, zoom.")
    assert page.chips() == [] and page.on("html", "e.className") == ["dark"]
    assert page.own_samples() == {"lex": 400, "draw": 300, "hash": 300} and page.on("#notice", "e.hidden") == [True]


def test_the_search_leads_to_its_matches_and_sees_only_what_is_shown(sonde, show):
    def script(name):
        return f"JS:{name} /lib/typescript/tsc.js:1:1"

    deep = [script(f"level{depth}") for depth in range(80)]
    write_recording(sonde.directory, [(0, 0, 9000, [script("busy")]), (0, 1, 2, [*deep, script("getType")]),
                                      (0, 2, 1, [script("busy"), script("typeOf")])])
    page = show()
    page.press("/", *"type")
    assert page.text("#matches") == "2 functions, in <0.1%"
    assert [entry.split()[0] for entry in page.neighbours()] == ["Matches", "getType", "typeOf"]
    page.press("Enter")
    assert page.box(81, 0.5)[0] == script("getType")
    page.press("m")
    assert page.box(2, 0.5)[0] == script("typeOf") and page.text("#matches").startswith("2 of 2 ")
    page.press("i", "M")
    assert page.text("#cursor").startswith("getType: ")

    page.press("/", *"/get(Type", "Enter")
    assert page.text("#matches").startswith("Bad expression: unterminated ") and page.focused() == "search"
    page.press(*"|x)$/")
    assert page.text("#matches").startswith("1 function,")
    page.press("Escape", "/", *"a|b")
    assert page.text("#matches") == "No match. Write an expression as /…/"


@pytest.mark.firefox
def test_a_double_click_zooms_once_and_a_lost_zoom_says_so(show, phases):
    page = show()
    page.click_at(*page.box_point(3, 0.95), clicks=2)
    assert [page.box(depth, 0.05)[0] for depth in (2, 3)] == ["render", "hash"]
    page.press("Escape")
    page.click_at(*page.box_point(2, 0.95), clicks=2)
    assert page.text("#details h2") == "render"
    page.drag_time(0.1, 0.3)
    assert page.text("#flame").count("zoomed into render, which has nothing") == 1
    assert page.on("#graph", "e.offsetHeight") == [0]
    page.drag_time(0.7, 0.9)
    assert page.box(2, 0.05)[0] == "render"
    page.drag_time(0.1, 0.3)
    page.press("1", "Enter")
    assert page.box(2, 0.5)[0] == "parse" and page.focused() == "graph"


@pytest.mark.firefox
def test_threads_and_chips_by_keyboard(sonde, show):
    write_recording(sonde.directory, [(at % 4, at, (9 - at % 4) * MILLISECOND, [f"f{at % 4}"]) for at in range(40)],
                    threads="abcd")
    page = show()
    assert page.on("#graph", "getComputedStyle(e).outlineStyle") == ["none"]
    page.press("ArrowDown")
    assert page.on("#graph", "getComputedStyle(e).outlineStyle") == ["solid"]
    page.press("r", "ArrowDown")
    page.press("ArrowDown", shift=True)
    page.press("ArrowDown", "ArrowDown", ctrl=True)
    page.press(" ", "ArrowRight")
    assert page.fields()["threads"] == "7,8,10"
    page.press(" ", "z")
    assert page.chips()[1:] == ["Stretched", "2 threads"]
    for _ in range(10):
        if not page.focused().startswith("✕"):
            page.press("Tab")
    page.press("Enter")
    assert page.focused() == "✕\u20022 threads"
    page.press("Enter")
    assert page.chips() == [] and page.focused() == "graph"


@pytest.mark.firefox
def test_the_menu_of_events_takes_letters_and_marks_empty_ones(sonde, show):
    recording = Recording([Event(name, config=config, sample_type=BASIC | Sample.ID)
                           for config, name in enumerate(["cpu-clock", "task-clock", "page-faults"])])
    for event in 0, 1:
        recording.sample(7, 0x1000, time=5 + event * 10**9, event=event)
    recording.write(sonde.directory / "perf.data")
    page = show()
    assert page.on("#event option", "e.text") == ["cpu-clock", "task-clock", "page-faults (empty)"]
    page.on("#event", "e.focus()")
    page.press("t")
    assert page.fields() == {"event": "task-clock"} and page.focused() == "event"
    page.press("ArrowDown", "Escape")
    assert page.box(0, 0.5)[0] == "No samples here"
    page.back()
    assert page.on("#event", "e.value") == ["task-clock"] and "task-clock" in page.text("#facts")


@pytest.mark.firefox
def test_all_is_legible_at_three_widths(sonde, show):
    lock_and_pool(sonde.directory / "perf.data", holder="a-long-name-15c")
    page = show(fragment="range=0.1,0.7&stretch=0,0.8&threads=8&state=running&critical-path=1&calls-of=hold&search=o")
    for width in 420, 960, 1280:
        page.resize(width)
        for tab in page.on("#tabs button", "e.id"):
            page.on(f"#{tab}", "e.click()")
            assert page.evaluate(MISFITS) == [], (width, tab)
            [[height, excess]] = page.on("main > section:not([hidden])",
                                         "[e.offsetHeight, e.scrollWidth - e.offsetWidth]")
            assert height > 150 and excess <= 0, (width, tab)
        page.press("2")
        assert len(page.chips()) == 6 and page.on("td.name", "e.offsetWidth")[0] > 250


def test_a_page_that_is_cut_short_says_so(sonde, tab, phases):
    whole = sonde("export", "-o", "-", "--format", "html").stdout
    for marker in "--accent", "function drawPage", "data-numbers", "data-code-all":
        path = sonde.directory / f"{marker}.html"
        path.write_text(whole[:whole.index(marker) + 30])
        tab.driver.load(path.as_uri())
        tab.evaluate("new Promise(done => setTimeout(done, 20))")
        assert "cut short" in tab.text("body") and len(tab.text("body")) < 200
