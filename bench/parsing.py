"""A workload for CPython: parses and prints a part of its library, beside as many idle threads as the argument says.

It leaves the times of day at which this began and ended in the file `span`.
"""
import ast
import sys
import threading
import time
from pathlib import Path

MODULES = ("argparse", "ast", "doctest", "inspect", "pydoc", "tarfile", "typing", "zipfile")
PASSES = 12
TIME_TO_ATTACH = 0.5


def main() -> None:
    sources = [Path(ast.__file__).with_stem(name).read_text() for name in MODULES]
    if idle := int(sys.argv[1]) if sys.argv[1:] else 0:
        never = threading.Event()
        for _ in range(idle):
            threading.Thread(target=never.wait, daemon=True).start()
        print("ready", flush=True)
        until = time.thread_time() + TIME_TO_ATTACH
        while time.thread_time() < until:
            pass
    start = time.time()
    for source in sources * PASSES:
        ast.unparse(ast.parse(source))
    Path("span").write_text(f"{start} {time.time()}\n")


main()
