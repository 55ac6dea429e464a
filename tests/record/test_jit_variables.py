"""Which commands get the variables of .NET, Erlang and Julia. The runtimes here only print their environment."""
import os
import shutil

import pytest

from helpers import support

DOTNET = {"DOTNET_PerfMapEnabled": "1", "DOTNET_PerfMapStubGranularity": "2"}
JULIA = {"ENABLE_JITPROFILING": "1"}
ERLANG = {f"ERL_OTP{release}_FLAGS": "+JPperf true" + " +JPperf no_fp" * (release > 24) for release in range(24, 36)}
SHOW = "#!/bin/sh\nexec cat /proc/$$/environ\n"


@pytest.fixture
def added(sonde):
    """Returns the variables that a command has only under sonde."""
    programs = sonde.directory / "bin"
    programs.mkdir()
    scripts = {name: SHOW for name in ("dotnet", "erl", "mix", "julia", "python3", "App")} | {
        "App.runtimeconfig.json": "{}", "plot": "#!/usr/bin/env julia\n",
        "start": '#!/bin/sh\n# not with julia\necho dotnet >/dev/null\nexec "$(dirname "$0")/erl"\n',
        "other": "#!/bin/sh\n# mix\npython3 julia\n"}
    for name, text in scripts.items():
        (programs / name).write_text(text)
        (programs / name).chmod(0o755)
    (programs / "nightly").symlink_to("julia")

    def run(*command, flags=(), **settings):
        settings["PATH"] = f"{programs}:{os.environ['PATH']}"
        alone, recorded = ({*runner(*command, env=settings).stdout.split("\0")} for runner in (
            support.Runner([], sonde.directory, sonde.home),
            support.Runner([support.SONDE, "record", "-N", *flags, "--"], sonde.directory, sonde.home)))
        assert len(alone) > 3
        return dict(setting.split("=", 1) for setting in recorded - alone)
    return run


@pytest.mark.parametrize("command, variables", [
    (["dotnet"], DOTNET), (["bin/App"], DOTNET), (["mix", "test"], ERLANG), (["start"], ERLANG), (["nightly"], JULIA),
    (["plot"], JULIA), (["timeout", "9", "env", "A=b", "julia"], JULIA), (["sh", "-c", "cd . && julia"], JULIA),
    (["python3", "julia"], {}), (["env", "python3", "dotnet"], {}), (["other"], {}), (["env", "-0"], {})])
def test_a_command_gets_only_the_variables_of_its_runtime(added, command, variables):
    assert added(*command) == variables


def test_the_users_settings_are_kept(added):
    assert added("dotnet", COMPlus_PerfMapEnabled="3") == added("env", "DOTNET_PerfMapEnabled=0", "dotnet") == {}
    assert added("dotnet", DOTNET_PerfMapStubGranularity="0") == {"DOTNET_PerfMapEnabled": "1"}
    assert added("julia", ENABLE_JITPROFILING="0") == added("erl", ERL_FLAGS="+JPperf map") == {}
    assert added("erl", ERL_OTP27_FLAGS="+S 1")["ERL_OTP27_FLAGS"] == ERLANG["ERL_OTP27_FLAGS"] + " +S 1"


def test_off_changes_nothing(sonde, added):
    assert added("julia", flags=["--jit=off"]) == {}
    assert "runtimes seen" not in sonde("record", "--jit=off", "/usr/bin/python3", "-c", "sum(range(10**6))").stderr
    assert "auto, agent or off" in sonde("record", "--jit=on", "true", status=2).stderr


def test_an_erlang_without_a_jit_gets_no_flag(sonde, added):
    emulator = sonde.directory / "erts-13.1/bin/beam.smp"
    emulator.parent.mkdir(parents=True)
    emulator.write_text("x" * 65530 + "JIT is not supported here")
    assert added("erl") == {}
    emulator.write_text("beamasm")
    assert added("erl") == ERLANG and added("erl", ERL_FLAGS="-emu_flavor emu") == {}


def test_a_julia_that_has_no_place_for_its_dump_gets_no_variable(sonde, added):
    assert added("julia", HOME="/nonexistent") == {}
    assert added("julia", HOME="/nonexistent", JITDUMPDIR=str(sonde.directory)) == JULIA


def test_only_the_dump_that_sonde_asked_for_is_removed(sonde, compile):
    """A JIT under the name of Erlang's emulator stands for it."""
    for name, is_removed in ("erl", True), ("other", False):
        shutil.copy(compile("tiny_jit.c"), sonde.directory / "beam.smp")
        (sonde.directory / name).write_text("#!/bin/sh\n./beam.smp plain\n")
        (sonde.directory / name).chmod(0o755)
        result = sonde("record", f"./{name}")
        assert "runtimes seen: Erlang\n" in result.stderr and "heavy" in sonde("report").stdout
        assert (sonde.directory / f"jit-{int(result.stdout)}.dump").exists() != is_removed
