"""Runtimes name their code with no flag from the user, and nothing is left behind. HotSpot and Node.js are real."""
import re
import shlex
import shutil
from pathlib import Path

import pytest

from helpers import support
from helpers.runtimes import RECORD, as_root, assert_tidy, check_ratio, in_container
from helpers.support import records_of

pytestmark = pytest.mark.costly

RATIO_JS = support.PROGRAMS / "ratio.js"
BRIEF_JS = "function brief() { let n = 0; while (n < 3e7) n++; console.log(process.pid) } brief()"
AGENT = "--jit=agent"
ROOTLESS = ["setpriv", f"--reuid={support.NOBODY}", f"--regid={support.NOBODY}", "--clear-groups"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    javac = support.Runner(["javac"], directory, directory)
    javac("-J-XX:TieredStopAtLevel=1", "-d", directory, support.PROGRAMS / "Ratio.java")
    return directory


def java(classes, *flags):
    """It waits for its compiler, so load changes no result. From JDK 21 on, it would warn of a late agent."""
    return "java", "-Xbatch", "-XX:+UseSerialGC", "-XX:+EnableDynamicAgentLoading", *flags, "-cp", classes, "Ratio"


def names(sonde):
    return " ".join(sample["symbol"] for sample in records_of(sonde, "sample"))


@pytest.mark.long
def test_node_behind_a_script(sonde):
    result = sonde(*RECORD, "sh", "-c", f"node -e 1 && node {RATIO_JS}")
    assert re.search(r"^sonde: runtimes seen: Node.js [\d.]+ \(2 processes\)$", result.stderr, re.MULTILINE)
    assert "warning" not in result.stderr
    assert_tidy(sonde, check_ratio(sonde, "Module._compile", "ratio.js"))
    assert "heavy" in sonde("annotate", "heavy").stdout


@pytest.mark.parametrize("flags", [pytest.param((), marks=pytest.mark.long), (AGENT,)], ids=["read", "agent"])
def test_hotspot_behind_a_script(sonde, classes, flags):
    result = sonde(*RECORD, *flags, "sh", "-c", '"$@"; true', "sh", *java(classes))
    assert re.search(r"^sonde: runtimes seen: HotSpot [\d.]+$", result.stderr, re.MULTILINE)
    assert result.stdout == "warm\n" and "warning" not in result.stderr
    paths = check_ratio(sonde, "turn", "Ratio.java")
    assert any(path.suffix == ".dump" for path in paths) == bool(flags)
    assert_tidy(sonde, paths)
    samples = records_of(sonde, "sample")
    assert not any([frame["symbol"] for frame in sample["stack"]].count("Ratio.turn(long)") > 1 for sample in samples)
    assert "warning" not in sonde("inject", "--jit", "-o", "home/jitted.data").stderr


@as_root
@pytest.mark.long
def test_two_runtimes_at_once_in_containers(sonde, classes):
    both = " & ".join(shlex.join(map(str, in_container(*command))) for command in (java(classes), ("node", RATIO_JS)))
    result = sonde(*RECORD, "sh", "-c", f"{both}; wait")
    assert sorted(result.stdout.split()) == ["1", "warm"] and "warning" not in result.stderr
    assert "HotSpot" in result.stderr and "Node.js" in result.stderr
    check_ratio(sonde, "turn", "Ratio.java", flags=("--symbols", "Ratio.heavy(long),Ratio.light(long)"))
    check_ratio(sonde, "Module._compile", "ratio.js", flags=("--comms", "node"))


@as_root
@pytest.mark.long
def test_a_jvm_of_another_user_who_cannot_reach_the_agent(classes, unprivileged, tmp_path):
    """It also shows that an installed sonde finds its agent."""
    support.Runner(["meson"], tmp_path, tmp_path)("install", "--no-rebuild", "-C", support.BUILD, "--destdir", tmp_path)
    [program] = tmp_path.glob("**/bin/sonde")
    (tmp_path / "work").mkdir()
    tmp_path.chmod(0o700)
    sonde = support.Runner([program], tmp_path / "work", tmp_path / "work/home")
    unprivileged.adopt(classes / "Ratio.class")
    result = sonde(*RECORD, AGENT, "env", "-C", "/", *ROOTLESS, *java(unprivileged.directory))
    assert result.stdout == "warm\n" and "warning" not in result.stderr
    paths = check_ratio(sonde, "turn", "Ratio.java")
    assert any(path.suffix == ".dump" for path in paths)
    assert_tidy(sonde, paths)


@pytest.mark.once
def test_a_running_jvm_is_attached_to_and_left_as_it_was(sonde, classes):
    with support.Runner([], sonde.directory, sonde.home).start(*java(classes), "for-ever") as jvm:
        assert jvm.stdout.readline() == "warm\n"
        for _ in range(2):
            result = sonde(*RECORD, AGENT, "-p", jvm.pid, "--", "sleep", "0.3")
            assert "sonde: runtimes seen: HotSpot " in result.stderr
            samples = [sample for sample in records_of(sonde, "sample") if sample["comm"] == "java"]
            assert sum(sample["symbol"].startswith("Ratio.") and sample["dso"].endswith(".dump")
                       for sample in samples) > 0.8 * len(samples)
            assert not Path(f"/tmp/jit-{jvm.pid}.dump").exists()
            assert f"jit-{jvm.pid}.dump" not in Path(f"/proc/{jvm.pid}/maps").read_text()
        jvm.terminate()
        assert jvm.communicate() == ("", "")


@pytest.mark.once
def test_a_jvm_that_cannot_be_attached_to_runs_and_is_explained(sonde):
    result = sonde("record", AGENT, "java", "-XX:+DisableAttachMechanism", "--version")
    [warning] = [line for line in result.stderr.splitlines() if "warning" in line]
    assert "Runtime" in result.stdout and "DisableAttachMechanism" in warning
    cured = sonde("record", AGENT, "java", "-XX:+DisableAttachMechanism", warning.split()[-1] + "=dir=.", "--version")
    [dump] = sonde.directory.glob("jit-*.dump")
    assert "warning" not in cured.stderr and b"Interpreter" in dump.read_bytes()


@pytest.mark.once
def test_a_running_jvm_that_forbids_attaching_gets_no_signal(sonde, classes):
    command = java(classes, "-XX:+DisableAttachMechanism")
    with support.Runner([], sonde.directory, sonde.home).start(*command, "for-ever") as jvm:
        assert jvm.stdout.readline() == "warm\n"
        result = sonde("record", AGENT, "-p", jvm.pid, "--", "sleep", "0.1")
        jvm.terminate()
        assert jvm.communicate() == ("", "")
    assert "-agentpath:" in result.stderr


@pytest.mark.once
def test_much_time_in_the_interpreter_is_explained(sonde, classes):
    agent = f"-agentpath:{support.BUILD}/libsonde-jvmti.so=dir=."
    result = sonde("report", "--jit=off", "--", *java(classes, "-Xint", agent))
    assert "in `Interpreter`, which stands for all Java methods" in result.stderr


def test_a_sonde_without_its_agent_says_so(tmp_path):
    alone = support.Runner([shutil.copy(support.SONDE, tmp_path)], tmp_path, tmp_path / "home")
    assert "libsonde-jvmti.so is neither beside sonde" in alone("record", AGENT, "java", "-version").stderr
    assert "libsonde-jvmti.so" not in alone("record", "java", "-version").stderr


@pytest.mark.parametrize("how", ["argument", "variable"])
def test_files_that_the_user_asked_for_are_read_and_stay(sonde, how):
    flags = ["--perf-prof", "--interpreted-frames-native-stack"]
    result = sonde("record", "-g", "node", *flags * (how == "argument"), "-e", BRIEF_JS,
                   env={"NODE_OPTIONS": " ".join(flags * (how == "variable"))})
    dump = sonde.directory / f"jit-{int(result.stdout)}.dump"
    found = [[frame["dso"] for frame in sample["stack"] if "brief" in frame["symbol"]]
             for sample in records_of(sonde, "sample")]
    assert dump.exists() and [str(dump)] in found and max(map(len, found)) == 1


def test_a_killed_node_has_its_names(sonde):
    sonde("record", "node", "-e", f"{BRIEF_JS}; process.kill(process.pid, 9)", status=-9)
    assert "brief" in names(sonde)
    assert_tidy(sonde, [])
