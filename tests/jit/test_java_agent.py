"""libsonde-jvmti.so in a real HotSpot."""
import bisect
import platform
import re
import subprocess
from collections import Counter, defaultdict

import pytest

from helpers import support
from helpers.profiles import assert_three_to_one
from helpers.support import records_of

# The agent is never sanitized.
pytestmark = pytest.mark.once

AGENT = support.BUILD / "libsonde-jvmti.so"
SOURCE = support.PROGRAMS / "Inlined.java"
BY_HAND = ["-e", "cpu-clock:u", "--jit=off"]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """The command for a JVM that knows the test's classes. It waits for its compiler, so load changes no result."""
    directory = tmp_path_factory.mktemp("classes")
    sources = [support.PROGRAMS / f"{name}.java" for name in ("Chain", "Compares", "Inlined", "Reloads")]
    support.Runner(["javac"], directory, directory)("-J-XX:TieredStopAtLevel=1", "-d", directory, *sources)
    return ["java", "-cp", directory, "-Xbatch", "-XX:+UseSerialGC", "-XX:+PreserveFramePointer"]


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


def place(method, comment):
    [line] = [number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(comment)]
    return f"Inlined.{method}", "Inlined.java", line


HEAVY = (place("heavy(long)", "in heavy"), place("middle(long)", "calls heavy"),
         place("outer(long, String[])", "calls middle"))
LIGHT = (place("light(long)", "in light"), place("outer(long, String[])", "calls light"))


def assert_inlined_stacks(samples):
    """Of the samples in inlined code, nearly all have the right lines and callers, and they stand 3:1."""
    inlined = [[(frame["symbol"], frame.get("file"), frame.get("line")) for frame in sample["stack"]]
               for sample in samples if sample["stack"] and sample["stack"][0]["inlined"]]
    counts = Counter(stack[0][0] if tuple(stack[:3]) == HEAVY or tuple(stack[:2]) == LIGHT else str(stack[0][2])
                     for stack in inlined)
    assert_three_to_one(counts, coverage=0.9)


def test_inlined_methods_with_their_lines_and_callers(sonde, java):
    sonde("record", *BY_HAND, "--call-graph", "fp", "--", *java, f"-agentpath:{AGENT}=dir=.", "Inlined", 700)
    samples = records_of(sonde, "sample")
    assert_inlined_stacks(samples)
    stacks = [[frame["symbol"] for frame in sample["stack"]] for sample in samples]
    working = [stack for stack in stacks if "Inlined.heavy(long)" in stack]
    assert sum({"Interpreter", "call_stub", "JavaMain"} <= set(stack) for stack in working) > 0.98 * len(working)
    assert sum(sample.get("unnamed") == "not-in-jit-names" for sample in samples) <= 0.002 * len(samples)
    assert "[.] Inlined.middle(long) (inlined)" in sonde("report", "--stdio").stdout
    assert "imul" in sonde("annotate", "--stdio", "Inlined.heavy(long)").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the agent makes unwind tables for x86-64")
