"""The page of `diff`. Its figures are those of diff's JSON, and it is worked as the page of one profile is."""
import json
import re

import pytest

from devkit.perfdata import Event
from helpers.named_stacks import WITH_STACKS, NamedStacks
from helpers.pages import rounds_to
from helpers.wall_recordings import lock_and_pool

STEADY = {f"main;steady_{number}": 900 + 50 * number for number in range(6)}
OLD = STEADY | {"main;load;parse": 2000, "main;check;parse": 1000, "main;legacy;scan": 1700, "main;reply": 3000}
NEW = STEADY | {"main;load;parse": 5000, "main;check;parse": 1000, "main;cache": 800, "main;reply": 1500}


def write(sonde, name, counts, speed=1, **options):
    stacks = NamedStacks(sonde.directory / name, **options)
    for stack, count in counts.items():
        stacks.add(stack.split(";"), round(count * speed))
        stacks.time += round(count * speed) * 10**6
    stacks.write()
    return name


@pytest.fixture
def builds(sonde):
    return write(sonde, "old", OLD), write(sonde, "new", NEW, speed=1.1)


def check_change(row, before, after, change, percent):
    assert rounds_to(before or "0", row["before"]) and rounds_to(after or "0", row["after"])
    assert change is None or rounds_to(change, row["change"])
    assert percent == ("gone" if row["before"] else "new") if not (row["before"] and row["after"]) else rounds_to(
        percent, row["percent"])


def check_noise(row, text):
    if text == ">999%":
        assert row["noise"] >= 9.99 * row["before"]
    else:
        assert rounds_to(text, 100 * row["noise"] / row["before"] if row["before"] else row["noise"])


def table(page):
    """Every row, by the headings. The function is its whole symbol."""
    page.evaluate("""(async () => {
        for (let view = document.getElementById("changes"), height; height !== view.scrollHeight;) {
            view.scrollTop = height = view.scrollHeight;
            await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
        }
    })()""")
    titles = page.on("#changes th", "e.textContent")
    rows = page.on("#changes tbody tr", "[...e.cells].map(cell => cell.matches('.name') ? "
                                        "cell.title.split('\\u2003')[0] : cell.textContent)")
    return [dict(zip(titles, row)) for row in rows]


def check_against_json(sonde, show, *arguments, **words):
    result = sonde("diff", *arguments, "--format", "json", "--fail-on-regression", status=None)
    document, page = json.loads(result.stdout), show(*arguments, command="diff")
    rows = table(page)
    assert [row["Function"] for row in rows] == [
        f"{row['dso']}+{row['function_start']}" if "function_start" in row else row["symbol"]
        for row in document["functions"]]
    for shown, row in zip(rows, document["functions"]):
        check_change(row, *(shown[title] for title in ("Before", "After", "Change", "Percent")))
        check_noise(row, shown["Noise"])
        assert [shown.get(title) for title in ("Verdict", "Mostly", "Object")] == [
            words.get(row["verdict"], row["verdict"]), row.get("mostly"), row["dso"]]

    cause = re.search("there is a regression: (.*)", result.stderr)
    assert page.on("#verdict h2", "e.title") == [cause[1] if cause else ""]
    assert page.text("#verdict h2").startswith("Regression: " if cause else "No regression")
    figures = {title.split()[0].strip(":").lower(): (title, value, remark) for title, value, remark in
               page.on("#verdict .figures div", "[...e.children].map(part => part.textContent)")}
    for key in {"total", "elapsed"} & set(document):
        title, value, remark = figures.pop(key)
        check_change(document[key], *title.split(": ")[1].split(" → "), None, value)
        if document[key]["verdict"] != "unknown":
            check_noise(document[key], remark.split(", ")[0])
            assert remark.endswith(words.get(document[key]["verdict"], document[key]["verdict"]))
    assert rounds_to(figures.pop("drift", (0, "0%"))[1], 100 * (document["drift"] - 1)) and not figures

    # The graph is added up in the page. These boxes stand for whole rows.
    for at, row in enumerate(document["functions"][:3]):
        page.press("1", "Home", *["ArrowDown"] * at)
        if "--children" in arguments:
            page.press("f", "ArrowDown")
        else:
            page.press("Enter", *"i" * (at == 0), "1", "Enter")
        pair, change, percent = page.text("#cursor").rsplit(": ", 1)[1].removesuffix(" without the drift").split(" · ")
        check_change(row, *pair.split(" → "), change, percent)
    return document, page


@pytest.mark.parametrize("flags", [[], *(pytest.param(flags, marks=pytest.mark.long) for flags in (
    ["--children"], ["--absolute", "--symbols", "parse,reply"]))], ids=" ".join)
def test_every_figure_is_that_of_the_json(sonde, show, builds, flags):
    document, _ = check_against_json(sonde, show, *builds, *flags)
    assert document["drift"] == pytest.approx(1 if "--absolute" in flags else 1.1, abs=0.02)


