"""Runs sonde and its judges in a directory of their own, and builds the sample programs.

Tests get these through the fixtures of conftest.py. A fixture that outlives one test, such as a recording that a
module shares, calls `sonde_in` or `perf_in` on a directory from `tmp_path_factory`.
"""
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SONDE_BUILD", "build")
SONDE = BUILD / "sonde"
PROGRAMS = ROOT / "tests" / "programs"
RUNTIMES = Path(os.environ.get("SONDE_RUNTIMES", "/nonexistent"))
CORPUS = ROOT.parent / "shared" / "corpus"

ADDR_NO_RANDOMIZE = 0x40000
NOBODY = 65534
TIMEOUT = 120
# 99 is the sanitizers' exit status.
CRASHES = {-signal.SIGILL, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGSEGV, 99}
SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|:\d+: runtime error: ")


def environment(home):
    """The caller's environment, less whatever would change a result or reach outside the test."""
    unwanted = ("DEBUGINFOD_", "PERF_", "XDG_", "JITDUMPDIR", "NODE_OPTIONS", "NO_COLOR", "PAGER", "COLUMNS")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    return kept | {
        "HOME": str(home),
        "LC_ALL": "C.UTF-8",
        "ASAN_OPTIONS": "exitcode=99",
        "UBSAN_OPTIONS": "exitcode=99:halt_on_error=1:print_stacktrace=1",
        "TSAN_OPTIONS": "exitcode=99:halt_on_error=1",
    }


def installed_runtime(name):
    """A file that scripts/install-runtimes makes. Without it the test is skipped."""
    if not (RUNTIMES / name).exists():
        pytest.skip(f"needs {name}: run scripts/install-runtimes, and set SONDE_RUNTIMES")
    return RUNTIMES / name


def installed_program(name):
    """Likewise for a program of the system."""
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not installed; scripts/setup --test installs it")
    return Path(path)


@functools.cache
def line_ending_in(path, ending):
    """The number of the only such line."""
    [number] = [number for number, text in enumerate(path.read_text().split("\n"), 1) if text.endswith(ending)]
    return number


def randomises_addresses():
    """The sanitizers' stages switch that off, and the programs that they record inherit it."""
    return not int(Path("/proc/self/personality").read_text(), 16) & ADDR_NO_RANDOMIZE


def as_text(output):
    return output.decode(errors="replace") if isinstance(output, bytes) else output or ""


