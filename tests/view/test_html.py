"""`export --format html`, opened in a headless browser and worked with mouse and keys."""
import json
import platform
import re

import pytest

from helpers import hybrids
from helpers.pages import MILLISECOND, write_phases, write_recording
from helpers.profiles import self_samples
from helpers.value_reports import without_libraries

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="decodes x86-64")


@pytest.fixture
def phases(sonde):
    write_phases(sonde.directory)


@pytest.mark.once
def test_zoom_search_and_time_range(show, phases):
    page = show()
    assert page.box(2, 0.9)[::2] == ["render", "40.0% · 400 ms · 400 samples"]
    page.click_at(*page.box_point(2, 0.9))
    assert [page.box(3, across)[0] for across in (0.05, 0.7, 0.8)] == ["draw", "draw", "hash"]
    page.press("Escape")
    assert page.box(3, 0.05)[0] == "lex"

    plain = page.hue(3, 0.5)
    page.press("/", *"HASH", "Enter")
    assert page.text("#matches") == "1 function, in 30.0%"
    assert page.hue(3, 0.2) is None and abs(page.hue(3, 0.5) - plain) > 30
    page.press("Escape", "/", *"/^(lex|draw)$/", "Enter")
    assert page.text("#matches") == "1 of 2 functions, in 70.0%"
    page.press("Escape", "Escape")

    page.drag_time(0.7, 0.9)
    assert page.box(2, 0.05)[0] == "render"
    assert page.own_samples() == {"draw": pytest.approx(150, abs=3), "hash": pytest.approx(50, abs=2)}
    page.press("Escape")
    assert page.own_samples() == {"lex": 400, "draw": 300, "hash": 300}


@pytest.mark.once
def test_inverting_threads_and_neighbours(show, phases):
    page = show()
    page.press("i")
    assert page.box(1, 0.1)[0] == "lex"
    page.press("/", *"hash", "Enter", "2", "ArrowDown")
    assert page.neighbours() == ["Called by", "parse 66.7%", "render 33.3%", "Calls"]
    page.press("Escape", "Escape")
    page.click("#functions th:nth-child(4) button")
    assert [name for name, *_ in page.rows()] == ["draw", "hash", "lex", "main", "parse", "render"]
    page.press("r", "ArrowDown", "ArrowDown")
    assert page.own_samples() == {"draw": 300, "hash": 100}


@pytest.mark.once
@pytest.mark.firefox
def test_the_keyboard_zooms_and_the_theme_follows_the_system(show, phases):
    page = show(dark=True)
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.box(2, 0.05)[0] == "render"

    def brightness():
        return page.on("body", r"Number(/\d+/.exec(getComputedStyle(e).backgroundColor)[0])")[0]

    assert brightness() < 60
    page.press("t")
    assert brightness() > 200


@pytest.mark.once
def test_filters_apply(show, phases):
    assert show("--tid", 8).own_samples() == {"draw": 300, "hash": 100}


def test_names_stay_text(sonde, show):
    names = {"f<[u8; 2]> </script>": None, "<img src=x onerror=alert(1)>": None, '"&amp;\'<!--': None,
             b"bell\x07\x1b[31m": r"bell\x07\x1b[31m", b"bad\xff": r"bad\xff", b"bad\xfe": r"bad\xfe"}
    write_recording(sonde.directory, [(0, at, 1, [name]) for at, name in enumerate(names)], threads=["[io pool; 0]"])
    page = show("--title", "</title><b>")
    assert page.text("#title") == "</title><b>"
    assert page.text("#tracks .clip") == "[io pool; 0]"
    expected = {shown or name for name, shown in names.items()}
    assert {page.box(1, (at + 0.5) / len(names))[0] for at in range(len(names))} == expected
    assert page.own_samples() == dict.fromkeys(expected, 1)
    page.press("3")
    assert page.on("img, #title b", "e.outerHTML") == []


