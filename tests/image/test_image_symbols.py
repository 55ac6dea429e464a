"""Names of addresses, checked against perf, nm and objdump."""
import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from helpers import images, perf_versions
from helpers.images import names, run

LAYOUTS = [f"-O2 -g -fuse-ld={linker} {kind}" for linker in ("bfd", "gold", "lld") for kind in ("-pie", "-no-pie")]
LAYOUTS += ["-O2 -g -static", "-O2 -g -static-pie", "-O2 -g -Wl,-z,noseparate-code",
            "-O2 -g -fuse-ld=lld -Wl,-z,max-page-size=65536", "-O2 -g -fuse-ld=lld -Wl,-z,separate-code"]


def differences_from_perf(perf, path):
    """Looks at the middle of every function that has a size."""
    listed = images.functions(images.debug_file(path)) or images.functions(path, "-D")
    offsets = images.offsets_of(path, sorted({address + size // 2 for address, size, _ in listed if size}))
    assert len(offsets) > 10
    ours = [symbol and symbol.shown for symbol in images.symbols(offsets, "offset", path=path)]
    pairs = [pair for pair in zip(ours, images.perf_names(perf, path, offsets), strict=True) if pair[0] != pair[1]]
    if not perf_versions.is_later():
        return pairs
    # Of a function's names perf takes the longest, and there it has measured them before they were demangled.
    starts = defaultdict(set)
    for (address, _, _), name in zip(listed, images.demangled(name.split("@")[0] for _, _, name in listed)):
        starts[name].add(address)
    return [(one, other) for one, other in pairs if not starts[one] & starts[other]]


@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6", "libstdc++.so.6"])
def test_libraries_have_the_names_that_perf_gives(perf, name):
    assert differences_from_perf(perf, images.library(name)) == []


@pytest.mark.once
def test_node_has_the_names_that_perf_gives_except_at_labels(perf):
    node = Path(shutil.which("node")).resolve()
    # Debian's node is only a launcher.
    node = Path(next(iter(re.findall(r"/\S*libnode\.so\S*", images.run("ldd", node))), node)).resolve()
    labels = {name for _, size, name in images.functions(node) if not size}
    assert [pair for pair in differences_from_perf(perf, node) if pair[1] not in labels] == []


@pytest.mark.parametrize("source, flags, compiler, expected", [
    ("image_templates.cpp", "-O2 -g", "g++", "shop::Ledger::total"),
    ("image_generics.rs", "-O -g", "rustc", "image_generics::tally"),
    ("image_generics.rs", "-O -g -Csymbol-mangling-version=v0", "rustc", "image_generics::tally::<std::env::Args>"),
])
def test_names_are_demangled_as_by_perf(perf, compile, source, flags, compiler, expected):
    program = compile(source, flags, compiler)
    assert differences_from_perf(perf, program) == []
    shown = [symbol.shown for symbol in images.symbols([at for at, size, _ in images.functions(program) if size],
                                                       path=program)]
    assert any(name.startswith(expected) for name in shown)


@pytest.mark.parametrize("flags", LAYOUTS)
def test_offsets_lead_to_functions_with_the_file_or_its_debug_file_alone(compile, tmp_path, flags):
    program = compile("image_calls.c", flags)
    wanted = [function for function in images.functions(program) if function[2] in ("main", "private_function")]
    offsets = images.offsets_of(program, [at for start, size, _ in wanted for at in (start, start + size - 1)])
    expected = [(start, start + size, name, name) for start, size, name in wanted for _ in range(2)]
    assert len(expected) == 4
    assert images.symbols(offsets, "offset", path=program) == expected

    identifier = images.build_id(program)
    debug = images.by_build_id(tmp_path / "usr/lib/debug", identifier, ".debug")
    debug.parent.mkdir(parents=True)
    splits = [["objcopy", "--only-keep-debug", program, debug]]
    if not flags.endswith("-static"):  # There eu-strip leaves the symbols in the program, and LLVM 14 gives up.
        splits += [["eu-strip", program, "-o", tmp_path / "bare", "-f", debug],
                   ["llvm-objcopy", "--only-keep-debug", program, debug]]
    for split in splits:
        run(*split)
        assert images.symbols(offsets, "offset", path="/gone", id=identifier, symfs=tmp_path) == expected, split
        assert images.probe("code", [wanted[0][0]], path="/gone", id=identifier, symfs=tmp_path) == [[""]]


def test_a_debug_file_alone_is_refused_where_code_was_placed_by_hand(compile, tmp_path):
    program = compile("image_calls.c", "-O2 -g -no-pie -Wl,--section-start=.init=0x900000")
    identifier = images.build_id(program)
    debug = images.by_build_id(tmp_path / "usr/lib/debug", identifier, ".debug")
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", program, debug)
    assert images.status(path="/gone", id=identifier, symfs=tmp_path).status == "unreadable"


def test_nested_and_unsized_symbols_labels_and_aliases(compile):
    library = compile("image_shapes.s", "-shared -nostdlib")
    start = images.address_of(library, "outer")
    assert names(range(start + 8, start + 160, 16), path=library) == [
        "outer", "inner", "outer", "outer", None, "unsized", "bare_label", "lengthy", "last_unsized", None]


def stubs_by_objdump(objdump, program):
    found = re.findall(r"^(\w+) <(\w+@plt)>:", run(objdump, "-d", program), re.MULTILINE)
    return {int(address, 16): name for address, name in found}


@pytest.mark.parametrize("flags", LAYOUTS[:6] + [
    "-O2 -Wl,-z,now", "-O2 -fcf-protection -Wl,-z,ibtplt", "-O2 -fcf-protection -fuse-ld=lld -Wl,-z,force-ibt"])
def test_plt_stubs(compile, flags):
    program = compile("image_calls.c", flags)
    stubs = stubs_by_objdump("objdump", program)
    assert {"puts@plt", "strdup@plt", "free@plt"} <= set(stubs.values())
    assert names(stubs, path=program) == names([at + 7 for at in stubs], path=program) == list(stubs.values())
    assert names([images.sections(program)[".plt"].address], path=program) == [".plt"]


@pytest.mark.parametrize("flags", LAYOUTS[:7])
def test_the_stub_of_an_ifunc_has_its_name(compile, flags):
    program = compile("image_calls.c", flags)
    calls = re.findall(r"call +(\w+) <", run("objdump", "--disassemble=main", program))
    assert "picked@plt" in names([int(target, 16) for target in calls], path=program)


@pytest.mark.parametrize("target", ["aarch64", "aarch64_be", "aarch64 -mbranch-protection=bti -Wl,-z,pac-plt",
                                    "i386", "armv7 -mthumb", "powerpc"])
def test_other_architectures_classes_and_byte_orders(compile, target):
    machine, _, flags = target.partition(" ")
    system = "linux-gnueabi" if machine == "armv7" else "linux-gnu"
    library = compile("image_bare.c", f"--target={machine}-{system} {flags} -O2 -g -shared -fPIC -nostdlib "
                      "-fuse-ld=lld -Wl,--build-id", "clang")
    start, size = next(function[:2] for function in images.functions(library) if function[2] == "exported")
    addresses = range(start & ~1, (start & ~1) + size, 2)
    found = names(images.offsets_of(library, addresses), "offset", path=library, id=images.build_id(library))
    assert set(found) == {"exported"}
    chains = images.frames(addresses, path=library)
    assert chains == images.llvm_frames(library, addresses)
    assert any(chain[0].function == "inlined_helper" for chain in chains)
    if machine in ("aarch64", "aarch64_be", "i386"):
        calls = re.findall(r"\b(?:bl|calll)\s+0x(\w+)", run("llvm-objdump", "-d", "-j", ".text", library))
        called = names([int(address, 16) for address in calls], path=library)
        assert [name for name in called if name != "exported"] == ["first_import@plt", "second_import@plt"]


def test_code_and_unwind_tables_with_and_without_section_headers(compile, tmp_path):
    program = compile("image_calls.c", LAYOUTS[0])
    main, listed = images.address_of(program, "main"), images.sections(program)
    offset, = images.offsets_of(program, [main])
    run("llvm-objcopy", "--strip-sections", program, tmp_path / "bare")
    for path in (program, tmp_path / "bare"):
        assert images.probe("code", [main, 1 << 40], path=path) == [[program.read_bytes()[offset:][:16].hex()], [""]]
        tables = [[int(field, 16) for field in row] for row in images.probe("unwind", path=path)]
        assert tables[0][0] == listed[".eh_frame"].address and tables[0][1] >= listed[".eh_frame"].size
        assert tables[1:] == [[listed[".eh_frame_hdr"].address, listed[".eh_frame_hdr"].size], [0, 0]]


def test_debug_frame_is_decompressed_from_the_debug_file(compile, tmp_path):
    program = compile("image_calls.c", "-O2 -g -fno-asynchronous-unwind-tables")
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, tmp_path / "split")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/split", program, tmp_path / "bare")
    _, size = images.probe("unwind", path=tmp_path / "bare")[2]
    assert int(size, 16) == images.sections(program)[".debug_frame"].size
