"""--frames and frames without an address, in every command. The recordings are constructed, so each number is known."""
import ctypes
import json
import os
import re
import time
from collections import Counter

import pytest

from devkit import chromium
from devkit.jitdump import Jitdump
from helpers import exports, libsonde, support
from helpers.managed_recordings import CODE, KERNEL, PID, Managed
from helpers.pages import Page
from helpers.profiles import only_event, self_samples
from helpers.support import records_of
from helpers.terminals import terminal

SOURCE = """\
def main():
    for _ in range(9):
        work()
    <b>&done


def work():
\tif deep:
\t\twork()
\t\x1b[31mload()
"""


def script_recording(directory, stacks=True, work=30, name="perf.data"):
    directory.mkdir(exist_ok=True)
    source = directory / "a.py"
    source.write_text(SOURCE)
    main, worker, load = f"py::main:{source}", f"py::work:{source}", "py::loads:/usr/lib/python3.11/json/__init__.py"
    recording = Managed(stacks)
    recording.declare(main, first_line=1)
    recording.declare(worker, first_line=7)
    recording.add(10, (main, 2))
    recording.add(work, (main, 3), (worker, 8))
    recording.add(20, (main, 3), (worker, 9), (worker, 9), (worker, 10), (load, 346))
    recording.add(25, (main, 3), (worker, 10), native=(KERNEL,))
    recording.add(10, (main, 3), ("[GIL wait]", 0))
    recording.add(5)
    recording.write(directory / name)
    return main, worker, load


def own_samples(sonde, *flags):
    return +self_samples(sonde("report", "--format", "json", *flags).stdout)


@pytest.mark.parametrize("stacks", [True, False])
def test_own_cost_goes_to_the_innermost_kept_frame_and_no_sample_is_lost(sonde, stacks):
    main, work, load = script_recording(sonde.directory, stacks)
    for flags in [], ["--no-children"], ["--hierarchy", "-s", "sym"], ["--max-stack", "1"]:
        assert own_samples(sonde, "--frames", "managed", *flags) == {
            main: 10, work: 55, load: 20, "[GIL wait]": 10, "[other]": 5}
    assert own_samples(sonde, "--frames", "own") == {main: 20, work: 75, "[other]": 5}
    assert own_samples(sonde, "--frames", "all") == own_samples(sonde) == {"[unknown]": 100}
    flat = sonde("report", "--frames", "own", "--no-children", "-g", "none", "-F", "overhead,overhead_sys,sym").stdout
    assert re.search(rf"75.00% +25.00% +\[\.\] {work}", flat)


def test_keys_and_filters_apply_to_the_kept_frames(sonde):
    main, work, load = script_recording(sonde.directory)

    def table(*flags):
        return only_event(sonde("report", "--format", "json", "--frames", "managed", *flags).stdout)["rows"]

    assert {row.get("srcline"): (row["self_samples"], row["total_samples"]) for row in table("-s", "srcline")} == {
        "a.py:2": (10, 10), "a.py:3": (0, 85), "a.py:8": (30, 30), "a.py:9": (0, 20), "a.py:10": (25, 45),
        "__init__.py:346": (20, 20), None: (15, 15)}
    assert {row.get("srcfile"): row["self_samples"] for row in table("-s", "srcfile")} == {
        "a.py": 65, "__init__.py": 20, None: 15}
    assert {row.get("language"): row["self_samples"] for row in table("-s", "language")} == {"python": 85, None: 15}
    assert [(row["symbol"], row["dso"], row["total_samples"]) for row in table("-S", work)] == [(work, "[python]", 75)]
    assert {row["symbol"] for row in table("--where", "language=python")} == {main, work, load}
    assert len(records_of(sonde, "sample", "--frames", "managed", "-S", load)) == 20
    twice = own_samples(sonde, "--frames", "own", "-i", "perf.data", "perf.data")
    assert twice == {main: 40, work: 150, "[other]": 10}