@pytest.mark.once
def test_waits_weigh_their_time_and_reach_back(sonde, show):
    naps = [(0, at, 10 * MILLISECOND, ["nap"]) for at in range(0, 250, 10)]
    write_recording(sonde.directory, [*naps, (0, 1000, 750 * MILLISECOND, ["queue_up"])], event="offcpu-time")
    page = show()
    assert page.box(1, 0.5)[::2] == ["queue_up", "75.0% · 750 ms · 1 wait"]
    page.drag_time(0.4, 0.6)
    name, _, cost = page.box(1, 0.5)
    assert (name, float(cost.split()[2])) == ("queue_up", pytest.approx(200, abs=5))


@pytest.mark.once
def test_long_names_and_a_long_trunk(sonde, show):
    trunk, arguments = [f"outer{depth}" for depth in range(40)], "std::pair<int, long>, " * 6
    names = {f"std::operator< <{arguments}char>": "std::operator<", f"run<main()::<lambda()>, {arguments}A>": "run",
             f"map<{arguments}fn() -> u8>::find": "map::find"}
    write_recording(sonde.directory, [(0, at, 1, [*trunk, name, *trunk]) for at, name in enumerate(names)])
    page = show()
    assert page.text("#title") == "app"
    assert page.box(41, 0.5)[0] in names
    assert set(names.values()) < {name for name, *_ in page.rows()}


@pytest.mark.once
def test_a_narrow_place_keeps_the_end_of_a_name(sonde, show):
    names = {"org.apache.maven.cli.MavenCli.container(CliRequest)": "MavenCli.container(CliRequest)",
             "org.example.Parser.<init>(java.lang.String[], Options, int)": "Parser.<init>",
             "main.(*Store[go.shape.struct { Tags []string; C chan<- int }]).Put": "main.(*Store).Put",
             "k8s.io/api/operator/v1.(*Pod).Marshal.func1": "(*Pod).Marshal.func1",
             "a::very::deeply::nested::name::space::Less::operator()": "Less::operator()",
             "a_function_with_a_very_long_name.constprop.0.isra.0": None,
             "libwith-a-very-long-name-indeed.so.6+0x1230": None,
             "a_function_with_a_very_long_name@GLIBC_2.2.5": None}
    write_recording(sonde.directory, [(0, at, 1, [name]) for at, name in enumerate(names)])
    assert set(show().on("#details .entry .clip", "e.firstChild.data")) == {names[name] or name for name in names}


@pytest.mark.once
def test_a_time_has_three_digits_and_a_narrow_timeline_a_scale(sonde, show):
    write_recording(sonde.directory, [(0, 0, 999_900_000, ["a"]), (1, 5390, 99_990_000, ["b"])])
    page = show(width=420)
    assert [page.box(1, across)[2].split(" · ")[1] for across in (0.5, 0.97)] == ["1.00 s", "100 ms"]
    assert page.on("#ticks span", "e.textContent") == ["0", "2 s", "4 s"]


def test_a_recording_without_samples(sonde, show):
    write_recording(sonde.directory, [])
    page = show()
    assert page.box(0, 0.5)[0] == "No samples here"
    page.press("i", "z", "f", "r", "3")
    assert page.rows() == []


@pytest.mark.threads
def test_a_real_program_has_every_sample_and_its_code(sonde, show, compile):
    page = show("--", compile("ratio.c"))
    reported = self_samples(sonde("report", "--format", "json").stdout)
    shown = page.own_samples()
    assert sum(shown.values()) == reported.total()
    assert (shown["heavy"], shown["light"]) == (reported["heavy"], reported["light"])
    assert page.on("#tabs :not([hidden])", "e.textContent") == ["Flame graph", "Functions", "Code"]
    page.press("3")
    source, instructions = page.on("#code .pane", "e.innerText")
    assert "SPINNER(heavy)" in source and instructions.startswith("Instructions at 0x")
    page = show("--no-source")
    page.press("3")
    assert "SPINNER(heavy)" not in page.text("#code")


