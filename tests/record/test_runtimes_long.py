"""The runtimes that scripts/install-runtimes brings, each with a program whose time is split 3:1."""
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from helpers import support
from helpers.runtimes import RECORD, as_root, assert_tidy, check_ratio, find, in_container
from helpers.support import records_of

pytestmark = pytest.mark.long
PROGRAMS = support.PROGRAMS
WITHOUT_ICU = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
PHP_JIT = ["-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M", "-d", "opcache.jit=function", "-d",
           "opcache.file_update_protection=0", "-d", "opcache.jit_debug=0x20"]


def run(directory, *command):
    return support.Runner([], directory, directory)(*command, env=WITHOUT_ICU)


def cpython(version):
    return lambda directory: (find(f"python3{version}", f"bin/python3.{version}"), PROGRAMS / "ratio.py")


def dotnet(directory):
    program = find("dotnet", "lib/dotnet/dotnet").resolve()
    compiler = max(program.parent.glob("sdk/*/Roslyn/bincore/csc.dll"))
    framework = max(program.parent.glob("shared/Microsoft.NETCore.App/*"))
    run(directory, program, compiler, "-optimize", f"-r:{framework}/System.Private.CoreLib.dll", PROGRAMS / "Ratio.cs")
    (directory / "Ratio.runtimeconfig.json").write_text(json.dumps(
        {"runtimeOptions": {"framework": {"name": framework.parent.name, "version": framework.name}}}))
    return program, directory / "Ratio.exe"


def erlang(directory):
    run(directory, find("erlang", "bin/erlc"), PROGRAMS / "ratio.erl")
    return find("erlang", "bin/erl"), "-noshell", "-pa", directory, "-s", "ratio", "main"


def julia(directory):
    return find("julia", "bin/julia"), "--startup-file=no", PROGRAMS / "ratio.jl"


RUNTIMES = {".NET": (dotnet, "Main"), "Erlang": (erlang, "rounds"), "Julia": (julia, "julia_main")}


@pytest.fixture
def built(tmp_path_factory):
    return tmp_path_factory.mktemp("built")


def hot_frames(sonde, function):
    return [sample["stack"][0] for sample in records_of(sonde, "sample") if function in sample["symbol"]]


@pytest.mark.parametrize("place", ["plain", pytest.param("container", marks=as_root)])
@pytest.mark.parametrize("name", RUNTIMES)
def test_with_no_flag(sonde, built, name, place):
    make, caller = RUNTIMES[name]
    command = make(built)
    result = sonde(*RECORD, *(in_container(*command) if place == "container" else command), env=WITHOUT_ICU)
    assert f"sonde: runtimes seen: {name}\n" in result.stderr and "warning" not in result.stderr
    paths = check_ratio(sonde, caller, coverage=0.3)
    assert_tidy(sonde, paths if place == "plain" else [])
    assert not (sonde.home / ".debug/jit").exists()
    if name == "Erlang":
        assert not any("stack_end" in sample for sample in records_of(sonde, "sample", "--symbols", "ratio:heavy/2"))
        lines = Counter((Path(frame.get("file", "")).name, frame.get("line")) for frame in hot_frames(sonde, "heavy"))
        assert lines["ratio.erl", 5] + lines["ratio.erl", 6] > 0.95 * lines.total()
    if name == "Julia":
        # The dump has zeros for the code, and the innermost of the inlined lines.
        listing = sonde("annotate", "julia_heavy").stdout
        assert re.search(r"ratio.jl:4 .*\n.* push +%rbp\n", listing)
        assert re.search(r"ratio.jl:7 .*\n.* j[a-z]+ ", listing)


@pytest.mark.parametrize("version", [12, 13])
def test_the_map_of_a_cpython_that_forks_and_is_killed(sonde, built, version):
    python, program = cpython(version)(built)
    script = f"import os, runpy\nif os.fork(): os.wait()\nelse: runpy.run_path('{program}')\nos.kill(os.getpid(), 9)"
    sonde(*RECORD, "--jit=off", python, "-X", "perf", "-c", script, status=-9)
    remove_own_files(sonde)
    check_ratio(sonde, "main")


def test_cpythons_own_dump_is_used_and_stays(sonde, built):
    sonde(*RECORD, "--jit=off", *cpython(13)(built), env={"PYTHON_PERF_JIT_SUPPORT": "1"})
    [dump] = check_ratio(sonde, "main")
    assert dump.suffix == ".dump"
    dump.unlink()


def test_dotnets_broken_dump_gives_way_to_its_map(sonde, built):
    sonde(*RECORD, *dotnet(built), env=WITHOUT_ICU | {"DOTNET_PerfMapStubGranularity": "0"})
    assert_tidy(sonde, check_ratio(sonde, "Main"))


def remove_own_files(sonde):
    for pid in {sample["pid"] for sample in records_of(sonde, "sample")}:
        for name in (f"jit-{pid}.dump", f"perf-{pid}.map"):
            Path("/tmp", name).unlink(missing_ok=True)


def test_php_in_a_forked_child(sonde):
    script = f"if (pcntl_fork()) pcntl_wait($status); else require '{PROGRAMS}/ratio.php';"
    sonde(*RECORD, find("php", "bin/php"), *PHP_JIT, "-r", script)
    remove_own_files(sonde)
    check_ratio(sonde)


def test_mono(sonde, built):
    run(built, find("mono", "bin/mcs"), "-optimize", "-out:Ratio.exe", PROGRAMS / "Ratio.cs")
    sonde(*RECORD, find("mono", "bin/mono"), "--jitmap", built / "Ratio.exe")
    remove_own_files(sonde)
    check_ratio(sonde, "Main")


def test_llvm(sonde, built):
    run(built, "clang", "-O1", "-g", "-fno-omit-frame-pointer", "-S", "-emit-llvm", PROGRAMS / "ratio.c")
    sonde(*RECORD, find("llvm", "bin/lli"), "--jit-kind=mcjit", built / "ratio.ll", env={"JITDUMPDIR": str(built)})
    shutil.rmtree(built / ".debug")
    check_ratio(sonde, "main")
    lines = [frame.get("line") for frame in hot_frames(sonde, "light")]
    assert lines.count(5) > 0.9 * len(lines)


def test_postgresql(unprivileged):
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("needs PostgreSQL: run scripts/install-runtimes")
    unprivileged.runner(initdb)("--no-sync", "data")
    settings = ["-c", "jit_profiling_support=on", "-c", "jit_above_cost=0"]
    query = "select sum(n * 3 + n % 7 + n / 5) from (select generate_series(1, 3000000)::bigint n) numbers\n"
    unprivileged.sonde(*RECORD, initdb.with_name("postgres"), "--single", "-D", "data", *settings, "postgres",
                       input=query, env={"JITDUMPDIR": str(unprivileged.directory)})
    assert len(hot_frames(unprivileged.sonde, "evalexpr")) > 10