def test_script_gives_language_file_and_line_and_no_address(sonde):
    main, work, load = script_recording(sonde.directory)
    sample = records_of(sonde, "sample")[10]
    common = {"dso": "[python]", "language": "python", "file": str(sonde.directory / "a.py"), "inlined": False}
    assert sample["stack"][1:] == [common | {"symbol": work, "line": 8}, common | {"symbol": main, "line": 3}]
    assert "language" not in sample["stack"][0] and sample["stack"][0]["ip"] == hex(CODE)
    kept = records_of(sonde, "sample", "--frames", "own")
    assert all(sample["symbol"] == sample["stack"][0]["symbol"] for sample in kept)
    assert Counter(tuple(frame["symbol"] for frame in sample["stack"]) for sample in kept) == {
        (main,): 20, (work, main): 55, (work, work, work, main): 20, ("[other]",): 5}
    assert records_of(sonde, "sample", "--frames", "own", "-G")[45] == kept[45] | {"stack": []}
    assert records_of(sonde, "sample", "--frames", "own", "--max-stack", "2")[45]["stack"] == kept[45]["stack"][:2]
    # stackcollapse-perf.pl takes a frame for an address, a name and an object in brackets.
    lines = [line for line in sonde("script").stdout.splitlines() if line.startswith("\t")]
    frames = Counter(re.fullmatch(r"\s*(\w+)\s*(.+) \((.*)\)", line).groups() for line in lines)
    assert frames["0", load, "[python]"] == 20


def test_exports_have_the_same_stacks(sonde):
    main, work, load = script_recording(sonde.directory)

    def export(format, *flags):
        return sonde("export", "--format", format, "-o", "-", *flags).stdout

    stacks = {(main,): 10, (main, work): 55, (main, work, work, work, load): 20, (main, "[GIL wait]"): 10,
              ("[other]",): 5}
    assert exports.folded(export("folded", "--frames", "managed", "--group-by", "none")) == stacks
    [(thread, samples, _)] = exports.firefox_tracks(export("firefox", "--frames", "managed"))
    assert samples == stacks
    profile = json.loads(export("firefox"))
    [thread] = profile["threads"]
    frames, functions = thread["frameTable"], thread["funcTable"]
    marks = {thread["stringArray"][functions["name"][function]]:
             (profile["meta"]["categories"][category]["name"], functions["isJS"][function])
             for function, category in zip(frames["func"], frames["category"])}
    assert marks[work] == ("Interpreted", True) and marks["[GIL wait]"] == ("Other", False)
    boxes = {name: (tip, colour) for name, tip, _, colour in exports.svg_boxes(export("svg"))}
    red, green, blue = bytes.fromhex(boxes[main][1][1:])
    assert boxes[main][0].startswith("95 samples") and blue > red > green
    sonde("export", "--format", "pprof", "-o", "p.pb.gz", "--frames", "own")
    assert exports.pprof_top(sonde, "p.pb.gz", "-sample_index=samples") == {main: 20, work: 75, "[other]": 5}
    assert re.search(r"^ +45 .*a\.py:10$", exports.pprof(sonde, "-top", "-lines", "-sample_index=samples", "p.pb.gz"),
                     re.M)


