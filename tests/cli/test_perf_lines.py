"""Each line of perf_lines.txt gives the same result with sonde linked as perf, or docs/perf-users.md names it."""
import dataclasses
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import support
from helpers.guest import X86_64, Guest
from helpers.perf_results import JUDGES, Result

PAGE = (support.ROOT / "docs/perf-users.md").read_text()
DIFFERENT = re.findall(r"^\| `(perf [^`]*)` \|", PAGE.partition("## Linked as perf")[2].partition("\n## ")[0], re.M)
# A program that is under way has no stack that sonde would mend, and no PLT stub that it would name better.
RECORDINGS = {"perf.data": "-p $BUSY sleep 0.2", "stacks.data": "-g -e page-faults:u -c 1 -p $BUSY sleep 0.2",
              "group.data": "-e '{page-faults,minor-faults}' ./app",
              "threads.data": "-s -e page-faults -c 1 sh -c './app; ./app'",
              "faults.data": "-e page-faults -c 1 -d ./app", "pipe.data": "-o - -p $BUSY sleep 0.2 >pipe.data",
              "trace.data": "-e syscalls:sys_enter_getppid ./app"}
TOOLS = ("perf", "sonde")
# One line for each way in which the name perf changes sonde, and for each command that exists for perf's sake.
QUICK = re.compile(r"perf stat -x, ./app|--append|--control|--table|pipe.data \| perf report --stdio$|evlist -[vg]|"
                   r"-i stacks.data --to-json|-T$|perf version|--stdio2")


def read_lines():
    judge = None
    for line in Path(__file__).with_name("perf_lines.txt").read_text().splitlines():
        if line.startswith("["):
            judge = line.strip("[]")
        elif line and not line.startswith("#"):
            yield judge, line


LINES = list(read_lines())
IN_GUEST = [line for judge, line in LINES if judge.startswith("machine")]


@pytest.fixture(scope="module")
def workplace(tmp_path_factory, compile):
    """Holds the program and perf's recordings of it, each made when a line first needs it."""
    directory = tmp_path_factory.mktemp("lines")
    shutil.copy(compile("everyday.c", "-O1 -g -fno-omit-frame-pointer"), directory / "app")
    for tool, program in zip(TOOLS, (shutil.which("perf"), support.SONDE)):
        (directory / tool).mkdir()
        (directory / tool / "perf").symlink_to(program)
    return directory


@pytest.fixture(scope="module")
def guest_results(tmp_path_factory, workplace):
    """Two sockets, which are NUMA nodes too, of a core with two threads."""
    shape = ("-smp", "sockets=2,cores=1,threads=2", "-object", "memory-backend-ram,id=a,size=512M", "-object",
             "memory-backend-ram,id=b,size=512M", "-numa", "node,cpus=0-1,memdev=a", "-numa", "node,cpus=2-3,memdev=b")
    machine = dataclasses.replace(X86_64, qemu=(*X86_64.qemu, "-cpu", "qemu64,vendor=GenuineIntel", *shape))
    guest = Guest(machine, cpus=4).install(support.SONDE, "perf")
    guest.files[str(workplace / "app")] = workplace / "app"
    directory = tmp_path_factory.mktemp("guest")
    done = guest.steps({f"{tool}{number}": f"mkdir {tool}{number}; cd {tool}{number}; mkdir /tmp/$$; "
                        f"ln -s /usr/local/bin/{tool} /tmp/$$/perf; ln -s {workplace}/app .; PATH=/tmp/$$:$PATH; {line}"
                        for number, line in enumerate(IN_GUEST) for tool in TOOLS}, directory)
    return {line: [Result(line, step.returncode, step.stdout, step.stderr, directory / "out" / name)
                   for name in (f"{tool}{number}" for tool in TOOLS) for step in [done[name]]]
            for number, line in enumerate(IN_GUEST)}


def bring_recordings(workplace, line, directory):
    names = set(re.findall(r"\w+\.data", line)) or {"perf.data"}
    for name in names if not re.search("perf (stat|list|--version|version)| record", line) else ():
        if not (workplace / name).exists():
            made = run_line(workplace, f"perf record -q --no-bpf-event -o {name} {RECORDINGS[name]}", workplace, "perf")
            if made.status:
                pytest.skip(f"perf cannot record {name} here: {made.stderr}")
        os.link(workplace / name, directory / name)


def run_here(workplace, line, directory, tool):
    directory.mkdir()
    (directory / "app").symlink_to(workplace / "app")
    bring_recordings(workplace, line, directory)
    return run_line(workplace, line, directory, tool)


def is_under_way(pid):
    """It sleeps, or has had the page faults of a round."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return fields[1] == "(app)" and (fields[2] == "S" or int(fields[9]) > 300)


def run_line(workplace, line, directory, tool):
    """The standard output is a file, since `perf record` would take a pipe for its recording."""
    targets = {name: subprocess.Popen([workplace / "app", mode]) for name, mode in (("IDLE", "idle"), ("BUSY", "spin"))
               if f"${name}" in line}
    try:
        support.wait_until(lambda: all(is_under_way(process.pid) for process in targets.values()))
        done = support.Runner(["sh", "-c"], directory, directory / "home")(
            f"exec >stdout; {line}", status=None, env={"PATH": f"{workplace / tool}:{os.environ['PATH']}"} | {
                name: str(process.pid) for name, process in targets.items()})
    finally:
        for process in targets.values():
            process.kill()
            process.wait()
    stdout, stderr = (re.sub(rf"\b{targets['IDLE'].pid}\b", "PID", text) if "IDLE" in targets else text
                      for text in ((directory / "stdout").read_text(), done.stderr))
    # perf's libtraceevent complains about formats that are newer than itself.
    stderr = re.sub(r"(?m)^(libtraceevent:|  \[syscalls:).*", "", stderr)
    return Result(line, done.returncode, stdout, stderr, directory)


@pytest.mark.parametrize("judge, line", [
    pytest.param(judge, line, id=line, marks=() if QUICK.search(line) else pytest.mark.long) for judge, line in LINES])
@pytest.mark.many
def test_line_gives_what_perf_gives(request, workplace, tmp_path, judge, line):
    if line in IN_GUEST:
        of_perf, of_sonde = request.getfixturevalue("guest_results")[line]
    else:
        of_perf, of_sonde = (run_here(workplace, line, tmp_path / tool, tool) for tool in TOOLS)
    if of_perf.status:
        pytest.skip(f"perf cannot run this here: {of_perf.stderr.strip()[:200]}")

    def compare():
        assert of_sonde.status == 0, of_sonde.stderr
        JUDGES[judge](of_perf, of_sonde)

    if line in DIFFERENT:
        with pytest.raises(AssertionError):
            compare()
    else:
        compare()


def test_few_lines_differ():
    lines = [line for judge, line in LINES if judge != "hardware"]
    assert len(lines) >= 80 and set(DIFFERENT) <= set(lines)
    assert len(DIFFERENT) <= 0.05 * len(lines)
