"""What recordings add to ~/.debug is a real copy, is bounded, and never pushes out what perf or the user put there."""
import os
import shutil
from pathlib import Path

import pytest

from helpers import images
from helpers.images import build_id
from helpers.profiles import names_in
from helpers.support import shell

MB = 1 << 20


@pytest.fixture
def program(compile, tmp_path):
    """`program(name, megabytes)`: a build with a name and an id of its own, filled up with one more section."""
    def program(name, megabytes, section=".filler"):
        data = compile("busy.c", "-O2 -g -DBURN=name_0 -Wl,--build-id=0x" + "ab" * 20).read_bytes()
        (tmp_path / name).write_bytes(data.replace(b"name_0", name.encode()).replace(b"\xab" * 6, name.encode(), 1))
        (tmp_path / name).chmod(0o755)
        (tmp_path / "filler").write_bytes(bytes(megabytes * MB))
        images.run("objcopy", "--add-section", f"{section}={tmp_path}/filler", tmp_path / name)
        return tmp_path / name
    return program


def limited(sonde, size):
    return sonde.under("env", f"SONDE_CACHE_LIMIT={size}")


def cached(sonde):
    listed = (Path(line.split()[1]) for line in sonde("buildid-cache", "--list").stdout.splitlines())
    return {path.name for path in listed if path.parent == sonde.directory}


def size_of_cache(sonde):
    return sum(path.stat().st_size for path in (sonde.home / ".debug").rglob("elf") if ".build-id" not in path.parts)


@pytest.mark.parametrize("linked_by_perf", [False, True])
def test_a_large_binary_survives_being_overwritten(sonde, perf, program, linked_by_perf):
    app = program("name_1", 17)
    if linked_by_perf:
        perf("buildid-cache", "--add", app, env={"HOME": str(sonde.home)})
        assert app.stat().st_nlink == 2
    sonde("record", app, 30)
    shutil.copyfile(program("name_2", 0), app)
    assert names_in(sonde, "name_1") == {"name_1"}


def test_the_builds_that_were_used_longest_ago_make_room(sonde, program):
    for name in "12314":
        app = sonde.directory / f"name_{name}"
        assert "copy" not in limited(sonde, "21M")("record", app if app.exists() else program(app.name, 5), 10).stderr
    assert cached(sonde) == {"name_1", "name_3", "name_4"}
    assert 15 * MB < size_of_cache(sonde) <= 21 * MB


def test_what_perf_or_the_user_put_there_or_took_into_use_stays(sonde, perf, program):
    apps = [program(f"name_{number}", 3) for number in range(1, 7)]
    shared, record = {"env": {"HOME": str(sonde.home)}}, limited(sonde, "8M")
    perf("buildid-cache", "--add", apps[0], **shared)
    sonde("buildid-cache", "--add", apps[1])
    record("record", apps[1], 10)
    record("record", apps[2], 10)
    sonde("buildid-cache", "--add", apps[2])
    record("record", apps[3], 10)
    perf("record", "-o", "by-perf", apps[3], 20, **shared)
    record("record", apps[4], 10)
    assert len(cached(sonde)) == 5
    for directory in (sonde.home / ".debug").glob(".*build-id/*/*"):
        os.utime(directory, (1, 1))
    limited(sonde, "6M")("record", apps[5], 10)
    assert cached(sonde) == {"name_1", "name_2", "name_3", "name_4", "name_6"}


def test_a_copy_that_does_not_fit_is_reported_and_evicts_nothing(sonde, program):
    limited(sonde, "5M")("record", program("name_1", 0), 10)
    warning = limited(sonde, "5M")("record", program("name_2", 6), 10).stderr
    assert f"cannot keep a copy of {sonde.directory}/name_2 (6.0 MB)" in warning and "SONDE_CACHE_LIMIT" in warning
    assert cached(sonde) == {"name_1"}
    assert "SONDE_CACHE_LIMIT takes a size" in limited(sonde, "much")("record", "true", status=2).stderr


def test_a_cache_that_cannot_be_written_is_reported_once(sonde, program):
    (sonde.home / ".debug").touch()
    app = program("name_1", 0)
    warnings = [line for line in sonde("record", app, 10).stderr.splitlines() if "copy" in line]
    assert len(warnings) == 1 and "Not a directory" in warnings[0] and "PERF_BUILDID_DIR" in warnings[0]
    assert "copy" not in sonde("record", "-N", app, 10).stderr


def test_a_binary_beyond_the_limit_keeps_its_names_without_its_dwarf(sonde, program):
    app = program("name_1", 12, ".debug_filler")
    copy, symbols = images.by_build_id(sonde.home / ".debug", build_id(app)) / "elf", images.functions(app)
    assert "has no DWARF" in limited(sonde, "10M")("record", app, 30).stderr
    assert "DWARF" not in limited(sonde, "10M")("record", app, 30).stderr
    assert copy.stat().st_size < MB and images.functions(copy) == symbols
    shell(sonde.directory, f"mv name_1 saved; cp {program('name_2', 0)} name_1")
    assert names_in(sonde, "name_1") == {"name_1"}
    sonde("buildid-cache", "--add", "saved")
    assert "busy.c:" in sonde("report", "--stdio", "--sort", "srcline").stdout


def test_what_a_killed_recorder_left_is_evicted_too(sonde, program):
    app = program("name_1", 4)
    killed = sonde.under("strace", "-f", "-o", "trace", "-e", "trace=renameat", "-P", "elf", "-e",
                         "inject=renameat:signal=KILL")
    killed("record", app, 10, status=None)
    assert [path.stat().st_size for path in (sonde.home / ".debug").rglob(".new-*")] == [app.stat().st_size]
    limited(sonde, "8M")("record", program("name_2", 4), 10)
    assert not list((sonde.home / ".debug").rglob(".new-*")) and cached(sonde) == {"name_2"}
