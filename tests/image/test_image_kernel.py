"""Names in the kernel and its modules."""
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from devkit import perfdata
from helpers import images, support
from helpers.images import names, status

TEXT = 0xffffffff81000000
MODULE = 0xffffffffc0100000
KERNEL = {"kind": images.KERNEL, "path": "[kernel.kallsyms]"}
LISTING = f"""\
0000000000000000 A fixed_percpu_data
{TEXT:x} T _stext
{TEXT:x} T _text
{TEXT + 0x100:x} T __do_sys_read
{TEXT + 0x100:x} t local_but_last
{TEXT + 0x200:x} W weak_function
{TEXT + 0x210:x} t $x
{TEXT + 0x300:x} T _etext
{TEXT + 0x1000:x} D some_data
{MODULE + 0x80:x} t second\t[nf_nat]
{MODULE:x} t first\t[nf_nat]
{MODULE + 0x8000:x} t elsewhere\t[other]
"""


@pytest.fixture
def listing(tmp_path):
    (tmp_path / "kallsyms").write_text(LISTING)
    return tmp_path / "kallsyms"


def running_build_id():
    return images.id_in_notes("/sys/kernel/notes")


@pytest.mark.parametrize("slide", [0, 0x1e00000, -0x200000])
def test_a_list_from_another_boot_is_moved(listing, slide):
    places = [TEXT + slide + offset for offset in (-1, 0, 0x1ff, 0x220, 0x300, 0x1000)] + [MODULE]
    assert names(places, "offset", **KERNEL, kallsyms=listing, base_symbol="_text", base=TEXT + slide) == [
        None, "_text", "local_but_last", "weak_function", None, None, None]


def test_lists_that_cannot_serve_are_explained(listing):
    assert status(**KERNEL, kallsyms=listing, base_symbol="absent", base=TEXT).status == "mismatch"
    listing.write_text("".join("0" * 16 + line[16:] for line in LISTING.splitlines(True)))
    assert status(**KERNEL, kallsyms=listing)[::2] == (
        "hidden", f"{listing} shows no addresses; copy /proc/kallsyms again as root")
    for text in ("", "not a list\n"):
        listing.write_text(text)
        assert status(**KERNEL, kallsyms=listing).status == "unreadable"
    assert "No such file" in status(**KERNEL, kallsyms=listing.parent / "absent").problem


def test_a_module_is_named_only_at_its_recorded_address(listing):
    module = {"kind": images.MODULE, "kallsyms": listing}
    for path in ("[nf_nat]", "/lib/modules/6.1/kernel/nf-nat.ko.xz"):
        assert names([MODULE, MODULE + 0x90, MODULE + 0x8000], **module, path=path, base=MODULE) == [
            "first", "second", None]
    assert status(**module, path="[nf_nat]", base=MODULE + 0x8000).status == "mismatch"
    assert status(**module, path="[absent]", base=MODULE).status == "mismatch"
    assert status(kind=images.MODULE, path="[nf_nat]", base=MODULE, id="ab" * 20).status == "missing"


def test_the_running_kernel_serves_only_its_own_recordings():
    for foreign in ({"id": "ab" * 20, "release": os.uname().release}, {"release": "2.6.32"}, {}):
        answer = status(**KERNEL, **foreign)
        assert answer.status == "missing" and "--kallsyms" in answer.problem
    line = next(line for line in Path("/proc/kallsyms").read_text().splitlines() if line.endswith(" T schedule"))
    address = int(line.split()[0], 16)
    for own in ({"id": running_build_id()}, {"release": os.uname().release}):
        if address:
            assert names([address + 1], **KERNEL, **own) == ["schedule"]
        else:
            assert "kptr_restrict" in status(**KERNEL, **own).problem


def test_opening_the_kernel_leaves_kallsyms_alone(tmp_path):
    def opens_kallsyms(queries):
        images.run("strace", "-o", tmp_path / "trace", "-e", "trace=%file", "-E", "ASAN_OPTIONS=detect_leaks=0",
                   images.PROBE, "symbol", f"kind={images.KERNEL}", f"id={running_build_id()}", input=queries)
        return "/proc/kallsyms" in (tmp_path / "trace").read_text()

    assert not opens_kallsyms("")
    assert opens_kallsyms("1\n")


def test_every_kernel_function_has_the_name_that_perf_gives(perf, tmp_path):
    shutil.copy("/proc/kallsyms", copy := tmp_path / "kallsyms")
    rows = [line.split() for line in copy.read_text().splitlines()]
    marks = {row[2]: int(row[0], 16) for row in rows if row[2] in ("_stext", "_etext")}
    if not marks["_stext"]:
        pytest.skip("/proc/kallsyms shows this user no addresses")
    addresses = sorted({at for row in rows if marks["_stext"] <= (at := int(row[0], 16)) < marks["_etext"]})
    assert names(addresses, **KERNEL, kallsyms=copy) == images.perf_kernel_names(perf, copy, addresses)


