"""Nothing in the lists of tests/promises/ vanishes or changes, and nothing is offered that they lack."""
import os
import subprocess

import pytest

from helpers import promised_json, promises, support

pytestmark = pytest.mark.once

ADD = "SONDE_ADD_PROMISES=1 scripts/test plain -- -k promise"


def hold(path, offered, add=False):
    listed = set(path.read_text().splitlines())
    broken, new = sorted(listed - offered), sorted(offered - listed)
    if broken:
        pytest.fail("\n  ".join([f"{path.name} promises these, but they are gone or changed. Bring them back; "
                                 "see docs/reference/compatibility.md.", *broken,
                                 *(f"(new) {line}" for line in new)]), False)
    if new and not add:
        pytest.fail("\n  ".join([f"{path.name} lacks these. To promise them for good, run `{ADD}`.", *new]), False)
    if new:
        path.write_text("".join(f"{line}\n" for line in sorted(offered)))


def keep(name, offered):
    hold(support.ROOT / "tests" / "promises" / name, offered, add=bool(os.environ.get("SONDE_ADD_PROMISES")))


def test_library_promises():
    keep("library.txt", promises.library())


def test_command_line_promises(sonde):
    keep("commands.txt", promises.command_line(sonde))


def test_json_promises(sonde, compile):
    keep("json.txt", promised_json.lines(sonde, compile))


def test_adding_a_promise_never_drops_one(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("b\n")
    with pytest.raises(pytest.fail.Exception, match=f"lacks these.*{ADD}.*\n  a"):
        hold(path, {"a", "b"})
    with pytest.raises(pytest.fail.Exception, match="gone or changed.*\n  b"):
        hold(path, {"a"}, add=True)
    hold(path, {"a", "b"}, add=True)
    assert path.read_text() == "a\nb\n"


def test_no_struct_ends_in_padding():
    """A later member could lie there without changing the size, which is all that tells versions apart."""
    result = subprocess.run(["gcc", "-Wpadded", "-fsyntax-only", "-I", support.ROOT / "include", "-x", "c", "-"],
                            input=promises.INCLUDES + "struct padded { long a; char b; };", text=True,
                            capture_output=True, check=True)
    assert [line.split(":")[0] for line in result.stderr.splitlines() if "padding struct size" in line] == ["<stdin>"]
