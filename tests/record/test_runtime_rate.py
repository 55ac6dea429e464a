"""A command that is seen to become a runtime is recorded at the runtimes' rate. Its programs here only exit."""
import os

import pytest

from helpers import support

SCRIPTS = {"node": "#!/bin/sh\n", "linter": "#!/usr/bin/env node\n", "native": "#!/bin/sh\n",
           "launcher": '#!/bin/sh\nJAVACMD=true\n  exec "$JAVACMD" -jar app.jar\n',
           "build": "#!/bin/sh\nnode generate.js\nexec native\n"}


@pytest.mark.parametrize("command, is_runtime", [
    (["linter"], True), (["timeout", "9", "env", "--chdir", "/", "A=b", "linter"], True), (["launcher"], True),
    (["sh", "-c", "cd / && A=b linter 2>&1"], True), (["sh", "-c", "linter; native"], False), (["build"], False),
    (["env", "native", "linter"], False)])
def test_the_rate_follows_the_command(sonde, command, is_runtime):
    for name, text in SCRIPTS.items():
        (sonde.directory / name).write_text(text)
        (sonde.directory / name).chmod(0o755)
    sonde("record", "-N", "--", *command, env={"PATH": f"{sonde.directory}:{os.environ['PATH']}"})
    assert ("sample_freq=233\n" in support.perf_in(sonde.directory)("evlist", "-F").stdout) == is_runtime
