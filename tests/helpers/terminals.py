"""Runs sonde in a tmux of its own, presses keys, and reads the screen."""
import contextlib
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from helpers import support
from helpers.support import wait_until

PATIENCE = 60
# The shell neither dies with sonde nor repairs the terminal after it. Its words are sonde's command line.
WRAPPER = """trap : INT QUIT; ulimit -c 0; stty -g >modes-before
sh -c 'echo $$ >pid; exec "$@"' sh "$@"; status=$?
stty -g >modes-after; echo "[status $status]"; exec sleep 600"""


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


class Terminal:
    def __init__(self, socket, directory, environment):
        self.socket, self.directory, self.environment = socket, directory, environment

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-S", self.socket, "-f", "/dev/null", *map(str, words)], check=True,
                              cwd=self.directory, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True,
                              encoding="utf-8", timeout=PATIENCE).stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def state(self, names):
        return self.tmux("display-message", "-p", names).strip()

    def wait(self, pattern, *flags):
        """Returns the match once the screen has one. Its `string` is the screen."""
        return wait_until(lambda: re.search(pattern, self.screen(*flags), re.M), lambda: f"{pattern}\n{self.screen()}")

    def press(self, *keys, until):
        self.tmux("send-keys", *keys)
        return self.wait(until)

    def cursor(self, pattern):
        """Waits until the highlighted line below the title matches."""
        def line():
            lines = [text for text in self.screen("-e").splitlines()[1:-1] if re.search(r"\033\[(\d+;)*7m", text)]
            return re.sub("\033\\[[0-9;]*m", "", "".join(lines[:1]))
        return wait_until(lambda: re.search(pattern, line()), lambda: f"{pattern}\n{line()}\n{self.screen()}")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    @property
    def pid(self):
        return int((self.directory / "pid").read_text())

    def finish(self, *keys, status=0):
        """Waits for sonde's end, checks that the terminal is as it was, and returns what is left on it."""
        self.tmux("send-keys", *keys)
        ended = self.wait(r"\[status (\d+)\]", "-J", "-S", "-")
        assert not support.SANITIZER_REPORT.search(ended.string) and int(ended[1]) == status, ended.string
        assert (self.directory / "modes-after").read_text() == (self.directory / "modes-before").read_text()
        assert self.state("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}") == "0 1 0"
        return ended.string


@contextlib.contextmanager
def terminal(directory, *words, program=support.SONDE, columns=110, rows=24, env=None):
    """Yields a Terminal in which `program` runs. Leaving the block hangs it up."""
    settings = [f"{name}={value}" for name, value in ({"TERM": "screen"} | (env or {})).items()]
    command = shlex.join(["sh", "-c", WRAPPER, "sh", "env", *settings, str(program), *map(str, words)])
    environment = support.environment(directory / "home") | {"SHELL": "/bin/sh"}
    environment.pop("TMUX", None)
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="sonde-tmux-") as sockets:
        made = Terminal(Path(sockets) / "socket", directory, environment)
        made.tmux("new-session", "-d", "-x", columns, "-y", rows, f"exec {command}")
        try:
            yield made
        finally:
            with contextlib.suppress(subprocess.CalledProcessError):
                made.tmux("kill-server")