@pytest.mark.parametrize("compiler", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"])
@pytest.mark.parametrize("frames", ["-XX:-PreserveFramePointer", "-XX:+PreserveFramePointer"])
def test_stacks_are_whole_through_stubs_and_the_interpreter(sonde, java, compiler, frames):
    sonde("record", *BY_HAND, "--call-graph", "dwarf,4096", "--", *java, compiler, frames,
          "-XX:-Inline", "-XX:CompileCommand=exclude,Chain::c", f"-agentpath:{AGENT}=dir=.", "Chain", 300000)
    samples = records_of(sonde, "sample")
    stacks = [" ".join(frame["symbol"].partition("(")[0].removeprefix("Chain.") for frame in sample["stack"])
              for sample in samples]
    leaf = r"((itable stub|InlineCacheBuffer|Chain\$.\.take) )?e "
    whole = re.compile(leaf + "d Interpreter (b|Interpreter) (a|Interpreter) (main|Interpreter) call_stub ")
    deep = Counter(stack for stack in stacks if re.match(r"itable stub|Chain\$.\.take|e ", stack))
    assert sum(count for stack, count in deep.items() if whole.match(stack)) > 0.985 * deep.total() > 100, deep
    assert sum(sample.get("unnamed") == "not-in-jit-names" for sample in samples) <= 0.002 * len(samples)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the agent makes unwind tables for x86-64")
def test_stacks_are_whole_in_an_intrinsic_that_pushes(sonde, java):
    sonde("record", *BY_HAND, "--call-graph", "dwarf,4096", "--", *java, "-XX:-TieredCompilation",
          "-XX:-PreserveFramePointer", "-XX:CompileCommand=dontinline,Compares::compare", f"-agentpath:{AGENT}=dir=.",
          "Compares")
    whole = Counter("call_stub" in [frame["symbol"] for frame in sample["stack"]]
                    for sample in records_of(sonde, "sample") if sample["symbol"].startswith("Compares.compare("))
    assert whole[True] > 0.98 * whole.total() > 30, whole


def test_code_that_takes_the_place_of_unloaded_code(sonde, java):
    output = sonde("record", *BY_HAND, "-o", "perf.data", "--", *java, "-Xmx16m", "-XX:TieredStopAtLevel=1",
                   "-XX:SweeperThreshold=0.001", f"-agentpath:{AGENT}=dir=.", "Reloads").stdout
    times, names = zip(*map(str.split, output.splitlines()))
    times = [int(time) for time in times]
    samples = records_of(sonde, "sample")
    names_at = defaultdict(set)
    for sample in samples:
        if sample["symbol"].startswith("Reloads$"):
            assert sample["symbol"].startswith(names[bisect.bisect(times, sample["time"]) - 1])
            names_at[int(sample["ip"], 16) // 64].add(sample["symbol"])
    assert max(map(len, names_at.values())) > 1
    assert sum(sample.get("unnamed") == "not-in-jit-names" for sample in samples) <= 0.002 * len(samples)


def test_attaching_names_the_code_that_is_there(sonde, run, java, tmp_path):
    def load(option):
        answer = run("jcmd", "-J-XX:TieredStopAtLevel=1", jvm.pid, "JVMTI.agent_load", AGENT, f'"{option}"').stdout
        assert "return code: 0" in answer

    def compiled():
        return {record["name"] for record in records_of(sonde, "jit_load", "-i", dump)}

    with run.start(*java, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "Inlined", 400, "wait", 60000,
                   stdin=subprocess.PIPE) as jvm:
        dump = tmp_path / f"jit-{jvm.pid}.dump"
        assert jvm.stdout.readline() == "waiting\n"
        load(f"dir={tmp_path}")
        assert compiled() >= {"Inlined.outer(long, String[])", "Interpreter", "call_stub"}
        dump.unlink()
        load(f"dir={tmp_path}")
        assert compiled() >= {"Inlined.outer(long, String[])", "Interpreter", "call_stub"}
        print(file=jvm.stdin, flush=True)
        waiter = f"until [ $(cut -d' ' -f14 /proc/{jvm.pid}/stat) -gt $(($1 + 50)) ]; do sleep 0.1; done"
        sonde("record", *BY_HAND, "-g", "-p", jvm.pid, "--", "sh", "-c",
              f"set -- $(cut -d' ' -f14 /proc/{jvm.pid}/stat); {waiter}")
        load("stop")
        assert records_of(sonde, "jit_close", "-i", dump) and jvm.poll() is None
    assert_inlined_stacks(records_of(sonde, "sample"))


@pytest.mark.parametrize("options, limit, complaint", [
    (["=dir=/no/such/directory"], "unlimited",
     "cannot make a jitdump in /no/such/directory: No such file or directory"),
    (["=verbose"], "unlimited", "unknown option verbose"),
    (["=dir=."], "40000", r"cannot write .*\.dump: File too large"),
    (["=dir=.", "=dir=."], "unlimited", None),
    (["=stop"], "unlimited", None),
])
def test_the_jvm_runs_whatever_befalls_the_agent(run, java, tmp_path, options, limit, complaint):
    agents = [f"-agentpath:{AGENT}{option}" for option in options]
    result = run("prlimit", f"--fsize={limit}", *java, *agents, "Inlined")
    assert result.stdout == "done\n"
    assert re.fullmatch(f"sonde: Java methods will lack names: {complaint}.*\n" if complaint else "", result.stderr)
    assert len(list(tmp_path.rglob("*.dump"))) == ("=dir=." in options)
