"""A JVM that is walked after every instruction, here and for aarch64 in a qemu guest. No recorder is part of this."""
import dataclasses
import re
from collections import Counter

import pytest

from helpers import guest, saved_images
from helpers.cross_probe import cross_compile_probe, libraries_of
from helpers.hotspot import DEBIAN, VERSIONS, compile_classes, tool

pytestmark = pytest.mark.long
# Steps are so slow that periodic safepoints would take most of them.
FLAGS = ("-Xbatch", "-XX:-Inline", "-XX:CompileCommand=quiet", "-XX:-UsePerfData", "-XX:+UseSerialGC", "-Xmx64m",
         "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0", "-XX:+IgnoreUnrecognizedVMOptions",
         "-XX:-UseBiasedLocking", "-XX:-PrintWarnings", "-XX:CompileCommand=exclude,Steps::repeat")
EXCLUDE = [f"-XX:CompileCommand=exclude,Cases::{name}" for name in ("third", "pass")]
# Each has the thousands of rounds after which all is compiled.
MODES = {"interpreted": (["-Xint"], 2), "C1": (["-XX:TieredStopAtLevel=1"], 30),
         "C2": (["-XX:-TieredCompilation", "-XX:CompileThreshold=500"], 30),
         "mixed": (["-XX:-TieredCompilation", "-XX:CompileThreshold=500", *EXCLUDE], 30)}
POSSIBLE = re.compile(r"((((((take|give) )?fourth )?third )?second |(arraycopy )?leaf |(<init> )*relink |"
                      r"((fail )?pass )?handle )?round )?(repeat )?main")
STEPS = 20000


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_classes(tmp_path_factory.mktemp("classes"), "Cases", "Steps")


def arguments(mode, classes):
    flags, rounds = MODES[mode]
    return [*FLAGS, *flags, "-cp", classes, "Steps", rounds]


def assert_steps(output):
    stacks = Counter(" ".join(re.findall(r"\.([\w<>]+)\(", line)) if line != "failed" else None
                     for line in output.splitlines() if ".write" not in line)
    failed = stacks.pop(None, 0)
    print(f"{failed} of {failed + stacks.total()} walks failed")
    assert {stack: count for stack, count in stacks.items() if not POSSIBLE.fullmatch(stack)} == {}
    assert {stack.split()[0] for stack in stacks} >= {"take", "give", "fourth", "third", "second", "leaf", "relink"}
    assert failed <= 0.02 * stacks.total()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("build", [DEBIAN, *VERSIONS])
def test_every_instruction_gives_a_stack_that_the_program_had_or_none(tmp_path, classes, build, mode):
    assert_steps(saved_images.probe_in(tmp_path)("step", STEPS, tool(build), *arguments(mode, classes)).stdout)


@pytest.fixture(scope="module")
def guest_walks(tmp_path_factory, classes):
    guest.require("aarch64-linux-gnu-gcc")
    directory = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.AARCH64)
    root = guest.CACHE / "jdk-arm64"
    if not root.exists():
        guest.fetch(dataclasses.replace(guest.AARCH64, packages=(
            "openjdk-17-jre-headless", "libc6", "libgcc-s1", "libstdc++6", "zlib1g")), root)
    home = root / "usr/lib/jvm/java-17-openjdk-arm64"
    for name in ("bin/java", "lib/modules", "lib/jvm.cfg-default", "lib/server/libjvm.so", "lib/server/classes.jsa",
                 *(f"lib/lib{name}.so" for name in ("java", "jimage", "jli", "net", "nio", "zip"))):
        machine.files[f"/jdk/{name}"] = home / name
    for name in ("server/libjvm.so", "libjli.so"):
        machine.files |= libraries_of(root, home / "lib" / name, {})
    machine.files |= {f"/classes/{path.name}": path for path in classes.glob("*.class")}
    machine.files["/bin/probe"] = cross_compile_probe(machine.root, directory, "hotspot")
    return machine.steps({mode: " ".join(map(str, ["probe step 12000 /jdk/bin/java", *arguments(mode, "/classes")]))
                          for mode in MODES}, directory, timeout=200)


@pytest.mark.parametrize("mode", MODES)
def test_every_instruction_on_aarch64(guest_walks, mode):
    assert guest_walks[mode].returncode == 0, guest_walks[mode].stderr
    assert_steps(guest_walks[mode].stdout)
