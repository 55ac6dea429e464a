"""-p and --duration, with which an analysis command records processes that are already running."""
import contextlib
import signal

import pytest

from helpers import support
from helpers.profiles import self_samples

BRIEFLY = ("--event", "cpu-clock:u", "--duration", "0.3")


@pytest.fixture
def burn(sonde, compile):
    """Starts a process that is busy in the function of that name, and ends it after the test."""
    def start(name="burn"):
        program = compile("busy.c", f"-O2 -g -pthread -DBURN={name}")
        process = stack.enter_context(support.Runner([program], sonde.directory, sonde.home).start(120_000))
        assert process.stdout.readline().startswith("ready")
        return process

    with contextlib.ExitStack() as stack:
        yield start


@pytest.mark.parametrize("words, wanted", [
    ("report --stdio", "[.] burn"),
    ("annotate burn", "sink += i"),
    ("export --format folded -o -", ";burn "),
    ("script --format jsonl", '"symbol": "burn"'),
    ("values", "unused"),
    ("mem --source decoded", "sink"),
    ("sharing --source decoded", "decoded timer samples"),
])
def test_each_command_attaches_and_leaves_the_process_running(sonde, burn, words, wanted):
    target = burn()
    assert wanted in sonde(*words.split(), "-p", target.pid, *BRIEFLY).stdout
    assert target.poll() is None
    assert {sample["pid"] for sample in support.records_of(sonde, "sample")} == {target.pid}


def test_archive_and_inject_attach(sonde, burn):
    target = burn()
    sonde("inject", "--jit", "-o", "injected.data", "-p", target.pid, *BRIEFLY)
    sonde("archive", "-o", "packed.tar.zst", "-p", target.pid, *BRIEFLY)
    for path in "injected.data", "packed.tar.zst":
        assert self_samples(sonde("report", "-i", path, "--format", "json").stdout)["burn"]


def test_a_page_with_panels_records_once(sonde, burn):
    sonde("export", "--values", "-p", burn().pid, *BRIEFLY)
    assert 'id="data-values"' in (sonde.directory / "profile.html").read_text()
    assert [path.name for path in sonde.directory.glob("perf.data*")] == ["perf.data"]


@pytest.mark.parametrize("form", ["-p {},{}", "-p {} -p {}"])
def test_only_the_named_processes_are_recorded(sonde, burn, form):
    first, _, third = burn("first"), burn("second"), burn("third")
    report = sonde("report", "--format", "json", *form.format(first.pid, third.pid).split(), *BRIEFLY).stdout
    assert {"first", "second", "third"} & set(self_samples(report)) == {"first", "third"}


def test_the_report_comes_when_the_process_ends_or_at_ctrl_c(sonde, burn):
    for interrupts in False, True:
        target = burn()
        with sonde.start("report", "--format", "json", "--event", "cpu-clock:u", "-p", target.pid) as process:
            support.wait_until(lambda: any(path.stat().st_size > 20_000
                                           for path in sonde.directory.glob("*perf.data*")))
            process.send_signal(signal.SIGINT) if interrupts else target.kill()
            assert self_samples(sonde.finish(process).stdout)["burn"]
        assert not interrupts or target.poll() is None
        (sonde.directory / "perf.data").unlink()


def test_duration_bounds_a_command_too(sonde, compile):
    report = sonde("report", "--format", "json", *BRIEFLY, "--", compile("busy.c"), 600_000, timeout=60).stdout
    assert self_samples(report)["burn"]


@pytest.mark.parametrize("command", ["export", "archive"])
def test_a_bad_output_is_refused_before_recording(sonde, burn, command):
    target = burn()
    (sonde.directory / "app").write_bytes(b"#!/bin/sh\n")
    (sonde.directory / "app").chmod(0o755)
    assert "which is a program" in sonde(command, "-o", "app", "-p", target.pid, status=2, timeout=60).stderr
    assert not list(sonde.directory.glob("*perf.data*"))


@pytest.mark.parametrize("words, status, said", [
    (["report", "-p", "^sys_"], 2, "as a pattern for --parent, -p is an option of perf report that sonde does not"),
    (["report", "--parent", "^sys_"], 2, "--parent is an option of perf report that sonde does not support"),
    (["script", "-p", "nginx"], 2, "'nginx' is not a list of process ids"),
    (["report", "-p", ""], 2, "'' is not a list of process ids"),
    (["report", "-p", "2147483647"], 1, "no running process 2147483647"),
    (["report", "-p", "2147483647", "--duration", "soon"], 2, "bad time 'soon'"),
    (["annotate", "-p", "2147483647", "-i", "perf.data"], 2, "but a process to record is given too"),
    (["report", "--pid", "7", "--duration", "1"], 2, "add `-- COMMAND` or -p PID"),
    (["mem", "--ldlat", "30"], 2, "add `-- COMMAND` or -p PID"),
])
def test_mistakes_are_named_and_leave_the_earlier_recording(sonde, words, status, said):
    (sonde.directory / "perf.data").write_text("earlier")
    assert said in sonde(*words, status=status).stderr
    assert [path.read_text() for path in sonde.directory.glob("*perf.data*")] == ["earlier"]
