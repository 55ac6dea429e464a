"""--frames and annotate on real runtimes, whose programs spend their time 3:1 in heavy and light."""
import json
import platform
import re
import shutil
from collections import Counter

import pytest

from helpers import exports, support
from helpers.profiles import assert_three_to_one, only_event
from helpers.support import PROGRAMS, records_of
from helpers.terminals import terminal

COMMANDS = {"python": ("/usr/bin/python3", PROGRAMS / "ratio.py"), "php": ("php", PROGRAMS / "ratio.php"),
            "ruby": ("ruby", PROGRAMS / "ruby" / "ratio.rb", "3"),
            "java": ("java", "-cp", ".", "Inlined", "3000"), "javascript": ("node", PROGRAMS / "ratio.js")}


def need(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def periods(sonde, *flags, key="symbol"):
    counts = Counter()
    for row in only_event(sonde("report", "--format", "json", *flags).stdout)["rows"]:
        counts[row.get(key)] += row["self_period"]
    return +counts


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.once if name == "python" else
                                                     pytest.mark.long) for name in COMMANDS])
def recorded(request, tmp_path_factory):
    """Without -g, which managed frames do not need."""
    sonde = support.sonde_in(tmp_path_factory.mktemp(request.param))
    need(COMMANDS[request.param][0])
    if request.param == "java":
        support.shell(sonde.directory, f"javac -d . {PROGRAMS}/Inlined.java")
    sonde("record", "-e", "cpu-clock", "--", *COMMANDS[request.param])
    return sonde, request.param


def test_rows_are_the_innermost_managed_frames_of_the_whole_stacks(recorded):
    sonde, language = recorded
    expected = Counter()
    for sample in records_of(sonde, "sample"):
        frames = [frame for frame in sample["stack"] if frame.get("language") or frame["symbol"].endswith(" wait]")]
        # A function's tiers add up.
        expected[re.sub(r"^(\w+:)o?[~^+*]'?", r"\1", frames[0]["symbol"]) if frames else None] += sample["period"]
    found = periods(sonde, "--frames", "managed")
    assert found.total() == expected.total()
    assert {name: period for name, period in found.items() if name not in ("[GC]", "[compiler]", "[other]")} == {
        name: period for name, period in expected.items() if name}
    assert periods(sonde, "--frames", "managed", "-s", "language", key="language").most_common(1)[0][0] == language
    assert language != "java" or "[compiler]" in found


@pytest.mark.statistical
def test_own_functions_stand_three_to_one_in_the_report_and_in_folded_stacks(recorded):
    sonde, _ = recorded
    own = periods(sonde, "--frames", "own")
    assert_three_to_one(own, coverage=0.6)
    # Nothing tells what Python's start-up passes to exec() from the code of `python -c`.
    assert all(re.search(r"ratio\.|^Inlined\.|^\[|<string>", name) for name in own), own
    leaves = Counter()
    for stack, weight in exports.folded(sonde("export", "--format", "folded", "--frames", "own", "--weight", "period",
                                              "-o", "-").stdout).items():
        leaves[stack[-1]] += weight
    assert leaves == own


def test_annotate_finds_the_loop_of_the_users_hottest_function(recorded):
    sonde, language = recorded
    flags = "--format", "json", "--source-map", f"={PROGRAMS}"
    chosen = json.loads(sonde("annotate", *flags).stdout)["functions"]
    # A compiler may have inlined it into a caller.
    assert chosen[0]["language"] == language and re.search(r"heavy|Inlined\.(outer|run)|ratio\.js", chosen[0]["symbol"])
    hottest = json.loads(sonde("annotate", "heavy", *flags).stdout)["functions"][0]
    assert re.search(r"\* 3|step in range|// in heavy|# heavy", hottest["lines"][0]["text"])


def test_annotate_shows_one_listing_of_source_before_any_instruction(recorded):
    sonde, language = recorded
    text = sonde("annotate", "heavy", "--full-names", "--source-map", f"={PROGRAMS}").stdout
    source = text.split("\n\n\n")[0]
    assert text.count("| Source lines") == source.count("| Source lines") == 1 and "nstructions" not in source
    assert ("Source and instructions" in text) == (language in ("java", "javascript"))
    assert re.search(r"^\* +[\d.]+ +[\d.]+ : +\d+: .*(\* 3|step in range|// in heavy|# heavy)", source, re.M)
    rows = only_event(sonde("report", "--frames", "managed", "--format", "json").stdout)["rows"]
    samples = sum(row["self_samples"] for row in rows if row["symbol"] == source.splitlines()[0])
    assert f"{samples} samples of its own" in source


def test_a_report_of_an_interpreters_own_functions_points_to_the_flag(recorded):
    sonde, language = recorded
    assert sonde("report").stderr.count("`--frames managed`") == (language in ("python", "php", "ruby"))
    for flags in ["--frames", "managed"], ["--frames", "all"], ["--format", "json"]:
        assert "--frames" not in sonde("report", *flags).stderr


