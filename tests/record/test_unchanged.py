"""A program shows the same environment, output, status and files with sonde as without.

Where a runtime's switch for profilers is known to change a program, the test also shows that it would notice.
"""
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from helpers import managed, support
from helpers.runtimes import WITHOUT_ICU, as_root, dotnet_program, find, with_read_only_tmp

pytestmark = pytest.mark.once
long = pytest.mark.long
SOURCES = support.PROGRAMS / "unchanged"
SURROUNDINGS = SOURCES / "surroundings.sh"
PERF_PROF = {"NODE_OPTIONS": "--perf-prof --interpreted-frames-native-stack"}


class Behaviour(NamedTuple):
    status: int
    stdout: str
    stderr: str
    files: dict


class Bench:
    """Each run starts in a fresh copy of the directory `given`, which is also its HOME."""

    def __init__(self, sonde):
        self.sonde = sonde
        self.given, self.work = sonde.directory / "given", sonde.directory / "work"
        self.given.mkdir()
        self.in_given = support.Runner([], self.given, self.given)
        self.remarks = ""

    def run(self, *command, recorded=False, **options):
        shutil.rmtree(self.work, ignore_errors=True)
        shutil.copytree(self.given, self.work)
        recorder = [support.SONDE, "record", "-g", "-N", "-o", self.sonde.directory / "perf.data", "--"] * recorded
        runner = support.Runner(recorder, self.work, self.work)
        result = runner(*command, status=None, may_crash=not recorded, **options)
        own = re.compile(r"^sonde: .*\n", re.MULTILINE)
        self.remarks = "".join(own.findall(result.stderr))
        files = {path.relative_to(self.work): path.is_file() and path.read_bytes() for path in self.work.rglob("*")}
        return Behaviour(result.returncode, result.stdout, own.sub("", result.stderr), files)

    def compare(self, *command, runtime, **options):
        """Returns the behaviour, which is the same while sonde deals with `runtime`."""
        alone = self.run(*command, **options)
        assert self.run(*command, recorded=True, **options) == alone
        assert f"runtimes seen: {runtime}" in self.remarks
        return alone

    def assert_read(self, language):
        frames = [frame for sample in managed.samples_of(self.sonde) for frame in managed.managed_frames(sample)]
        assert any(frame["language"] == language for frame in frames)


@pytest.fixture
def bench(sonde):
    return Bench(sonde)


def test_a_native_program(bench):
    command = "sh", "-c", f"{SURROUNDINGS}; exit 3"
    assert bench.run(*command, recorded=True) == bench.run(*command)


@pytest.mark.parametrize("version", [None, *(pytest.param(version, marks=long) for version in (12, 13, 14))])
def test_python(bench, version):
    python = find(f"python3{version}", f"bin/python3.{version}") if version else "/usr/bin/python3"
    script = f"import os, runpy; runpy.run_path('{SOURCES}/recursion.py'); os.spawnl(0, '{SURROUNDINGS}', 'x'); exit(3)"
    alone = bench.compare(python, "-B", "-c", script, runtime="CPython", env={"PYTHON_JIT": "1"})
    bench.assert_read("python")
    assert alone.status == 3 and alone.stdout.startswith("750\n5000\nRecursionError at 30000\n900\ntrampolines False\n")
    if version:
        switched = bench.run("sh", "-c", '"$@" & wait $!; rm /tmp/perf-$!.map', "sh", python, "-B", "-X", "perf",
                             SOURCES / "recursion.py")
        assert not alone.stdout.startswith(switched.stdout or "crashed")


def test_ruby(bench):
    script = f"""def descend(depth) = depth.zero? ? 0 : descend(depth - 1) + 1
        5000.times {{ descend(200) }}
        begin; descend(-1); rescue SystemStackError => error; warn error.backtrace.size; end
        system('{SURROUNDINGS}'); exit 3"""
    assert bench.compare(find("ruby", "bin/ruby"), "-e", script, runtime="Ruby").status == 3
    bench.assert_read("ruby")


def test_php(bench):
    script = f"""function descend($depth) {{ return $depth ? descend($depth - 1) + 1 : 0; }}
        for ($round = 0; $round < 100000; $round++) descend(20);
        file_put_contents('depth', descend(20000));
        proc_close(proc_open(['{SURROUNDINGS}'], [], $pipes)); exit(3);"""
    alone = bench.compare(find("php", "bin/php"), "-r", script, runtime="PHP")
    assert alone.status == 3 and alone.files[Path("depth")] == b"20000"
    bench.assert_read("php")


def test_npm_test(bench):
    (bench.given / "package.json").write_text(f'{{"scripts": {{"test": "node {SOURCES}/compiles.js {SURROUNDINGS}"}}}}')
    quiet = {"npm_config_logs_max": "0", "npm_config_update_notifier": "false"}
    alone = bench.compare("npm", "test", runtime="Node.js", env=quiet)
    assert alone.status == 3 and "npm_lifecycle_event=test" in alone.stdout
    bench.assert_read("javascript")


@long
def test_v8_keeps_no_file_that_grows(bench):
    command = "node", SOURCES / "compiles.js", SURROUNDINGS
    assert ".dump" not in bench.compare(*command, runtime="Node.js").stdout
    assert ".dump" in bench.run(*command, env=PERF_PROF).stdout


