"""`sonde values --function` in children that end before a breakpoint could be set at leisure."""
import os
import platform
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from helpers import support
from helpers.value_reports import every_call, values, watching

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints are tried on x86-64")

CHILDREN, CALLS = 30, 5


@pytest.fixture
def children(compile):
    return compile("values_children.c")


def late_processes(result):
    said = re.search(r"in (\d+) of \d+ processes, the program ran before its breakpoints", result.stderr)
    return int(said[1]) if said else 0


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_forked_children_lose_no_call(sonde, children):
    result = values(sonde, *watching("work"), "--", children, "fork", CHILDREN, input="")
    assert result.counts("work", "tag") == {"1": CHILDREN * CALLS} and "warning" not in result.stderr


def test_the_forked_children_of_a_running_process_are_exact(sonde, children):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with support.Runner([children], sonde.directory, sonde.home).start("fork", CHILDREN, **pipes) as target:
        target.stderr.readline()
        with sonde.start("values", "--every-call", *watching("work"), "-p", target.pid) as process:
            wait_for((sonde.directory / "perf.data").exists)
            target.stdin.close()
            target.wait(30)
            process.wait(30)
    result = values(sonde)
    assert result.json["exact"] and result.counts("work", "tag") == {"1": CHILDREN * CALLS}


@pytest.mark.parametrize("how, others", [("exec", []), ("nested", ["malloc", "free", "getchar"]), ("traced", [])])
def test_most_children_are_caught_at_exec_and_the_rest_are_owned_up_to(sonde, children, how, others):
    """Four functions leave no breakpoint to spare, and a child that is still traced could not trace itself."""
    result = values(sonde, *watching("work", *others), "--", children, how, CHILDREN, input="")
    seen = result.counts("work", "tag")["2"]
    assert "status" not in result.stderr
    assert max(CHILDREN / 2, CHILDREN - late_processes(result)) * CALLS <= seen <= CHILDREN * CALLS


def shell_is_free(pid):
    """Whether the shell that sonde started is asleep, and no longer traced."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return any(re.search(r"Name:\tsh\n.*State:\tS.*TracerPid:\t0\n", Path(f"/proc/{child}/status").read_text(), re.S)
               for child in children)


def test_children_that_ran_while_sonde_stood_still_are_counted(sonde, children):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    script = f"read _; {children} exec 7 2>/dev/null; echo >ended"
    with sonde.start("values", *watching("work"), "--", "sh", "-c", script, **pipes) as process:
        wait_for(lambda: shell_is_free(process.pid))
        support.stop(process)
        process.stdin.close()
        wait_for((sonde.directory / "ended").exists)
        process.send_signal(signal.SIGCONT)
        assert re.search(r"in 8 of 8 processes.*--every-call", process.stderr.read())


@pytest.fixture
def set_user_id(unprivileged):
    if os.geteuid() != 0 or os.statvfs(unprivileged.directory).f_flag & os.ST_NOSUID:
        pytest.skip("a set-user-id program for another user needs root, and a directory that allows it")
    program = shutil.copy("/usr/bin/id", unprivileged.directory / "id")
    os.chown(program, 1, 1)
    os.chmod(program, 0o4755)
    return program


def test_a_set_user_id_program_never_runs_without_its_privileges(unprivileged, set_user_id):
    result = unprivileged.sonde("values", *watching("malloc"), "--", "sh", "-c", f"{set_user_id} -u; true")
    assert result.stdout.startswith("1\n")
    result = unprivileged.sonde("values", *watching("malloc"), "--", set_user_id, "-u", status=1)
    assert not result.stdout and "is set-user-id" in result.stderr


def test_a_set_user_id_child_is_not_called_exact(sonde, set_user_id):
    result = every_call(sonde, ["malloc"], "sh", "-c", f"{set_user_id} -u; true")
    assert not result.json["exact"] and "set-user-id" in result.stderr


@pytest.mark.once
def test_an_exec_beside_busy_processes_is_exact(sonde, children):
    script = f"for i in 1 2 3 4; do {children} exec 12 </dev/null & done; wait"
    result = values(sonde, "--every-call", *watching("work"), "--", "sh", "-c", script)
    assert result.counts("work", "tag") == {"2": 48 * CALLS} and result.json["exact"]
