"""The CFI interpreter against readelf's, at the first and last byte of every row of real binaries."""
import re
import subprocess
from pathlib import Path

import pytest

from helpers import support
from helpers.known_stacks import I386_FLAGS

X86_64 = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()
AARCH64 = [f"x{number}" for number in range(31)] + ["sp"]
I386 = "eax ecx edx ebx esp ebp esi edi eip".split()
NUMBERS = {name: number for names in (X86_64, AARCH64, I386) for number, name in enumerate(names)}


def readelf_entries(path, section):
    """Yields (start, end, [(address, row)]) for each FDE, with rows as cfi_probe prints them."""
    text = subprocess.run(["readelf", "--wide", "--debug-dump=frames-interp,no-follow-links", path], text=True,
                          capture_output=True, check=True).stdout
    text = text.split(f"Contents of the {section} section:\n\n")[1].split("Contents of")[0]
    commons = {}
    for block in text.split("\n\n"):
        title, *lines = block.strip("\n").split("\n")
        if common := re.match(r"(\w+) \w+ \w+ CIE .*ra=(\d+)", title):
            commons[common[1]] = (int(common[2]), rows_of(lines, int(common[2])))
        elif entry := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            start, end = int(entry[2], 16), int(entry[3], 16)
            return_column, initial = commons[entry[1]]
            yield start, end, rows_of(lines, return_column) or [(start, initial[0][1])]


def rows_of(lines, return_column):
    rows = []
    for line in lines[1:]:
        columns = [return_column if name == "ra" else NUMBERS.get(name, 99) for name in lines[0].split()[2:]]
        address, cfa, *rules = re.sub(r" \(\w+\)", "", line).split()
        cfa = re.sub(r"^\w+(?=[+-])", lambda name: f"r{NUMBERS[name[0]]}", cfa)
        kept = [f"{number}:{rule}" for number, rule in sorted(zip(columns, rules)) if rule != "u" and number <= 32]
        rows.append((int(address, 16), " ".join([cfa, *kept])))
    return rows


def assert_agrees(path, mode, at_least):
    wanted, ends = {}, []
    for start, end, rows in readelf_entries(path, ".debug_frame" if mode == "debug_frame" else ".eh_frame"):
        ends.append(end)
        for (address, row), (following, _) in zip(rows, rows[1:] + [(end, None)]):
            if address < min(following, end):
                wanted[address] = wanted[min(following, end) - 1] = row
    wanted = dict.fromkeys(ends, "-") | wanted
    answers = subprocess.run([support.BUILD / "tests/tools/cfi_probe", path, mode], text=True, capture_output=True,
                             check=True, input="".join(f"{address:x}\n" for address in wanted)).stdout.splitlines()
    assert len(answers) == len(wanted) >= at_least
    assert [(hex(address), row, answer) for (address, row), answer in zip(wanted.items(), answers)
            if row != answer][:5] == []


@pytest.mark.parametrize("mode", ["eh_frame", "unindexed"])
@pytest.mark.parametrize("path", ["/lib/x86_64-linux-gnu/libc.so.6", "/usr/aarch64-linux-gnu/lib/libc.so.6",
                                  "/usr/lib32/libc.so.6"])
def test_every_row_of_libc(path, mode):
    if not Path(path).exists():
        pytest.skip(f"{path} is not installed")
    assert_agrees(path, mode, at_least=20000)


@pytest.mark.parametrize("compiler, flags", [("gcc", ""), ("gcc", "-gdwarf64 -fno-dwarf2-cfi-asm"), ("clang", ""),
                                             ("gcc", I386_FLAGS), ("clang", I386_FLAGS)])
def test_every_row_of_debug_frame(compile, compiler, flags):
    program = compile("stacks.c", f"-O2 -g -fno-asynchronous-unwind-tables {flags}", compiler)
    assert_agrees(program, "debug_frame", at_least=50)
