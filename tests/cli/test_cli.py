"""What the program does before any command runs."""
import json
import pty
import re
import shlex

import pytest

from helpers import specimens, support


def test_version(sonde):
    assert re.fullmatch(r"sonde \d+\.\d+\.\d+\n", sonde("--version").stdout)


def test_unknown_command_is_wrong_usage(sonde):
    result = sonde("frobnicate", status=2)
    assert result.stdout == ""
    assert "unknown command 'frobnicate'" in result.stderr


def test_help_needs_no_privilege(sonde, unprivileged):
    assert unprivileged.runner("id")("-u").stdout != "0\n"
    assert unprivileged.sonde("--help").stdout == sonde("--help").stdout


@pytest.mark.parametrize("typed, hint", [
    ("reprot", "did you mean `sonde report`?"), ("value", "`sonde values`"), ("memory", "`sonde mem`"),
    ("anno", "`sonde annotate`"), ("tpo", "`sonde top`"), ("stats", "`sonde stat`"), ("c2c", "`sonde sharing`"),
    ("kvm", "use `perf kvm`"), ("./app", "`sonde report -- ./app`"), ("xyz", "`sonde --help`"),
    ("report --chidlren", "did you mean --children?"), ("report --no-chidlren", "did you mean --no-children?"),
    ("report --sho", "did you mean --show?"), ("values --functions f", "did you mean --function?"),
    ("report --callgraph", "did you mean --call-graph?"), ("report -stdio", "did you mean --stdio?"),
    ("report -F 99 -- ./app", "write --freq HZ"), ("values -e cycles", "write --event EVENT"),
    ("export -z -- ./app", "write --record '-z"), ("--debug verbose=1 report", "--debug is an option of perf"),
    ("-i old.data report", "options follow the command"),
])
def test_a_slip_gets_a_suggestion(sonde, typed, hint):
    assert hint in sonde(*typed.split(), status=2).stderr


def test_help_has_every_option_and_example(sonde):
    commands = json.loads(sonde("help", "--format", "json").stdout)["commands"]
    assert re.findall(r"^  ([a-z-]+)  ", sonde("--help").stdout, re.MULTILINE) == [each["name"] for each in commands]
    for command in commands:
        text = sonde(command["name"], "--help").stdout
        assert command["about"] in " ".join(text.split())
        assert (support.ROOT / "docs" / command["manual"]).is_file()
        for option in command["options"]:
            assert option["help"].endswith(".") and option["help"] in " ".join(text.split())
        assert command["examples"]
        for example in command["examples"]:
            assert example["command"] in text
            words = shlex.split(example["command"].split(" && ")[0].split(" | ")[0].split(" > ")[0])
            # With --help ahead of the program to run, sonde checks the flags and does nothing.
            end = next((i for i, word in enumerate(words) if word in ("--", "./app")), len(words))
            assert "Usage: sonde" in sonde(*words[1:end], "--help").stdout


def test_options_before_the_command(sonde):
    specimens.plain().write(sonde.directory / "perf.data")
    ours, theirs = pty.openpty()
    with open(ours, "rb") as screen, open(theirs, "wb") as terminal:
        for flags in (["--no-pager", "--buildid-dir", "cache"], ["--buildid-dir=cache", "--no-pager"], []):
            sonde(*flags, "report", "--stdio", "-g", "none", stdout=terminal, env={"PAGER": "cat >paged"})
            assert (sonde.directory / "paged").exists() == (not flags)
            assert not flags or screen.read1()