def test_the_running_list_is_read_only_as_far_as_needed_and_gives_the_same_names(sonde, tmp_path):
    slide = 0x1e00000
    shutil.copy("/proc/kallsyms", copy := tmp_path / "kallsyms")
    rows = [line.split() for line in copy.read_text().splitlines()]
    marks = {row[2]: int(row[0], 16) for row in rows if row[2] in ("_stext", "_etext")}
    if not marks["_stext"]:
        pytest.skip("/proc/kallsyms shows this user no addresses")
    starts = Counter(at for row in rows if marks["_stext"] < (at := int(row[0], 16)) < marks["_etext"])
    lower_half = sorted(starts)[100:len(starts) // 2]
    aliased = [at for at in lower_half if 1 < starts[at] <= 4][::5]

    def agree(addresses):
        recording = perfdata.Recording()
        recording.build_id("[kernel.kallsyms]", bytes.fromhex(running_build_id()), perfdata.KERNEL)
        recording.mmap(-1, marks["_stext"] + slide, 1 << 29, "[kernel.kallsyms]_stext", marks["_stext"] + slide,
                       misc=perfdata.KERNEL)
        for time, address in enumerate(addresses, 1):
            recording.sample(7, address + slide, time, misc=perfdata.KERNEL)
        recording.write(tmp_path / "perf.data")
        text = sonde("script", "-F", "ip,sym,symoff").stdout
        assert text == sonde("script", "-F", "ip,sym,symoff", "--kallsyms", copy).stdout
        assert text.count("+0x") > len(addresses) / 2

    agree([at + offset for at in lower_half[::100] + aliased for offset in (-1, 0)] + [marks["_etext"], *aliased])
    agree(lower_half[:20])
    images.run("strace", "-f", "-o", tmp_path / "trace", "-e", "trace=read,pread64", "-P", "/proc/kallsyms", "-E",
               "ASAN_OPTIONS=detect_leaks=0", support.SONDE, "script", "-i", tmp_path / "perf.data")
    sizes = re.findall(r"= (\d+)$", (tmp_path / "trace").read_text(), re.MULTILINE)
    assert 0 < sum(map(int, sizes)) < copy.stat().st_size / 4


def test_a_vmlinux_gives_names_lines_and_code_at_the_recorded_base(compile, tmp_path):
    vmlinux = compile("image_calls.c", "-O2 -g -no-pie")
    identifier, private = images.build_id(vmlinux), images.address_of(vmlinux, "private_function")
    slide = TEXT - images.address_of(vmlinux, "main")
    recorded = KERNEL | {"id": identifier, "base_symbol": "main", "base": TEXT, "release": "9.9"}
    (tmp_path / "usr/lib/debug/boot").mkdir(parents=True)
    shutil.copy(vmlinux, tmp_path / "usr/lib/debug/boot/vmlinux-9.9")
    for search in ({"vmlinux": vmlinux}, {"symfs": tmp_path}):
        symbol, = images.symbols([private + slide + 1], "offset", **recorded, **search)
        assert (symbol.start, symbol.name) == (private + slide, "private_function")
        assert images.frames([private + slide], **recorded, **search) == images.llvm_frames(vmlinux, [private])
        assert images.probe("code", [private + slide], **recorded, **search) == images.probe(
            "code", [private], path=vmlinux)
    assert status(**recorded | {"id": "ab" * 20}, vmlinux=vmlinux).status == "mismatch"
    assert status(**recorded | {"id": "ab" * 20}, symfs=tmp_path).status == "missing"
    assert status(**recorded, vmlinux=tmp_path / "absent").status == "unreadable"


def test_a_list_in_the_cache_serves_its_build(listing, tmp_path):
    directory = tmp_path / "[kernel.kallsyms]" / ("ab" * 20)
    directory.mkdir(parents=True)
    shutil.copy(listing, directory)
    assert names([TEXT + 0x200], **KERNEL, id="ab" * 20, cache=tmp_path) == ["weak_function"]


@pytest.mark.parametrize("compiler, flags", [("gcc", "-gdwarf-5"), ("gcc", "-gdwarf-4 -gz"), ("clang", "-gdwarf-5"),
                                             ("aarch64-linux-gnu-gcc", "-g")])
def test_a_modules_dwarf_is_relocated(compile, tmp_path, compiler, flags):
    linker = "aarch64-linux-gnu-ld" if "aarch64" in compiler else "ld"
    flags += "" if compiler == "clang" else " -fno-reorder-functions"
    code = compile("inlined_spin.c", f"-c -O2 -fno-pic {flags}", compiler)
    module, linked = tmp_path / "spin.ko", tmp_path / "linked"
    images.run(linker, "-r", "--build-id", *["--compress-debug-sections=zlib"] * ("-gz" in flags), code, "-o", module)
    images.run(linker, "-Ttext=0x10000", "-e", "main", "--unresolved-symbols=ignore-all", code, "-o", linked)
    addresses = images.code_addresses(linked, 40)
    recorded = {"kind": images.MODULE, "path": module, "id": images.build_id(module), "base": MODULE}
    found = images.frames([address - 0x10000 + MODULE for address in addresses], **recorded)
    assert found == images.llvm_frames(linked, addresses) and any(len(frames) == 2 for frames in found)
