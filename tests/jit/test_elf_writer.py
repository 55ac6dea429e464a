"""Images from sonde/elf.h, judged by elfutils, binutils, LLVM, gdb and perf."""
import platform
import re
import struct
from collections import namedtuple

import pytest

from devkit.perfdata import Recording
from helpers import libsonde_jit, support
from helpers.libsonde_jit import KEEP_ADDRESS, THUMB, image_bytes, write_image

# A sanitized library cannot be loaded into Python; tests/jit/test_jit.c runs under the sanitizers.
pytestmark = pytest.mark.once

# Four bytes of no-op, and four that return. `stack` is DWARF's number for the stack pointer.
Machine = namedtuple("Machine", "number flags word nop back mnemonic stack")
MACHINES = {
    "x86_64": Machine(62, 0, 8, "0f1f4000", "c3cccccc", "ret", 7),
    "i386": Machine(3, 0, 4, "0f1f4000", "c3cccccc", "ret", 4),
    "aarch64": Machine(183, 0, 8, "1f2003d5", "c0035fd6", "ret", 31),
    "arm": Machine(40, 0, 4, "0000a0e1", "1eff2fe1", "bx", 13),
    "thumb": Machine(40, THUMB, 4, "aff30080", "704700bf", "bx", 13),
}
HOST = MACHINES[platform.machine()]
ADDRESS, SIZE = 0x70001234, 0x200
CALLS = [(b"middle", b"/src/main.x", 11, 0), (b"inner", b"/src/lib.x", 500, 1)]
LINES = [(0, 10, 3, 0, b"/src/main.x"), (8, 499, 0, 1, b"/src/lib.x"), (16, 7, 0, 2, b"/src/lib.x"),
         (0x100, 12, 0, 0, b"/src/main.x"), (0x104, 8, 0, 2, b"/src/lib.x"), (0x108, 90000, 0, 0, b"/src/main.x")]
INLINED = [("middle", "/src/lib.x:500"), ("hot", "/src/main.x:11")]
STACKS = {0: [("hot", "/src/main.x:10")], 12: [("middle", "/src/lib.x:499"), ("hot", "/src/main.x:11")],
          0xfc: [("inner", "/src/lib.x:7"), *INLINED], 0x100: [("hot", "/src/main.x:12")],
          0x104: [("inner", "/src/lib.x:8"), *INLINED], SIZE - 4: [("hot", "/src/main.x:90000")]}


def eh_frame(machine):
    """With absolute pointers, and an FDE of other code first."""
    frames = struct.pack("<II8B", 12, 0, 1, 0, 1, 0x7c, 14, 0x0c, machine.stack, 8)
    for start in ADDRESS - SIZE, ADDRESS:
        body = b"".join(value.to_bytes(machine.word, "little") for value in (start, SIZE)) + bytes([0x44, 0x0e, 48, 0])
        frames += struct.pack("<II", 4 + len(body), len(frames) + 4) + body
    return frames


