"""Each figure of the page equals that of `report` for the same frames, threads and time."""
import json
import re
import shutil
import sys
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import support
from helpers.pages import CODE, MILLISECOND, write_recording
from helpers.support import records_of
from helpers.wall_recordings import START, lock_and_pool, runs, waits, write

SOURCE = support.ROOT / "tests" / "programs" / "namesake_work.c"
ALL_ROWS = """(async () => {
    const panel = document.getElementById("functions"), rows = panel.querySelector("tbody").rows;
    for (let known = -1; known < rows.length; panel.onscroll()) {
        known = rows.length;
        panel.scrollTop = panel.scrollHeight;
    }
    return [...rows].map(({ cells }) =>
        [...cells[3].title.split("\\u2003"), ...[0, 1, 2].map(at => cells[at].textContent)]);
})()"""


def percent(part, whole):
    share = 100 * part / whole
    return "" if not part else "<0.1%" if share < 0.05 else "100%" if share >= 99.95 else \
        f"{Decimal(share).quantize(Decimal('0.1'), ROUND_HALF_UP)}%"


def nanoseconds(text):
    number, unit = text.split()
    return float(number) * 1000 ** ["ns", "µs", "ms", "s"].index(unit)


def report(sonde, *flags, keys="dso,sym", event=0):
    """The rows, and the period of those that the flags leave."""
    rows = json.loads(sonde("report", "--format", "json", "--children", "-g", "none", "--sort", keys,
                            *flags).stdout)["events"][event]["rows"]
    return rows, sum(row["self_period"] for row in rows)


def symbol_of(row):
    return f"{row['dso']}+{row['function_start']}" if "function_start" in row else row["symbol"]


def time_flags(start, first, last):
    """Both are in milliseconds after `start`. A range of the page leaves out its end."""
    return "--time", ",".join("{}.{:09}".format(*divmod(time, 10**9))
                              for time in (start + first * MILLISECOND, start + last * MILLISECOND - 1))


def assert_table(sonde, page, fragment, *flags, counts=True):
    """JSON makes one row of namesakes and inlined copies, so only their samples are compared here."""
    page.follow(f"tab=functions&{fragment}")
    (rows, whole), shown = report(sonde, *flags), defaultdict(list)
    for *name, own, samples, total in page.evaluate(ALL_ROWS):
        shown[tuple(name)].append((own, int(samples.replace(",", "") or 0) if counts else 0, total))
    wanted = {(symbol_of(row), row["dso"]): row for row in rows}
    assert page.on("#notice", "e.hidden") == [True] and whole and set(shown) == set(wanted)
    for name, row in wanted.items():
        own, samples, total = zip(*shown[name])
        assert sum(samples) == row["self_samples"] * counts, name
        if len(own) == 1:
            assert own + total == (percent(row["self_period"], whole), percent(row["total_period"], whole)), name
    return rows, whole


def thread_figures(page):
    return page.on("#tracks .track-name:has(small)", "[Number(e.children[1].textContent), e.lastChild.textContent]")


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory, compile):
    recorder = support.sonde_in(tmp_path_factory.mktemp("namesakes"))
    recorder("record", "-g", "--", compile(SOURCE.name, f"-O2 -g -pthread {SOURCE.with_name('namesake_work_other.c')}"))
    return recorder


@pytest.mark.threads
def test_functions_and_threads_in_each_selection(namesakes, show):
    page, samples = show("-i", namesakes.directory / "perf.data"), records_of(namesakes, "sample")
    tid, part = samples[0]["tid"], time_flags(min(sample["time"] for sample in samples), 5, 30)
    for frames in "own", "all":
        assert_table(namesakes, page, f"frames={frames}", "--frames", frames)
        text = namesakes("report", "--stdio", "--children", "-g", "none", "--sort", "sym", "--frames", frames).stdout
        wanted = sorted([float(total), float(own)] for total, own in re.findall(r"(\S+)% +(\S+)% +\[.\] work\b", text))
        shown = sorted([float(total[:-1]), float(own[:-1])] for name, own, _, total in page.rows() if name == "work")
        assert len(wanted) == 2 and sum(shown, []) == pytest.approx(sum(wanted, []), abs=0.056)
        assert {"work namesake_work.c", "work namesake_work_other.c"} < set(page.on("td.name", "e.textContent"))
        assert_table(namesakes, page, f"frames={frames}&threads={tid}", "--frames", frames, "--tid", tid)
        assert_table(namesakes, page, f"frames={frames}&range=0.005,0.03", "--frames", frames, *part)
    threads, whole = report(namesakes, *part, keys="tid")
    assert {tid: share for tid, share in thread_figures(page) if share != "0.0%"} == {
        row["tid"]: percent(row["self_period"], whole) for row in threads}


