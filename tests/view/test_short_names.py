"""Names of thousands of columns are short in all text but perf's layout, and stay apart."""
import re

import pytest

from helpers import support
from helpers.named_stacks import NamedStacks
from helpers.terminals import terminal

BOTH = {"Cache<>::find [Order]", "Cache<>::find [Invoice]"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, compile):
    sonde = support.sonde_in(tmp_path_factory.mktemp("long-names"))
    program = compile("long_names.cpp", "-O2 -g", "g++")
    sonde("record", "-g", "--", program)
    return sonde, program


def widest(text):
    return max(map(len, text.splitlines()))


def assert_short_unless_asked(sonde, command, *flags):
    text = sonde(command, *flags).stdout
    assert widest(text) <= 200 and all(name in text for name in BOTH), text
    assert widest(sonde(command, "--full-names", *flags).stdout) > 5000


@pytest.mark.parametrize("words", ["report --sort sym,srcline", "report --sort srcline,sym", "annotate",
                                   "annotate Cache<>::find", "diff perf.data perf.data", "report --frames own",
                                   "report --sort srcline"])
def test_the_text_of_a_recording(recorded, words):
    assert_short_unless_asked(recorded[0], *words.split())


@pytest.mark.long
@pytest.mark.parametrize("words", ["values", "values --function find --returns", "mem --sort sym,type",
                                   "top --stdio -g -d 5"])
def test_the_text_of_commands_that_record(recorded, sonde, words):
    assert_short_unless_asked(sonde, *words.split(), "--", recorded[1])


def test_perfs_layout_and_what_scripts_read_have_whole_names_and_errors_do_not(recorded):
    sonde, _ = recorded
    for flags in [], ["--sort", "sym,dso", "-t", ";"], ["--sort", "sym,dso", "--format", "csv"], ["--format", "json"]:
        assert re.search(r"Cache<[^\n]{5000,}Order>::find", sonde("report", *flags).stdout)
    assert "the nearest names with samples: 'Cache::find'\n" in sonde("annotate", "cache<pai", status=1).stderr


@pytest.mark.once
def test_the_tui_tells_them_apart_and_has_the_whole_name_behind_a_key(recorded):
    with terminal(recorded[0].directory, "report", "--frames", "all") as screen:
        screen.wait(r"Cache<>::find \[Order\][^$]*Cache<>::find \[Invoice\]")
        screen.press("i", until="Cache<Pair<Pair<")


def test_an_inlined_call_operator_has_its_scopes(sonde, compile):
    sonde("record", "-g", "-e", "cpu-clock", "--", compile("inlined_lambdas.cpp", "-O2 -g", "g++"))
    assert set(re.findall(r"[^;\n]*operator\(\)", sonde("export", "--format", "folded").stdout)) == {
        "main::{lambda}::operator()", "shop::pay::{lambda}::operator()", "(anonymous namespace)::Halve::operator()"}


LONG = "x" * 120


def test_each_language_loses_what_says_least_and_a_number_parts_what_no_word_can(sonde):
    names = {
        f"std::operator+<{LONG}>": "std::operator+<>", f"a::operator<< <{LONG}>": "a::operator<< <>",
        f"f({LONG})::{{lambda(int)#1}}::operator()": "f()::{lambda()#1}::operator()",
        f"std::__cxx11::list<{LONG}>::name[abi:cxx11]": "std::list<>::name",
        f"std::__1::set<{LONG}>::f": "std::set<>::f",
        f"core::ptr::drop_in_place::<{LONG}>": "core::ptr::drop_in_place::<>",
        f"org.acme.Shop.total({LONG})": "org.acme.Shop.total()", f"org.{LONG}.Shop.total(int)": "Shop.total()",
        f"org.{LONG}.deep.Cart.sum()": "deep.Cart.sum()", f"main.Map[{LONG}].Get": "main.Map[].Get",
        f"example.com/{LONG}/pkg.(*T).Run": "pkg.(*T).Run", f"py::f:/{LONG}/a.py": "py::f:a.py",
        f"JS:Module._load node:internal/{LONG}/loader:10:2": "JS:Module._load loader:10:2",
        f"{LONG}::b::work.constprop.0": "b::work.constprop.0", LONG: f"{'x' * 48}...{'x' * 49}",
    }
    alike = [f"Two<{LONG}, {first}, {second}>::f" for first in "AB" for second in "CD"]
    stacks = NamedStacks(sonde.directory / "perf.data")
    for count, name in enumerate([*names, *alike]):
        stacks.add([name], 100 - count)
    stacks.write()
    shown = re.findall(r"\[\.\] (.*?) +app", sonde("report", "--sort", "sym,comm", "-g", "none").stdout)
    assert shown == [*names.values(), *(f"Two<>::f #{number}" for number in (1, 3, 2, 4))]