class Runner:
    """A program, run with `directory` as its working directory and `home` as HOME."""

    def __init__(self, command, directory, home):
        self.command = list(command)
        self.directory = Path(directory)
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)

    def __call__(self, *arguments, status=0, input=None, timeout=TIMEOUT, **options):
        """Runs to the end and returns a CompletedProcess. `status` is the one expected, or None for any."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.start(*arguments, **options) as process:
            return self.finish(process, status=status, input=input, timeout=timeout)

    def under(self, *wrapper):
        """The same program behind a wrapper such as strace or prlimit."""
        return Runner([*wrapper, *self.command], self.directory, self.home)

    @contextlib.contextmanager
    def start(self, *arguments, env=None, text=True, may_crash=False, **options):
        """Yields a Popen that leads a process group of its own; leaving the block ends the whole group.

        `env` adds to the environment, `text=False` gives bytes, and other options go to Popen.
        Unless `may_crash`, a crash fails the test, whether or not that looks at the status.
        """
        defaults = {"cwd": self.directory, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                    "stderr": subprocess.PIPE, "start_new_session": True}
        if text:
            defaults |= {"encoding": "utf-8", "errors": "surrogateescape"}
        words = [str(word) for word in (*self.command, *arguments)]
        with subprocess.Popen(words, env=environment(self.home) | (env or {}), **(defaults | options)) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                assert may_crash or process.poll() not in CRASHES, (
                    f"`{' '.join(words)}` crashed with status {process.returncode}")

    @staticmethod
    def finish(process, status=0, input=None, timeout=TIMEOUT):
        """Waits for a process from `start`, and checks its exit status and that no sanitizer spoke."""
        stdout, stderr = process.communicate(input, timeout)
        account = f"`{' '.join(process.args)}` ended with status {process.returncode}:\n{as_text(stderr)}"
        assert not SANITIZER_REPORT.search(as_text(stderr)), account
        assert status is None or process.returncode == status, account
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


class PerfRunner(Runner):
    def start(self, *arguments, **options):
        # Watching for BPF programs adds a second to every recording.
        if arguments[:1] == ("record",):
            arguments = ("record", "--no-bpf-event", *arguments[1:])
        return super().start(*arguments, may_crash=True, **options)


def is_sanitized():
    return b"__asan_init" in SONDE.read_bytes()


def sonde_in(directory):
    assert SONDE.exists(), f"{SONDE} is missing: run scripts/setup, or name another build in SONDE_BUILD"
    return Runner([SONDE], directory, directory / "home")


def perf_in(directory):
    """perf has a HOME of its own, so that sonde never finds a binary in the cache that perf fills."""
    return PerfRunner(["perf"], directory, directory / "perf-home")


def wait_until(find, describe=lambda: ""):
    """Returns the first true result of `find()`."""
    deadline = time.monotonic() + TIMEOUT // 2
    while not (found := find()):
        assert time.monotonic() < deadline, f"timed out:\n{describe()}"
        time.sleep(0.02)
    return found


# Threads go on until one of them has taken the signal, and some of a recorder's threads empty its ring buffers.
STOP_PARENT = "kill -STOP $PPID; while grep -qs '^State:.[^T]' /proc/$PPID/task/*/status; do sleep 0.01; done"


def stop(process):
    """Returns once all threads of a child have stopped."""
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG))


def records_of(sonde, kind, *flags):
    """The objects of one type in `script --format jsonl`."""
    listed = map(json.loads, sonde("script", "--format", "jsonl", *flags).stdout.splitlines())
    return [record for record in listed if record["type"] == kind]


class Unprivileged:
    """An ordinary user: nobody if the tests run as root, who may not be able to reach the checkout.

    `sonde` runs as that user in `directory`, and `adopt` puts a program or file within the user's reach.
    """

    def __init__(self, directory):
        self.directory = directory
        self.prefix = []
        if os.geteuid() == 0:
            self.prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
            os.chown(directory, NOBODY, NOBODY)
        self.sonde = self.runner(self.adopt(SONDE))

    def adopt(self, path):
        copy = Path(shutil.copy(path, self.directory))
        if self.prefix:
            os.chown(copy, NOBODY, NOBODY)
        return copy

    def runner(self, program):
        return Runner([*self.prefix, program], self.directory, self.directory)


class Compiler:
    """Builds each (source, flags, compiler) once, for all test processes that share `directory`."""

    DEFAULT_FLAGS = ("-O2", "-g", "-fno-omit-frame-pointer")

    def __init__(self, directory):
        self.directory = directory

    def __call__(self, source, flags=DEFAULT_FLAGS, compiler="gcc"):
        """Returns the program, named as `source` less its suffix. It is shared: change only a copy.

        `source` is a path under tests/programs/ or an absolute one; `flags` is a list or a string of words.
        """
        source = PROGRAMS / source
        words = flags.split() if isinstance(flags, str) else [str(flag) for flag in flags]
        directory = self.directory / hashlib.sha256(repr((str(source), words, compiler)).encode()).hexdigest()[:12]
        directory.mkdir(parents=True, exist_ok=True)
        program = directory / source.stem
        with open(directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not program.exists():
                result = subprocess.run([compiler, source, "-o", program, *words], cwd=directory, text=True,
                                        capture_output=True, timeout=TIMEOUT)
                assert result.returncode == 0, f"{compiler} failed on {source}:\n{result.stderr}"
        return program


def shell(directory, script):
    subprocess.run(["sh", "-ec", script], cwd=directory, check=True)
