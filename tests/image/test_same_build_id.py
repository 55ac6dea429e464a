"""Builds that share a build-id never get each other's names or lines, and a stripped build is still itself."""
import shutil
from pathlib import Path

import pytest

from helpers import images
from helpers.profiles import names_in
from helpers.support import shell

FIXED = "-Wl,--build-id=0x" + "11" * 20
# The flags of ./one and of ./two.
PAIRS = {"other code": ("-O2 -g", "-O1"), "only other names": ("-O2 -g", "-O2 -g")}
BOLT = max(Path("/usr/bin").glob("llvm-bolt*[0-9]"), default=None)


@pytest.fixture
def build(compile, tmp_path):
    def build(*flags):
        for name, own in zip(("one", "two"), flags):
            shutil.copy(compile("busy.c", f"{own} -DBURN={name} {FIXED}"), tmp_path / name)
        shutil.copy(tmp_path / "one", tmp_path / "app")
    return build


@pytest.mark.parametrize("pair", PAIRS)
def test_each_keeps_its_names_through_the_cache_an_archive_and_a_rewrite(sonde, build, pair):
    build(*PAIRS[pair])
    sonde("record", "-o", "first", "./app", 20)
    shell(sonde.directory, "cp two app")
    sonde("record", "sh", "-c", "./app 20; ./one 20")
    assert names_in(sonde, "app", "-i", "first") == {"one"}
    assert names_in(sonde, "app") == {"two"}
    shell(sonde.directory, "cp one app")
    sonde("archive", "-o", "packed")
    assert names_in(sonde, "app") == {"two"}
    shell(sonde.directory, "rm -r one home/.debug")
    assert names_in(sonde, "app") == {"[unknown]"}
    assert "has the recorded build-id, but other code or names" in sonde("report", "--stdio").stderr
    assert (names_in(sonde, "app", "-i", "packed"), names_in(sonde, "one", "-i", "packed")) == ({"two"}, {"one"})


def test_a_build_that_differs_only_in_its_lines_does_not_lend_them(sonde):
    source = "volatile int s; int main(void) { for (int i = 0; i < 30000000; i++) s += i; }\n"
    for name, blank_lines in (("moved", 6), ("app", 0)):
        (sonde.directory / "a.c").write_text("\n" * blank_lines + source)
        shell(sonde.directory, f"gcc -O1 -g {FIXED} a.c -o {name}")
    sonde("record", "./app")
    shell(sonde.directory, "cp moved app")
    lines = sonde("report", "--stdio", "--sort", "srcline").stdout
    assert "a.c:1" in lines and "a.c:7" not in lines


def test_a_renamed_function_among_more_than_a_fingerprint_covers(sonde):
    crowd = "".join(f".globl f{i}; .type f{i}, STT_FUNC; f{i}: ret\n" for i in range(2100))
    (sonde.directory / "crowd.s").write_text(crowd + '.section .note.GNU-stack, ""\n')
    (sonde.directory / "a.c").write_text("volatile int s; __attribute__((noipa)) static void NAME(void) {"
                                         "for (int i = 0; i < 30000000; i++) s += i; } int main(void) { NAME(); }")
    shell(sonde.directory,
          "gcc -c crowd.s; gcc -O1 -DNAME=one a.c crowd.o -o app; gcc -O1 -DNAME=two a.c crowd.o -o two")
    assert images.build_id(sonde.directory / "app") == images.build_id(sonde.directory / "two")
    sonde("record", "sh", "-c", "./app; ./two")
    shell(sonde.directory, "mv two app")
    assert (names_in(sonde), names_in(sonde, "two")) == ({"one"}, {"two"})


def test_a_stripped_build_takes_only_its_own_debug_file(sonde, build):
    build("-O2 -g", "-O1 -g")
    shell(sonde.directory,
          "objcopy --only-keep-debug one app.debug; objcopy --only-keep-debug two own; strip -o app two")
    sonde("buildid-cache", "--add", "one,app.debug")
    sonde("record", "./app", 20)
    assert not names_in(sonde) & {"one", "two", "main"}
    sonde("buildid-cache", "--add", "own")
    assert names_in(sonde) == {"two"}
    sonde("buildid-cache", "--remove", "one")
    assert names_in(sonde) == {"two"}
    sonde("buildid-cache", "--remove", "11" * 20)
    assert str(sonde.directory) not in sonde("buildid-cache", "--list").stdout


@pytest.mark.parametrize("tool", ["strip -g", "strip -x", "llvm-strip -g", "eu-strip -g", "dwz",
                                  "objcopy --compress-debug-sections"])
def test_a_build_is_still_itself_after_its_tools(sonde, build, tool):
    build("-O2 -g")
    sonde("record", "-N", "./app", 20)
    shell(sonde.directory, f"{tool} app; ! cmp -s one app")
    assert names_in(sonde) == {"one"}


def test_perfs_recordings_of_two_such_builds(sonde, perf, build):
    build(*PAIRS["other code"])
    perf("record", "-o", "perf.data", "sh", "-c", "./app 30; ./two 30", env={"HOME": str(sonde.home)})
    assert (names_in(sonde), names_in(sonde, "two")) == ({"one"}, {"two"})
    sonde("archive", "-o", "packed")
    shell(sonde.directory, "rm app; cp two app; rm two")
    assert (names_in(sonde), names_in(sonde, "two")) == ({"one"}, {"two"})
    assert (names_in(sonde, "app", "-i", "packed"), names_in(sonde, "two", "-i", "packed")) == ({"one"}, {"two"})


@pytest.mark.skipif(not BOLT, reason="needs llvm-bolt")
def test_two_outputs_of_bolt(sonde, compile):
    program = compile("busy.c", "-O2 -g -Wl,--emit-relocs")
    for name, order in (("one", "burn\nmain\n"), ("two", "main\nburn\n")):
        (sonde.directory / "order").write_text(order)
        images.run(BOLT, program, "-o", name, "--reorder-functions=user", "--function-order=order", cwd=sonde.directory)
    one, two = sonde.directory / "one", sonde.directory / "two"
    assert images.build_id(one) == images.build_id(two)
    assert images.address_of(one, "burn") != images.address_of(two, "burn")
    shell(sonde.directory, "cp one app")
    sonde("record", "sh", "-c", "./app 30; ./two 30")
    shell(sonde.directory, "cp two app; rm two")
    assert (names_in(sonde), names_in(sonde, "two")) == ({"burn"}, {"burn"})
