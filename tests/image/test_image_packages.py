"""DWARF that lies apart from its code: in .dwp packages, and in type units."""
import random
import shutil

import pytest

from helpers import images, support
from helpers.images import run
from helpers.source_lines import assert_agreement
from helpers.value_reports import own_values

SOURCES = support.ROOT / "src"
UNITS = [SOURCES / "image/dwarf/range_index.c", SOURCES / "base/text.c"]
# GNU's dwp knows only DWARF 4, and that of LLVM 14 never ends on gcc's DWARF 5.
PACKERS = [("gcc", 4, "dwp"), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp")]


def packaged(program, packer, directory):
    """A copy of the program with its package, in which the names of the .dwo files lead nowhere."""
    directory.mkdir(exist_ok=True)
    (directory / "app").write_bytes(program.read_bytes().replace(b".dwo\0", b".off\0"))
    (directory / "app").chmod(0o755)
    run(packer, "-o", directory / "app.dwp", *sorted(program.parent.glob("*.dwo")))
    return directory / "app"


def library(compile, compiler, flags):
    return compile(UNITS[0], [*UNITS[1:], f"-I{SOURCES}", "-D_GNU_SOURCE", "-O2", "-shared", "-fPIC", *flags.split()],
                   compiler)


@pytest.mark.parametrize("compiler, version, packer", PACKERS)
def test_inlined_calls_in_a_package(compile, tmp_path, compiler, version, packer):
    app = packaged(library(compile, compiler, f"-gdwarf-{version} -gsplit-dwarf"), packer, tmp_path)
    whole = library(compile, compiler, f"-gdwarf-{version}")
    chains = assert_agreement(app, whole, count=1000)

    addresses = images.code_addresses(whole, 1000)
    run("objcopy", "--compress-debug-sections=zlib", tmp_path / "app.dwp")
    assert images.frames(addresses, path=app) == chains

    (tmp_path / "usr/lib/debug").mkdir(parents=True)
    (tmp_path / "app.dwp").rename(tmp_path / "usr/lib/debug/app.dwp")
    assert images.frames(addresses, path="/app", symfs=tmp_path) == chains


def test_the_package_of_another_build_leaves_only_lines(compile, tmp_path):
    app = packaged(library(compile, "clang", "-gdwarf-5 -gsplit-dwarf"), "llvm-dwp", tmp_path)
    other = packaged(library(compile, "clang", "-gdwarf-5 -gsplit-dwarf -O1"), "llvm-dwp", tmp_path / "other")
    shutil.copy(other.with_suffix(".dwp"), tmp_path)
    chains = images.frames(images.code_addresses(app, 100), path=app)
    assert {frame.function for chain in chains for frame in chain} == {"??"} and all(chains[1:-1])


@pytest.mark.long
def test_a_package_of_rust(compile):
    flags = "-O -g -Ccodegen-units=1"
    app = compile("image_generics.rs", f"{flags} -Csplit-debuginfo=packed", "rustc")
    assert app.with_suffix(".dwp").exists() and not list(app.parent.glob("*.dwo"))
    own = [at for start, size, name in images.functions(app) if "image_generics" in name
           for at in range(start, start + size)]
    ours, theirs = images.frames(own, path=app), images.llvm_frames(app, own)
    assert [[frame.function for frame in chain[:-1]] for chain in ours] == [
        [frame.function for frame in chain[:-1]] for chain in theirs]
    assert any(len(chain) > 1 for chain in ours)


@pytest.mark.parametrize("compiler, version, packer", [
    ("g++", 4, None), ("g++", 5, None), ("clang++", 4, None), ("clang++", 5, None),
    ("g++", 4, "dwo"), ("g++", 5, "dwo"), ("clang++", 5, "dwo"),
    ("g++", 4, "dwp"), ("clang++", 4, "llvm-dwp"), ("clang++", 5, "llvm-dwp")])
def test_type_units(sonde, compile, tmp_path, compiler, version, packer):
    level = "-O1" if compiler == "g++" else "-O0"  # optimised, clang leaves these structs without a location
    app = compile("type_units.cpp", [level, f"-gdwarf-{version}", "-fdebug-types-section",
                                     *["-gsplit-dwarf"] * bool(packer)], compiler)
    if packer not in (None, "dwo"):
        app = packaged(app, packer, tmp_path / "bin")
    result = own_values(sonde, "--every-call", "--function", "work", "--", app)
    assert result.function("work")["signature"] == (
        "void work(Point p, Mode m, const Segment *whole, Segment s, Counted c, Corner k)")
    assert [value for _, value in result.arguments("work")] == [
        "{x = 1, y = 2}", "SLOW", "NULL", "{from = {x = 3, y = 4}, to = {x = 5, y = 6}}", "{id = 7}", "{x = 8, y = 9}"]


def test_a_type_whose_unit_is_gone_is_not_called_void(sonde, compile, tmp_path):
    run("objcopy", "-R", ".debug_types", compile("type_units.cpp", "-O1 -gdwarf-4 -fdebug-types-section ", "g++"),
        tmp_path / "app")
    result = own_values(sonde, "--every-call", "--function", "work", "--", tmp_path / "app")
    assert result.function("work")["signature"].startswith("void work(? p, ? m, ")


@pytest.mark.damage
@pytest.mark.parametrize("compiler, version, packer", [("g++", 4, "dwp"), ("clang++", 5, "llvm-dwp")])
def test_damaged_packages_are_answered_for(sonde, compile, tmp_path, compiler, version, packer):
    app = packaged(compile("type_units.cpp", f"-O1 -gdwarf-{version} -fdebug-types-section -gsplit-dwarf", compiler),
                   packer, tmp_path / "bin")
    own_values(sonde, "--every-call", "--function", "work", "--", app)
    package = app.with_suffix(".dwp")
    contents = package.read_bytes()
    parts = [section for name, section in images.sections(package).items()
             if any(word in name for word in ("index", "info", "types"))]
    chance, signatures = random.Random(1), set()
    for section in parts * 10:
        damaged = bytearray(contents)
        for _ in range(chance.choice((1, 3, 12))):
            damaged[section.offset + chance.randrange(section.size)] = chance.choice((0, 0xff, chance.randrange(256)))
        package.write_bytes(damaged)
        signatures.add(own_values(sonde).function("work").get("signature"))
    assert len(signatures) > 2
