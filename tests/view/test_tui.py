"""report's tui, driven in tmux on constructed recordings whose right answers are known."""
import os
import re
import signal
import unicodedata

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, KERNEL, Event, Recording, Sample
from helpers import support
from helpers.support import wait_until
from helpers.ten_functions import App
from helpers.terminals import is_running, terminal

HOSTILE = ["\033]0;owned\007\033[2J", "new\nline\ttab", "bad\udcff\udcc0", "漢字" * 40, "e\u0301tude",
           "\u202eright", "f<[u8; 2]> %s%n", "std::map<" + "key, " * 50 + "int>::find", "x" * 3000 + "end"]


@pytest.fixture
def app(compile, tmp_path):
    """Twenty samples of cpu-clock, in three threads of two processes and the kernel, and two of page-faults."""
    fields = BASIC | Sample.CALLCHAIN | Sample.IDENTIFIER
    made = App(compile("ten_functions.c", "-O1 -g -no-pie -fno-asynchronous-unwind-tables"),
               [Event(sample_type=fields), Event("page-faults", config=2, sample_type=fields)])
    made.start(20, "other")
    made.recording.fork(7, 7, tid=8, time=3)
    made.recording.comm(7, "helper", tid=8, time=4)
    for stack, pid, tid, count in [([1, 2, 5, 0], 7, 7, 6), ([1, 3, 0], 7, 7, 3), ([2, 5, 0], 7, 7, 4),
                                   ([4, 0], 7, 8, 2), ([6, 7], 20, 20, 4)]:
        for _ in range(count):
            made.sample(stack, pid=pid, tid=tid)
    made.recording.sample(7, 0xffffffff81000000, time=made.time, misc=KERNEL, callchain=[])
    made.sample([9, 0], event=1)
    made.sample([9, 0], event=1)
    made.recording.lost(5, event=1, time=made.time)
    made.write(tmp_path)
    return made


@pytest.fixture
def tui(app, tmp_path):
    with terminal(tmp_path, "report") as opened:
        opened.wait("q quit")
        yield opened


def body(screen):
    """The lines between the titles and the hints, without bars and with single spaces."""
    return [" ".join(re.sub("[█-▏#]", "", line).split()) for line in screen.splitlines()[2:-1] if line.strip()]


def test_rows_have_their_shares_in_either_order(tui):
    screen = tui.screen()
    assert "perf.data · cpu-clock (1/2) · 20 samples" in screen
    assert body(screen)[:3] == ["45.00% 45.00% ▸ f1 ten_functions app", "50.00% 20.00% ▸ f2 ten_functions app",
                                "20.00% 20.00% ▸ f6 ten_functions other"]
    assert body(tui.press("o", until="▾Total").string)[0] == "65.00% ▸ f0 ten_functions app"
    assert "45.00% 45.00% 9 ▸ f1 ten_functions app" in body(tui.press("n", until="Samples").string)
    tui.finish("q")


def test_callers_and_callees_unfold_in_place(tui):
    assert body(tui.press("Down", "Enter", until="called by").string)[1:6] == [
        "50.00% 20.00% ▾ f2 ten_functions app", "▾ called by", "50.00% ▸ f5 ten_functions", "▾ calls",
        "30.00% · f1 ten_functions"]
    assert body(tui.press("E", "Home", "e", until="← f5").string)[:7] == [
        "45.00% 45.00% ▾ f1 ten_functions app", "▾ called by", "30.00% ▾ f2 ten_functions", "← f5 ten_functions",
        "← f0 ten_functions", "15.00% ▾ f3 ten_functions", "← f0 ten_functions"]
    tui.tmux("send-keys", "Down", "Down", "Down", "Left")
    tui.cursor("30.00%.*▾ f2")
    tui.press("Left", until="30.00%.*▸ f2")
    tui.tmux("send-keys", "f")
    tui.cursor("50.00% +20.00%.* f2")
    tui.finish("q")


def test_the_filter_narrows_rows_as_it_is_typed(tui):
    assert body(tui.press("/", "OTH", until="No row matches").string) == ["No row matches the filter."]
    screen = tui.press("C-u", "otx", "BSpace", "h", "Enter", until="filter: oth .*2 rows, 20.00% self").string
    assert [line.split()[-3] for line in body(screen)] == ["f6", "f7"]
    tui.press("Escape", until="▸ f1")
    tui.finish("q")