@pytest.mark.long
@pytest.mark.skipif(platform.machine() != "x86_64", reason="decodes x86-64")
def test_mem_weighs_a_runtimes_samples_by_their_longer_period(sonde, compile):
    program = compile("own_code.cpp", compiler="g++")
    sonde("mem", "--", "sh", "-c", f"{program}; /usr/bin/python3 {PROGRAMS}/ratio.py; true")
    usual = {comm: Counter(sample["period"] for sample in records_of(sonde, "sample", "-c", comm)).most_common(1)[0][0]
             for comm in ("python3", "own_code")}
    each = {comm: float(share) / int(samples) for share, samples, comm in
            re.findall(r"([\d.]+)% +(\d+) +\d+ +\d+ +(\S+)", sonde("mem", "-s", "comm").stdout)}
    assert each["python3"] / each["own_code"] == pytest.approx(usual["python3"] / usual["own_code"], rel=0.1)


@pytest.mark.long
def test_top_shows_managed_functions(sonde):
    output = sonde("top", "--stdio", "--frames", "own", "-d", "0.4", "--", *COMMANDS["python"]).stdout
    assert re.search(r"[5-9]\d\.\d+% .*py::heavy:", output) and "_PyEval" not in output


@pytest.mark.long
def test_tops_tui_opens_on_the_programs_own_functions(sonde):
    with terminal(sonde.directory, "top", "-d", "0.3", "--", *COMMANDS["python"]) as screen:
        screen.wait(r"own frames[^$]*py::heavy")
        screen.press("v", "v", until=r"all frames[^$]*_PyEval")


@pytest.mark.long
def test_a_go_program_that_was_built_among_its_dependencies_is_ones_own(sonde):
    need("go")
    (sonde.directory / "main.go").write_text("""package main
var sum int
//line /go/pkg/mod/example.com/lib@v1.0.0/lib.go:1
func spin() { for i := 0; i < 1e8; i++ { sum += i } }
//line /go/pkg/mod/example.com/tool/v2@v2.0.1/work/work.go:1
func work() { spin() }
//line /go/pkg/mod/example.com/tool/v2@v2.0.1/main.go:1
func main() { work() }
""")
    support.shell(sonde.directory, "go build -o app main.go")
    sonde("record", "-g", "--", "./app")
    own = periods(sonde, "--frames", "own")
    assert own["main.work"] > 0.5 * own.total() and "main.spin" not in own


@pytest.mark.long
@pytest.mark.parametrize("program, package, dependency, text", [
    ("flake8", "/flake8/", "/pyflakes/", "def f(a):\n    return a\n\n\n"),
    ("eslint", "/eslint/", "/acorn/", "(function (a) { return a; })();\n" * 20)], ids=["flake8", "eslint"])
def test_an_installed_programs_package_is_its_own_and_its_dependencies_are_not(sonde, program, package, dependency,
                                                                               text):
    need(program)
    (sonde.directory / "input.js").write_text(text * 1500)
    flags = ["--no-eslintrc", "--format=unix"] if program == "eslint" else ["--exit-zero", "-qq"]
    sonde("record", "--", program, *flags, "input.js", env={"NODE_PATH": "/usr/share/nodejs"})
    managed, own = periods(sonde, "--frames", "managed"), periods(sonde, "--frames", "own")
    assert any(dependency in name for name in managed) and not any(dependency in name for name in own)
    assert sum(period for name, period in own.items() if package in name) > 0.5 * own.total(), own.most_common(9)


@pytest.mark.long
def test_go_has_its_collector_in_a_row_and_its_library_in_none(sonde):
    need("go")
    (sonde.directory / "main.go").write_text("""package main
import "fmt"
func fill() map[string]int { m := map[string]int{}; for i := 0; i < 60000; i++ { m[fmt.Sprint(i)] = i }; return m }
func main() { for i := 0; i < 15; i++ { fill() } }
""")
    support.shell(sonde.directory, "go build -o app main.go")
    sonde("record", "-g", "--", "./app")
    own = periods(sonde, "--frames", "own")
    assert {"main.fill", "[GC]"} <= set(own) <= {"main.fill", "main.main", "[GC]", "[other]"}
    assert own["main.fill"] > 0.5 * own.total()


@pytest.mark.long
@pytest.mark.parametrize("flags", ["-O -g", "-O"])
def test_rusts_standard_library_is_dropped_with_and_without_debug_information(sonde, flags):
    need("rustc")
    (sonde.directory / "app.rs").write_text("""
#[inline(never)]
fn order(count: u64) -> usize { let mut all: Vec<_> = (0..count).map(|i| (i * 7919 % 65521).to_string()).collect();
                                all.sort(); all[9].len() }
fn main() { println!("{}", (0..12).map(|i| order(60000 + i)).sum::<usize>()); }
""")
    support.shell(sonde.directory, f"rustc {flags} app.rs")
    sonde("record", "-g", "--", "./app")
    own = periods(sonde, "--frames", "own")
    assert all(name.startswith("app::") or name in ("main", "[other]") for name in own), own
    assert own["app::order"] > 0.5 * own.total()
