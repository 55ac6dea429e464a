"""
sonde beside JFR, in the same run of a real program. JFR samples a thread only while it runs Java code, and drops what
it cannot walk, such as stubs and the edges of frames. So sonde's samples in methods are set against its own.
"""
import json
import math
import shutil
import zipfile
from collections import Counter

import pytest

from helpers import managed, support
from helpers.hotspot import DEBIAN, tool, write_maven_project

pytestmark = pytest.mark.long
JFR = ("-XX:StartFlightRecording:filename=peer.jfr,settings=none,+jdk.ExecutionSample#enabled=true,"
       "+jdk.ExecutionSample#period=2ms", "-XX:FlightRecorderOptions:stackdepth=2048")


def visible(names):
    """JFR leaves out the frames of hidden classes."""
    return [name for name in names if "$$Lambda" not in name and ".LambdaForm$" not in name and "$Holder." not in name]


def peer_stacks(sonde, build):
    output = support.Runner([tool(build, "jfr")], sonde.directory, sonde.home)(
        "print", "--json", "--stack-depth", 2048, "--events", "jdk.ExecutionSample", "peer.jfr", timeout=600).stdout
    events = sorted((event["values"] for event in json.loads(output)["recording"]["events"]),
                    key=lambda values: values["startTime"])
    return [visible(f"{frame['method']['type']['name'].replace('/', '.')}.{frame['method']['name']}"
                    for frame in event["stackTrace"]["frames"])
            for event in events if event["sampledThread"]["javaName"] == "main"]


def assert_agreement(sonde, build, package):
    def is_own(stack):
        return any(name.startswith(package) for name in stack)

    def names(sample):
        return visible(frame["symbol"].split("(")[0] for frame in managed.managed_frames(sample))

    samples = managed.samples_of(sonde)
    [(tid, _)] = Counter(sample["tid"] for sample in samples if is_own(names(sample))).most_common(1)
    samples = managed.between_first_and_last([sample for sample in samples if sample["tid"] == tid],
                                             lambda sample: is_own(names(sample)))
    assert sum(sample.get("stack_end") == "managed-unverified" for sample in samples) <= 0.02 * len(samples)
    ours = [names(sample) for sample in samples if "language" in sample["stack"][0] and "(" in sample["symbol"]]
    theirs = peer_stacks(sonde, build)
    theirs = theirs[next(index for index, stack in enumerate(theirs) if is_own(stack)):]
    assert min(len(ours), len(theirs)) > 200

    def assert_close(what, holds, bias):
        our_share, their_share = (sum(map(holds, stacks)) / len(stacks) for stacks in (ours, theirs))
        mean = (our_share + their_share) / 2
        error = math.sqrt(mean * (1 - mean) * (1 / len(ours) + 1 / len(theirs)))
        print(f"{what}: {our_share:.1%} of {len(ours)}, JFR {their_share:.1%} of {len(theirs)}")
        assert abs(our_share - their_share) <= 4 * error + bias, what

    assert_close("own frames", is_own, 0.01)
    for stacks in (ours, theirs):
        for name, _ in Counter(stack[0] for stack in stacks if stack).most_common(20):
            assert_close(f"self {name}", lambda stack: stack[:1] == [name], 0.01)
        # JFR goes by the clock, so a phase in which compiler threads take the CPUs weighs more there.
        for name, _ in Counter(name for stack in stacks for name in set(stack)).most_common(20):
            assert_close(f"total {name}", lambda stack: name in stack, 0.05)


@pytest.mark.statistical
def test_javac_agrees_with_jfr(sonde, tmp_path):
    with zipfile.ZipFile(tool(21).resolve().parent.parent / "lib/src.zip") as sources:
        files = [name for name in sources.namelist() if name.startswith("java.base/java/util/concurrent/")
                 and name.endswith(".java")]
        sources.extractall(tmp_path, files)
    sonde("record", "-g", "-F", managed.RATE, "--", tool(21, "javac"), *(f"-J{flag}" for flag in JFR), "-nowarn",
          "--patch-module", "java.base=java.base", "-d", "out", *files, timeout=600)
    assert_agreement(sonde, 21, "com.sun.tools.javac.")


@pytest.mark.statistical
def test_maven_agrees_with_jfr(sonde, tmp_path):
    if not shutil.which("mvn"):
        pytest.skip("needs mvn: run scripts/install-runtimes")
    write_maven_project(tmp_path, 600)
    sonde("record", "-g", "-F", managed.RATE, "--", "mvn", "--offline", "--quiet",
          f"-Dmaven.repo.local={tmp_path}/repository", "validate", env={"MAVEN_OPTS": " ".join(JFR)}, timeout=600)
    assert_agreement(sonde, DEBIAN, ("org.apache.maven.", "org.codehaus.plexus."))
