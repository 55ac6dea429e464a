"""What the program does before any command runs."""
import re


def test_version(sonde):
    assert re.fullmatch(r"sonde \d+\.\d+\.\d+\n", sonde("--version").stdout)


def test_unknown_command_is_wrong_usage(sonde):
    result = sonde("frobnicate", status=2)
    assert result.stdout == ""
    assert "unknown command 'frobnicate'" in result.stderr


def test_help_needs_no_privilege(sonde, unprivileged):
    assert unprivileged.runner("id")("-u").stdout != "0\n"
    assert unprivileged.sonde("--help").stdout == sonde("--help").stdout
