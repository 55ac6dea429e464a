"""An engine that sonde cannot read gets one line, which says what names its functions."""
import platform
import re
import shutil
from pathlib import Path

import pytest

from helpers import managed
from helpers.runtimes import find

pytestmark = pytest.mark.once
HOT_JS = """function hot(sum) { for (let step = 0; step < 1e5; step++) sum = sum * 31 + step & 0xffff; return sum; }
for (const end = process.cpuUsage().user + 400000; process.cpuUsage().user < end;) globalThis.sum = hot(1);"""


def warnings_of(result):
    return [line for line in result.stderr.splitlines() if "warning" in line]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the JIT that stands for them emits x86-64")
@pytest.mark.parametrize("binary, name", [("bun", "Bun"), ("libj9vm29.so", "OpenJ9")])
def test_time_in_generated_code_gets_the_line_unless_there_is_a_dump(sonde, compile, binary, name):
    """A small JIT under the name of the engine's binary stands for it."""
    program = shutil.copy(compile("tiny_jit.c"), sonde.directory / binary)
    result = sonde("record", "-N", "--", program, "map", "", "", "\n")
    Path(f"/tmp/perf-{int(result.stdout)}.map").unlink()
    [line] = warnings_of(result)
    assert f"cannot read {name}'s frames" in line
    assert warnings_of(sonde("record", "-N", "-o", "cured.data", "--", program, "plain")) == []


@pytest.mark.long
def test_the_flags_in_the_line_name_the_functions_of_deno(sonde):
    deno = find("deno", "bin/deno")
    [line] = warnings_of(sonde("record", "-N", "--", deno, "eval", HOT_JS))
    [flags] = re.findall(r"cannot read Deno's frames; start it with (\S+),", line)
    assert warnings_of(sonde("record", "-N", "--", deno, "eval", flags, HOT_JS)) == []
    assert sum("hot" in sample["symbol"] for sample in managed.samples_of(sonde)) > 50


@pytest.mark.long
def test_luajit_gets_the_line_while_it_runs_only_compiled_code(sonde):
    script = "local sum = 0 while os.clock() < 0.5 do for step = 1, 1e6 do sum = (sum * 31 + step) % 65536 end end"
    [line] = warnings_of(sonde("record", "--", find("luajit", "bin/luajit"), "-e", script))
    assert "cannot read LuaJIT's frames" in line and "no flag" in line