@pytest.mark.once
def test_the_figures_of_wall_time(sonde, show):
    lock_and_pool(sonde.directory / "a")
    lock_and_pool(sonde.directory / "b", parse=600, flush=300)
    _, page = check_against_json(sonde, show, "a", "b")
    assert page.text("#verdict h2") == "Regression: the run takes 40.0% longer"
    assert "running 710 ms → 1.21 s · runnable 100 ms → 100 ms · blocked 890 ms → 690 ms" in page.text("#verdict")


@pytest.mark.once
def test_bytes_are_larger_or_smaller(sonde, show):
    events = [Event("heap-allocated", config=9, sample_type=WITH_STACKS, period=1 << 19)]
    paths = write(sonde, "a", OLD, events=events), write(sonde, "b", NEW | {"main;cache": 3800}, events=events)
    _, page = check_against_json(sonde, show, *paths, slower="larger", faster="smaller")
    assert page.text("#verdict h2") == "Regression: the total is 26.0% higher"
    assert "Total: 7.26 GB → 9.15 GB" in page.text("#verdict")
    assert "Larger: 2, smaller: 2, of 10 functions." in sonde("diff", *paths).stdout


@pytest.mark.long
def test_the_figures_of_several_runs_and_of_two_spellings_of_an_event(sonde, show):
    events = [Event(name, type=0, config=0, sample_type=WITH_STACKS, period=1000) for name in ("cycles", "cycles:u")]
    runs = [write(sonde, f"run{at}", NEW if at > 2 else OLD, 1 + at % 3 / 50, events=[events[at > 2]])
            for at in range(5)]
    _, page = check_against_json(sonde, show, "--runs", 3, *runs)
    assert "3 runs" in page.text("#verdict") and page.on("#event", "e.hidden") == [True]
    assert "cycles is compared with cycles:u" in page.on("#note-list li", "e.textContent")


@pytest.mark.long
@pytest.mark.parametrize("record, flags", [("-g", []), ("-g", ["--frames", "own"]), ("-g", ["--children"]),
                                           ("--wall", []), ("--wall", ["--frames", "own"]), ("-ecpu-clock", [])])
def test_the_figures_of_a_real_program(sonde, show, compile, record, flags):
    for name, level in ("a", "-O2"), ("b", "-O1"):
        sonde("record", record, "-o", name, compile("own_code.cpp", f"{level} -g -pthread", "g++"))
    check_against_json(sonde, show, "a", "b", *flags)


@pytest.mark.once
def test_the_graph_has_what_vanished_and_colours_only_what_is_flagged(show, builds):
    page = show(*builds, command="diff")
    page.press("2")
    places = {}
    for across in range(1, 100, 2):
        places.setdefault(page.box(2, across / 100)[0], across / 100)
    hues = {name: page.hue(2, across) for name, across in places.items()}
    assert page.box(2, places["legacy"])[2].endswith("gone") and page.box(2, places["cache"])[2].endswith("new")
    assert hues["cache"] < 15 and 200 < hues["reply"] < 225 and hues["steady_3"] is None
    assert page.hue(3, places["load"]) < 15 and 200 < page.hue(3, places["legacy"]) < 225
    page.click_at(*page.box_point(3, places["load"]))
    assert page.neighbours() == ["By caller", "load +750 ms", "check +0 ns"]


@pytest.mark.once
@pytest.mark.firefox
def test_keys_links_and_back(show, builds):
    page = show(*builds, command="diff", dark=True)

    def names():
        return [row["Function"] for row in table(page)]

    assert names()[:4] == ["parse", "scan", "reply", "cache"]
    page.click("#changes th:nth-child(3) button")
    assert (names()[:2], names()[-1]) == (["cache", "parse"], "scan")
    page.press("/", *"rep", "Enter")
    assert names() == ["reply"]
    page.press("Enter", "Enter")
    assert page.box(2, 0.05)[0] == "reply"
    page.reload()
    assert page.box(2, 0.05)[0] == page.text("#details h2") == "reply"
    page.back()
    assert page.box(2, 0.05)[0] == "load"
    page.back()
    assert page.on("[aria-selected=true][role=tab]", "e.textContent") == ["Changes"]
    for width in 420, 960, 1280:
        page.resize(width)
        assert page.on("html, #changes, #verdict", "e.scrollWidth <= e.clientWidth") == [True] * 3
        assert page.on("#changes td.name", "e.clientWidth")[0] >= 150
        assert all(page.on("#changes td.number", "e.scrollWidth <= e.clientWidth"))


def test_names_stay_text(sonde, show):
    name = "</script><img src=x onerror=alert(1)>$&\x1b"
    page = show(write(sonde, "<b>old", OLD), write(sonde, "new", OLD | {f"main;{name}": 2000}), command="diff")
    shown = name.replace("\x1b", r"\x1b")
    assert page.text("#title") == "<b>old → new"
    assert page.text("#verdict h2") == f"Regression: {shown} is new"
    assert table(page)[0]["Function"] == shown and page.on("img, #title b", "e.outerHTML") == []


def test_other_keys_are_refused(sonde, builds):
    assert "--sort" in sonde("diff", *builds, "-s", "dso", "-o", "a.html", status=2).stderr
