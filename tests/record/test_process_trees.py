"""-p with descendants, the command line of each process, and why a recording has no samples."""
import base64
import contextlib
import gzip
import json
import os
import re
import signal
import subprocess

import pytest

from helpers import support

pytestmark = pytest.mark.once
TIMER = ("-e", "cpu-clock:u")
COUNT = "i=0; while [ $i -lt $1 ]; do i=$((i+1)); done"


@pytest.fixture
def family(compile):
    """An idle shell, its busy child and its busy grandchild. Gives their pids."""
    busy = compile("busy.c", "-O2 -g -pthread -DBURN=burn")
    script = f"{busy} 60000 & echo $!; sh -c '{busy} 60001 & echo $!; wait' & wait"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, text=True, start_new_session=True) as root:
        lines = [root.stdout.readline() for _ in range(4)]
        yield root.pid, {int(line) for line in lines if line.strip().isdigit()}
        os.killpg(root.pid, signal.SIGKILL)


def pids_of(sonde):
    return {sample["pid"] for sample in support.records_of(sonde, "sample")}


def by_command_line(sonde, *flags):
    report = json.loads(sonde("report", "--format", "json", "--sort", "cmdline", "--no-children", *flags).stdout)
    return {row["cmdline"]: row["self_samples"] for row in report["events"][0]["rows"]}


def test_the_descendants_of_an_idle_process_are_recorded_and_counted(sonde, family):
    root, workers = family
    with subprocess.Popen(["true"]) as gone:
        pass
    result = sonde("record", *TIMER, "-p", f"{gone.pid},{root}", "--duration", "0.3")
    assert f"no running process {gone.pid}, so going on" in result.stderr
    assert pids_of(sonde) == workers and len(workers) == 2
    assert sorted(line.split()[-1] for line in by_command_line(sonde)) == ["60000", "60001"]
    assert "burn" in sonde("report", "--stdio").stdout
    counts = sonde("stat", "-x,", "-e", "task-clock", "-p", root, "--duration", "0.2").stdout
    assert float(counts.split(",")[0]) > 5
    assert f"no running process {gone.pid}" in sonde("record", "-p", gone.pid, status=1).stderr


def test_no_inherit_leaves_them_out_and_says_so(sonde, family):
    assert "--no-inherit left them out" in sonde("record", *TIMER, "-i", "-p", family[0], "--duration", "0.4").stderr
    assert "--no-inherit left them out" in sonde("report", "--stdio").stderr


def test_sonde_is_no_descendant_of_the_shell_that_it_records(sonde):
    busy = "sh -c 'i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; sleep 0.1'"
    shell = support.Runner(["sh"], sonde.directory, sonde.home)
    result = shell("-c", f"{support.SONDE} record -e cpu-clock:u -p $$ -- {busy}; true")
    assert "the target was idle" in result.stderr
    assert not pids_of(sonde)


@pytest.mark.parametrize("words, reason", [("-F 1 -- awk BEGIN{while(i<2e6)i++}", "too short"),
                                           ("-D 9000 -- true", "before --delay")])
def test_a_recording_without_samples_says_why(sonde, words, reason):
    assert reason in sonde("record", *TIMER, *words.split()).stderr


def test_each_program_of_a_process_has_its_own_command_line(sonde):
    (sonde.directory / "count").write_text(COUNT + '\n[ -z "$3" ] || exec sh count 30000 "$3"\n')
    long = "x" * 40_000
    script = f"sh count 30000 a.c; sh count 30000 first second; sh count 30000 {long}.c"
    sonde("record", *TIMER, "-z", "--", "sh", "-c", script)
    rows = by_command_line(sonde)
    shortened, = [line for line in rows if line.startswith("sh count 30000 xxx")]
    assert " ... " in shortened and shortened.endswith("x.c") and len(shortened) < 16384
    for line in "sh count 30000 a.c", "sh count 30000 first second", "sh count 30000 second", shortened:
        assert rows[line] > sum(rows.values()) / 10
    assert set(by_command_line(sonde, "--where", "cmdline=*a.c")) == {"sh count 30000 a.c"}


def test_arguments_stay_out_of_the_file_on_request(sonde):
    (sonde.directory / "count").write_text(COUNT)
    (sonde.directory / "job").write_text("sh count 20000 hunter2")
    sonde("record", *TIMER, "sh", "job")
    assert b"hunter2" in (sonde.directory / "perf.data").read_bytes()
    sonde("record", *TIMER, "--no-cmdline", "sh", "job")
    assert b"hunter2" not in (sonde.directory / "perf.data").read_bytes()
    assert set(by_command_line(sonde)) == {"[sh]"}


def test_the_page_has_arguments_only_in_its_title(sonde):
    (sonde.directory / "count").write_text(COUNT)
    sonde("record", *TIMER, "-g", "sh", "count", "20000", "hunter2")

    def has_secret(*flags):
        sonde("export", "-o", "page.html", *flags)
        page = (sonde.directory / "page.html").read_bytes()
        parts = [gzip.decompress(base64.b64decode(part)) for part in re.findall(rb'id="data-[\w-]+">([^<]*)<', page)]
        return any(b"hunter2" in text for text in (page, *parts))
    assert has_secret() and not has_secret("--title", "job")


@pytest.mark.skipif(os.geteuid(), reason="only root can make a child of another user")
def test_a_descendant_that_may_not_be_monitored_is_left_out(unprivileged):
    code = ("import os, time\nif not os.fork(): time.sleep(60)\n"
            f"os.setgid({support.NOBODY}); os.setuid({support.NOBODY})\n"
            "os.execvp('sh', ['sh', '-c', 'echo; while :; do :; done'])")
    with subprocess.Popen(["python3", "-c", code], stdout=subprocess.PIPE, start_new_session=True) as root:
        with contextlib.ExitStack() as stack:
            stack.callback(os.killpg, root.pid, signal.SIGKILL)
            root.stdout.readline()
            result = unprivileged.sonde("record", *TIMER, "-p", root.pid, "--duration", "0.2")
    assert "leaving out 1 descendant that may not be monitored" in result.stderr
    assert pids_of(unprivileged.sonde) == {root.pid}
