"""The builds of Node that the tests of V8 run, and the parts of their frames."""
import functools
import re
import subprocess

import pytest

from helpers import managed, support

PROGRAMS = support.PROGRAMS / "v8"
OTHERS = ("node18", "node18-debian", "node22", "node24", "node25", "node26")
BUILDS = ["machine", *(pytest.param(name, marks=pytest.mark.long) for name in OTHERS)]
SYMBOL = re.compile(r"(?:JS|Script|Eval):(?P<mark>o?[~^+*])?'?(?P<name>.*?) "
                    r"(?P<script>\S*?):(?P<first_line>\d+)(?::\d+)?")


def program(build):
    return support.installed_program("node") if build == "machine" else support.installed_runtime(f"{build}/bin/node")


@functools.cache
def major_of(node):
    return int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0])


def line_of(source, comment):
    return support.line_ending_in(PROGRAMS / source, f"// {comment}")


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
