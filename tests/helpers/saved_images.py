"""Saves images of real runtimes with tests/tools/runtime_probe.c."""
import shutil
from pathlib import Path

from helpers import support

PROBE = support.BUILD / "tests" / "tools" / "runtime_probe"
SPECIMENS = support.PROGRAMS / "specimens"
CALLS = support.PROGRAMS / "php" / "calls.php"
PHP_JIT = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M", "-dopcache.file_update_protection=0"]

# By the runtime's name: its directories in SONDE_RUNTIMES, Debian's program, and the ways to run it.
RUNTIMES = {
    "CPython": ("python3[19]*", "/usr/bin/python3", [[SPECIMENS / "specimen.py"]]),
    "Ruby": ("ruby*", "/usr/bin/ruby", [[SPECIMENS / "specimen.rb"], ["--yjit", SPECIMENS / "specimen.rb"]]),
    "PHP": ("php8*", "/usr/bin/php", [[CALLS], [*PHP_JIT, "-dopcache.jit=tracing", CALLS]]),
    "HotSpot": ("jdk*", "java", [["-XX:-UsePerfData", mode, "Specimen"] for mode in ("-Xint", "-Xmixed")]),
    "Node.js": ("node*", "node", [[SPECIMENS / "specimen.js"], ["--jitless", SPECIMENS / "specimen.js"]]),
}


def probe_in(directory):
    return support.Runner([PROBE], directory, directory / "home")


def readable_runtimes(directory):
    return probe_in(directory)("list").stdout.splitlines()


def commands(directory, runtime, every_version=False):
    """Yields the commands that run the runtime's specimen in `directory`."""
    pattern, program, ways = RUNTIMES[runtime]
    others = support.RUNTIMES.glob(f"{pattern}/bin/{Path(program).name}")
    if runtime == "HotSpot":
        support.Runner(["javac"], directory, directory / "home")("--release", "8", "-d", ".",
                                                                 SPECIMENS / "Specimen.java")
    for path in [shutil.which(program) or program, *(sorted(others) if every_version else [])]:
        yield from ([path, *way] for way in ways)


def save(directory, command, count):
    """Returns the images' paths, and a line for the walk of each."""
    lines = probe_in(directory)("save", "saved-", count, *command).stdout.splitlines()
    return [directory / f"saved-{number}" for number in range(count)], lines
