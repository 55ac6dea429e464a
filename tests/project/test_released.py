"""Files written by the released version open whole, and programs built against its libraries run with today's."""
import json
import shutil
import subprocess

import pytest

from helpers import support

pytestmark = [pytest.mark.once, pytest.mark.long]

RELEASE = "cfa1808"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The released tree, built in its build/."""
    directory = tmp_path_factory.mktemp("released")
    run = support.Runner([], directory, directory / "home")
    if subprocess.run(["git", "-C", support.ROOT, "archive", "--output", directory / "tree.tar", RELEASE],
                      capture_output=True).returncode:
        pytest.skip(f"this clone lacks the released commit {RELEASE}; try git fetch --unshallow")
    if run("pkg-config", "--exists", "libdw", status=None).returncode:
        pytest.skip("the released version needs libdw-dev: run scripts/install-runtimes")
    run("tar", "--extract", "--file", "tree.tar")
    run("meson", "setup", "build", "-Dtests=false", "-Dwerror=false", "-Dbuildtype=plain")
    run("ninja", "-C", "build", timeout=3600)
    return directory


@pytest.fixture
def old(released, sonde):
    """It shares today's directory and cache."""
    return support.Runner([released / "build/sonde"], sonde.directory, sonde.home)


def profile(sonde, *flags):
    """The samples of each function of the program, and the number of all."""
    report = sonde("report", "--format", "json", "--no-children", "--sort", "sym", *flags)
    [event] = json.loads(report.stdout)["events"]
    counts = {row["symbol"]: row["self_samples"] for row in event["rows"]}
    return counts["heavy"], counts["light"], sum(counts.values())


def record(old, compile, *flags):
    program = old.directory / "ratio"
    shutil.copy(compile("ratio.c"), program)
    old("record", "-e", "cpu-clock:u", *flags, "--", program)
    return program


def stacks(sonde):
    return [(sample["tid"], sample["time"], sample["ip"], [frame["symbol"] for frame in sample["stack"][:2]])
            for sample in support.records_of(sonde, "sample") if sample.get("symbol") in ("heavy", "light")]


@pytest.mark.parametrize("flags", ["", "-g", "-g -z", "--call-graph dwarf"])
def test_its_recordings_open_whole(old, sonde, compile, flags):
    record(old, compile, *flags.split())
    assert profile(sonde) == profile(old)
    assert stacks(sonde) == stacks(old) != []


def test_its_cache_names_a_deleted_program(old, sonde, compile):
    program = record(old, compile)
    expected = profile(old)
    program.unlink()
    assert profile(sonde) == expected


def test_its_archive_names_a_deleted_program(old, sonde, compile):
    program = record(old, compile)
    expected = profile(old)
    old("archive")
    program.unlink()
    shutil.rmtree(sonde.home / ".debug")
    assert profile(sonde, "-i", "perf.data.tar.zst") == expected


def test_its_programs_run_with_todays_libraries(released, sonde, compile):
    run = support.Runner([], sonde.directory, sonde.home)
    today = {"LD_LIBRARY_PATH": str(support.BUILD), "LD_BIND_NOW": "1"}
    for example, library in (("stacks", "sonde"), ("spin_jit", "sonde-jit")):
        run("gcc", released / f"examples/{example}.c", f"-I{released}/include", f"-L{released}/build",
            f"-l{library}", "-o", example)
        assert f"=> {support.BUILD}/lib{library}.so" in run("ldd", example, env=today).stdout
    sonde("record", "-g", "--", compile("ratio.c"))
    assert "heavy" in run("./stacks", env=today).stdout
    sonde("record", "--", "./spin_jit", released / "examples/three_to_one.spin", 1, ".", env=today)
    assert "heavy" in sonde("report").stdout
