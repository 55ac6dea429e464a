"""A tab of a headless browser on local files, worked with real mouse and key events.

`Browser` is the same for every browser, and a `Driver` speaks the protocol of one: see chromium.py and firefox.py.
"""
import abc
import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

TIMEOUT = 90
UNTIL_READY = """new Promise((resolve, reject) => (function look() {
  const failure = document.getElementById("failure"), ready = document.documentElement?.dataset.ready;
  if (failure && !failure.hidden) reject(failure.textContent);
  else if (ready) resolve(Number(ready));
  else setTimeout(look, 20);
})())"""
NEXT_FRAME = "new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))"


class Driver(abc.ABC):
    """It adds to `complaints` what a page logs or throws, and to `requests` the addresses that it asks for."""

    def __init__(self) -> None:
        self.complaints: list[Any] = []
        self.requests: list[str] = []

    @abc.abstractmethod
    def evaluate(self, expression: str) -> Any:
        """Waits for a promise, and returns the value as JSON would."""

    @abc.abstractmethod
    def load(self, url: str | None) -> None:
        """Loads another document, or the same one again, and waits for its load event."""

    @abc.abstractmethod
    def set_size(self, width: int, height: int, scale: float) -> None:
        """Of the viewport, in CSS pixels."""

    @abc.abstractmethod
    def set_theme(self, dark: bool) -> None:
        """What the system prefers."""

    @abc.abstractmethod
    def mouse(self, kind: str, x: float, y: float, held: bool) -> None:
        """See Browser.mouse()."""

    @abc.abstractmethod
    def click(self, x: float, y: float, clicks: int, modifiers: Sequence[str]) -> None:
        """Never joins an earlier click into a double one. A modifier is Shift or Control."""

    @abc.abstractmethod
    def press(self, keys: Sequence[str], modifiers: Sequence[str]) -> None:
        """Presses and releases each."""


def held_keys(shift: bool, ctrl: bool) -> list[str]:
    return ["Shift"] * shift + ["Control"] * ctrl


class Browser:
    """`complaints` and `requests` are those of the page that was opened last."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.complaints, self.requests = driver.complaints, driver.requests
        self.scale = 1.0

    def evaluate(self, expression: str) -> Any:
        return self.driver.evaluate(expression)

    def load(self, url: str | None) -> float:
        self.complaints.clear()
        self.requests.clear()
        self.driver.load(url)
        if self.complaints:
            raise RuntimeError(f"{url} does not load: {self.complaints}")
        return float(self.evaluate(UNTIL_READY)) / 1000

    def open(self, page: Path, dark: bool = False, width: int = 1280, height: int = 760, scale: float = 1,
             fragment: str = "") -> float:
        """Returns the seconds that a page of sonde's took to load and draw."""
        url = page.resolve().as_uri()
        if fragment and self.url().partition("#")[0] == url:
            self.driver.load("about:blank")  # or else only the fragment would change
        self.scale = scale
        self.driver.set_size(width, height, scale)
        self.driver.set_theme(dark)
        return self.load(f"{url}#{fragment.removeprefix('#')}" if fragment else url)

    def reload(self) -> None:
        self.load(None)

    def url(self) -> str:
        return str(self.evaluate("location.href"))

    def go(self, steps: int) -> None:
        """Through the history of the page that is open."""
        self.evaluate(f"""new Promise((resolve, reject) => {{
            addEventListener("popstate", () => resolve({NEXT_FRAME}), {{ once: true }});
            setTimeout(() => reject("the history has no such step"), {1000 * TIMEOUT // 3});
            history.go({steps});
        }})""")

    def back(self) -> None:
        self.go(-1)

    def resize(self, width: int, height: int = 760) -> None:
        self.driver.set_size(width, height, self.scale)
        self.evaluate(f"""(async () => {{
            do await {NEXT_FRAME}; while (innerWidth != {width} || innerHeight != {height});
            await {NEXT_FRAME};
        }})()""")

    def mouse(self, kind: str, x: float, y: float, held: bool = False) -> None:
        """`kind` is Pressed, Moved or Released. `held` says that a move is part of a drag."""
        self.driver.mouse(kind, x, y, held)

    def click_at(self, x: float, y: float, clicks: int = 1, shift: bool = False, ctrl: bool = False) -> None:
        self.driver.click(x, y, clicks, held_keys(shift, ctrl))

    def press(self, *keys: str, shift: bool = False, ctrl: bool = False) -> None:
        """A key is a character, or a name as in KeyboardEvent.key."""
        self.driver.press(keys, held_keys(shift, ctrl))


@contextlib.contextmanager
def running(command: list[str], home: str, variables: dict[str, str], **streams: Any) -> Iterator[Any]:
    """Starts a browser that knows nothing of the user, and ends it together with its children."""
    process = subprocess.Popen(command, env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, **variables},
                               stderr=subprocess.DEVNULL, start_new_session=True, **streams)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
