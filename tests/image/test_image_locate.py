"""Which file is taken for the one that ran, and where its debug information is found."""
import os
import re
import shutil
from pathlib import Path

import pytest

from helpers import images
from helpers.images import names, run, status


@pytest.fixture
def program(compile, tmp_path):
    return Path(shutil.copy(compile("image_calls.c", "-O2 -g"), tmp_path))


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, target)


def test_the_build_id_decides(program, compile):
    identifier, main = images.build_id(program), images.address_of(program, "main")
    assert status(path=program, id=identifier, inode=1, gone=1) == ("verified", "full", "")
    assert status(path=f"{program} (deleted)", id=identifier).status == "verified"
    for flags, found in (("-O1", "build-id is [0-9a-f]{40}"), ("-O2 -g -Wl,--build-id=none", "build-id is missing")):
        shutil.copy(compile("image_calls.c", flags), program)
        answer = status(path=program, id=identifier)
        assert answer.status == "mismatch" and re.search(f"{found}, not {identifier}.*--symfs", answer.problem)
        assert names([main], path=program, id=identifier) == [None]
        assert images.frames([main], path=program, id=identifier) == [[]]


def test_without_a_build_id_the_file_must_look_untouched(program):
    facts = program.stat()
    recorded = {"size": facts.st_size, "modified": facts.st_mtime_ns, "inode": facts.st_ino}
    assert status(path=program, **recorded).status == "unverified"
    assert status(path=program, until=facts.st_mtime_ns + 1).status == "unverified"
    for key, value in recorded.items():
        assert status(path=program, **recorded | {key: value + 1}).status == "mismatch"
    assert status(path=program, until=facts.st_mtime_ns - 1).status == "mismatch"
    assert status(path=program, gone=1).status == "mismatch"
    assert status(path=f"{program} (deleted)").status == "mismatch"
    assert status(path=f"/{program.name}", symfs=program.parent, inode=1, modified=1, gone=1).status == "unverified"
    assert status(path=f"/{program.name}", symfs=program.parent, size=1).status == "mismatch"


def test_what_is_no_binary_is_explained(program, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "text").write_text("#!/bin/sh\n" * 20)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes(program.read_bytes()[:5000])
    for name, kind, cause in (("none", "missing", "does not exist"), ("fifo", "unreadable", "not a regular file"),
                              ("text", "unreadable", "not an ELF file"), ("empty", "unreadable", "not an ELF file"),
                              ("cut", "unreadable", "cut short")):
        answer = status(path=tmp_path / name)
        assert answer.status == kind and re.search(f"{name}.*{cause}.*--symfs", answer.problem)


def test_the_cache_that_perf_fills_is_used_and_checked(program, perf, compile):
    settings = {"path": program, "id": images.build_id(program), "cache": perf.home / ".debug"}
    main = images.address_of(program, "main")
    perf("buildid-cache", "--add", program)
    program.unlink()
    assert names([main], **settings) == ["main"]
    shutil.copy(compile("image_calls.c", "-O1"), images.by_build_id(settings["cache"], settings["id"]) / "elf")
    assert status(**settings).status == "missing"


@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -g -Wl,--build-id=none"])
@pytest.mark.parametrize("directory", ["bin", "bin/.debug", "usr/lib/debug/bin"])
def test_a_debug_link_is_followed_and_checked(compile, tmp_path, flags, directory):
    program, debug = compile("image_calls.c", flags), tmp_path / directory / "app.dbg"
    private = images.address_of(program, "private_function")
    run("objcopy", "--only-keep-debug", place(program, debug))
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", place(program, tmp_path / "bin/app"))
    assert names([private], path="/bin/app", symfs=tmp_path) == ["private_function"]
    assert images.frames([private], path="/bin/app", symfs=tmp_path)[0][-1].function == "private_function"

    run("objcopy", "--only-keep-debug", compile("image_calls.c", flags + " -O1"), debug)
    assert names([private], path="/bin/app", symfs=tmp_path) == [None]
    assert status(path="/bin/app", symfs=tmp_path).symbols == "partial"


def test_a_debug_file_beats_the_few_symbols_that_strip_kept(program, tmp_path):
    private = images.address_of(program, "private_function")
    place(program, images.by_build_id(tmp_path / "usr/lib/debug", images.build_id(program), ".debug"))
    run("strip", "--keep-symbol=main", program)
    assert names([private], path=f"/{program.name}", symfs=tmp_path) == ["private_function"]


def test_mini_debug_info_adds_to_the_exported_symbols(compile, tmp_path):
    program, mini = compile("image_calls.c", "-O2 -g -rdynamic"), tmp_path / "mini"
    run("objcopy", "--only-keep-debug", program, mini)
    run("objcopy", "--strip-all", "--keep-symbol=private_function", mini)
    run("xz", mini)
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}.xz", program, tmp_path / "app")
    wanted = ["main", "private_function"]
    assert names([images.address_of(program, name) for name in wanted], path=tmp_path / "app") == wanted
    variable = int(re.search(r"(\w+) B release$", run("nm", program), re.M)[1], 16)
    assert images.probe("variable", [variable], path=tmp_path / "app") == [["release"]]


def test_the_vdso_is_this_kernels_only_if_the_recording_says_so(tmp_path):
    start, end = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text()).groups()
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(int(start, 16))
        (copy := tmp_path / "vdso").write_bytes(memory.read(int(end, 16) - int(start, 16)))
    listed = images.functions(copy, "-D")
    offsets = images.offsets_of(copy, [next(address for address, _, name in listed if "clock_gettime" in name)])
    vdso = {"kind": images.VDSO, "path": "[vdso]"}
    for known in ({"id": images.build_id(copy)}, {"release": os.uname().release}):
        assert names(offsets, "offset", **vdso, **known)[0].endswith("_clock_gettime")
    for foreign in ({"id": "ab" * 20, "release": os.uname().release}, {"release": "2.6.32"}, {}):
        assert status(**vdso, **foreign).status == "missing"


def test_another_kernels_vdso_comes_from_the_cache(program, tmp_path):
    identifier = images.build_id(program)
    place(program, images.by_build_id(tmp_path, identifier) / "vdso")
    assert status(kind=images.VDSO, path="[vdso]", id=identifier, cache=tmp_path).status == "verified"