def test_a_thread_an_event_or_a_mode_can_be_chosen(tui):
    menu = tui.press("t", until="Enter choose").string
    assert [" ".join(line.split()) for line in menu.splitlines()[1:6]] == [
        "100.00% All threads", "80.00% app process 7", "70.00% app thread 7", "10.00% helper thread 8",
        "20.00% other process 20"]
    screen = tui.press("/", "helper", "Enter", "Enter", until=r"2 of 20 samples.*\[thread 8 helper\]").string
    assert body(screen) == ["100.00% 100.00% ▸ f4 ten_functions helper", "100.00% ▸ f0 ten_functions helper"]
    tui.press("Escape", until="· 20 samples")
    tui.press("K", until=r"19 of 20 samples.*\[user only\]")
    assert "0xffffffff81000000" in tui.press("U", until=r"1 of 20 samples.*\[kernel only\]").string
    screen = tui.press("U", "Tab", until=r"page-faults \(2/2\) · 2 samples").string
    assert body(screen)[0] == "100.00% 100.00% ▸ f9 ten_functions app"
    tui.finish("q")


@pytest.mark.parametrize("flags", [["--pid", "7"], ["--where", "pid=7"]])
def test_the_threads_to_choose_from_are_those_that_the_filters_admit(app, tmp_path, flags):
    with terminal(tmp_path, "report", *flags) as tui:
        tui.wait("q quit")
        menu = tui.press("t", until="Enter choose").string
    assert [" ".join(line.split()) for line in menu.splitlines()[1:-1] if line.strip()] == [
        "100.00% All threads", "87.50% app thread 7", "12.50% helper thread 8"]


def test_rows_can_be_regrouped(tui):
    assert body(tui.press("s", "/", "Command", "Enter", "Enter", until="Self +Command").string) == [
        "70.00% 70.00% ▸ app", "20.00% 20.00% ▸ other", "10.00% 10.00% ▸ helper"]
    tui.press("s", "/", "Source line", "Enter", "Enter", until=r"45.00%.* f1 +ten_functions\.c:\d+")
    tui.finish("q")


def test_a_function_is_annotated_as_by_the_command(tui, sonde):
    expected = sonde("annotate", "f1").stdout.splitlines()
    shown = tui.press("a", until="next hot").string.splitlines()
    assert [line.rstrip() for line in expected] == shown[1:1 + len(expected)]
    tui.cursor(r"^\* *100.00 : +[0-9a-f]+:")
    tui.press("I", until=r"\[r\w+")
    tui.press("q", "End", "a", until="no sample of its own")
    tui.finish("q")


def test_jumps_in_a_listing_are_followed(compile, sonde, tmp_path):
    sonde("record", compile("busy.c"), 200)
    with terminal(tmp_path, "report") as tui:
        tui.wait("burn")
        tui.press("a", until="next hot")
        tui.tmux("send-keys", "/", "<L", "Enter")
        jump = tui.cursor(r"(\w+): +j\w+ +\w+ <(L\d+)>")
        tui.tmux("send-keys", "Enter")
        tui.cursor(f": {jump[2]}:")
        tui.tmux("send-keys", "Left")
        tui.cursor(f"{jump[1]}:")
        tui.press("q", "Enter", until="no call stacks; record them with -g")
        tui.finish("q")


def test_help_and_warnings_have_pages(tui):
    assert "Annotate: source" in tui.press("?", until="The table").string
    tui.press("End", until="Ctrl-C quits")
    warning = tui.press("q", "w", until="^- (.{30})")[1]
    assert warning in tui.finish("q", "q")


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_hostile_names_stay_in_their_cells(tmp_path, locale):
    dump, recording = Jitdump(7), Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    recording.comm(7, "[io\033c; 0]", exec=True, time=1)
    recording.mmap2(7, 0x10000, 0x10000, "//anon", time=2)
    for number, name in enumerate(HOSTILE):
        address = 0x10000 + 0x100 * number
        dump.load(os.fsencode(name), address, b"\x90" * 16, time=5)
        for _ in range(len(HOSTILE) - number):
            recording.sample(7, address, time=100, callchain=[CONTEXT_USER, address, 0x10001])
    dump.announce(recording, dump.write(tmp_path), time=3)
    recording.write(tmp_path / "perf.data")
    with terminal(tmp_path, "report", env={"LC_ALL": locale}) as tui:
        screen = tui.wait("q quit").string
        rows = screen.splitlines()[2:2 + len(HOSTILE)]
        cells = [sum((unicodedata.east_asian_width(character) == "W") + (not unicodedata.combining(character))
                     for character in row[:row.index("[JIT]")]) for row in rows]
        assert len(set(cells)) == 1 and all(row.endswith(r"[io\x1bc; 0]") for row in rows), screen
        for shown in (r"\x1b]0;owned\x07\x1b[2J", r"new\x0aline\x09tab", r"bad\xff\xc0", r"\xe2\x80\xaeright", "%s%n"):
            assert shown in screen
        assert "std::map<>::find" in screen
        assert screen.isascii() if locale == "C" else "漢字漢字" in screen and "e\u0301tude" in screen
        tui.press("a", until="nop")
        tui.press("q", "t", until=r"\[io\\x1bc; 0\] +thread 7")
        tui.press("q", "End", "i", "End", until="xend")
        assert "owned" not in tui.state("#{pane_title}")
        tui.finish("q", "q")