@pytest.mark.once
def test_the_graphs_the_side_panel_and_the_search(namesakes, show):
    page = show("-i", namesakes.directory / "perf.data", fragment="frames=all&inverted=1")
    rows, whole = report(namesakes)
    page.press("ArrowDown")
    name, share = re.match(r"(\w+): (\S+) ", page.text("#cursor")).groups()
    assert (name, share) == page.rows()[0][:2] and page.on(".figures b", "e.textContent")[1] == share

    [parse] = [row for row in rows if row["symbol"] == "parse"]
    page.follow("frames=all&search=/^parse$/&calls-of=parse")
    page.press("ArrowDown")
    assert page.text("#cursor").startswith(f"parse: {percent(parse['total_period'], whole)} ·")
    assert page.text("#matches") == f"1 function, in {percent(parse['total_period'], whole)}"

    callees = Counter()
    for sample in records_of(namesakes, "sample"):
        names = [frame["symbol"] for frame in sample["stack"]]
        if "run" in names[1:]:
            callees[names[names.index("run") - 1]] += sample["period"]
    [total] = [row["total_period"] for row in rows if row["symbol"] == "run"]
    page.follow("frames=all&function=run")
    assert {f"{name} {percent(callees[name], total)}" for name in ("parse", "other_work")} < set(page.neighbours())


def line_of(mark):
    return next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if mark in text)


def source_lines(page):
    """The last share of each line that has one: its own."""
    rows = page.on("#code .pane:first-child tr:not(.cold, .fold):has(td)", "[...e.cells].map(e => e.textContent)")
    return {int(number): share for *_, share, number, _ in rows if share}


@pytest.mark.once
def test_lines_of_an_inlined_function_and_of_a_call_into_a_library(namesakes, show):
    page = show("-i", namesakes.directory / "perf.data", fragment="frames=all&function=scramble")
    page.click(".actions button:nth-child(2)")
    assert page.on("#code .bar button", "e.textContent")[0].startswith(f"Line {line_of('the inlined line')} ")
    assert page.text("#code .pane:last-child th").endswith("inlined in work")
    page.press("v")
    assert page.fields()["function"].startswith("scramble~")
    rows, _ = report(namesakes, "--frames", "own", keys="sym,srcline")
    for name in "scramble", "parse":
        page.follow(f"tab=code&frames=own&function={name}")
        page.wait_for("#code .pane")
        lines = {row["line"]: row["self_period"] for row in rows if row["symbol"] == name and row["self_period"]}
        assert source_lines(page) == {line: percent(period, sum(lines.values())) for line, period in lines.items()}


@pytest.mark.once
def test_a_function_is_ranked_with_all_its_compilations(sonde, show):
    """No compilation of `often` is among the hottest 40, and `vast` has samples on 6,000 lines."""
    script = sonde.directory / "app.js"
    script.write_text("".join(f"statement({line});\n" for line in range(1, 6001)))
    recording, dump = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN, period=1000)]), Jitdump(7)
    recording.comm(7, "node", exec=True, time=1)
    recording.mmap2(7, CODE, 1 << 24, "//anon", prot="rwx", time=2)
    functions = [*[("often", [100 + at % 3] * 70) for at in range(90)],
                 *[(f"f{at}", [at + 1] * 80) for at in range(45)], ("vast", range(1, 6001))]
    addresses = []
    for number, (name, lines) in enumerate(functions):
        start = CODE + 0x2000 * number
        dump.debug_info(start, [(start + at, str(script), line) for at, line in enumerate(lines)], time=4)
        dump.load(f"JS:*{name} {script}:1:1", start, len(lines), time=4)
        addresses += range(start, start + len(lines))
    dump.announce(recording, dump.write(sonde.directory), time=3)
    for at, address in enumerate(addresses):
        recording.sample(7, address, time=1000 + at, callchain=[CONTEXT_USER, address])
    recording.write(sonde.directory / "perf.data")

    page = show(fragment="tab=code")
    assert page.on("#code select", "e.value.split('\\u2003')[1]")[0] == "often app.js:1"
    assert source_lines(page) == dict.fromkeys([100, 101, 102], "33.3%")
    assert page.on("#code select + select", "e.length") == [90]
    page.follow("tab=code&function=vast")
    assert len(page.on("#code tr", "0")) < 1000
    page.on("#code .pane", "e.scrollTop = 600")
    assert page.on("#code th", "e.getBoundingClientRect().y - e.closest('.pane').getBoundingClientRect().y") == [0, 0]
    page.on("#code .pane:first-child .fold button", "e.click()")
    assert len(source_lines(page)) > 500 and page.focused()


@pytest.mark.once
def test_states_and_waits_in_each_selection(sonde, show):
    lock_and_pool(sonde.directory / "perf.data")
    page, part = show(), time_flags(START, 200, 650)
    assert_table(sonde, page, "state=blocked&threads=7,8", "--where", "state=blocked", "--tid", "7,8", counts=False)
    assert_table(sonde, page, "critical-path=1", "--critical-path", counts=False)
    rows, _ = assert_table(sonde, page, "range=0.2,0.65", *part, counts=False)
    assert {name: nanoseconds(time) for name, _, time, _ in page.rows() if time} == pytest.approx(
        {row["symbol"]: row["self_period"] for row in rows if row["self_period"]}, rel=0.005)

    rows, _ = report(sonde, *part, keys="state,tid")
    by_state, running = Counter(), defaultdict(int)
    for row in rows:
        by_state[row["state"]] += row["self_period"]
        running[row["tid"]] += row["self_period"] * (row["state"] == "running")
    shown = dict(text.split(" ", 1) for text in page.on("#state-buttons button:not([hidden])", "e.textContent"))
    assert {name: nanoseconds(time) for name, time in shown.items() if time != "0 ns"} == pytest.approx(
        by_state, rel=0.005)
    assert {tid: nanoseconds(time) for tid, time in thread_figures(page)} == pytest.approx(running, rel=0.005)

    page.press("4")
    listed = json.loads(sonde("report", "--waits", "--format", "json", *part).stdout)["waits"]
    assert list(map(nanoseconds, page.on("#waits td:first-child", "e.textContent"))) == pytest.approx(
        [wait["duration"] for wait in listed], rel=0.005)


