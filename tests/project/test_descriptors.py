"""A descriptor that is closed twice may by then be another thread's file, and no sanitizer sees that."""
import pytest

pytestmark = pytest.mark.once
PYTHON = "--", "/usr/bin/python3", "-c", "sum(range(2_000_000))"


@pytest.mark.parametrize("command", [("record", "true"), ("report", *PYTHON), ("record", "--wall", *PYTHON),
                                     ("stat", "true"), ("mem", *PYTHON)], ids=lambda command: " ".join(command[:2]))
def test_no_descriptor_is_closed_twice(sonde, command):
    sonde.under("strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=close")(*command)
    calls = (sonde.directory / "trace").read_text().splitlines()
    assert len(calls) > 20 and not [call for call in calls if "EBADF" in call]
