"""Names of OCaml, D and Ada, checked against perf and c++filt."""
import json
import random
import shutil
from collections import Counter

import pytest

from helpers import images, support
from helpers.images import run
from helpers.profiles import self_samples
from helpers.value_reports import own_values


def shown(names, query="demangle"):
    return [fields[0] for fields in images.probe(query, names)]


def filtered(style, names):
    return run("c++filt", "-s", style, input=images.lines_of(names)).splitlines()


def hottest(sonde, *flags):
    return self_samples(sonde("report", "--format", "json", *flags).stdout).most_common(1)[0][0]


def test_ocaml(sonde, perf, tmp_path):
    run("ocamlopt", "-o", "app", shutil.copy(support.PROGRAMS / "spin.ml", tmp_path), cwd=tmp_path)
    functions = images.functions(tmp_path / "app")
    aliases = Counter(at for at, _, _ in functions)
    places = [at for at, size, name in functions if size and "caml" in name and aliases[at] == 1]
    ours = [symbol.shown for symbol in images.symbols(places, path=tmp_path / "app")]
    theirs = images.perf_names(perf, tmp_path / "app", images.offsets_of(tmp_path / "app", places))
    assert ours == theirs and sum(name.startswith("Stdlib.") for name in ours) > 20

    sonde("record", "./app")
    assert hottest(sonde).startswith("Spin.+++_")
    assert hottest(sonde, "--no-demangle").startswith(("camlSpin__$2b$2b$2b_", "camlSpin.$2b$2b$2b_"))


def test_ocaml_5_and_what_is_not_ocaml():
    assert shown(["camlStdlib__List.map_334", "camlSpin.$2b_81@plt", "camlA__b$", "camlA__b$2", "camlA__b$00"]) == [
        "Stdlib.List.map_334", "Spin.+_81@plt", "A.b$", "A.b$2", "A.b$00"]
    others = ["caml", "caml_alloc__small", "camlZip_deflate", "camlidl__free"]
    assert shown(others) == others


@pytest.fixture(scope="module")
def d_names():
    names = sorted({name for _, _, name in images.functions(images.library("libgphobos.so.3"), "-D")
                    if name.startswith("_D")})
    assert len(names) > 5000, "libgphobos3 is not installed"
    return names


def test_the_standard_library_of_d(d_names):
    ours = shown(d_names, "signature")
    judged = [(mine, other) for name, mine, other in zip(d_names, ours, filtered("dlang", d_names)) if other != name]
    assert len(judged) > 5000 and [pair for pair in judged if pair[0] != pair[1]] == []
    assert len([name for name in ours if name.startswith("_D")]) <= 1


def test_d_without_parameters():
    expected = {"_Dmain": "D main", "_D3app__T3sumTiZQhFiZi": "app.sum!(int).sum", "_D3app4workFiZv.part.0": "app.work",
                "_D3app5Cache4findMxFNkMAyaZ5innerMFZv@plt": "app.Cache.find.inner@plt",
                "_DThn16_3app5Mutex4lockMFNeZv": "thunk to app.Mutex.lock", "_DYNAMIC": "_DYNAMIC", "_D9app": "_D9app"}
    assert shown(expected) == list(expected.values())


@pytest.mark.damage
def test_d_names_that_explode_or_are_damaged(d_names):
    hostile = ["_D1aF" + "S1aF" * 500 + "!", "_D1aF" + "A" * 8000 + "iZv", "_D1aFAQbZv", "_D1aFB4000000000Zv",
               "_D1aFHiiHQeQg" + "HQgQi" * 60 + "Zv"]
    assert shown(hostile) == hostile
    assert shown(["_D1aFHiiHQeQgHQgQiZv"], "signature") == filtered("dlang", ["_D1aFHiiHQeQgHQgQiZv"])

    chance, damaged = random.Random(1), []
    for name in chance.choices(d_names, k=20000):
        at = chance.randrange(2, len(name))
        damaged.append(name[:at] + chance.choice(["", "Q", "9", "Z", "F", "Vai", "Vee", "Aaa1_"]) +
                       name[chance.randrange(at, len(name) + 1):])
    assert len(shown(damaged, "signature")) == len(damaged)


def test_ada(sonde, tmp_path):
    run("gnatmake", "-g", "-o", "app", support.PROGRAMS / "ada_spin.adb", cwd=tmp_path)
    sonde("record", "./app")
    assert hottest(sonde) == "ada_spin.engine.turn"
    function, = json.loads(sonde("annotate", "--format", "json", "ada_spin.engine.turn").stdout)["functions"]
    assert function["raw_symbol"].startswith("ada_spin__engine__turn")
    result = own_values(sonde, "--every-call", "--function", "ada_spin.engine.turn", "--", "./app")
    assert result.function("ada_spin.engine.turn")["samples"] == 1


def test_the_runtime_of_ada():
    library = images.library("adalib/libgnat.so")
    found = images.symbols([at for at, size, name in images.functions(library, "-D") if size], path=library)
    names = sorted({(symbol.name, symbol.shown) for symbol in found if "__" in symbol.name})
    theirs = [name if other[0] == "<" else other for (name, _), other in
              zip(names, filtered("gnat", [name for name, _ in names]))]
    assert [mine for _, mine in names] == theirs and "ada.text_io.put_line" in theirs


@pytest.mark.damage
@pytest.mark.parametrize("name, source, shown", [
    ("uv__run", "loop.c", "uv__run"),
    ("pkg__errorE", "loop.adb", "pkg__errorE"),
    ("aSO__" * 150 + "b", "loop.adb", "a'Output." * 150 + "b"),
], ids=["C", "exception", "growing"])
def test_odd_names_of_ada(compile, tmp_path, name, source, shown):
    (tmp_path / "code.s").write_text(f'.file "{source}"\n.text\n.type {name}, @function\n{name}: nop\n'
                                     ".type pkg__work, @function\npkg__work: nop\n")
    path = compile(tmp_path / "code.s", "-shared -nostdlib")
    found = images.symbols([images.address_of(path, name), images.address_of(path, "pkg__work")], path=path)
    assert [symbol.shown for symbol in found] == [shown, "pkg.work" if source.endswith(".adb") else "pkg__work"]
