"""Runtimes name their code with no flag from the user, and nothing is left behind. HotSpot and Node.js are real."""
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from helpers import support
from helpers.runtimes import RECORD, as_root, assert_tidy, check_ratio, in_container
from helpers.support import records_of

pytestmark = pytest.mark.costly

RATIO_JS = support.PROGRAMS / "ratio.js"
BRIEF_JS = "function brief() { let n = 0; while (n < 3e7) n++; console.log(process.pid) } brief()"
READ_ONLY_TMP = "mount --rbind /tmp /tmp; mount --bind . .; mount -o remount,bind,ro /tmp"
AGENT = "--jit=agent"
ROOTLESS = ["setpriv", f"--reuid={support.NOBODY}", f"--regid={support.NOBODY}", "--clear-groups"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("classes")
    javac = support.Runner(["javac"], directory, directory)
    javac("-J-XX:TieredStopAtLevel=1", "-d", directory, support.PROGRAMS / "Ratio.java")
    return directory


def java(classes, *flags):
    """It waits for its compiler, so load changes no result."""
    return "java", "-Xbatch", "-XX:+UseSerialGC", *flags, "-cp", classes, "Ratio"


def names(sonde):
    return " ".join(sample["symbol"] for sample in records_of(sonde, "sample"))


def environment(sonde, *flags, command=(), **settings):
    output = sonde("record", *flags, "--", "env", "-0", *command, env=settings).stdout
    return dict(setting.split("=", 1) for setting in output.split("\0") if setting)


def test_node_behind_a_script(sonde):
    result = sonde(*RECORD, "sh", "-c", f"node -e 1 && node {RATIO_JS}")
    assert "sonde: runtimes seen: Node.js (2 processes)\n" in result.stderr and "warning" not in result.stderr
    assert_tidy(sonde, check_ratio(sonde, "Module._compile", "ratio.js"))
    assert "heavy" in sonde("annotate", "heavy").stdout


@pytest.mark.parametrize("flags", [(), (AGENT,)], ids=["read", "agent"])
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
@pytest.mark.once
def test_two_runtimes_at_once_in_containers(sonde, classes):
    both = " & ".join(shlex.join(map(str, in_container(*command))) for command in (java(classes), ("node", RATIO_JS)))
    result = sonde(*RECORD, "sh", "-c", f"{both}; wait")
    assert sorted(result.stdout.split()) == ["1", "warm"] and "warning" not in result.stderr
    assert "HotSpot" in result.stderr and "Node.js" in result.stderr
    check_ratio(sonde, "turn", "Ratio.java", flags=("--symbols", "Ratio.heavy(long),Ratio.light(long)"))
    check_ratio(sonde, "Module._compile", "ratio.js", flags=("--comms", "node"))


@as_root
@pytest.mark.once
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


def test_the_users_settings_are_kept(sonde):
    given = {"NODE_OPTIONS": "--stack-trace-limit=3", "JAVA_TOOL_OPTIONS": "-XX:-PreserveFramePointer",
             "JDK_JAVA_OPTIONS": "-XX:-EnableDynamicAgentLoading",
             "COMPlus_PerfMapEnabled": "3", "ENABLE_JITPROFILING": "0", "ERL_FLAGS": "+JPperf map"}
    found = environment(sonde, **given)
    assert found["NODE_OPTIONS"].endswith(" " + given.pop("NODE_OPTIONS"))
    assert given.items() <= found.items()
    assert "DOTNET_PerfMapEnabled" not in found and not any(name.startswith("ERL_OTP") for name in found)


def test_python_and_java_get_no_switch(sonde):
    added = environment(sonde).keys() - support.environment(sonde.home)
    assert [name for name in added if "PYTHON" in name or "JAVA" in name] == []


def test_off_changes_nothing(sonde):
    assert environment(sonde, "--jit=off") == support.environment(sonde.home)
    result = sonde("report", "--jit=off", "--", "node", "-p", "process.env.NODE_OPTIONS")
    assert result.stdout.startswith("undefined\n") and "runtimes seen" not in result.stderr
    assert "auto, agent or off" in sonde("record", "--jit=on", "true", status=2).stderr


def test_an_erlang_without_a_jit_gets_no_flag(sonde, tmp_path):
    for name, text in (("bin/erl", ""), ("erts-13.1/bin/beam.smp", "x" * 65530 + "JIT is not supported here")):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    assert "ERL_OTP27_FLAGS" not in environment(sonde, PATH=path)
    (tmp_path / "erts-13.1/bin/beam.smp").write_text("beamasm")
    assert environment(sonde, PATH=path)["ERL_OTP27_FLAGS"] == "+JPperf true"
    assert "ERL_OTP27_FLAGS" not in environment(sonde, PATH=path, ERL_FLAGS="-emu_flavor emu")


@pytest.mark.parametrize("how", ["argument", "variable", "script"])
def test_files_that_the_user_asked_for_stay(sonde, how):
    (sonde.directory / "home/run").write_text(f"node --perf-prof -e '{BRIEF_JS}; setTimeout(brief, 300)'")
    command = {"argument": ["node", "--perf-prof", "-e", BRIEF_JS], "variable": ["node", "-e", BRIEF_JS],
               "script": ["sh", "home/run"]}[how]
    pid = sonde("record", *command, env={"NODE_OPTIONS": "--perf-prof" * (how == "variable")}).stdout.split()[0]
    assert (sonde.directory / f"jit-{pid}.dump").stat().st_size > 0
    assert not Path(f"/tmp/perf-{pid}.map").exists()


def test_the_dump_of_another_jit_stays(sonde, compile):
    script = "child_process.execFileSync(process.argv[1], ['plain'], {stdio: 'inherit'})"
    pid = int(sonde("record", "node", "-e", script, compile("tiny_jit.c")).stdout)
    assert_tidy(sonde, [], f"jit-{pid}.dump")


def test_a_killed_node_has_its_names_from_the_map(sonde):
    sonde("record", "node", "-e", f"{BRIEF_JS}; process.kill(process.pid, 9)", status=-9)
    assert "brief" in names(sonde)
    assert_tidy(sonde, [])


def test_the_command_does_not_meet_the_files_of_v8(sonde):
    """A worker starts its log in what is the working directory by then."""
    script = """process.chdir("home");
        new worker_threads.Worker("", {eval: true}).on("exit", function look() {
            const found = [".", ".."].flatMap(directory => fs.readdirSync(directory));
            if (found.some(name => /^(isolate|jit)-/.test(name))) setTimeout(look, 20);
        })"""
    # In Node 18 a worker truncates the map under the main thread, which leaves a damaged line.
    warnings = [line for line in sonde("record", "node", "-e", script).stderr.splitlines() if "warning" in line]
    assert all("START SIZE NAME" in line for line in warnings), warnings
    assert_tidy(sonde, [])


def test_ctrl_c_leaves_no_files(sonde):
    script = f"{BRIEF_JS}; setInterval(() => 0, 1000)"
    with sonde.start("record", "sh", "-c", f"node -e '{script}'; true") as recorder:
        recorder.stdout.readline()
        os.killpg(recorder.pid, signal.SIGINT)
        recorder.communicate()
    assert "brief" in names(sonde)
    assert_tidy(sonde, [])


@pytest.mark.once
def test_a_daemon_leaves_no_files_and_can_be_recorded_again(sonde):
    script = f"{BRIEF_JS}; setInterval(brief, 20); setTimeout(process.exit, 60000)"
    result = sonde("record", "sh", "-c",
                   f"setsid node -e '{script}' >home/out 2>&1 & until test -s home/out; do sleep 0.05; done; echo $!")
    try:
        assert "Node.js runs on after the command" in result.stderr and "brief" in names(sonde)
        assert_tidy(sonde, [])
        sonde("record", "-p", int(result.stdout), "--", "sleep", "0.3")
        assert "brief" in names(sonde)
    finally:
        os.kill(int(result.stdout), signal.SIGKILL)


def test_node_that_a_script_takes_to_a_read_only_directory_is_explained(sonde):
    command = "record", "env", "-C", "/proc", "node", "-e", BRIEF_JS
    assert "record with NODE_OPTIONS=--perf-basic-prof-only-functions" in sonde(*command).stderr
    cured = sonde(*command, env={"NODE_OPTIONS": "--perf-basic-prof-only-functions"})
    Path(f"/tmp/perf-{int(cured.stdout)}.map").unlink()
    assert "warning" not in cured.stderr and "brief" in names(sonde)


@as_root
def test_node_that_a_script_gives_a_read_only_tmp_is_explained(sonde):
    command = "record", "unshare", "--mount", "sh", "-c", f'{READ_ONLY_TMP}; "$@"; true', "sh", "node", "-e", BRIEF_JS
    assert "record with NODE_OPTIONS=--no-perf-basic-prof" in sonde(*command).stderr
    cured = sonde(*command, env={"NODE_OPTIONS": "--no-perf-basic-prof"})
    assert "warning" not in cured.stderr and "brief" in names(sonde)


def test_a_dropped_environment_is_explained(sonde):
    result = sonde("record", "env", "-u", "NODE_OPTIONS", "node", "-e", f"{BRIEF_JS}; setTimeout(brief, 300)")
    assert "Node.js gave no names" in result.stderr and "--perf-prof" in result.stderr


def test_node_in_a_read_only_directory_keeps_its_output(unprivileged):
    result = unprivileged.sonde("record", "-o", unprivileged.directory / "perf.data", "node", "-e", BRIEF_JS, cwd="/")
    assert not Path(f"/tmp/perf-{int(result.stdout)}.map").exists()
    assert "brief" in names(unprivileged.sonde)


@as_root
def test_node_starts_with_a_read_only_tmp(sonde):
    script = f'{READ_ONLY_TMP}; exec "$@"'
    sonde.under("unshare", "--mount", "sh", "-ec", script, "sh")("record", "node", "-e", BRIEF_JS)
    assert "brief" in names(sonde)
