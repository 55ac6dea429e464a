"""`sonde values --function` on templates and generic functions: a name means all of its instances."""
import platform

import pytest

from helpers.value_reports import counts_of, every_call, parameter_of, watching

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")

PAIRS = "store::Cache<std::pair<int, int> >"


def passed(result, name):
    """For each function listed, the values of one parameter."""
    return {function["symbol"]: counts_of(parameter_of(function, name)) for function in result.json["functions"]}


@pytest.fixture
def templates(compile):
    library = compile("values_templates.cpp", "-g -DLIBRARY -shared -fPIC", "g++")
    return compile("values_templates.cpp", f"-g {library}", "g++")


@pytest.mark.parametrize("name", ["Cache::find", "store::Cache::find"])
def test_a_method_of_a_template_in_every_binary_and_without_its_lambda(sonde, templates, name):
    result = every_call(sonde, [name], templates)
    assert result.json["exact"] and passed(result, "limit") == {
        "store::Cache<int>::find": {"2": 1}, f"{PAIRS}::find": {"4": 1}, "store::Cache<bool>::find": {"5": 1}}


@pytest.mark.parametrize("name, parameter, expected", [
    ("Cache<int>::find", "limit", {"store::Cache<int>::find": {"2": 1}}),
    ("Cache::operator<<", "shift", {"store::Cache<int>::operator<<": {"6": 1}, f"{PAIRS}::operator<<": {"7": 1}}),
    ("Cache::put(int, bool)", "size", {"store::Cache<int>::put": {"9": 1}, f"{PAIRS}::put": {"10": 1}}),
    ("drop", "item", {"store::drop<int>": {"11": 1}, "store::drop<long>": {"12": 1}})])
def test_instances_operators_and_overloads(sonde, templates, name, parameter, expected):
    assert passed(every_call(sonde, [name], templates), parameter) == expected


@pytest.mark.parametrize("name, words", [("Cache::put", "'store::Cache<int>::put(int, bool)'"),
                                         ("Cache", "no function named")])
def test_overloads_stay_ambiguous_and_a_class_is_no_function(sonde, templates, name, words):
    assert words in sonde("values", *watching(name), "--", templates, status=1).stderr


@pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0"])
def test_rust(sonde, compile, flags):
    result = every_call(sonde, ["Cache::find", "Cache::evict"], compile("values_generics.rs", f"-g {flags}", "rustc"))
    seen = [(function["parameters"][1]["name"], value) for function in result.json["functions"]
            for value in counts_of(function["parameters"][1]).items()]
    assert sorted(seen) == [("count", ("3", 1)), ("count", ("4", 1)), ("limit", ("1", 1)), ("limit", ("2", 1))]
