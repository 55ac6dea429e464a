"""Headless Firefox 148 or later, driven through WebDriver BiDi on a port of the loopback interface that it picks."""
import contextlib
import json
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import websocket

from devkit.browser import TIMEOUT, Browser, Driver, running

# Firefox turns off updates and telemetry by itself while it is driven. These stop the rest, and keep the start short.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
}
# With the first, Firefox refuses every address that is not local. The theme is a preference, which needs the second.
VARIABLES = {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1", "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"}
KEY_CODES = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009",
             "Escape": "\ue00c", "PageUp": "\ue00e", "PageDown": "\ue00f", "End": "\ue010", "Home": "\ue011",
             "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015",
             "Delete": "\ue017"}
BUTTON_DOWN, BUTTON_UP = {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}


def firefox_path() -> str | None:
    return shutil.which("firefox-esr") or shutil.which("firefox")


def key_actions(kind: str, keys: Sequence[str]) -> list[Any]:
    return [{"type": kind, "value": KEY_CODES.get(key, key)} for key in keys]


def move_to(x: float, y: float) -> Any:
    return {"type": "pointerMove", "x": x, "y": y}


class Firefox(Driver):
    def __init__(self, connection: Any) -> None:
        super().__init__()
        self.connection = connection
        self.calls = 0
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.window = self.call("browsingContext.getTree", **{"moz:scope": "chrome"})["contexts"][0]["context"]
        self.call("session.subscribe", contexts=[self.tab],
                  events=["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"])

    def call(self, method: str, **parameters: Any) -> Any:
        self.calls += 1
        self.connection.send(json.dumps({"id": self.calls, "method": method, "params": parameters}))
        while (message := json.loads(self.connection.recv())).get("id") != self.calls:
            if message.get("method") == "network.beforeRequestSent":
                self.requests.append(message["params"]["request"]["url"].partition("#")[0])
            else:
                self.complaints.append(message)
        if "error" in message:
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def evaluate_in(self, context: str, expression: str) -> Any:
        answer = self.call("script.evaluate", expression=expression, target={"context": context}, awaitPromise=True)
        if answer["type"] != "success":
            raise RuntimeError(f"{answer['exceptionDetails']} after {self.complaints}")
        return plain(answer["result"])

    def evaluate(self, expression: str) -> Any:
        return self.evaluate_in(self.tab, expression)

    def load(self, url: str | None) -> None:
        if url:
            self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        else:
            self.call("browsingContext.reload", context=self.tab, wait="complete")

    def set_size(self, width: int, height: int, scale: float) -> None:
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height},
                  devicePixelRatio=scale)

    def set_theme(self, dark: bool) -> None:
        self.evaluate_in(self.window,
                         f"Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', {1 - dark})")

    def perform(self, source: str, actions: list[Any]) -> None:
        if actions:
            self.call("input.performActions", context=self.tab,
                      actions=[{"type": source, "id": source, "actions": actions}])

    def mouse(self, kind: str, x: float, y: float, held: bool) -> None:
        # Firefox sends no event for a move to where the pointer is, so it comes from the next pixel.
        if kind == "Moved":
            self.perform("pointer", [move_to(abs(x - 1), y), move_to(x, y)])
        else:
            self.perform("pointer", [move_to(x, y), BUTTON_DOWN if kind == "Pressed" else BUTTON_UP])

    def click(self, x: float, y: float, clicks: int, modifiers: Sequence[str]) -> None:
        self.perform("key", key_actions("keyDown", modifiers))
        self.perform("pointer", [move_to(x, y), *[BUTTON_DOWN, BUTTON_UP] * clicks])
        self.call("input.releaseActions", context=self.tab)

    def press(self, keys: Sequence[str], modifiers: Sequence[str]) -> None:
        strokes = [action for key in keys for kind in ("keyDown", "keyUp") for action in key_actions(kind, [key])]
        self.perform("key", key_actions("keyDown", modifiers) + strokes + key_actions("keyUp", modifiers))


def plain(remote: Any) -> Any:
    """The protocol gives each value with its type, and a number that JSON lacks as a string."""
    kind, value = remote["type"], remote.get("value")
    if kind == "array":
        return [plain(item) for item in value]
    if kind == "object":
        return {key: plain(item) for key, item in value or []}
    return float(value) if kind == "number" and isinstance(value, str) else value


def port_of(process: Any, profile: Path) -> int:
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
            return int(json.loads((profile / "WebDriverBiDiServer.json").read_text())["ws_port"])
        time.sleep(0.05)
    raise RuntimeError("Firefox has ended, or does not listen")


@contextlib.contextmanager
def browser(kind: type[Browser] = Browser) -> Iterator[Browser]:
    with tempfile.TemporaryDirectory(prefix="sonde-firefox-", ignore_cleanup_errors=True) as home:
        Path(home, "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n'
                                                 for name, value in PREFERENCES.items()))
        command = [firefox_path() or "firefox", "--headless", "--profile", home, "--remote-debugging-port", "0"]
        with running(command, home, VARIABLES, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            # Given a socket, the library looks for no proxy.
            port = port_of(process, Path(home))
            with socket.create_connection(("127.0.0.1", port), TIMEOUT) as local:
                yield kind(Firefox(websocket.create_connection(f"ws://127.0.0.1:{port}/session", TIMEOUT, socket=local,
                                                               suppress_origin=True, skip_utf8_validation=True)))