def sample_code(machine=HOST, name=b"hot"):
    instructions = bytes.fromhex(machine.nop * (SIZE // 4 - 1) + machine.back)
    return libsonde_jit.code(name, ADDRESS, instructions, LINES, CALLS, eh_frame(machine))


@pytest.fixture
def run(tmp_path):
    """The output of a judge, who must have no complaint."""
    def quietly(*command):
        result = support.Runner([], tmp_path, tmp_path / "home")(*command)
        assert result.stderr == ""
        return result.stdout
    return quietly


def stacks_by(run, tool, image, start):
    lines = run(tool, "-f", "-i", "-e", image, *(hex(start + offset) for offset in STACKS)).splitlines()
    # elfutils adds the place of a call to the name, and the column to the line.
    return [(name.split()[0], ":".join(place.split(":")[:2])) for name, place in zip(lines[::2], lines[1::2])]


@pytest.mark.parametrize("keep", [0, KEEP_ADDRESS])
@pytest.mark.parametrize("name", MACHINES)
def test_every_machine(run, tmp_path, name, keep):
    machine, image = MACHINES[name], tmp_path / "image.so"
    layout = write_image(image, sample_code(machine), machine=machine.number, flags=machine.flags | keep)
    start = layout.code_address
    assert start == (ADDRESS if keep else layout.code_offset) and layout.file_size == image.stat().st_size
    assert run("eu-elflint", "--strict", image) == "No errors\n"
    assert run("llvm-dwarfdump", "--verify", image).endswith("No errors.\n")
    for tool in "llvm-addr2line", "eu-addr2line":
        assert stacks_by(run, tool, image, start) == sum(STACKS.values(), []), tool
    assert re.search(rf"^ *{start + SIZE - 4:x}:.*\t{machine.mnemonic}", run("llvm-objdump", "-d", image), re.MULTILINE)
    tables = run("readelf", "--notes", "--debug-dump=frames", image)
    assert re.findall(r"FDE .* pc=0*(\w+)\.\.0*(\w+)", tables) == [(f"{start:x}", f"{start + SIZE:x}")]
    assert "DW_CFA_def_cfa_offset: 48" in tables
    assert f"Build ID: {bytes(layout.build_id[:layout.build_id_size]).hex()}\n" in tables
    assert re.findall(r"initial_location: (\w+)", run("llvm-readobj", "--unwind", image)) == 2 * [hex(start)]


@pytest.mark.parametrize("keep", [0, KEEP_ADDRESS])
def test_binutils_and_gdb(run, tmp_path, keep):
    image = tmp_path / "image.so"
    start = write_image(image, sample_code(), flags=keep).code_address
    assert stacks_by(run, "addr2line", image, start) == sum(STACKS.values(), [])
    listing = run("objdump", "-dl", image)
    assert re.search(rf"<hot>:\nhot\(\):\n/src/main.x:10\n *{start:x}:.*\tnop", listing)
    assert re.search(rf"\n/src/lib.x:8\n *{start + 0x104:x}:.*\tnop", listing)
    answers = run("gdb", "-batch", "-nx", "-ex", "info line main.x:12", "-ex", f"x/i {start + SIZE - 4}", image)
    assert f'Line 12 of "/src/main.x" starts at address {start + 0x100:#x} <hot+256>' in answers
    assert f"<hot+{SIZE - 4}>:\tret" in answers


@pytest.mark.parametrize("keep", [0, KEEP_ADDRESS])
def test_perf_and_sonde_find_code_that_is_mapped_from_an_image(sonde, perf, tmp_path, keep):
    image = tmp_path / "image.so"
    layout = write_image(image, sample_code(), flags=keep)
    recording = Recording()
    recording.comm(7, "jit", time=1)
    recording.mmap2(7, ADDRESS, layout.mapped_size, str(image), offset=layout.code_offset, time=2)
    recording.sample(7, ADDRESS + 0x100, time=3)
    recording.write(tmp_path / "perf.data")
    for tool in perf, sonde:
        assert re.search(r"100.00% +\[\.\] hot +main.x:12\b", tool("report", "--stdio", "--sort", "sym,srcline").stdout)


def test_symbols_and_build_id_of_the_callers_choice(run, tmp_path):
    image = tmp_path / "image.so"
    code = libsonde_jit.code(None, ADDRESS, b"\x90" * 7)
    start = write_image(image, code, symbols=[(b"a", 0, 3), (b"b c", 3, 4)], build_id=b"\1\2\3\4\5").code_address
    assert run("eu-elflint", "--strict", image) == "No errors\n"
    assert run("nm", "-S", image) == f"{start:016x} {3:016x} T a\n{start + 3:016x} {4:016x} T b c\n"
    assert "Build ID: 0102030405\n" in run("readelf", "--notes", image)


def test_the_same_input_gives_the_same_bytes_and_another_a_new_build_id(tmp_path):
    layouts = [write_image(tmp_path / name, sample_code(name=name.encode())) for name in ("hot", "hou")]
    assert (tmp_path / "hot").read_bytes() == image_bytes(sample_code())
    assert bytes(layouts[0].build_id) != bytes(layouts[1].build_id)


def test_a_link_is_replaced_and_an_error_leaves_no_file(tmp_path):
    image, other = tmp_path / "image.so", tmp_path / "other"
    write_image(image, sample_code(), libsonde_jit.BAD_OPTION, machine=243)
    write_image(image, sample_code(), libsonde_jit.BAD_RANGE, symbols=[(b"a", SIZE, 1)])
    write_image(image, libsonde_jit.code(b"f", 2**32, b"\x90"), libsonde_jit.BAD_RANGE, machine=3, flags=KEEP_ADDRESS)
    assert not image.exists()
    other.write_text("mine")
    image.symlink_to(other)
    write_image(image, sample_code())
    assert not image.is_symlink() and other.read_text() == "mine"
