"""What the tests of real runtimes share. Their programs are tests/programs/ratio.* and Ratio.*."""
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from helpers import support
from helpers.profiles import assert_three_to_one
from helpers.support import records_of

RECORD = ("record", "-e", "cpu-clock:u", "-F", "2000", "--call-graph", "auto")
WITHOUT_ICU = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs namespaces or another user")


def find(directory, program):
    """A program from scripts/install-runtimes, or else from the PATH."""
    name = Path(directory, program)
    found = not (support.RUNTIMES / name).exists() and shutil.which(name.name)
    return Path(found) if found else support.installed_runtime(name)


def dotnet_program(directory, source, runtime="dotnet"):
    """Compiles one file, and returns the command that runs it."""
    program = find(runtime, "lib/dotnet/dotnet").resolve()
    compiler = max(program.parent.glob("sdk/*/Roslyn/bincore/csc.dll"))
    framework = max(program.parent.glob("shared/Microsoft.NETCore.App/*"))
    references = [f"-r:{framework}/System.{name}.dll" for name in ("Private.CoreLib", "Runtime", "Console")]
    support.Runner([], directory, directory)(program, compiler, "-optimize", *references, source, env=WITHOUT_ICU)
    (directory / f"{source.stem}.runtimeconfig.json").write_text(json.dumps(
        {"runtimeOptions": {"framework": {"name": framework.parent.name, "version": framework.name}}}))
    return program, directory / f"{source.stem}.exe"


def word_in(words, frame):
    match = re.search(rf"(?<![A-Za-z])({words})(?!_?[A-Za-z])", frame["symbol"].replace(str(support.PROGRAMS), ""))
    return match and match[1]


def hot_line(source, function):
    return support.line_ending_in(support.PROGRAMS / source, f"hot line of {function}")


def check_ratio(sonde, caller=None, source=None, coverage=0.5, flags=()):
    """heavy and light stand 3:1, under `caller`, on the lines marked in `source`. Returns the JIT files' paths."""
    counts, called, on_line, paths = Counter(), 0, 0, set()
    for sample in records_of(sonde, "sample", *flags):
        stack = sample["stack"]
        at = next((index for index, frame in enumerate(stack) if word_in("heavy|light", frame)), None)
        name = "other" if at is None else word_in("heavy|light", stack[at])
        counts[name] += 1
        if at is not None:
            paths.add(Path(stack[at]["dso"]))
            called += bool(caller) and any(word_in(caller, frame) for frame in stack[at + 1:])
            on_line += bool(source) and (Path(stack[at].get("file", "")).name, stack[at].get("line")) == (
                source, hot_line(source, name))
    assert_three_to_one(counts, coverage)
    hot = counts["heavy"] + counts["light"]
    assert not caller or called >= 0.95 * hot, (called, hot)
    assert not source or on_line >= 0.9 * hot, (on_line, hot)
    return paths


def assert_tidy(sonde, paths, *kept):
    """The JIT files at `paths` are gone, as are those of any sampled process, and all else from the directory."""
    pids = {sample["pid"] for sample in records_of(sonde, "sample")}
    in_tmp = [Path("/tmp", name.format(pid)) for pid in pids
              for name in ("perf-{}.map", "perfinfo-{}.map", "jit-{}.dump", ".java_pid{}", ".{}-libsonde-jvmti.so")]
    since = (sonde.directory / "home").stat().st_mtime - 60
    assert [path for path in [*paths, *in_tmp] if path.exists() and path.stat().st_mtime > since] == []
    assert {path.name for path in sonde.directory.iterdir()} - {"home", "perf.data", "perf.data.old"} == set(kept)


def in_container(*command):
    """With a pid of 1, and a /tmp and working directory that end with it. Paths in the command stay within reach."""
    in_tmp = {Path(*word.parts[:3]) for word in command if isinstance(word, Path) and word.is_relative_to("/tmp")}
    steps = ["mount -t tmpfs none /mnt", "mkdir /mnt/tmp /mnt/work",
             *(f"mkdir '/mnt{directory}'; mount --rbind '{directory}' '/mnt{directory}'" for directory in in_tmp),
             "mount --rbind /mnt/tmp /tmp", "mount -t proc none /proc", "cd /mnt/work", 'exec "$@"']
    return "unshare", "--pid", "--mount", "--fork", "sh", "-ec", "; ".join(steps), "sh", *command


def with_read_only_tmp(*command):
    steps = 'mount --rbind /tmp /tmp; mount --bind . .; mount -o remount,bind,ro /tmp; exec "$@"'
    return "unshare", "--mount", "sh", "-ec", steps, "sh", *command
