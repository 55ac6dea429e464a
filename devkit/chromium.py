"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""
import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

from devkit.browser import TIMEOUT, Browser, Driver, running

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
         "--disable-component-update --disable-extensions --disable-dev-shm-usage --remote-debugging-pipe").split()
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND"
# Without its code, a key reaches the page's scripts but has no effect of its own, such as moving the focus.
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "PageUp": 33, "PageDown": 34, "End": 35,
             "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46}
MODIFIER_BITS = {"Control": 2, "Shift": 8}


def chromium_path() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Chromium(Driver):
    def __init__(self, commands: int, answers: int) -> None:
        super().__init__()
        self.commands, self.answers = commands, answers
        self.unread = b""
        self.calls = 0
        self.session: dict[str, str] = {}
        self.has_loaded = False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Runtime", "Log", "Network", "Page":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20) if select.select([self.answers], [], [], TIMEOUT)[0] else b""
            if not more:
                raise RuntimeError("Chromium has ended, or does not answer")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") in ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded",
                                     "Page.javascriptDialogOpening"):
            self.complaints.append(message["params"])
        elif message.get("method") == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        self.has_loaded |= message.get("method") == "Page.loadEventFired"
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{answer['exceptionDetails']} after {self.complaints}")
        return answer["result"].get("value")

    def load(self, url: str | None) -> None:
        self.has_loaded = False
        if url:
            self.call("Page.navigate", url=url)
        else:
            # Page.reload would go by the browser's copy of the address, which lags behind the page's.
            self.call("Runtime.evaluate", expression="void setTimeout(() => location.reload())")
        while not self.has_loaded:
            self.receive()

    def set_size(self, width: int, height: int, scale: float) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def set_theme(self, dark: bool) -> None:
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])

    def mouse(self, kind: str, x: float, y: float, held: bool, click: int = 1, modifiers: Sequence[str] = ()) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, clickCount=0 if kind == "Moved" else click,
                  button="left" if held or kind != "Moved" else "none",
                  modifiers=sum(MODIFIER_BITS[name] for name in modifiers))

    def click(self, x: float, y: float, clicks: int, modifiers: Sequence[str]) -> None:
        self.mouse("Moved", x, y, False)
        for click in range(1, clicks + 1):
            for kind in "Pressed", "Released":
                self.mouse(kind, x, y, False, click, modifiers)

    def press(self, keys: Sequence[str], modifiers: Sequence[str]) -> None:
        for key in keys:
            text = "" if "Control" in modifiers else "\r" if key == "Enter" else key if len(key) == 1 else ""
            code = ord(key.upper()) if len(key) == 1 and key.isascii() and key.isalnum() else KEY_CODES.get(key, 0)
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, windowsVirtualKeyCode=code,
                          modifiers=sum(MODIFIER_BITS[name] for name in modifiers))


@contextlib.contextmanager
def browser(kind: type[Browser] = Browser) -> Iterator[Browser]:
    with tempfile.TemporaryDirectory(prefix="sonde-chromium-", ignore_cleanup_errors=True) as home:
        # Chromium wants the pipes as descriptors 3 and 4, and will not start its sandbox as root.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", chromium_path() or "chromium",
                   *FLAGS, NO_NETWORK, f"--user-data-dir={home}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        with running(command, home, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            with process.stdin, process.stdout:
                yield kind(Chromium(process.stdin.fileno(), process.stdout.fileno()))
