"""Inlined calls and source lines, checked against llvm-addr2line."""
import os
import random
import shutil

import pytest

from helpers import images, support
from helpers.images import run
from helpers.source_lines import assert_agreement, essence

SOURCES = support.ROOT / "src"


@pytest.fixture
def build(compile):
    """Some of sonde's own code as a library. Its inline functions are in every unit, which gives dwz work."""
    def build(flags, compiler="gcc"):
        others = [SOURCES / "image/dwarf/functions.c", SOURCES / "base/text.c"]
        return compile(SOURCES / "image/dwarf/ranges.c", [*others, f"-I{SOURCES}", "-D_GNU_SOURCE", "-O2", "-shared",
                                                          "-fPIC", *flags.split()], compiler)
    return build


def test_libc():
    libc = images.library("libc.so.6")
    assert images.debug_file(libc) != libc, "libc6-dbg is not installed"

    # LLVM 14 repeats a relative compilation directory, as in ./malloc/./malloc/malloc.c.
    def by_file_name(chain):
        return [(function, os.path.basename(file), line) for function, file, line in essence(chain)]

    chains = assert_agreement(libc, count=10000, essence=by_file_name)
    assert ("_int_malloc", "./malloc/malloc.c") in {chain[-1][:2] for chain in chains if chain}


COLLECTED = "-ffunction-sections -fvisibility=hidden -Wl,--gc-sections,-u,dwarf_scope_at,-u,text_append_sized"


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-2 -gstrict-dwarf"), ("gcc", "-gdwarf-3"), ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"),
    ("gcc", "-g -gdwarf64"), ("gcc", "-g -flto"), ("gcc", f"-g {COLLECTED}"),
    ("gcc", f"-gdwarf-4 {COLLECTED} -fuse-ld=gold"), ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5"),
    ("clang", "-g -flto -fuse-ld=lld"), ("clang", f"-g {COLLECTED} -fuse-ld=lld"), ("clang", "-gline-tables-only"),
])
@pytest.mark.many
def test_toolchains(build, compiler, flags):
    chains = assert_agreement(build(flags, compiler))
    assert "dwarf_scope_at" in {chain[-1].function for chain in chains if chain}


@pytest.mark.parametrize("source, flags, compiler", [
    ("image_templates.cpp", "-O2 -g", "g++"), ("image_templates.cpp", "-O2 -g -std=c++17", "clang++"),
    ("image_generics.rs", "-O -g", "rustc"),
])
def test_languages(compile, source, flags, compiler):
    assert_agreement(compile(source, flags, compiler))


def test_functions_inside_functions_and_cold_parts(compile):
    program = compile("image_templates.cpp", "-O2 -g", "g++")
    starts = {name: address for address, _, name in images.functions(program)}
    local, cold = (next(starts[name] for name in starts if part in name) for part in ("5twice", "main.cold"))
    assert [chain[-1].function for chain in images.frames([local, cold], path=program)] == ["twice", "main"]


def test_discarded_code_claims_no_address(build):
    """The discarded functions all start at 0, and with no gap before the code the larger ones reach into it."""
    library = build(f"-g {COLLECTED} -Wl,-z,noseparate-code")
    stubs = images.sections(library)[".plt"]
    assert not any(images.frames(range(stubs.address + stubs.size), path=library))


def test_units_that_the_address_table_leaves_out(build, compile):
    other = compile(SOURCES / "base/buffer.c", f"-I{SOURCES} -D_GNU_SOURCE -O2 -g -c -fPIC", "clang")
    chains = assert_agreement(build(f"-g {other}"))
    assert {"buffer_signed", "dwarf_scope_at"} <= {chain[-1].function for chain in chains if chain}


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(build, tmp_path, method):
    plain = build("-gdwarf-5")
    run("objcopy", f"--compress-debug-sections={method}", plain, tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < plain.stat().st_size
    assert_agreement(tmp_path / "packed", plain)


@pytest.mark.parametrize("options", [["-r"], ["-r", "--dwarf-5"], ["-M", "/usr/lib/debug/.dwz/common"]])
def test_dwz(build, tmp_path, options):
    plain, common = build("-gdwarf-5"), tmp_path / "usr/lib/debug/.dwz/common"
    common.parent.mkdir(parents=True)
    run("dwz", "-m", common, *options, shutil.copy(plain, tmp_path / "one"), shutil.copy(plain, tmp_path / "two"))
    chains = assert_agreement("/one", plain, symfs=tmp_path)

    shutil.copy(plain, common)
    addresses = images.code_addresses(plain, 3000)
    orphans = images.frames(addresses, path="/one", symfs=tmp_path)
    assert orphans != chains
    for orphan, chain in zip(orphans, chains):
        assert all(frame.function in (known.function, "??") for frame, known in zip(orphan, chain))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(build, compiler, version):
    split = build(f"-gdwarf-{version} -gsplit-dwarf", compiler)
    assert list(split.parent.glob("*.dwo"))
    assert_agreement(split, build(f"-gdwarf-{version}", compiler))


def test_split_dwarf_with_type_units(compile):
    split = compile("image_templates.cpp", "-O2 -g -gsplit-dwarf -fdebug-types-section", "g++")
    assert_agreement(split, compile("image_templates.cpp", "-O2 -g", "g++"))


def test_a_moved_dwo_is_found_and_a_stale_one_leaves_only_lines(tmp_path):
    def build_in(directory, *flags):
        directory.mkdir()
        run("gcc", "-g", "-gsplit-dwarf", *flags, support.PROGRAMS / "image_calls.c", "-o", "app", cwd=directory)

    build_in(tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    main = images.address_of(moved / "app", "main")
    (frame,), = images.frames([main], path=moved / "app")
    assert frame.function == "main" and frame.line
    build_in(tmp_path / "other", "-O1")
    shutil.copy(next((tmp_path / "other").glob("*.dwo")), moved)
    assert images.frames([main], path=moved / "app") == [[frame._replace(function="??")]]


@pytest.mark.damage
@pytest.mark.parametrize("compiler, flags", [("gcc", "-gdwarf-4"), ("gcc", "-g -gz"), ("clang", "-gdwarf-5")])
def test_damaged_files_are_answered_for(build, tmp_path, compiler, flags):
    whole = build(flags, compiler)
    contents, listed = whole.read_bytes(), images.sections(whole)
    addresses = images.code_addresses(whole, 200) + [listed[".plt"].address + 16]
    parts = [(section.offset, section.size) for name, section in listed.items() if "loc" not in name and section.size]
    parts += [(16, 600), (len(contents) - 2000, 2000)] * 3
    chance = random.Random(1)
    for _ in range(40):
        damaged = bytearray(contents)
        for offset, size in chance.sample(parts, 4):
            for _ in range(chance.choice((1, 4, 30))):
                damaged[offset + chance.randrange(size)] = chance.choice((0, 0xff, chance.randrange(256)))
        (path := tmp_path / "damaged").write_bytes(damaged)
        assert len(images.frames(addresses, path=path)) == len(images.symbols(addresses, path=path)) == len(addresses)
