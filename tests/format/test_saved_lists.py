"""Perf maps and kallsyms as people save them, and odd paths, give the same result as clean ones."""
import re
import shutil

import pytest

from devkit.perfdata import KERNEL
from helpers import fuzz_seeds, images, specimens
from helpers.fuzz_seeds import JIT, KALLSYMS, MAP, NAMES
from helpers.profiles import places
from helpers.specimens import APP, KERNEL_TEXT

MODULE_TEXT = 0xffffffffc0000000
BOM = b"\xef\xbb\xbf"


def each_line(pattern, change):
    return lambda text: re.sub(pattern, change, text, flags=re.MULTILINE)


FORMS = {
    "crlf": each_line(rb"\n", b"\r\n"),
    "cr": each_line(rb"\n", b"\r"),
    "crlf-twice": each_line(rb"\n", b"\r\r\n"),
    "mixed": lambda text: text.replace(b"\n", b"\r\n", 2),
    "bom": lambda text: BOM + text,
    "blank-lines": lambda text: b"\n" + text.replace(b"\n", b"\n\n \t\n"),
    "tabs": each_line(rb"^(\w+) (\w+) ", rb"\1\t\2\t"),
    "aligned": each_line(rb"^(\w+) (\w+) (.*)", rb"  \1    \2   \3  "),
    "upper-case": each_line(rb"^\w+", lambda match: match[0].upper()),
    "no-final-newline": bytes.rstrip,
}
FORMS["notepad"] = lambda text: BOM + FORMS["crlf"](FORMS["upper-case"](FORMS["tabs"](text))).rstrip()
# Its first and last lines are among those that the samples need, and its addresses have letters.
SAVED_MAP = MAP + f"{JIT + 0xabc:x} 1f last  of all\n".encode()
SAVED_KALLSYMS = KALLSYMS[KALLSYMS.index(b"ffffffff81"):KALLSYMS.index(b"ffffffffc01")]
EXPECTED = [NAMES[0], NAMES[1], "last  of all", "schedule", "knock_init", "knock_exit"]


def write(directory, perf_map, kallsyms):
    recording = specimens.started()
    recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
    recording.mmap(-1, KERNEL_TEXT, 0x4000, "[kernel.kallsyms]_text", offset=KERNEL_TEXT, tid=0, misc=KERNEL, time=3)
    recording.mmap(-1, MODULE_TEXT, 0x1000, "[knock]", tid=0, misc=KERNEL, time=3)
    for time, ip in enumerate([JIT, JIT + 64, JIT + 0xabc, KERNEL_TEXT + 0x21, MODULE_TEXT, MODULE_TEXT + 0x41], 10):
        recording.sample(7, ip, time=time)
    recording.write(directory / "perf.data")
    (directory / "perf-7.map").write_bytes(perf_map)
    (directory / "kallsyms").write_bytes(kallsyms)
    return "-i", directory / "perf.data", "--kallsyms", directory / "kallsyms", "--symfs", directory


@pytest.mark.once
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_same_names_and_warnings(sonde, tmp_path, form):
    clean = sonde("script", *write(tmp_path, SAVED_MAP, SAVED_KALLSYMS))
    flags = write(tmp_path, FORMS[form](SAVED_MAP), FORMS[form](SAVED_KALLSYMS))
    assert [place.symbol for place in places(sonde, *flags)] == EXPECTED
    assert sonde("script", *flags).stderr == clean.stderr


@pytest.mark.parametrize("form", ["cr", "crlf"])
def test_a_map_that_is_larger_than_the_readers_window(sonde, tmp_path, form):
    filler = b"".join(b"%x 10 elsewhere\n" % (0x1000 + 16 * number) for number in range(40000))
    flags = write(tmp_path, FORMS[form](filler + SAVED_MAP), SAVED_KALLSYMS)
    assert [place.symbol for place in places(sonde, *flags)] == EXPECTED


@pytest.mark.threads
def test_modules_and_archives_still_have_a_long_list_once_the_kernel_has_taken_it(sonde, tmp_path):
    start = SAVED_KALLSYMS.rindex(b"\n", 0, SAVED_KALLSYMS.index(b"[")) + 1
    filler = b"".join(b"%x d datum%d\n" % (0xffffffff90000000 + 8 * number, number) for number in range(1000))
    flags = write(tmp_path, SAVED_MAP, SAVED_KALLSYMS[:start] + filler + SAVED_KALLSYMS[start:])
    for jobs in (1, 4):
        assert [place.symbol for place in places(sonde, *flags, "--jobs", jobs)] == EXPECTED
    sonde("archive", *flags, "-o", "packed.tar.zst")
    (tmp_path / "kallsyms").unlink()
    assert [place.symbol for place in places(sonde, "-i", "packed.tar.zst")] == EXPECTED


def test_utf16_is_refused_aloud(sonde, tmp_path):
    flags = write(tmp_path, *(text.decode().encode("utf-16") for text in (SAVED_MAP, SAVED_KALLSYMS)))
    assert {place.symbol for place in places(sonde, *flags)} == {"[unknown]"}
    warnings = sonde("script", *flags).stderr
    assert "line 1 is not of the form" in warnings and "is not a list of kernel symbols" in warnings


ODD_NAMES = ["my files (copy 2)", "Übung-測試-🙂", "50% $HOME 'a' \"b\" *;#", "latin-\udce9"]


@pytest.mark.parametrize("name", ODD_NAMES, ids=["spaces", "letters", "shell", "not-utf8"])
def test_odd_paths_to_lists_binaries_dumps_and_archives(sonde, compile, tmp_path, name):
    directory = tmp_path / name
    directory.mkdir()
    flags = write(directory, SAVED_MAP, SAVED_KALLSYMS)
    assert [line.split(None, 1)[1] for line in sonde("script", "-F", "ip,sym", *flags).stdout.splitlines()] == EXPECTED

    seeds = fuzz_seeds.Seeds(tmp_path, compile)
    program = shutil.copy(seeds.app, directory / name)
    recording = specimens.started()
    recording.mmap2(7, APP, 0x1000, bytes(program), time=3)
    recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
    seeds.dump().announce(recording, bytes(seeds.dump().write(directory)), time=4)
    recording.sample(7, APP + images.address_of(program, "total"), time=20)
    recording.sample(7, JIT, time=21)
    recording.write(directory / "perf.data")
    sonde("archive", "-i", directory / "perf.data", "-o", tmp_path / f"{name}.tar.zst", env={"TMPDIR": str(directory)})
    for source in (directory / "perf.data", tmp_path / f"{name}.tar.zst"):
        assert sonde("script", "-i", source, "-F", "ip,sym").stdout.split()[1:4:2] == ["total", "JS:*parse"]
        shutil.rmtree(directory, ignore_errors=True)
