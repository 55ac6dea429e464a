"""`sonde values --function` on what is behind arguments: strings, expressions, floats, enums and results."""
import os
import platform
import subprocess
from collections import Counter

import pytest

from helpers import support
from helpers.value_reports import counts_of, parameter_of, strings_of, values, watching, without_libraries

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")

SOURCES = support.PROGRAMS / "arguments"
NAMES = ["/etc/hosts", "", 'naïve "x"\n']


def each(value_of):
    """The counts of what the programs pass for every i below 12."""
    return dict(Counter(f"{value:g}" if isinstance(value, float) else str(value)
                        for value in map(value_of, range(12)) if value is not None))


EACH_NAME = each(lambda i: NAMES[i % 3])
EACH_LENGTH = each(lambda i: 100 * (i % 4))
EACH_FACTOR = each(lambda i: i % 2 + 0.5)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arguments")

    def built(compiler, level):
        program = directory / f"{compiler}{level}"
        command = {
            "gcc": ["gcc", "-g", f"-O{level}", SOURCES / "known.c"],
            "clang": ["clang", "-g", f"-O{level}", SOURCES / "known.c"],
            "g++": ["g++", "-std=c++17", "-g", f"-O{level}", SOURCES / "known.cpp"],
            "clang++": ["clang++", "-std=c++17", "-g", f"-O{level}", SOURCES / "known.cpp"],
            "rustc": ["rustc", "-g", f"-Copt-level={level}", SOURCES / "known.rs"],
            "go": ["go", "build", *([] if level else ["-gcflags=-N -l"]), SOURCES / "known.go"],
        }[compiler]
        if not program.exists():
            subprocess.run([*command[:-1], "-o", program, command[-1]], check=True,
                           env={**os.environ, "GOCACHE": tmp_path_factory.getbasetemp() / "go-cache"})
        return program
    return built


def builds(*compilers, in_ci=True):
    """CI has time for the optimised build of the first compiler."""
    return pytest.mark.parametrize("compiler, level", [
        pytest.param(compiler, level, marks=[] if in_ci and level and compiler == compilers[0] else pytest.mark.long)
        for compiler in compilers for level in (2, 0)])


def showing(*expressions):
    return [word for expression in expressions for word in ("--show", expression)]


def calls(sonde, program, names, *flags):
    """For each function, its parameters, expressions and result by name."""
    result = values(sonde, *without_libraries(sonde), "--every-call", "--returns", *watching(*names), *flags,
                    "--", program)
    functions = [result.function(name) for name in names]
    assert result.json["exact"] and all(function["samples"] == 12 for function in functions)
    return [{parameter["name"]: parameter for parameter in (*function["parameters"], function["result"])}
            for function in functions]


@builds("gcc", "clang")
def test_c_strings_and_expressions_are_exact(sonde, build, compiler, level):
    [serve] = calls(sonde, build(compiler, level), ["serve"],
                    *showing("r->len", "*p", "v[2].x", "(*r).urgent", "r->method", "r->next->len", "*r->next",
                             "result[0]"))
    assert strings_of(serve["name"]) == strings_of(serve["result"]) == EACH_NAME
    assert counts_of(serve["r->len"]) == EACH_LENGTH
    assert counts_of(serve["*p"]) == each(lambda i: i % 2)
    assert counts_of(serve["v[2].x"]) == each(lambda i: i % 3)
    assert counts_of(serve["(*r).urgent"]) == {"-1": 6, "2": 6}
    assert strings_of(serve["r->method"]) == {"GET": 12}
    assert counts_of(serve["r->next->len"]) == {"7": 9} and serve["r->next->len"]["unavailable"] == {"null": 3}
    assert counts_of(serve["*r->next"]) == {
        '{path = NULL, len = 7, method = "", urgent = 0, next = NULL, '
        "points = {{x = 0, y = 0}, {x = 0, y = 0}, {x = 0, y = 0}}}": 9}
    assert counts_of(serve["result[0]"]) == {"47 '/'": 4, "0 '\\000'": 4, "110 'n'": 4}


