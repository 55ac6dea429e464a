"""top, in tmux and as text, on programs that change what they do when the test says so."""
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import support
from helpers.support import wait_until
from helpers.terminals import is_running, terminal

QUICK = ("-d", "0.2", "--window", "1")
ROW = re.compile(r"^ +[\d.]+% +(\d+) +(.*?) +\[.\] (.*)$", re.M)


@pytest.fixture
def phases(compile):
    return compile("phases.c")


def hottest(name):
    return rf"Function.*\n.*[▸▾] {name}\b"


def samples(text):
    counts = Counter()
    for count, _, symbol in ROW.findall(text):
        counts[symbol] += int(count)
    return counts


def test_the_view_follows_a_command_and_keeps_the_users_choices(phases, tmp_path):
    with terminal(tmp_path, "top", *QUICK, phases) as top:
        top.wait(hottest("first"))
        top.press("Enter", until=r"called by\n.* (dispatch|main)")
        (tmp_path / "phase").write_text("2")
        top.wait(hottest("second"))
        wait_until(lambda: " first " not in top.screen(), top.screen)
        (tmp_path / "phase").write_text("1")
        top.wait(r"▾ first .*\n.*called by")
        top.press("/", "first", "Enter", "a", until=r"^\* +[\d.]+ : +[0-9a-f]+: ")
        counts = set()
        wait_until(lambda: counts.add(top.wait(r"\A first · \S+ · (\S+) samples")[1]) or len(counts) > 1)
        command = int(top.press("q", "c", until=r"ready (\d+)")[1])
        assert f"ready {command}" in top.finish("q", "q")
    assert not is_running(command)


def test_a_paused_view_stands_still_and_can_be_browsed(phases, tmp_path):
    with terminal(tmp_path, "top", "-d", "0.1", "--window", "100", "--max-growth", "0", phases) as top:
        top.wait(hottest("first"))
        while not re.search(hottest("first"), paused := top.press("p", until=r"\[paused\](.*\n)*.*p go on").string):
            top.press("p", until="p pause")
        (tmp_path / "phase").write_text("2")
        time.sleep(1.5)
        assert top.screen() == paused
        top.press("a", until="next hot")
        top.press("q", "p", until=hottest("second"))
        top.finish("q")


def test_the_samples_so_far_can_be_forgotten(phases, tmp_path):
    with terminal(tmp_path, "top", "-d", "0.2", "--window", "1000", "--max-growth", "4000", phases) as top:
        # With only a few samples, the row of `first` could later sink off the screen.
        top.wait(r"[\d,]{3} samples(?s:.*)" + hottest("first"))
        (tmp_path / "phase").write_text("2")
        top.wait(hottest("second") + r"(?s:.*) first ")
        top.tmux("send-keys", "z")
        wait_until(lambda: " first " not in top.screen(), top.screen)
        top.finish("q")


def test_a_running_process_is_watched_and_left_alone(phases, tmp_path):
    with support.Runner([phases], tmp_path, tmp_path).start() as target:
        target.stdout.readline()
        with terminal(tmp_path, "top", *QUICK, "-p", target.pid) as top:
            assert f"process {target.pid}" in top.wait(hottest("first")).string
            target.send_signal(signal.SIGSTOP)
            top.wait("Waiting for samples")
            top.press("?", until="Pause, or go on")
            target.send_signal(signal.SIGCONT)
            top.press("q", until=hottest("first"))
            top.finish("q")
        assert target.poll() is None


def test_the_last_samples_of_a_target_that_falls_asleep_are_shown(compile, tmp_path):
    with terminal(tmp_path, "top", "-d", "0.2", "--window", "1000", "-n", "-F", "1000", "sh", "-c",
                  f"{compile('busy.c')} 100; exec sleep 600") as top:
        top.wait(r"% +([89]\d|1\d\d) .*▸ burn")
        top.finish("q")


def test_jit_code_is_named_as_it_appears(tmp_path):
    with terminal(tmp_path, "top", *QUICK, "node", support.PROGRAMS / "phases.js") as top:
        top.wait(r"▸ JS:before .*\[JIT\]")
        (tmp_path / "phase").touch()
        top.wait(r"▸ JS:newcomer .*\[JIT\]")
        top.press("/", "newcomer", "Enter", "a", until="next hot")
        top.finish("q", "q")


def test_the_view_stays_when_the_command_ends(compile, tmp_path):
    with terminal(tmp_path, "top", "sh", "-c", f"cat; {compile('busy.c')} 100; seq 100000; exit 3") as top:
        assert re.search("▸ burn", top.wait(r"\[ended\]").string)
        top.press("c", until=r"^100000\n.*ended with status 3")
        assert top.finish("q", "q").count("ended with status 3") == 1


