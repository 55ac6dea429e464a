"""Headless Chromium on local files, driven through the DevTools protocol on a pair of pipes."""
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TIMEOUT = 90
FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
         "--disable-component-update --disable-extensions --disable-dev-shm-usage --remote-debugging-pipe").split()
NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND"
UNTIL_READY = """new Promise((resolve, reject) => (function look() {
  const failure = document.getElementById("failure"), ready = document.documentElement?.dataset.ready;
  if (failure && !failure.hidden) reject(failure.textContent);
  else if (ready) resolve(Number(ready));
  else setTimeout(look, 20);
})())"""


def chromium_path() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


class Browser:
    """One tab. `complaints` and `requests` are those of the page that was opened last."""

    def __init__(self, commands: int, answers: int) -> None:
        self.commands, self.answers = commands, answers
        self.unread = b""
        self.calls = 0
        self.session: dict[str, str] = {}
        self.complaints: list[Any] = []
        self.requests: list[str] = []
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

    def open(self, page: Path, dark: bool = False, width: int = 1280, height: int = 760, scale: float = 1) -> float:
        """Returns the seconds that a page of sonde's took to load and draw."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.complaints, self.requests, self.has_loaded = [], [], False
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.has_loaded:
            self.receive()
        if self.complaints:
            raise RuntimeError(f"{page} does not load: {self.complaints}")
        return float(self.evaluate(UNTIL_READY)) / 1000

    def mouse(self, kind: str, x: float, y: float, held: bool = False) -> None:
        """`kind` is Pressed, Moved or Released."""
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, clickCount=int(kind != "Moved"),
                  button="left" if held or kind != "Moved" else "none")

    def press(self, *keys: str, shift: bool = False) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, modifiers=8 * shift)


@contextlib.contextmanager
def browser(kind: type[Browser] = Browser) -> Iterator[Browser]:
    (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()
    with tempfile.TemporaryDirectory(prefix="sonde-chromium-", ignore_cleanup_errors=True) as home:
        # Chromium wants the pipes as descriptors 3 and 4, and will not start its sandbox as root.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", chromium_path() or "chromium",
                   *FLAGS, NO_NETWORK, f"--user-data-dir={home}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        process = subprocess.Popen(command, stdin=its_input, stdout=its_output, stderr=subprocess.DEVNULL,
                                   env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home},
                                   start_new_session=True)
        os.close(its_input)
        os.close(its_output)
        try:
            yield kind(commands, answers)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.close(commands)
            os.close(answers)
