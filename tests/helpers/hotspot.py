"""The JDKs that the tests run, and their programs in tests/programs/hotspot."""
import re

import pytest

from helpers import support

PROGRAMS = support.PROGRAMS / "hotspot"
DEBIAN = "debian"
VERSIONS = (8, 9, 11, 20, 21, 22, 23, 24, 25)  # those from scripts/install-runtimes; each has a layout of its own
BUILDS = [DEBIAN, *(pytest.param(version, marks=pytest.mark.long) for version in VERSIONS)]


def tool(build, name="java"):
    """Debian's own, or that of a version from scripts/install-runtimes."""
    return support.installed_program(name) if build == DEBIAN else support.installed_runtime(f"jdk{build}/bin/{name}")


def compile_classes(directory, *names, build=DEBIAN, release=8):
    support.Runner([tool(build, "javac")], directory, directory)(
        "-J-XX:TieredStopAtLevel=1", "--release", release, "-d", directory, *(PROGRAMS / f"{n}.java" for n in names))
    return directory


def line_of(program, mark):
    return support.line_ending_in(PROGRAMS / f"{program}.java", f"// {mark}")


def is_generated(frame):
    return frame.get("dso", "").startswith(("[JIT]", "[java]"))


def outline(sample):
    """The stack in words, innermost first: each method's bare name, each stub's name, and ~ for native frames."""
    words = [frame["symbol"].split("(")[0].split(".")[-1].replace(" ", "_")
             if is_generated(frame) or frame.get("dso", "").startswith("/tmp/perf-") else "~"
             for frame in sample["stack"]]
    return re.sub(r"~( ~)+", "~", " ".join(words))


POM = "<project><modelVersion>4.0.0</modelVersion>{}<groupId>g</groupId><artifactId>{}</artifactId>" \
      "<version>1</version><packaging>pom</packaging>{}</project>"


def write_maven_project(directory, module_count):
    """It has nothing to build, so `mvn --offline validate` needs no plugin."""
    modules = [f"m{number}" for number in range(module_count)]
    listed = "".join(f"<module>{name}</module>" for name in modules)
    (directory / "pom.xml").write_text(POM.format("", "all", f"<modules>{listed}</modules>"))
    for name in modules:
        (directory / name).mkdir()
        (directory / name / "pom.xml").write_text(POM.format(
            "<parent><groupId>g</groupId><artifactId>all</artifactId><version>1</version></parent>", name, ""))
