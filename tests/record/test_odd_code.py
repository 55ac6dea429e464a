"""Code is its file's wherever it lies: moved to other memory, in a memfd, or inside an archive."""
import os
import shutil
import struct
import sys
import zipfile

import pytest

from helpers import images, support
from helpers.profiles import self_samples

FLAGS = "-O2 -g"


@pytest.fixture
def program(compile):
    return compile("odd_code.c", FLAGS)


@pytest.fixture
def library(compile):
    def library(name="hot", link=""):
        return compile("odd_code.c", f"{FLAGS} -DLIBRARY -DHOT={name} -shared -fPIC -Wl,-e,{name} {link}")
    return library


def hottest_stack(sonde):
    lines = sonde("export", "--format", "folded").stdout.splitlines()
    return max(lines, key=lambda line: int(line.split()[-1])).rpartition(" ")[0]


def hottest(sonde, count=1, *flags):
    counts = self_samples(sonde("report", "--format", "json", *flags).stdout, "dso", "symbol")
    return {place for place, _ in counts.most_common(count)}


@pytest.mark.parametrize("graph, in_library", [("auto", False), ("dwarf", True)])
def test_moved_text_has_its_names_and_callers_for_perf_too(sonde, perf, program, library, graph, in_library):
    sonde("record", "--call-graph", graph, "-F", 500, program, "move", *[library()] * in_library)
    assert hottest_stack(sonde).endswith(";main;run;hot")
    leaves = perf("script", "-G", "-F", "ip,sym").stdout.splitlines()
    assert sum(leaf.endswith(" hot") for leaf in leaves) > len(leaves) / 2


def test_text_that_was_moved_before_sonde_attached(sonde, program, library):
    runner = support.Runner([program], sonde.directory, sonde.home)
    with runner.start("move", library(), env={"ROUNDS": "-1"}) as process:
        process.stdout.readline()
        sonde("record", "--call-graph", "auto", "-p", process.pid, "--", "sleep", 0.2)
        assert hottest_stack(sonde).endswith(";main;run;hot")
        watched = sonde("values", "--function", "hot", "-p", process.pid, "--", "sleep", 0.3).stdout
    assert "20000000" in watched.replace(",", "")


def test_huge_pages_in_a_recording_by_perf(sonde, perf, compile):
    program = compile("odd_code.c", f"{FLAGS} -DHUGE -no-pie")
    perf("record", "-o", "perf.data", "--call-graph", "dwarf", "-F", 500, program, "move")
    assert hottest_stack(sonde).endswith(";main;run;hot")


@pytest.mark.parametrize("how", ["foreign", "unload"])
def test_other_code_in_a_files_place_does_not_get_its_names(sonde, program, library, how):
    sonde("record", program, how, library())
    (dso, symbol), = hottest(sonde)
    assert dso.startswith("[JIT]") and symbol != "hot"


@pytest.mark.parametrize("link", ["", "-Wl,--build-id=none"])
@pytest.mark.parametrize("how", ["exec", "dlopen"])
def test_an_elf_file_in_a_memfd(unprivileged, compile, program, library, how, link):
    sonde = unprivileged.sonde
    payload = sonde.directory / "payload"
    shutil.copy(compile("busy.c", f"{FLAGS} {link}") if how == "exec" else library("hot", link), payload)
    sonde("record", "--call-graph", "auto", unprivileged.adopt(program), how, payload, 150)
    payload.unlink()
    assert hottest_stack(sonde).endswith(";burn" if how == "exec" else ";main;run;hot")
    assert "__libc_start_main" in hottest_stack(sonde)
    shutil.rmtree(sonde.home / ".debug")
    warnings = sonde("report", "--stdio").stderr
    assert "was only in memory" in warnings and "jitdump" not in warnings


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to open a mapping")
def test_a_library_whose_memfd_is_closed_and_whose_first_mapping_is_cut_up(sonde, program, library):
    payload = library("hot", "-Wl,-z,noseparate-code")
    sonde("record", "--call-graph", "auto", program, "dlopen", payload, env={"CLOSE": "1"})
    assert hottest_stack(sonde).endswith(";main;run;hot")


def append_aligned_zip(path, members):
    """Stores each member at the start of a page, as zipalign does, and returns their offsets."""
    with zipfile.ZipFile(path, "a") as archive:
        for name, source in members.items():
            info, header_end = zipfile.ZipInfo(name), archive.start_dir + 30 + len(name) + 4
            info.extra = struct.pack("<HH", 0xd935, -header_end % 4096) + bytes(-header_end % 4096)
            archive.writestr(info, source.read_bytes())
    return [path.read_bytes().index(source.read_bytes()) for source in members.values()]


@pytest.mark.parametrize("after_launcher, link", [(False, ""), (True, "-Wl,--build-id=none")])
def test_libraries_inside_an_archive(sonde, program, library, after_launcher, link):
    bundle = sonde.directory / "bundle"
    if after_launcher:
        shutil.copy(program, bundle)
    offsets = append_aligned_zip(bundle, {f"lib/{name}.so": library(name, link) for name in ("first", "second")})
    sonde("record", "--call-graph", "auto", bundle if after_launcher else program, "members", bundle, *offsets,
          env={"ROUNDS": "8"})
    expected = {("bundle", "first"), ("bundle", "second")}
    assert ";main;run;" in hottest_stack(sonde)
    assert link or images.build_id(library("second", link)) in sonde("buildid-list").stdout
    (sonde.home / ".debug").rename(sonde.directory / "cache")
    assert hottest(sonde, 2) == expected
    bundle.write_bytes(b"another release")
    assert not hottest(sonde, 2) & expected
    sonde("--buildid-dir", "cache", "archive", "-o", "packed")
    assert hottest(sonde, 2, "-i", "packed") == expected


def test_a_bundle_of_other_code_is_searched_once(sonde):
    pages = 512
    (sonde.directory / "bundle").write_bytes(bytes(pages * 4096))
    script = f"""import mmap
with open("bundle", "rb") as file:
    for page in range({pages - 20}, {pages}):
        mmap.mmap(file.fileno(), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC, offset=page * 4096)"""
    traced = sonde.under("strace", "-o", "trace", "-e", "trace=pread64", "-P", sonde.directory / "bundle", "-E",
                         "ASAN_OPTIONS=detect_leaks=0")
    traced("record", sys.executable, "-c", script)
    assert pages <= (sonde.directory / "trace").read_text().count("pread64") < 2 * pages