@pytest.mark.once
def test_running_time_is_not_spread_over_a_wait(sonde, show):
    """The two short runs share one sample."""
    write(sonde.directory / "perf.data",
          [("app", [runs(0.05, "main"), waits(500, "nap", "sleep"), runs(0.05, "main")])])
    page = show()
    assert_table(sonde, page, "range=0.1,0.4", *time_flags(START, 100, 400), counts=False)
    assert thread_figures(page) == [[7, "0 ns"]]


@pytest.mark.once
def test_a_long_wait_is_one_wait_with_its_duration(sonde, show):
    write(sonde.directory / "perf.data",
          [("app", [runs(3, "main"), waits(2500, "main;nap", "sleep"), runs(3, "main")])])
    page = show()
    assert page.box(2, 0.5)[::2] == ["nap", "99.8% · 2.50 s"]
    assert not re.search("sample", page.text("body") + "".join(page.on("#tracks button", "e.title")))
    assert page.neighbours()[:2] == ["Where the time goes", "nap 2.50 s\u200299.8%"]

    write_recording(sonde.directory, [(0, 1000, 10**9, ["nap"]), (0, 2000, 10**9, ["nap"]),
                                      (0, 2500, 500 * MILLISECOND, ["nap"])], event="offcpu-time")
    page = show()
    assert page.box(1, 0.5)[::2] == ["nap", "100% · 2.50 s · 1 wait"]
    assert page.rows() == [("nap", "100%", "2.50 s", "100%")] and page.text("#facts").startswith("1 wait ")
    assert not re.search("sample", page.text("body") + "".join(page.on("#tracks button", "e.title")), re.I)


@pytest.mark.once
def test_a_wait_without_own_frames_shows_its_whole_stack(sonde, show):
    write(sonde.directory / "perf.data",
          [("app", [runs(3, "mine"), waits(900, "mine;nap", "sleep"), runs(3, "mine")]),
           ("pool", [runs(1, "loop"), waits(500, "loop;take", "lock"), runs(1, "loop")])])
    page = show("--own", "mine", fragment="tab=waits")
    assert page.on("#waits td:nth-child(6)", "e.textContent") == ["mine", "take"]
    page.click("#waits tbody tr:nth-child(2)")
    assert page.on("#details .entry", "e.textContent") == ["take", "loop"]
    page.click("#details .entry")
    assert page.fields()["frames"] == "all" and page.text("#details h2") == "take"


@pytest.mark.once
def test_a_filter_leaves_one_view_and_own_names_the_code(namesakes, show):
    def views(*flags):
        page = show("-i", namesakes.directory / "perf.data", *flags)
        return page, page.on("#frames:not([hidden]) button",
                             "e.textContent + (e.matches('[aria-pressed=true]') ? '!' : '')")

    page, offered = views("--own", "parse")
    assert offered == ["own!", "all"]
    assert_table(namesakes, page, "sort=total", "--own", "parse")
    assert views("--frames", "own")[1] == ["own!"]
    assert views("--symbols", "parse")[1] == []


REAL_PROGRAMS = {
    "flake8": [sys.executable, "-m", "flake8", "-j1", "--exit-zero", support.ROOT / "devkit", support.ROOT / "bench"],
    "tsc": ["tsc", "--allowJs", "--noEmit", "--target", "es2020", support.ROOT / "src/view/html/scripts/main.js"],
}


@pytest.mark.long
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_software_opens_on_its_own_code(sonde, show, name):
    if not shutil.which(REAL_PROGRAMS[name][0]):
        pytest.skip(f"{name} is not installed")
    sonde("record", "-g", "-F", 977, "--", *REAL_PROGRAMS[name])
    page = show()
    assert page.on("#frames button", "e.textContent") == ["own", "managed", "all"]
    for frames in "own", "managed", "all":
        assert page.text("#frames [aria-pressed=true]") == frames
        assert_table(sonde, page, f"frames={frames}", "--frames", frames)
        page.press("v")


@pytest.mark.long
@pytest.mark.parametrize("name", ["callgraph-3.4", "dwarf-vector-gcc-4.18", "lbr-callstack-5.4"])
def test_recordings_of_perf(sonde, show, corpus, name):
    path = corpus / f"{name}.data"
    page = show("-i", path)
    for frames in page.on("#frames button", "e.textContent"):
        assert_table(sonde, page, f"frames={frames}", "-i", path, "--frames", frames)
