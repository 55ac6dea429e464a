"""The builds of CPython that the tests run, and their programs in tests/programs/python."""
import functools
import subprocess

import pytest

from helpers import managed, support

PROGRAMS = support.PROGRAMS / "python"
DEBIAN = "debian"
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15")
BUILDS = [DEBIAN, *(pytest.param(build, marks=pytest.mark.long) for build in ("debug", *VERSIONS))]


def interpreter(build):
    """Debian's own, its debug build, or a version from scripts/install-runtimes."""
    if build in (DEBIAN, "debug"):
        return support.installed_program("/usr/bin/python3" if build == DEBIAN else "/usr/bin/python3-dbg")
    return support.installed_runtime(f"python{build.replace('.', '')}/bin/python")


@functools.cache
def evaluate(python, expression):
    """What the interpreter prints for an expression."""
    code = f"import sys, sysconfig; print({expression})"
    return subprocess.check_output([python, "-c", code], text=True).strip()


def minor_of(python):
    return int(evaluate(python, "sys.version_info.minor"))


def line_of(program, mark):
    return support.line_ending_in(PROGRAMS / program, mark)


def name_of(frame):
    """The last part of a Python function's qualified name, or another frame's symbol."""
    return frame["symbol"].split(":")[2].split(".")[-1] if "language" in frame else frame["symbol"]


def names(sample):
    """Of the Python frames, innermost first."""
    return [name_of(frame) for frame in managed.managed_frames(sample)]


def is_unverified(sample):
    return sample.get("stack_end") == "managed-unverified"


def step(directory, python, *arguments):
    """Runs step_probe. Returns the layout's bytes and, for each instruction, the fields after its address."""
    probe = support.Runner([support.BUILD / "tests/tools/step_probe"], directory, directory)
    first, *rest = (line.split("\t") for line in probe(python, *arguments).stdout.splitlines())
    return bytes.fromhex(first[1]), [fields[1:] for fields in rest]
