"""The generated code that walks saw serves every command as a jitdump would. No runtime here writes one."""
import json
import os
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from helpers import managed, support
from helpers.value_reports import every_call, share_of, values, watching

pytestmark = pytest.mark.once
WATCHED = "Watched.watched(long, long, long, long, long, long)"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    support.Runner(["javac"], directory, directory)("-J-XX:TieredStopAtLevel=1", "-d", directory,
                                                    support.PROGRAMS / "Watched.java")
    return ["java", "-Xbatch", "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
            "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Watched::watched", "-cp", directory, "Watched"]


@pytest.fixture(scope="module")
def jvm(java, tmp_path_factory):
    """It is stopped between the tests."""
    directory = tmp_path_factory.mktemp("jvm")
    with managed.running(support.Runner(java, directory, directory)) as process:
        process.send_signal(signal.SIGSTOP)
        yield process


@pytest.fixture
def pid(jvm):
    jvm.send_signal(signal.SIGCONT)
    yield jvm.pid
    jvm.send_signal(signal.SIGSTOP)


def hottest(samples):
    return Counter(sample["symbol"] for sample in samples).most_common(1)[0]


def test_annotate_inject_and_archives_after_attaching(sonde, pid, tmp_path_factory):
    name, count = hottest(managed.attach(sonde, pid, 0.4, flags=("-e", "cpu-clock:u")))
    assert name == WATCHED
    listing = sonde("annotate", "Watched.watched").stdout
    assert "Watched.java:5" in listing and re.search(r"\b(imul|mul|madd)\b", listing)

    assert "warning" not in sonde("inject", "--jit", "-o", "jitted.data").stderr
    by_perf = support.perf_in(sonde.directory)("script", "-i", "jitted.data", "-F", "ip,sym,srcline").stdout
    assert by_perf.count("Watched.watched") >= count and "Watched.java:5" in by_perf

    sonde("archive", "-o", "packed")
    elsewhere = support.sonde_in(tmp_path_factory.mktemp("elsewhere"))
    shutil.move(sonde.directory / "packed", elsewhere.directory)
    assert elsewhere("annotate", "-i", "packed", "Watched.watched").stdout.splitlines()[1:] == listing.splitlines()[1:]


def test_a_killed_recorder_and_each_segment_have_the_code(sonde, pid):
    with sonde.start("record", "-e", "cpu-clock:u", "--switch-output=signal", "-p", pid) as recorder:
        support.wait_until((sonde.directory / "perf.data").exists)
        time.sleep(0.3)
        recorder.send_signal(signal.SIGUSR2)
        [first] = support.wait_until(lambda: list(sonde.directory.glob("perf.data.2*")))
        support.wait_until(lambda: sonde("script", "-F", "ip,sym", status=None).stdout.count("Watched.watched") > 50)
        recorder.kill()
        recorder.wait()
    for name in first, "perf.data":
        assert hottest(managed.samples_of(sonde, "-i", name))[0] == WATCHED


@pytest.mark.parametrize("target", ["launched", "attached"])
def test_the_arguments_of_a_compiled_method(sonde, java, target, request):
    where = ["--", *java, 400] if target == "launched" else ["-p", request.getfixturevalue("pid"), "--duration", "0.4"]
    [function] = values(sonde, *watching("Watched.watched"), *where).json["functions"]
    assert function["symbol"] == "Watched.watched" and function["samples"] > 50
    assert [share_of(parameter, "0x4d") for parameter in function["parameters"]] == [100] * 6


def test_a_running_node(sonde):
    node = managed.program_in(sonde, "node")
    with managed.running(node, "--no-turbo-inlining", support.PROGRAMS / "watched.js") as process:
        [function] = values(sonde, *watching("watched"), "-p", process.pid, "--duration", "0.4").json["functions"]
        assert function["samples"] > 50 and function["implementation"].startswith("JS:*watched ")
        name, count = hottest(managed.attach(sonde, process.pid, 0.4, flags=("-e", "cpu-clock:u")))
    [row, *_] = json.loads(sonde("report", "--format", "json", "--sort", "sym,tier").stdout)["events"][0]["rows"]
    assert row["symbol"].startswith("JS:watched ") and row["tier"] == "optimized"
    assert "watched.js:5" in sonde("annotate", "watched").stdout
    sonde("inject", "--jit", "-o", "jitted.data")
    by_perf = support.perf_in(sonde.directory)("script", "-i", "jitted.data", "-F", "ip,sym").stdout
    assert name.startswith("JS:*watched ") and by_perf.count(name) >= count


def test_every_call_of_a_native_function_counts_in_a_process_with_a_runtime(sonde):
    script = "import os\nfor _ in range(3000): os.getpgrp(), sum(range(1000))"
    assert every_call(sonde, ["getpgrp"], "/usr/bin/python3", "-c", script).function("getpgrp")["samples"] == 3000


@pytest.mark.long
@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="contention takes two CPUs")
def test_sharing_in_a_running_node(sonde):
    with managed.running(managed.program_in(sonde, "node"), support.PROGRAMS / "neighbours.js") as process:
        answer = sonde("sharing", "--source", "decoded", "--format", "json", "-p", process.pid, "--duration", 1).stdout
    line = json.loads(answer)["lines"][0]
    assert line["verdict"] == "false-sharing"
    writers = {(access["offset"] % 8, access["size"], access.get("inlined", access["symbol"]).split()[0].strip("JS:*"))
               for access in line["accesses"] if access["write"]}
    assert writers == {(0, 4, "push"), (4, 4, "pop")}