def test_node_takes_its_snapshot_and_its_code_cache(bench):
    (bench.given / "built.js").write_text("globalThis.kept = 'kept'")
    (bench.given / "cached.js").write_text("""const fs = require('fs'), cachedData = fs.readFileSync('cache');
        const script = new (require('vm').Script)('1 + 1', cachedData.length ? {cachedData} : {});
        if (cachedData.length) console.log('rejected', script.cachedDataRejected);
        else fs.writeFileSync('cache', script.createCachedData());""")
    (bench.given / "cache").touch()
    bench.in_given("sh", "-ec", "node --build-snapshot built.js; node cached.js")
    (bench.given / "restored.js").write_text("console.log(kept)")
    command = "sh", "-c", "node cached.js; node --snapshot-blob snapshot.blob restored.js"
    assert bench.compare(*command, runtime="Node.js")[:2] == (0, "rejected false\nkept\n")
    assert bench.run(*command, env=PERF_PROF)[:2] == (14, "rejected true\n")


@long
def test_node_that_watches_its_directory_does_not_restart(bench):
    (bench.given / "app.js").write_text("console.log('started')")
    command = "sh", "-c", "node --watch-path=. app.js & sleep 3; kill $!; wait"
    assert bench.compare(*command, runtime="Node.js").stdout.count("started") == 1
    assert bench.run(*command, env=PERF_PROF).stdout.count("started") > 1


@long
def test_node_in_a_directory_that_it_cannot_write(bench):
    command = "env", "-C", "/proc", "node", "-p", "1"
    assert bench.compare(*command, runtime="Node.js")[:2] == (0, "1\n")
    assert bench.run(*command, env=PERF_PROF).stdout != "1\n"


@long
@as_root
def test_node_with_a_tmp_that_it_cannot_write(bench):
    command = with_read_only_tmp("node", "-p", "1")
    assert bench.compare(*command, runtime="Node.js")[:2] == (0, "1\n")
    assert bench.run(*command, env={"NODE_OPTIONS": "--perf-basic-prof"}).status != 0


@pytest.mark.parametrize("jdk", [None, pytest.param("jdk25", marks=long)])
def test_a_java_launcher_script(bench, jdk):
    java = find(jdk, "lib/jvm/bin/java") if jdk else find("", "java")
    compiling = java.with_name("javac"), "-J-XX:TieredStopAtLevel=1", "-d", ".", SOURCES / "Launched.java"
    if jdk:
        assert bench.compare(*compiling, runtime="HotSpot")[:3] == (0, "", "")
    bench.in_given(*compiling)
    (bench.given / "launch").write_text(f"""#!/bin/sh
        version=$({java} -version 2>&1 | head -1 | cut -d '"' -f 2 | cut -d . -f 1)
        test "$version" -ge 8 2>/dev/null || exit 9
        exec {java} -XX:-UsePerfData -cp . Launched "$@"\n""")
    (bench.given / "launch").chmod(0o755)
    alone = bench.compare("./launch", SURROUNDINGS, runtime="HotSpot")
    assert alone.status == 3 and alone.stderr == "java.lang.StackOverflowError\n"
    bench.assert_read("java")
    assert bench.run("./launch", env={"JAVA_TOOL_OPTIONS": "-XX:+PreserveFramePointer"}).status == 9


def erlang(bench):
    bench.in_given(find("erlang", "bin/erlc"), SOURCES / "limited.erl")
    return find("erlang", "bin/erl"), "-noshell", "-s", "limited", "main"


def dotnet(bench):
    return dotnet_program(bench.given, SOURCES / "Thrower.cs")


def julia(bench):
    script = "f(n) = n == 0 ? 0 : 1 + f(n - 1); println(f(10000), readdir()); exit(3)"
    return find("julia", "bin/julia"), "--startup-file=no", "-e", script


@long
@pytest.mark.parametrize("tmp", ["writable", pytest.param("read-only", marks=as_root)])
@pytest.mark.parametrize("runtime, make", [("Erlang", erlang), (".NET", dotnet), ("Julia", julia)])
def test_a_runtime_that_keeps_its_switch(bench, runtime, make, tmp):
    """It differs in that variable, and in the files in /tmp or ~/.debug while it runs."""
    command = make(bench) if tmp == "writable" else with_read_only_tmp(*make(bench))
    (bench.given / ".debug").mkdir()
    (bench.given / ".debug/kept").touch()
    assert bench.compare(*command, runtime=runtime, env=WITHOUT_ICU).status == 3
    # On a fast machine, the threads with which a runtime starts are too short to sample, and sonde rightly says so.
    assert tmp != "writable" or not re.search("warning: (?!short-lived tasks)", bench.remarks)


@long
def test_erlangs_frame_pointers_would_kill_processes(bench):
    command = erlang(bench)
    assert bench.run(*command, env={"ERL_FLAGS": "+JPperf fp"}).stdout != bench.run(*command).stdout


@long
def test_julia_without_a_home_that_it_can_write(bench):
    command, homeless = julia(bench), {"HOME": "/proc"}
    alone = bench.compare(*command, runtime="Julia", env=homeless)
    assert "set JITDUMPDIR" in bench.remarks
    assert bench.run(*command, env=homeless | {"ENABLE_JITPROFILING": "1"}).stderr != alone.stderr
