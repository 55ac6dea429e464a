"""Symbols from a real debuginfod, which the tests start, and what happens when a server fails."""
import contextlib
import os
import pty
import shutil
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest

from helpers import images, support
from helpers.profiles import self_samples

URL = "http://127.0.0.1:8002"


def listener():
    return socket.create_server(("127.0.0.1", 0))


def url_of(server):
    return f"http://127.0.0.1:{server.getsockname()[1]}"


def settings(url, **more):
    return {"DEBUGINFOD_URLS": url, "no_proxy": "*"} | more


@pytest.fixture(scope="module")
def served(tmp_path_factory, compile):
    """A recording of a stripped program, and a directory with that program and its debug file."""
    sonde = support.sonde_in(tmp_path_factory.mktemp("served"))
    (files := sonde.directory / "files").mkdir()
    images.run("objcopy", "--only-keep-debug", compile("inlined_spin.c"), files / "app.debug")
    images.run("strip", compile("inlined_spin.c"), "-o", files / "app")
    program = shutil.copy(files / "app", sonde.directory / "app")
    sonde("record", "-N", "-g", "-F", 200, "-e", "cpu-clock:u", "sh", "-c", f"{program}; {compile('busy.c', '-s')} 30")
    return SimpleNamespace(data=sonde.directory / "perf.data", files=files, program=program,
                           id=images.build_id(program))


@pytest.fixture(scope="module")
def network(served, tmp_path_factory):
    """The wrapper that enters the server's network. debuginfod listens on every interface, so it gets only one."""
    directory = tmp_path_factory.mktemp("debuginfod")
    if subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode:
        pytest.skip("cannot make a network namespace here")
    script = 'ip link set lo up; echo ready; exec debuginfod -d :memory: -c 1 -F "$0"'
    with support.Runner(["unshare", "-rn", "sh", "-ec", script], directory, directory).start(served.files) as server:
        assert server.stdout.readline() == "ready\n", server.stderr.read()
        wrapper = ["nsenter", "-U", "-n", "--preserve-credentials", "-t", server.pid]
        find = support.Runner([*wrapper, "debuginfod-find"], directory, directory)
        for kind in ("debuginfo", "executable"):
            # Each try has a cache of its own, since a miss is remembered.
            tries = (settings(URL, DEBUGINFOD_CACHE_PATH=f"{directory}/{kind}{number}") for number in range(600))
            assert any(not find(kind, served.id, env=env, status=None).returncode or time.sleep(0.1) for env in tries)
        yield wrapper


def hottest(sonde, served, **options):
    result = sonde("report", "-i", served.data, "--format", "json", "--no-inline", **options)
    return self_samples(result.stdout).most_common(1)[0][0], result.stderr


def test_nothing_is_loaded_or_asked_without_the_variable(sonde, served, tmp_path):
    traced = sonde.under("strace", "-f", "-o", "trace", "-e", "trace=%file,%network", "-E",
                         "ASAN_OPTIONS=detect_leaks=0")
    assert hottest(traced, served)[0] == "[unknown]"
    trace = (tmp_path / "trace").read_text()
    assert "libdebuginfod" not in trace and "socket(" not in trace


def test_symbols_lines_and_code_arrive_and_can_be_archived(sonde, served, network, tmp_path):
    sonde = sonde.under(*network)
    assert hottest(sonde, served, env=settings(URL))[0] == "work"
    os.rename(served.program, moved := tmp_path / "moved")
    try:
        text = sonde("annotate", "work", "-i", served.data, "--stdio", env=settings(URL)).stdout
        assert "sink += i" in text and "add" in text
        sonde("archive", served.data, "-o", "packed", env=settings(URL))
        assert sonde("annotate", "work", "-i", "packed", "--stdio").stdout == text
    finally:
        os.rename(moved, served.program)


def test_a_terminal_sees_progress(sonde, served, network):
    sonde = sonde.under(*network)
    screen, terminal = pty.openpty()
    hottest(sonde, served, env=settings(URL), stderr=terminal)
    os.close(terminal)
    assert b"asking the symbol server for app" in os.read(screen, 1 << 16)
    os.close(screen)


def test_another_build_from_the_server_is_refused(sonde, served, compile, tmp_path):
    (directory := tmp_path / "mirror/buildid" / served.id).mkdir(parents=True)
    shutil.copy(compile("busy.c"), directory / "debuginfo")
    symbol, warnings = hottest(sonde, served, env=settings(f"file://{tmp_path}/mirror"))
    assert symbol == "[unknown]" and f"is not the build {served.id}" in warnings


def test_a_silent_server_is_asked_once(sonde, served):
    with listener() as silent:
        symbol, warnings = hottest(sonde, served, env=settings(url_of(silent), DEBUGINFOD_TIMEOUT="1"), timeout=30)
        assert symbol == "[unknown]" and "silent for 1 seconds" in warnings
        silent.setblocking(False)
        questions = set()
        with contextlib.suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    questions.add(connection.recv(4096).partition(b"\r")[0])
        assert len(questions - {b""}) == 1


def test_a_server_that_refuses_is_a_warning(sonde, served):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot ask the symbol server" in hottest(sonde, served, env=settings(url_of(closed)))[1]