def test_any_size_of_terminal_will_do(tui):
    tui.resize(40, 8)
    tui.wait(r"\A.*\n +Total +▾Self +Function\n +45.00% +45.00% ▸ f1\n(.*\n){4} \? keys")
    tui.resize(20, 3)
    tui.wait(r"\A.*Self.*\n +45.00% ▸ f1\n")
    for size in [(1, 1), (3, 5), (9, 4)]:
        tui.resize(*size)
        wait_until(lambda: tuple(size_of(tui)) == size)
        for keys in (["Home", "e"], ["a"], ["q", "?"], ["w"], ["q", "t"], ["q", "i"], ["q", "E", "K"], ["K"]):
            tui.tmux("send-keys", *keys)
    tui.resize(150, 30)
    tui.wait(r"45.00% █+.? +▸ f1 +ten_functions +app\n(.*\n){26} \? keys")
    tui.finish("q")


def size_of(tui):
    descriptor = os.open(tui.state("#{pane_tty}"), os.O_RDONLY | os.O_NOCTTY)
    try:
        return os.get_terminal_size(descriptor)
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("ending", ["C-c", signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT,
                                    pytest.param(signal.SIGSEGV, marks=pytest.mark.once)])
def test_the_terminal_is_given_back_on_a_signal(tui, ending):
    assert tui.state("#{alternate_on} #{cursor_flag}") == "1 0"
    if ending == "C-c":
        tui.finish(ending, status=128 + signal.SIGINT)
    else:
        os.kill(tui.pid, ending)
        tui.finish(status=128 + ending)


def test_the_tui_can_be_suspended(app, tmp_path):
    with terminal(tmp_path, "--norc", "-i", program="bash") as shell:
        shell.press(f"{support.SONDE} report", "Enter", until="q quit")
        shell.press("C-z", until="Stopped")
        assert shell.state("#{alternate_on} #{cursor_flag}") == "0 1"
        shell.press("fg; exit", "Enter", until="▸ f1")
        shell.press("Enter", until="called by")
        shell.finish("q")


def test_a_lost_terminal_ends_the_tui_even_under_nohup(app, tmp_path):
    with terminal(tmp_path, "--ignore-signal=HUP", support.SONDE, "report", program="env") as tui:
        tui.wait("q quit")
    wait_until(lambda: not is_running(tui.pid))


def test_a_piped_recording_opens_in_the_tui(app, tmp_path):
    app.recording.write(tmp_path / "stream", pipe=True)
    with terminal(tmp_path, "-c", f"cat stream | {support.SONDE} report -i -", program="sh") as tui:
        tui.wait("45.00%.* f1")
        tui.press("Enter", until="called by")
        tui.finish("q")


# ncurses leaks when it refuses a terminal.
@pytest.mark.parametrize("flags, env", [(["--stdio"], {}), (["-g", "folded"], {}), ([], {"TERM": "dumb"}),
                                        pytest.param([], {"TERM": "unheard-of"}, marks=pytest.mark.once)])
def test_text_stands_in_where_it_is_asked_for_or_needed(app, tmp_path, flags, env):
    with terminal(tmp_path, "report", *flags, env=env | {"PAGER": ""}) as text:
        left = text.finish()
    assert re.search(r"45.00% +app +ten_functions +\[.\] f1", left)
    assert ("cannot draw on a terminal of type 'unheard-of'" in left) == ("unheard-of" in env.values())


def test_tui_without_a_terminal_is_refused(app, sonde):
    assert "--tui needs a terminal" in sonde("report", "--tui", status=2).stderr


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_no_color_is_honoured(app, tmp_path, no_colour):
    with terminal(tmp_path, "report", env={"NO_COLOR": no_colour}) as tui:
        tui.wait("q quit")
        assert bool(re.search("\033\\[3[1-6]m", tui.screen("-e"))) == (not no_colour)


@pytest.mark.once
def test_only_the_tui_loads_ncurses(app, sonde, tmp_path):
    sonde.under("strace", "-f", "-e", "trace=openat", "-o", "opened")("report")
    assert not re.search("curses|tinfo", (tmp_path / "opened").read_text())


@pytest.mark.once
def test_slow_work_shows_progress_and_wipes_it(app, tmp_path):
    slowly = ["-f", "-o", "/dev/null", "-P", app.program, "-e", "inject=openat:delay_exit=1500000:when=1"]
    with terminal(tmp_path, *slowly, support.SONDE, "report", "--stdio", program="strace", env={"PAGER": ""}) as text:
        text.wait(r"^sonde: naming functions \(\d\.\d s\)$")
        left = text.finish()
    assert "naming functions" not in left and "45.00%" in left