@pytest.mark.parametrize("ending", ["C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, signal.SIGQUIT])
def test_every_way_out_ends_the_command(phases, tmp_path, ending):
    with terminal(tmp_path, "top", phases) as top:
        top.wait("q quit")
        command = int(top.press("c", until=r"ready (\d+)")[1])
        if ending == "C-c":
            top.tmux("send-keys", ending)
        else:
            os.kill(top.pid, ending)
        if ending != signal.SIGKILL:
            top.finish(status=128 + ending if ending == signal.SIGQUIT else 0)
        wait_until(lambda: not is_running(command))


def test_a_command_that_cannot_run_is_explained(tmp_path):
    with terminal(tmp_path, "top", "no-such-program") as top:
        assert "cannot run no-such-program: command not found" in top.finish(status=1)


@pytest.mark.parametrize("flags, cause", [
    ("-K -U", "hide everything"), ("-d 0", "bad time"), ("--window x", "bad time"), ("-E 0", "-E takes"),
    ("-F x", "bad frequency"), ("-s cycles", "branches"), ("--tui", "needs a terminal"), ("--jobs 0", "--jobs"),
    ("--record=-ofile", "not -o"), ("--stitch-lbr", "--stitch-lbr"), ("-F overhead,sym", "write --fields"),
    ("--sort=object", "about data accesses"), ("--where=smy=1", "no sort key 'smy'"),
    ("--sort=trace", "none would be recorded")])
def test_wrong_usage_is_refused_before_the_command_runs(sonde, tmp_path, flags, cause):
    assert cause in sonde("top", *flags.split(), "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()


def test_an_error_does_not_blame_standard_input(sonde):
    assert "the live recording has no page sizes" in sonde("top", "-s", "code_page_size", "true", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--max-growth", "0"], ["--max-growth", "0", "--call-graph", "auto"]])
def test_tables_of_intervals_add_up_to_the_whole_run(sonde, compile, flags):
    result = sonde("top", "-z", "-n", "-d", "0.02", "-F", "2000", "-E", "100", *flags, compile("ratio.c"))
    counts = samples(result.stdout)
    assert counts["heavy"] == pytest.approx(600, rel=0.15) and counts["light"] == pytest.approx(200, rel=0.2), counts
    assert not result.stderr


def test_a_table_has_no_more_rows_than_asked_for(sonde, compile):
    tables = sonde("top", "--stdio", "-n", "-E", "1", "-d", "100", compile("ratio.c")).stdout
    assert re.match(r"# The last [\d.]+ s of \S+/ratio\n", tables) and list(samples(tables)) == ["heavy"]


def test_a_closed_pipe_ends_top_and_its_command(sonde, phases):
    with sonde.start("top", "-d", "0.1", phases) as top:
        command = int(top.stderr.readline().split()[1])
        top.stdout.close()
        assert top.wait(60) == 0 and not is_running(command)


def test_a_new_segment_keeps_a_process_whose_parent_is_gone(sonde, phases):
    tables = sonde("top", "-z", "-n", "-d", "0.1", "--max-growth", "0", "--duration", "2", phases, "orphan").stdout
    counts = samples(tables[len(tables) // 2:])
    assert counts["first"] > 0 and not [name for name in counts if name.startswith("0x")], counts


@pytest.mark.costly
def test_new_segments_keep_jit_names_and_leave_no_files(sonde, tmp_path):
    script = f"node -e 0; sleep 0.5; exec node {support.PROGRAMS / 'phases.js'}"
    with sonde.start("top", "-z", "-d", "0.1", "--max-growth", "0", "sh", "-c", script) as top:
        for _ in range(10):
            assert any("JS:before" in line for line in top.stdout)
        top.terminate()
        sonde.finish(top)
    assert not [*tmp_path.glob("*.dump"), *tmp_path.glob("*.log")]


@pytest.mark.once
@pytest.mark.parametrize("flag, shown, never", [("-K", "[.] heavy", "kallsyms"), ("-U", "[k] ", "/ratio\"")])
def test_hidden_symbols_are_never_loaded(sonde, compile, tmp_path, flag, shown, never):
    if flag == "-U" and os.geteuid():
        pytest.skip("sampling the kernel needs root")
    # The recorder reads a program's build-id, so for -U only the reader is traced.
    tracer = ["strace", "-e", "trace=open,openat", "-o", "opened", *(["-f"] if flag == "-K" else [])]
    tables = sonde.under(*tracer)("top", flag, "--children", "-F", "10000", compile("ratio.c")).stdout
    assert shown in tables and ("[k]" if flag == "-K" else "[.]") not in tables
    assert never not in (tmp_path / "opened").read_text()


def peak_megabytes(sonde, phases, growth):
    """Of the reader, once so many processes have come and gone that remembering them would show."""
    with sonde.start("top", "-K", "-F", "100", "-d", "0.1", "--max-growth", growth, phases, "churn",
                     stdout=subprocess.DEVNULL) as top:
        churner = int(top.stderr.readline().split()[1])

        def has_churned():
            time.sleep(0.1)
            switches = re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", Path(f"/proc/{churner}/status").read_text())
            return int(switches[1]) > 800
        wait_until(has_churned)
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{top.pid}/status").read_text())[1]) / 1024
        top.terminate()
        sonde.finish(top)
    return peak


@pytest.mark.long
def test_memory_does_not_grow_with_the_processes_that_come_and_go(sonde, phases):
    assert peak_megabytes(sonde, phases, 2) < peak_megabytes(sonde, phases, 1000) / 2