@builds("gcc", "clang")
def test_c_floats_and_structs_are_exact(sonde, build, compiler, level):
    scale, mix, widen = calls(sonde, build(compiler, level), ["scale", "mix", "widen"])
    assert counts_of(scale["factor"]) == EACH_FACTOR and counts_of(scale["bias"]) == {"0.25": 12}
    assert counts_of(scale["m"]) == each(lambda i: f"{{weight = 8, count = {i % 2}}}")
    assert counts_of(scale["result"]) == each(lambda i: (i % 2 + 0.5) * (i % 3) + 8.25 + i % 2)
    assert counts_of(mix["result"]) == each(lambda i: f"{{weight = {i % 3 / 4:g}, count = {-(i % 3)}}}")
    assert counts_of(widen["from"]) == each(lambda i: f"{{words = {{{i % 2}, 0, 0, 0, 9}}}}")
    assert counts_of(widen["result"]) == each(lambda i: f"{{words = {{9, 1, 2, 3, {i % 2}}}}}")


@builds("g++", "clang++")
def test_cpp_is_exact(sonde, build, compiler, level):
    serve, scale = calls(sonde, build(compiler, level), ["serve", "scale"],
                         *showing("r.len", "r.path", "r.origin->x", "v[2].x"))
    for name in ("name", "copy", "view", "r.path", "result"):
        assert strings_of(serve[name]) == {"/etc/hosts": 4, "": 4, "a name that is too long to be kept in place": 4}
    assert counts_of(serve["r.len"]) == EACH_LENGTH and counts_of(serve["r.origin->x"]) == {"0": 6, "1": 6}
    assert counts_of(scale["factor"]) == EACH_FACTOR and counts_of(scale["result"]) == {"1": 6, "3": 6}
    assert counts_of(scale["v[2].x"]) == {"1": 6, "0": 3} and scale["v[2].x"]["unavailable"] == {"index": 3}
    assert strings_of(scale["v"])["[{x = 0, y = 2}]"] == 3


@builds("rustc")
def test_rust_is_exact(sonde, build, compiler, level):
    serve, scale, shift = calls(sonde, build(compiler, level), ["known::serve", "known::scale", "known::shift"],
                                *showing("r.len", "r.user", "r.points[2].x", "from.1"))
    assert strings_of(serve["name"]) == strings_of(serve["owned"]) == strings_of(serve["result"]) == EACH_NAME
    assert strings_of(serve["numbers"]) == {"[]": 4, "[1]": 4, "[1, 2]": 4}
    assert counts_of(serve["r.len"]) == EACH_LENGTH and counts_of(serve["r.user"]) == {"None": 6, 'Some("ann")': 6}
    assert counts_of(serve["r.points[2].x"]) == each(lambda i: i % 3)
    assert counts_of(scale["factor"]) == EACH_FACTOR and counts_of(scale["bias"]) == {"0.25": 12}
    assert counts_of(scale["limit"]) == {"None": 4, "Some(1)": 4, "Some(2)": 4}
    assert counts_of(scale["result"]) == each(lambda i: (i % 2 + 0.5) * (i % 3 or 1) + 0.25)
    assert counts_of(shift["by"]) == {"None": 6, "Some(4)": 6} and counts_of(shift["from.1"]) == {"2": 12}
    assert counts_of(shift["result"]) == {"{__0 = 1.5, __1 = 2}": 6, "{__0 = 5.5, __1 = 2}": 6}

    find, label = calls(sonde, build(compiler, level), ["known::find", "known::label"],
                        *showing("*shape", "shape.Rect.w"))
    assert counts_of(find["result"]) == {"None": 4, "Some(10)": 4, "Some(20)": 4}
    assert counts_of(label["*shape"]) == {"Empty": 4, "Circle(1.5)": 4, "Rect {w = 2, h = 3}": 4}
    assert counts_of(label["shape.Rect.w"]) == {"2": 4} and label["shape.Rect.w"]["unavailable"] == {"variant": 8}
    assert counts_of(label["result"]) == {"Err(3)": 4, 'Ok("circle 1.5")': 4, 'Ok("2 by 3")': 4}