def test_exports_and_diff_weigh_by_period_beside_a_runtime_that_is_sampled_more_slowly(sonde):
    def write(name, count, period):
        recording = Managed()
        for _ in range(count):
            recording.add(1, ("py::f:/a.py", 1), period=period)
            recording.add(9600 // count, period=1000)
        recording.write(sonde.directory / name)

    def noise(name):
        output = sonde("diff", name, name, "--frames", "managed", "--format", "json").stdout
        [row] = [row for row in json.loads(output)["functions"] if row["symbol"] == "py::f:a.py"]
        return row["noise"]

    write("perf.data", 100, 4000)
    write("even.data", 400, 1000)
    # A quarter of the samples has twice the error.
    assert 1.8 < noise("perf.data") / noise("even.data") < 2.8
    flags = "--frames", "managed", "-o", "-"
    assert exports.folded(sonde("export", "--format", "folded", "--group-by", "none", *flags).stdout) == {
        ("py::f:/a.py",): 400000, ("[other]",): 9600000}
    [(_, _, weights)] = exports.firefox_tracks(sonde("export", "--format", "firefox", *flags).stdout)
    assert weights["py::f:/a.py",] / weights.total() == pytest.approx(0.04, rel=0.001)
    widths = {name: width for name, _, width, _ in exports.svg_boxes(sonde("export", "--format", "svg", *flags).stdout)}
    assert widths["py::f:/a.py"] / widths["[other]"] == pytest.approx(4 / 96, rel=0.02)


def test_diff_matches_functions_whose_files_have_moved(sonde):
    script_recording(sonde.directory / "old", work=300)
    script_recording(sonde.directory / "new", work=900)
    output = sonde("diff", "old/perf.data", "new/perf.data", "--frames", "managed", "--format", "json").stdout
    verdicts = {row["symbol"]: row["verdict"] for row in json.loads(output)["functions"]}
    assert verdicts["py::work:a.py"] == "slower" and verdicts["py::main:a.py"] == "noise"


def test_an_archive_and_an_injected_file_keep_the_frames(sonde):
    script_recording(sonde.directory)
    expected = own_samples(sonde, "--frames", "managed")
    sonde("archive", "-o", "packed")
    sonde("inject", "--jit", "-o", "injected")
    for copy in "packed", "injected":
        assert own_samples(sonde, "--frames", "managed", "-i", copy) == expected


def test_the_dump_shows_functions_and_frames(sonde):
    _, work, _ = script_recording(sonde.directory)
    dump = sonde("report", "-D").stdout
    assert f"function 1 pid 0 first line 7 flags 0 python {work} {sonde.directory}/a.py\n" in dump
    assert dump.count("... managed frames:\n..... after native frames: 0x1\n..... function 1 line 8\n"
                      "..... function 0 line 3\n") == 30


@pytest.mark.once
def test_the_library_gives_kind_and_language(sonde):
    main, work, _ = script_recording(sonde.directory)
    fields = [*libsonde.Frame._fields_, ("start", ctypes.c_uint64), ("language", ctypes.c_char_p),
              ("kind", ctypes.c_uint64)]
    Frame = type("Frame", (ctypes.Structure,), {"_fields_": fields})
    seen = set()
    with libsonde.opened(sonde.directory / "perf.data") as reader:
        for sample in reader.samples():
            for pointer in sample.stack[:sample.depth]:
                frame = ctypes.cast(pointer, ctypes.POINTER(Frame)).contents
                seen.add((frame.kind, frame.language, frame.address, frame.symbol, frame.line))
    assert seen >= {(1, None, KERNEL, None, 0), (2, None, CODE, None, 0), (3, b"python", 0, work.encode(), 8),
                    (4, None, 0, b"[GIL wait]", 0)}


VENV = "/srv/app/venv/lib/python3.12/site-packages"
FUNCTIONS = {
    "python": {"py::f:/srv/app/a.py": True, f"py::f:{VENV}/numpy/a.py": False, "py::f:<string>": True,
               "py::<lambda>:<string>": False,
               "py::f:/usr/lib/python3/dist-packages/six.py": False, "py::f:<frozen importlib._bootstrap>": False,
               "py::f:/opt/py/lib/python3.13t/os.py": False, "py::f:/usr/lib/python3.11/timeit.py": False,
               "py::<module>:/usr/bin/flake8": True, "py::f:/usr/lib/python3/dist-packages/flake8/main.py": True,
               f"py::<module>:{VENV}/black/__main__.py": True, f"py::f:{VENV}/black/nodes.py": True,
               "py::<module>:/home/u/bin/numpy.py": True},
    "ruby": {"rb::f:a.rb": True, "rb::f:/usr/lib/ruby/3.1.0/timeout.rb": False, "rb::f:<internal:kernel>": False,
             "rb::f:/var/lib/gems/3.1.0/gems/rack-3.0.1/lib/rack.rb": False,
             "rb::f:/var/lib/gems/3.1.0/gems/rubocop-1.39.0/exe/rubocop": True,
             "rb::f:/var/lib/gems/3.1.0/gems/rubocop-1.39.0/lib/cop.rb": True},
    "php": {"php::A::f:/srv/app/a.php": True, "php::A::f:/srv/app/vendor/twig/twig/A.php": False},
    "java": {"shop.Cart.total(int)": True, "java.util.HashMap.get(Object)": False, "jdk.internal.A.f()": False,
             "javafoo.A.f()": True, "com.sun.tools.javac.Main.main(String[])": True},
    "javascript": {"JS:f /srv/app/a.js:1:1": True, "JS:f node:internal/fs:1:1": False,
                   "JS:f /srv/app/node_modules/acorn/a.js:1:1": False, "JS:f /usr/share/nodejs/acorn/a.js:1:1": False,
                   "JS: /x/node_modules/typescript/bin/tsc:1:1": True, "JS:f /x/node_modules/typescript/a.js:1:1": True,
                   "JS:f /x/node_modules/typescript/node_modules/b/a.js:1:1": False},
}


def test_libraries_are_not_ones_own_unless_they_are_the_program_or_named(sonde):
    recording = Managed(comm="timeout")
    for language, functions in FUNCTIONS.items():
        for symbol in functions:
            recording.declare(symbol, language, file="any")
            recording.add(1, (symbol, 1))
    recording.write(sonde.directory / "perf.data")

    def own(*flags):
        return set(own_samples(sonde, *flags)) - {"[other]"}

    assert own("--frames", "own") == {
        symbol for each in FUNCTIONS.values() for symbol, is_own in each.items() if is_own}
    application = {"py::f:/srv/app/a.py", "php::A::f:/srv/app/a.php", "JS:f /srv/app/a.js:1:1"}
    assert own("--own", "/srv/app") == application
    assert own("--own", "/srv/app,numpy/", "--own", "java.util.") == application | {
        f"py::f:{VENV}/numpy/a.py", "java.util.HashMap.get(Object)"}


JAVA = ["com.acme.shop.Cart.total()", "io.acme.Util.f()", "org.unheard.Lib.f()", "com.google.common.A.f()",
        "org.apache.maven.model.Model.f()", "org.apache.commons.io.A.f()", "shop.Item.f()"]


@pytest.mark.parametrize("mains, own", [
    (["com.acme.App"], [0, 1, 6]), (["org.springframework.boot.loader.JarLauncher", "com.acme.App"], [0, 1, 6]),
    (["org.codehaus.plexus.classworlds.launcher.Launcher", "org.apache.maven.cli.MavenCli"], [4, 6]),
    (["org.apache.catalina.startup.Bootstrap"], [0, 1, 2, 6]), (["App"], [0, 1, 2, 6]), ([], [0, 1, 2, 6])])
def test_javas_libraries_are_told_from_the_program_by_its_main_class(sonde, mains, own):
    recording = Managed()
    callers = [f"{name}.main(String[])" for name in mains]
    for symbol in *callers, *JAVA:
        recording.declare(symbol, "java", file="A.java")
    for symbol in JAVA:
        recording.add(1, *[(caller, 1) for caller in callers], (symbol, 1))
    recording.write(sonde.directory / "perf.data")
    assert set(own_samples(sonde, "--frames", "own")) - {*callers[-1:], "[other]"} == {JAVA[number] for number in own}


def test_the_package_that_an_installed_script_calls_is_the_program(sonde):
    recording = Managed()
    work, helper = "php::run:/usr/share/php/Sniffer/a.php", "php::f:/usr/share/php/Twig/a.php"
    recording.declare(work, "php")
    recording.declare(helper, "php")
    recording.add(1, ("php::{main}:/usr/bin/phpcs", 1), (work, 1), (helper, 1))
    recording.add(2, ("php::{main}:/home/u/bin/mine", 1), (helper, 1))
    recording.write(sonde.directory / "perf.data")
    expected = {work: 1, "php::{main}:/home/u/bin/mine": 2}
    assert own_samples(sonde, "--frames", "own") == expected
    assert Counter(sample["symbol"] for sample in records_of(sonde, "sample", "--frames", "own")) == expected


JIT_NAMES = {"JS:*parse /a.js:1:1": "javascript", "LazyCompile:~f /a.js:2": "javascript", "Builtin:LoadIC": None,
             "RegExp:a.b(c)": None, "py::f:/a.py": "python", "shop.Cart.total(int)": "java", "Interpreter": None,
             "I2C/C2I adapters(0xbb)": None, "void [App] A.B::Run()": None}


@pytest.mark.parametrize("has_jvm", [True, False])
def test_generated_functions_have_their_language_and_stubs_none(sonde, has_jvm):
    recording, dump = Managed(), Jitdump(PID)
    if has_jvm:
        recording.mmap2(PID, 0x10000, 0x1000, "/nowhere/libjvm.so", time=3)
    for index, name in enumerate(JIT_NAMES):
        dump.load(name, CODE + 16 * index, 16, 10)
        recording.add(1, native=(CODE + 16 * index,))
    dump.announce(recording, str(dump.write(sonde.directory)), time=3)
    recording.write(sonde.directory / "perf.data")
    sonde("inject", "--jit", "-o", "injected")
    for name in "perf.data", "injected":
        assert {sample["symbol"]: sample.get("language") for sample in records_of(sonde, "sample", "-i", name)} == (
            JIT_NAMES | ({} if has_jvm else {"shop.Cart.total(int)": None}))


def test_a_function_that_ran_both_ways_is_one_row_with_two_listings(sonde):
    recording, dump, name = Managed(), Jitdump(PID), "JS:parse /a.js:1:1"
    dump.load("JS:*parse /a.js:1:1", CODE + 16, 16, 10)
    dump.announce(recording, str(dump.write(sonde.directory)), time=3)
    recording.declare(name, "javascript", "/a.js", pid=PID)
    recording.add(3, (name, 2))
    recording.add(7, native=(CODE + 16,))
    recording.write(sonde.directory / "perf.data")
    assert sonde("report", "-q", "--frames", "managed", "--no-children", "-g", "none").stdout.split() == [
        "100.00%", "app", "[JIT]", "tid", str(PID), "[.]", *name.split()]
    svg = sonde("export", "--format", "svg", "-o", "-", "--frames", "managed").stdout
    assert [box[0] for box in exports.svg_boxes(svg)].count(name) == 1
    listings = json.loads(sonde("annotate", "parse", "--format", "json").stdout)["functions"]
    assert [(each["language"], each["samples"], len(each["instructions"])) for each in listings] == [
        ("javascript", 7, 16), ("javascript", 3, 0)]


def test_annotate_lists_lines_with_their_own_and_total_samples(sonde):
    main, work, load = script_recording(sonde.directory)
    for name in "work", work:
        [function] = json.loads(sonde("annotate", name, "--format", "json").stdout)["functions"]
        assert (function["samples"], function["total_samples"], function["instructions"]) == (55, 75, [])
        assert [(line["line"], line["samples"], line["total_samples"], line["text"]) for line in function["lines"]] == [
            (8, 30, 30, "\tif deep:"), (10, 25, 45, "\t\x1b[31mload()"), (9, 0, 20, "\t\twork()"),
            (7, 0, 0, "def work():")]
    shown = sonde("annotate", "work")
    assert shown.stdout.splitlines()[4:] == [
        "   Total    Self | Source lines",
        "                 : a.py",
        "                 :      7:  def work():",
        "*  40.00   40.00 :      8:      if deep:",
        "*  26.67         :      9:          work()",
        "*  60.00   33.33 :     10:      \\x1b[31mload()"]
    assert "source file" not in shown.stderr
    chosen = json.loads(sonde("annotate", "--format", "json").stdout)["functions"]
    assert [function["symbol"] for function in chosen] == [work, main]
    assert "__init__.py" in sonde("annotate", "loads", "--no-source").stdout

    os.utime(sonde.directory / "a.py", (time.time() + 60,) * 2)
    assert "a.py is newer than the code that ran" in sonde("annotate", "work").stderr
    (sonde.directory / "a.py").unlink()
    missing = sonde("annotate", "work")
    assert "a.py cannot be read" in missing.stderr and "*  60.00   33.33 :     10:\n" in missing.stdout


@pytest.mark.once
def test_the_tui_opens_on_the_view_that_suits_and_one_key_changes_it(sonde):
    script_recording(sonde.directory)
    with terminal(sonde.directory, "report") as screen:
        screen.wait("100 samples . own frames")
        screen.cursor("75.00.*py::work")
        screen.press("v", until="managed frames")
        screen.cursor("55.00.*py::work")
        screen.press("v", until="all frames")
        screen.cursor(r"75.00.*0x7f0")
        screen.press("v", until="own frames")
    for flags, view in (["--frames", "managed"], "managed"), (["-S", "py::loads"], "all"), (["-s", "dso"], "all"):
        with terminal(sonde.directory, "report", *flags) as screen:
            screen.wait(f"{view} frames")
            screen.press("v", until="own frames" if view == "all" else "all frames")
    with terminal(sonde.directory, "report", "--frames", "own", "-i", "perf.data", "perf.data") as screen:
        screen.press("v", until="only --frames chooses")
        screen.wait("own frames")


@pytest.mark.once
def test_without_own_code_the_tui_opens_on_managed_frames_and_text_that_stands_in_keeps_the_flag(sonde):
    recording = Managed()
    recording.add(9, ("py::loads:/usr/lib/python3.11/json/__init__.py", 1))
    recording.write(sonde.directory / "perf.data")
    with terminal(sonde.directory, "report") as screen:
        screen.wait("managed frames")
        screen.press("v", until="all frames")
        screen.press("v", until="managed frames")
    with terminal(sonde.directory, "report", "--frames", "own", env={"TERM": "no-such", "PAGER": "cat"}) as screen:
        screen.wait(r"100.00% .*\[other\]", "-S", "-")


@pytest.mark.once
def test_the_tui_annotates_an_interpreted_function(sonde):
    script_recording(sonde.directory)
    with terminal(sonde.directory, "report", "--frames", "managed") as screen:
        screen.cursor("55.00.*py::work")
        screen.press("a", until="Source lines")
        screen.cursor(r"60.00 +33.33 : +10:")


@pytest.mark.long
@pytest.mark.skipif(not chromium.chromium_path(), reason="chromium is not installed")
def test_the_page_shows_interpreted_functions_and_their_lines(sonde):
    script_recording(sonde.directory)
    sonde("export", "--format", "html", "--frames", "managed")
    with chromium.browser(Page) as page:
        page.open(sonde.directory / "profile.html")
        assert page.hue(1, 0.5) == pytest.approx(264, abs=15)
        assert page.own_samples() == {"main": 10, "work": 55, "loads": 20, "[GIL wait]": 10, "[other]": 5}
        page.press("3")
        page.wait_for("#code tr")
        assert page.on("#code tr", "[...e.cells].map(cell => cell.textContent.trim())")[1:4] == [
            ["", "", "7", "def work():"], ["40.0%", "40.0%", "8", "if deep:"], ["26.7%", "", "9", "work()"]]
        assert page.complaints == []


@pytest.mark.parametrize("words, message", [
    ("report --frames mine", "--frames takes all, managed or own, not 'mine'"),
    ("report --frames managed --own a", "--own does not go with --frames managed"),
    ("values --frames own", "add --by-caller"),
    ("script --frames own -F +insn", "which --frames may drop")])
def test_what_cannot_work_is_refused(sonde, words, message):
    assert message in sonde(*words.split(), status=2).stderr


@pytest.fixture(scope="module")
def native(tmp_path_factory, compile):
    sonde = support.sonde_in(tmp_path_factory.mktemp("native"))
    sonde("record", "-e", "cpu-clock", "--call-graph", "dwarf", "--", compile("own_code.cpp", compiler="g++"))
    return sonde


def line_of(program, comment):
    return 1 + [comment in line for line in (support.PROGRAMS / program).read_text().splitlines()].index(True)


def test_a_native_function_gets_the_cost_of_libc_and_of_inlined_templates(native):
    """The judge is the unfiltered stack: a sample belongs to its innermost function from the program's source file."""
    expected = Counter(next(((frame["symbol"], frame["line"]) for frame in sample["stack"]
                             if frame.get("file", "").endswith("own_code.cpp")), ("[other]", None))
                       for sample in records_of(native, "sample"))
    found = only_event(native("report", "--frames", "own", "-s", "sym,srcline", "--format", "json").stdout)["rows"]
    assert {(row["symbol"], row.get("line")): row["self_samples"] for row in found if row["self_samples"]} == expected
    assert {place for place, _ in expected.most_common(2)} == {
        ("core::formats", line_of("own_code.cpp", "calls libc")),
        ("core::sorts", line_of("own_code.cpp", "calls the template"))}
    assert set(own_samples(native, "--frames", "own", "--no-inline")) - {"[other]"} == {"main", "core::formats"}
    assert own_samples(native, "--frames", "managed") == {"[other]": expected.total()}
    assert own_samples(native, "--own", "own_code.cpp") == own_samples(native, "--frames", "own")


def test_annotate_values_and_mem_charge_the_users_call(native):
    [function] = json.loads(native("annotate", "formats", "--frames", "own", "--format", "json").stdout)["functions"]
    hottest = max(function["instructions"], key=lambda instruction: instruction["samples"])
    assert hottest["target"] == "snprintf@plt" and hottest["samples"] > 0.8 * function["samples"]
    values = json.loads(native("values", "--by-caller", "--frames", "own", "--registers", "-d", "libc.so.6",
                               "--format", "json").stdout)
    callers = Counter()
    for caller in (caller for function in values["functions"] for caller in function["callers"]):
        callers[caller["symbol"]] += caller["samples"]
    assert callers["core::formats"] > 0.8 * callers.total()
    accesses = json.loads(native("mem", "--frames", "own", "-s", "sym", "--format", "json").stdout)["rows"]
    assert {"core::formats", "core::sorts"} <= {row["symbol"] for row in accesses} <= {
        "core::formats", "core::sorts", "main", "[other]"}


@pytest.mark.parametrize("flags", ["-O0", pytest.param("-O2", marks=pytest.mark.once)])
def test_two_static_functions_of_one_name_are_two_rows_and_each_has_its_inlined_copies(sonde, flags):
    for name, turns in ("a", 3), ("b", 1):
        (sonde.directory / f"{name}.c").write_text(f"""
            static inline __attribute__((always_inline)) void work(void) {{
                for (volatile int i = 0; i < {turns} * 3000000; i++) ; }}
            void {name}(void) {{ void (*volatile out_of_line)(void) = work; work(); out_of_line(); }}""")
    (sonde.directory / "main.c").write_text("void a(void), b(void);\nint main(void) { a(); b(); a(); b(); }")
    support.shell(sonde.directory, f"gcc -g {flags} -o app a.c b.c main.c")
    sonde("record", "-g", "--", "./app")
    by_file = Counter(sample["file"] for sample in records_of(sonde, "sample", "--frames", "own")
                      if sample["symbol"] == "work")
    rows = sonde("report", "--frames", "own", "--no-children", "-g", "none", "-q", "-F", "sample,sym").stdout
    assert len(by_file) == 2
    assert [int(count) for count in re.findall(r"(\d+) +\[\.\] work$", rows, re.M)] == sorted(by_file.values())[::-1]
    text = sonde("annotate", "--frames", "own").stdout
    listings = re.findall(r"^work\n.*\n +([\d,]+) samples? of its own", text, re.M)
    assert [int(count.replace(",", "")) for count in listings] == sorted(by_file.values())[::-1]


@pytest.mark.long
def test_a_statically_linked_c_library_is_not_ones_own(sonde, compile):
    sonde("record", "-g", "--", compile("own_code.cpp", "-O2 -static", "g++"))
    assert {"main", "core::formats"} <= set(own_samples(sonde, "--frames", "own")) <= {
        "main", "core::formats", "[other]"}
