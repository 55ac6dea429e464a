"""sonde away from this checkout and this machine's tools: the single file, a clone, and the newest compilers."""
import json
import os
import re
import shutil
import subprocess

import pytest

from helpers import installed, runtimes, support
from helpers.support import installed_runtime

pytestmark = [pytest.mark.once, pytest.mark.long]

BUILD_TIMEOUT = 3600


@pytest.fixture
def run(tmp_path):
    return support.Runner([], tmp_path, tmp_path / "home")


@pytest.fixture(scope="module")
def single_file():
    return support.ROOT / subprocess.check_output([support.ROOT / "scripts/single-file"], text=True).strip()


@pytest.fixture
def single(single_file, tmp_path):
    return support.Runner([shutil.copy(single_file, tmp_path)], tmp_path, tmp_path / "home")


@pytest.fixture
def foreign(single_file, tmp_path):
    """The single file in a root with CentOS 7's C library, a Python, a JDK, and no other library."""
    libraries = next(installed_runtime("glibc217").glob("*/sysroot/lib64"))
    root = tmp_path / "root"
    for name in ("lib64", "python", "jdk", "proc", "sys", "dev", "tmp", "etc", "work", "old"):
        (root / name).mkdir(parents=True)
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1",
                 "libutil.so.1"):
        shutil.copy(libraries / name, root / "lib64")
    shutil.copy(single_file, root)
    mounts = {"python": installed_runtime("python312"), "jdk": installed_runtime("jdk11"), "proc": "/proc",
              "sys": "/sys", "dev": "/dev"}
    steps = "; ".join(f"mount --rbind '{source}' root/{name}" for name, source in mounts.items())
    return support.Runner(["unshare", "--mount", "sh", "-ec", f'{steps}; exec unshare --root=root --wd=/work "$@"',
                           "sh", "/sonde"], tmp_path, tmp_path / "home")


def build_for_centos(run, source, program):
    sysroot = next(installed_runtime("glibc217").glob("*/sysroot"))
    run(installed_runtime("gcc") / "bin/gcc", f"--sysroot={sysroot}", "-O2", "-g", source, "-o", program)


@runtimes.as_root
def test_single_file_in_another_distribution(foreign, run):
    work = run.directory / "root/work"
    build_for_centos(run, support.PROGRAMS / "ratio.c", work / "ratio")
    installed.check_languages(foreign, work, "./ratio", python="/python/bin/python3", java="/jdk/lib/jvm/bin/java")


@runtimes.as_root
def test_heap_library_loads_into_an_old_c_library(foreign, run):
    (run.directory / "keep.c").write_text("""#include <stdlib.h>
        void *volatile kept;
        __attribute__((noinline)) void hoard(void) { for (int i = 0; i < 200; i++) kept = malloc(1 << 20); }
        int main(void) { hoard(); }""")
    build_for_centos(run, "keep.c", "root/work/keep")
    foreign("record", "--heap", "--", "./keep")
    events = json.loads(foreign("report", "--format", "json", "--no-children", "--sort", "sym").stdout)["events"]
    [hottest] = [event["rows"][0] for event in events if event["name"] == "heap-live"]
    assert (hottest["symbol"], hottest["self_period"]) == ("hoard", pytest.approx(200 << 20, rel=0.1))


def test_single_file_carries_the_java_agent(single):
    installed.check_agent(single)


def test_single_file_disassembles(single, sonde, compile):
    single("record", "--", compile("ratio.c"))
    listing = single("annotate", "--stdio", "heavy").stdout
    assert "ret" in listing and listing == sonde("annotate", "--stdio", "heavy").stdout


def test_single_file_has_the_vendors_events(single):
    result = single("stat", "--pfm-events", "INST_RETIRED:NO_SUCH_MASK", "true", status=None,
                    env={"LIBPFM_FORCE_PMU": "skl"})
    assert result.returncode and "libpfm4 refuses" in result.stderr


def test_single_file_opens_no_shared_library(single, compile):
    """Each command takes a path on which an installed sonde, or its C library, would load one."""
    traced = single.under("strace", "--follow-forks", "--trace=open,openat", "--output=trace")

    def check(result):
        assert not re.search(r"nsswitch|/lib(nss|debuginfod)", (single.directory / "trace").read_text())
        return result.stdout + result.stderr

    assert "/etc/passwd" in check(traced("record", "--uid", "no-such-user", status=None))
    assert "single-file sonde cannot ask" in check(traced("doctor", env={"DEBUGINFOD_URLS": "file:///nonexistent"}))
    single("record", "--", compile("ratio.c", "-O2 -s"))
    assert "cannot ask symbol servers" in check(traced("report", env={"DEBUGINFOD_URLS": "file:///nonexistent"}))


def test_single_file_has_the_tui(single, run, compile):
    single("record", "--", compile("ratio.c"))
    tmux = support.Runner(["tmux", "-S", "tmux"], run.directory, run.home)
    tmux("new-session", "-d", "./sonde report --tui")
    try:
        support.wait_until(lambda: "heavy" in tmux("capture-pane", "-p").stdout)
        assert tmux("display-message", "-p", "#{alternate_on}").stdout == "1\n"
    finally:
        tmux("kill-server")


def test_a_clone_builds_and_profiles(run, compile):
    if not (support.ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    run("git", "clone", f"file://{support.ROOT}", "clone", env={"GIT_CONFIG_GLOBAL": os.devnull})
    run("clone/scripts/setup", timeout=BUILD_TIMEOUT)
    installed.check_languages(support.Runner([run.directory / "clone/build/sonde"], run.directory, run.home),
                              run.directory, compile("ratio.c"))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-idirafter /usr/include/{0} -B/usr/lib/{0} -L/usr/lib/{0} -L/lib/{0}"),
    ("clang", "--no-default-config --target={0} --gcc-toolchain=/usr")], ids=["gcc", "clang"])
def test_the_newest_compilers_give_no_warning(run, compiler, flags):
    """They are pointed at this machine's headers and libraries, in place of their own."""
    flags = flags.format(run("gcc", "-print-multiarch").stdout.strip())
    run("meson", "setup", "out", support.ROOT, "-Dwerror=true", "-Ddebug=false",
        env={"CC": f"{installed_runtime(compiler)}/bin/{compiler} --sysroot=/ {flags}"})
    built = run("ninja", "-C", "out", "--quiet", "-k0", status=None, timeout=BUILD_TIMEOUT)
    assert built.returncode == 0 and "warning:" not in built.stdout, built.stdout