@builds("go", in_ci=False)
def test_go_is_exact(sonde, build, compiler, level):
    program = build(compiler, level)
    [serve] = calls(sonde, program, ["main.serve"], *showing("r.len", "r.points[2].x"))
    assert strings_of(serve["name"]) == strings_of(serve["data"]) == strings_of(serve["result"]) == EACH_NAME
    assert strings_of(serve["numbers"]) == {"[]": 4, "[1]": 4, "[1, 2]": 4}
    assert counts_of(serve["r.len"]) == EACH_LENGTH and counts_of(serve["r.points[2].x"]) == each(lambda i: i % 3)
    [scale] = calls(sonde, program, ["main.scale"])
    assert list(scale) == ["factor", "i", "bias", "result"] and counts_of(scale["factor"]) == EACH_FACTOR
    assert counts_of(scale["result"]) == each(lambda i: (i % 2 + 0.5) * (i % 3) + 0.25)
    [find] = calls(sonde, program, ["main.find"], *showing("result2"))
    assert counts_of(find["result"]) == {"-1": 4, "10": 4, "20": 4}
    assert counts_of(find["result2"]) == {"true": 8, "false": 4}
    [corners] = calls(sonde, program, ["main.corners"])
    assert counts_of(corners["result"]) == {"{0, 7}": 6, "{1, 7}": 6}


def test_a_recording_stands_alone_with_its_cut_strings_and_perf_reads_it(sonde, build):
    program = build("gcc", 2)
    fresh = values(sonde, *without_libraries(sonde), *watching("serve"), *showing("r->len", "r->path"),
                   "--every-call", "--max-string", 4, "--", program).function("serve")
    path = parameter_of(fresh, "r->path")
    assert {"value": "/etc", "truncated": True, "count": 4} in path["strings"]
    assert counts_of(parameter_of(fresh, "r->len")) == EACH_LENGTH
    assert values(sonde, *without_libraries(sonde)).function("serve") == fresh
    assert '"/etc"...\n' in sonde("values", *without_libraries(sonde)).stdout
    listed = subprocess.run(["perf", "script", "-F", "ip", "-G"], cwd=sonde.directory, capture_output=True, check=True)
    assert len(listed.stdout.split()) == 12


def test_without_stops_nothing_is_read(sonde, build):
    result = values(sonde, *without_libraries(sonde), *watching("serve", "scale"), "--no-stops", "--", build("gcc", 2))
    assert result.parameter("serve", "name")["strings_unavailable"] == {"not-stopped": 12}
    assert result.parameter("scale", "factor")["unavailable"] == {"float-register": 12}


@pytest.mark.parametrize("expression, words", [
    ("r->lenn", ["position 4", "no member 'lenn'", "path, len, method, urgent, next, points"]),
    ("q->len", ["position 1", "no parameter 'q'", "name, r, v, p"]),
    ("*r->len", ["position 1", "'long int' is neither"]),
    ("r->points[3]", ["position 11", "the last is 2"]),
    ("v[2.x", ["position 4", "']' is expected"]),
    ("r->", ["position 4", "a member's name"]),
    ("*result", ["add --returns"]),
    ("(" * 400, ["more than 16 steps"]),
], ids=lambda value: value[:12] if isinstance(value, str) else "")
def test_a_wrong_expression_is_refused_before_the_program_runs(sonde, build, tmp_path, expression, words):
    source, program = tmp_path / "marks.c", build("gcc", 2).with_name("marks")
    source.write_text('#include <fcntl.h>\n__attribute__((constructor)) void mark(void) { creat("ran", 0600); }\n')
    if not program.exists():
        subprocess.run(["gcc", "-g", SOURCES / "known.c", source, "-o", program], check=True)
    result = sonde("values", *watching("serve"), *showing(expression), "--", program, status=2)
    assert all(word in result.stderr for word in words), result.stderr
    assert not (sonde.directory / "ran").exists() and not (sonde.directory / "perf.data").exists()


def test_libc_has_types_without_debug_information(sonde, tmp_path):
    source = tmp_path / "static.c"
    source.write_text("#include <fcntl.h>\n#include <math.h>\n#include <string.h>\nchar to[5000];\n"
                      'int main(int n) { open("/no/such", 0); memcpy(to, to + 2500, 1233 + n); return cos(n) > 1; }')
    subprocess.run(["gcc", "-static", "-fno-builtin", "-Wl,--strip-debug", source, "-lm", "-o", tmp_path / "static"],
                   check=True)
    result = values(sonde, "--every-call", "--returns", *watching("open", "memcpy", "cos"), "--", tmp_path / "static")
    assert result.function("memcpy")["signature"] == "void *memcpy(void *dest, const void *src, size_t n)"
    assert result.counts("memcpy", "n")["1234"] == 1 and result.counts("cos", "x") == {"1": 1}
    assert strings_of(result.parameter("open", "pathname")) == {"/no/such": 1}
    assert counts_of(result.function("open")["result"]) == {"-1": 1}
    assert counts_of(result.function("cos")["result"]) == {"0.5403023058681398": 1}
