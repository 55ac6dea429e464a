"""The runtimes that scripts/install-runtimes brings, each with a program whose time is split 3:1."""
import os
import re
import shlex
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, support
from helpers.runtimes import RECORD, WITHOUT_ICU, as_root, assert_tidy, check_ratio, dotnet_program, find, in_container
from helpers.support import records_of

pytestmark = pytest.mark.long
PROGRAMS = support.PROGRAMS
PHP_JIT = ["-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M", "-d", "opcache.jit=function", "-d",
           "opcache.file_update_protection=0", "-d", "opcache.jit_debug=0x20"]


def run(directory, *command):
    return support.Runner([], directory, directory)(*command, env=WITHOUT_ICU)


def cpython(version):
    return lambda directory: (find(f"python3{version}", f"bin/python3.{version}"), PROGRAMS / "ratio.py")


def dotnet(directory):
    return dotnet_program(directory, PROGRAMS / "Ratio.cs")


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
    # Julia's system image is too large for the cache, which would give a warning.
    result = sonde(*RECORD, "-N", *(in_container(*command) if place == "container" else command), env=WITHOUT_ICU)
    assert f"sonde: runtimes seen: {name}\n" in result.stderr and "warning" not in result.stderr
    paths = check_ratio(sonde, caller, coverage=0.3)
    assert_tidy(sonde, paths if place == "plain" else [])
    assert not (sonde.home / ".debug/jit").exists()
    if name == "Erlang":
        # The function's prologue has a symbol of its own, and no line.
        lines = Counter((Path(frame.get("file", "")).name, frame.get("line")) for frame in hot_frames(sonde, "heavy")
                        if frame["symbol"] == "ratio:heavy/2")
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


def test_erlang_has_whole_stacks_by_the_hint(sonde, built):
    command = erlang(built)
    sonde(*RECORD, *command)
    [flags] = re.findall(r"start Erlang with ERL_FLAGS='(.*)'", sonde("report").stderr)
    sonde(*RECORD, *command, env={"ERL_FLAGS": flags})
    assert_tidy(sonde, check_ratio(sonde, "rounds", coverage=0.3))
    assert not any("stack_end" in sample for sample in records_of(sonde, "sample", "--symbols", "ratio:heavy/2"))


def behind_python(*command):
    return "/usr/bin/python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *command


@pytest.mark.parametrize("name", RUNTIMES)
def test_a_runtime_that_the_command_does_not_suggest_is_explained(sonde, built, name):
    make, caller = RUNTIMES[name]
    command = behind_python(*make(built))
    [hint] = re.findall(rf"warning: {name} .*start it with (.*)", sonde(*RECORD, *command, env=WITHOUT_ICU).stderr)
    if name == ".NET":
        assert_tidy(sonde, check_ratio(sonde, caller, coverage=0.3))
    cured = sonde.under("env", *shlex.split(hint))(*RECORD, *command, env=WITHOUT_ICU)
    assert "warning" not in cured.stderr
    assert all(path.exists() for path in check_ratio(sonde, caller, coverage=0.3))
    remove_own_files(sonde)


def test_erlangs_files_stay_if_a_script_asks_for_them(sonde, built):
    (built / "run.sh").write_text('ERL_FLAGS="+JPperf true" "$@"')
    sonde(*RECORD, "sh", built / "run.sh", *erlang(built))
    assert all(path.exists() for path in check_ratio(sonde, "rounds", coverage=0.3))
    remove_own_files(sonde)


def held_open(pid):
    """The sizes of its dumps and maps."""
    return [link.stat().st_size for link in Path(f"/proc/{pid}/fd").iterdir()
            if re.search(r"/(jit|perf)-\d+\.", os.path.realpath(link))]


@pytest.mark.parametrize("runtime, place", [("dotnet", "plain"), ("dotnet8", "plain"), ("dotnet", "TMPDIR"),
                                            pytest.param("dotnet", "container", marks=as_root)])
def test_a_running_dotnet_is_switched_on_and_off_again(sonde, built, runtime, place):
    command = *dotnet_program(built, PROGRAMS / "Ratio.cs", runtime), "for-ever"
    runner = support.Runner(in_container(*command) if place == "container" else command, built, built)
    with managed.running(runner, env=WITHOUT_ICU | ({"TMPDIR": str(built)} if place == "TMPDIR" else {})) as process:
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text() or process.pid)
        for _ in range(2):
            assert "warning" not in sonde(*RECORD, "-p", pid, "--", "sleep", "1.5").stderr
            assert_tidy(sonde, [])
            check_ratio(sonde, "Main")
            # .NET 8 does not close its dump.
            assert not any(held_open(pid)) and (runtime == "dotnet8" or not held_open(pid))
        assert process.poll() is None
        os.kill(pid, signal.SIGKILL if place == "container" else signal.SIGTERM)  # pid 1 ignores the second
        assert process.communicate(timeout=20)[0] == ""


@pytest.mark.parametrize("setting, warns", [("DOTNET_EnableDiagnostics=0", True), ("DOTNET_PerfMapEnabled=3", False)])
def test_a_running_dotnet_keeps_its_own_settings(sonde, built, setting, warns):
    runner = support.Runner(["env", setting, *dotnet(built), "for-ever"], built, built)
    with managed.running(runner, env=WITHOUT_ICU) as process:
        result = sonde(*RECORD, "-p", process.pid, "--", "sleep", "0.3")
        assert ("diagnostics socket is off" in result.stderr) == warns == (not any(held_open(process.pid)))
        assert Path(f"/tmp/perf-{process.pid}.map").exists() != warns
        process.terminate()
        process.wait(20)
    remove_own_files(sonde)


@pytest.mark.parametrize("name", [".NET", "Erlang"])
def test_a_daemon_leaves_no_files(sonde, built, name):
    command = (*dotnet(built), "for-ever") if name == ".NET" else (
        find("erlang", "bin/erl"), "-noshell", "-eval", "io:nl(), timer:sleep(60000), halt().")
    script = 'setsid "$@" >home/out 2>&1 & until test -s home/out; do sleep 0.05; done; echo $!'
    result = sonde(*RECORD, "sh", "-c", script, "sh", *command, env=WITHOUT_ICU)
    pid = int(result.stdout)
    try:
        assert_tidy(sonde, [])
        assert (f"{name} runs on after" in result.stderr) == bool(held_open(pid)) == (name == "Erlang")
    finally:
        os.kill(pid, signal.SIGTERM)


def test_ctrl_c_and_new_segments_leave_no_files(sonde, built):
    with sonde.start(*RECORD, "--switch-output=1s", *dotnet(built), "for-ever", env=WITHOUT_ICU) as recorder:
        support.wait_until(lambda: len(list(sonde.directory.glob("perf.data.2*"))) > 1)
        os.killpg(recorder.pid, signal.SIGINT)
        recorder.communicate(timeout=20)
    sorted(sonde.directory.glob("perf.data.2*"))[1].rename(sonde.directory / "perf.data")
    assert_tidy(sonde, check_ratio(sonde, "Main"), *(path.name for path in sonde.directory.glob("perf.data.2*")))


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