@needs_x86
def test_value_histograms(sonde, show, compile):
    page = show("--values", "--", compile("values_known.c"), "shares", 1000000)
    functions = json.loads(sonde("values", "--format", "json").stdout)["functions"]
    [size] = [each for function in functions if function["symbol"] == "leaf"
              for each in function["parameters"] if each["name"] == "size"]
    page.press("4")
    page.wait_for("#values .card")
    [card] = [text for text in page.on("#values .card", "e.innerText") if "leaf(" in text.splitlines()[0]]
    value, share = re.search(r"^size .*\n+(\S+)\n+([\d.]+)%", card, re.MULTILINE).groups()
    assert value == size["values"][0]["value"]
    assert float(share) == pytest.approx(100 * size["values"][0]["count"] / size["available"], abs=0.06)
    page.follow("tab=values&frames=all&function=leaf")
    assert page.on("#values .card", "e.innerText") == [card]
    page.follow("tab=values&frames=all&function=_start")
    assert "no values of _start" in page.text("#values .remark")
    assert show().on("#tab-values", "e.hidden") == [False]
    assert show("--no-values").on("#tab-values", "e.hidden") == []
    page = show("-i", "perf.data", "./perf.data")
    page.press("4")
    page.wait_for("#values .card")
    assert [re.search(r" in (\S+),", text)[1] for text in page.on("#values .lead", "e.textContent")] == [
        "perf.data", "./perf.data"]


@needs_x86
def test_calls_with_results_and_durations(sonde, show, compile):
    page = show(*without_libraries(sonde), "--function", "put", "--every-call", "--weight", "result",
                "--", compile("call_stacks.c", "-O2 -g"), 10)
    assert page.on("#facts", "e.textContent")[0].startswith("40 calls, weighed by result")
    page.press("4")
    page.wait_for("#values .card")
    [card] = page.on("#values .card", "e.innerText")
    assert '"<img src=x>"' in card and not page.on("#values img", "e.src")
    assert re.search(r"^result long.*\n+5\n+50.0%", card, re.MULTILINE)
    assert re.search(r"^duration 40 calls$.*^Least .*, p99 ", card, re.MULTILINE | re.DOTALL)


@needs_x86
def test_cache_line_maps(sonde, show, compile):
    page = show("--sharing", "--", compile("sharing.c", "-O2 -g -pthread"), "adjacent", "global", 100)
    lines = json.loads(sonde("sharing", "--format", "json").stdout)["lines"]
    if not lines:
        pytest.skip("the two threads never ran at the same time")
    page.click("#tab-sharing")
    page.wait_for("#sharing .card")
    assert page.on("#sharing .card h3", "e.textContent")[0] == f"False sharing in {lines[0]['variable']}"
    places = page.on("#sharing .card:first-of-type .bytes .native", "parseFloat(e.style.left) * 64 / 100")
    assert places == [access["offset"] for access in lines[0]["accesses"] if access["write"]]
    page.resize(420)
    assert page.on("#sharing .card:first-of-type .task", "e.scrollWidth <= e.clientWidth && e.textContent") == [
        f"{access['comm']} {access['tid']}" for access in lines[0]["accesses"]]


def test_a_panel_that_cannot_be_had(sonde, phases):
    assert "register" in sonde("export", "--values", status=1).stderr
    assert not (sonde.directory / "profile.html").exists()
    assert "html" in sonde("export", "--format", "svg", "--sharing", status=2).stderr


def test_two_kinds_of_core_are_one_profile(sonde, show, compile):
    hybrids.app(compile, hybrids.SPLIT).write(sonde.directory)
    page = show()
    assert page.own_samples() == {"f1": 8, "f2": 4}
    assert page.on("#event", "[e.hidden, e.value]") == [[True, "cycles:P"]]
    page = show("--no-hybrid-merge")
    assert page.on("#event option", "e.value") == ["cpu_atom/cycles/P", "cpu_core/cycles/P"]
