"""The builds of Node that the tests of V8 run, and the parts of their frames."""
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import managed, support

PROGRAMS = support.PROGRAMS / "v8"
OTHERS = ("node18", "node18-debian", "node22", "node24", "node25", "node26")
BUILDS = ["machine", *(pytest.param(name, marks=pytest.mark.long) for name in OTHERS)]
SYMBOL = re.compile(r"(?:JS|Script|Eval):(?P<mark>o?[~^+*])?'?(?P<name>.*?) (?P<script>\S*?):(?P<first_line>\d+)(?::\d+)?")


def program(build):
    path = shutil.which("node") if build == "machine" else Path(os.environ.get("SONDE_RUNTIMES", "/"), build, "bin/node")
    if not os.path.exists(path):
        pytest.skip(f"needs {build}: run scripts/install-runtimes, and set SONDE_RUNTIMES")
    return Path(path)


@functools.cache
def major_of(node):
    return int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0])


@functools.cache
def line_of(source, comment):
    [number] = [number for number, text in enumerate((PROGRAMS / source).read_text().split("\n"), 1)
                if text.endswith(f"// {comment}")]
    return number


def functions(sample):
    """The frames of JavaScript functions, innermost first, each with its `name`, `script` and tier `mark`."""
    return [frame | match.groupdict() for frame in managed.managed_frames(sample)
            if (match := SYMBOL.fullmatch(frame["symbol"]))]


def names(sample):
    return [frame["name"] for frame in functions(sample)]


def is_unverified(sample):
    return sample.get("stack_end") == "managed-unverified"
