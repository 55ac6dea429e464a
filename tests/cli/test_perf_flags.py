"""Each flag of perf is taken or refused by name, as docs/perf-users.md says."""
import re

import pytest

from helpers import support

pytestmark = pytest.mark.once

PAGE = (support.ROOT / "docs/perf-users.md").read_text()
ROWS = re.findall(r"^\| `([\w-]+)` \| (`-.*) \| (.*) \|$", PAGE.partition("## Flags")[2], re.MULTILINE)


def flags_in(cell):
    return re.findall(r"--?\w[\w-]*", cell)


def test_page_covers_the_commands():
    assert {"record", "report", "script", "stat"} < {command for command, _, _ in ROWS}


@pytest.mark.parametrize("command, carried, refused", ROWS, ids=[row[0] for row in ROWS])
def test_flags(sonde, perf, command, carried, refused):
    def complaint(flag):
        # One --help may be taken as the flag's value. The other ends the parsing.
        return sonde(command, flag, "--help", "--help", status=None).stderr

    for flag in flags_in(carried):
        assert not re.search("unknown option|does not support", complaint(flag)), flag
    for flag in flags_in(refused):
        assert f"{flag} is an option of perf {command} that sonde does not support" in complaint(flag)

    usage = perf(command, "-h", status=None)
    of_perf = re.findall(r"^ {4}(?:-\w, | {4})(--[\w-]+)", usage.stdout + usage.stderr, re.MULTILINE)
    assert of_perf
    if perf("--version").stdout.startswith("perf version 6.1."):
        assert set(of_perf) <= set(flags_in(carried + refused))
    else:
        assert not [flag for flag in of_perf if "unknown option" in complaint(flag)]
