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
SYMBOL = re.compile(r"(?:JS|Script|Eval):(?P<mark>o?[~^+*])?'?(?P<name>.*?) "
                    r"(?P<script>\S*?):(?P<first_line>\d+)(?::\d+)?")


def program(build):
    installed = Path(os.environ.get("SONDE_RUNTIMES", "/"), build, "bin/node")
    path = shutil.which("node") if build == "machine" else installed
    if not path or not os.path.exists(path):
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
    if "functions" not in sample:
        sample["functions"] = [frame | match.groupdict() for frame in managed.managed_frames(sample)
                               if (match := SYMBOL.fullmatch(frame["symbol"]))]
    return sample["functions"]


def names(sample):
    return [frame["name"] for frame in functions(sample)]


def is_unverified(sample):
    return sample.get("stack_end") == "managed-unverified"


def places(sample):
    return [(frame["name"], frame.get("file"), frame.get("line")) for frame in functions(sample)]


def split_classifier(script, has_hot_lines=True):
    stacks = {((name, *((str(script), line_of("split.js", f"hot line of {name}")) if has_hot_lines else (None, None))),
               ("main", str(script), line_of("split.js", f"calls {name}")),
               ("", str(script), line_of("split.js", "calls main"))): name for name in ("heavy", "light")}
    return lambda sample: stacks.get(tuple(places(sample)[:3]))
