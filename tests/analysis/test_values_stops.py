"""Threads are stopped at calls so that their memory can be read. That must be exact, and must do no harm."""
import os
import platform
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers.value_reports import counts_of, strings_of, values, watching, without_libraries

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")


@pytest.fixture(scope="module")
def hostile(compile):
    return compile("arguments/hostile.c", "-O2 -g -pthread")


def spoiled(sonde, *arguments):
    return values(sonde, *without_libraries(sonde), *watching("spoil"), *arguments)


@pytest.mark.parametrize("mode", [[], ["--every-call"]], ids=["windows", "every-call"])
def test_a_buffer_never_shows_its_later_contents(unprivileged, hostile, mode):
    result = spoiled(unprivileged.sonde, *mode, "--returns", "--", unprivileged.adopt(hostile), 200, 3, "fork")
    spoil = result.function("spoil")
    assert spoil["samples"] and strings_of(spoil["parameters"][0]) == {"good": spoil["samples"]}
    assert strings_of(spoil["result"]) == {"Xood": spoil["duration"]["count"]}
    assert "ended with status" not in result.stderr
    if mode:
        assert spoil["samples"] == spoil["duration"]["count"] == sum(map(int, re.findall(r"(?m)^\d+$", result.stderr)))


def states_of(pid):
    return [re.search(r"State:\t(.).*TracerPid:\t(\d+)", path.read_text(), re.S).groups()
            for path in Path(f"/proc/{pid}/task").glob("*/status")]


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def end_while_stopping(sonde, target, ending):
    with sonde.start("values", *without_libraries(sonde), "--every-call", *watching("spoil"), "-p", target.pid) as run:
        wait_until(lambda: any(state == "t" for state, _ in states_of(target.pid)))
        run.send_signal(ending)
        run.wait(30)
    wait_until(lambda: all(state in "RS" and tracer == "0" for state, tracer in states_of(target.pid)))


@pytest.mark.parametrize("ending, rounds", [(signal.SIGKILL, 4), (signal.SIGINT, 2),
                                            pytest.param(signal.SIGKILL, 100, marks=pytest.mark.long),
                                            pytest.param(signal.SIGINT, 100, marks=pytest.mark.long)])
def test_the_target_runs_on_however_sonde_ends(sonde, hostile, ending, rounds):
    with subprocess.Popen([hostile, "600000", "2"]) as target:
        try:
            for _ in range(rounds):
                end_while_stopping(sonde, target, ending)
            time.sleep(0.1)
            assert sorted(states_of(target.pid)) == [("R", "0"), ("R", "0"), ("S", "0")]
        finally:
            target.kill()


def test_a_stop_by_the_user_lasts(sonde, hostile):
    with subprocess.Popen([hostile, "600000", "2"]) as target:
        try:
            with sonde.start("values", *without_libraries(sonde), "--every-call", *watching("spoil"), "-p",
                             target.pid) as run:
                wait_until(lambda: any(state == "t" for state, _ in states_of(target.pid)))
                target.send_signal(signal.SIGSTOP)
                os.waitpid(target.pid, os.WUNTRACED)
                run.send_signal(signal.SIGINT)
                run.wait(30)
            wait_until(lambda: states_of(target.pid) == [("T", "0")] * 3)
        finally:
            target.kill()


def test_a_child_can_still_be_debugged(sonde, hostile):
    result = spoiled(sonde, "--", hostile, 0, 1, "traced")
    # Where stops are slow, a window closes before the last call.
    assert set(strings_of(result.parameter("spoil", "text"))) == {"good"} and "ended with status" not in result.stderr


def test_a_child_can_still_gain_privileges(unprivileged, hostile):
    if os.geteuid() or os.statvfs(unprivileged.directory).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, to make a program that changes its group")
    program = unprivileged.adopt("/usr/bin/id")
    os.chown(program, -1, 12345)
    program.chmod(0o2755)
    assert "egid=12345" in spoiled(unprivileged.sonde, "--", unprivileged.adopt(hostile), 0, 1, program).stderr


def test_a_program_that_checks_for_leaks_is_left_untraced(sonde, compile):
    result = spoiled(sonde, "--", compile("arguments/hostile.c", "-O2 -g -pthread -fsanitize=leak"), 0, 1)
    assert result.parameter("spoil", "text")["strings_unavailable"] == {"not-stopped": 16}
    assert "checks for leaks" in result.stderr and "LeakSanitizer" not in result.stderr


def test_paths_and_results_agree_with_strace(unprivileged):
    files = [unprivileged.directory / f"file {size}" for size in (0, 5, 300000)]
    for path in files:
        path.write_bytes(b"x" * int(path.name.split()[1]))
    command = ["sh", "-c", 'cat "$@" missing | wc -l', "sh", *files]
    log = unprivileged.directory / "log"
    subprocess.run(["strace", "-f", "-s", "0", "-e", "trace=openat,read", "-P", "missing",
                    *(word for path in files for word in ("-P", path)), "-o", log, *command],
                   cwd=unprivileged.directory, capture_output=True, check=True)
    paths = re.findall(r'openat\(AT_FDCWD, "([^"]*)"', log.read_text())
    sizes = re.findall(r"read\(3, .* = (\d+)", log.read_text())
    result = values(unprivileged.sonde, "--every-call", "--returns", *watching("open", "read"), "--comms", "cat", "--",
                    *command, env={"LC_ALL": "C"})
    assert len(paths) == 4 and strings_of(result.function("open")["parameters"][0]) == Counter(paths)
    assert len(sizes) > 4 and counts_of(result.function("read")["result"]) == Counter(sizes)


@pytest.fixture(scope="module")
def timed(compile):
    return compile("arguments/timed.c", "-O2 -g")


def test_durations_leave_out_the_stops(sonde, timed):
    result = values(sonde, *without_libraries(sonde), *watching("serve"), "--show", "r->path", "--every-call",
                    "--returns", "--", timed)
    duration, own = result.function("serve")["duration"], int(re.search(r"median (\d+)", result.stderr)[1])
    assert duration["count"] == 200 and duration["median"] == pytest.approx(own, rel=0.05)


def test_a_string_sets_the_slow_calls_apart(sonde, timed):
    result = values(sonde, *without_libraries(sonde), *watching("serve"), "--show", "r->path", "--every-call",
                    "--slower", "2ms", "--", timed)
    assert ("r->path", "/slow", 20) in [(contrast["name"], contrast.get("value"), contrast["slow"])
                                        for contrast in result.function("serve")["commoner"]]


def test_an_expression_can_be_the_weight(sonde, timed):
    folded = sonde("export", *without_libraries(sonde), *watching("serve"), "--every-call", "--weight", "r->len",
                   "--format", "folded", "-o", "stacks", "--", timed)
    lines = (sonde.directory / "stacks").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == sum(range(200)), folded.stderr
