"""The flight recorder of --window, and --control."""
import contextlib
import json
import os
import platform
import re
import select
import shutil
import signal
import time
from pathlib import Path

import pytest

from helpers import support

TIMER = ("-e", "cpu-clock:u")
CONTROL = ("--control", "fifo:commands,answers")
SECOND = 10 ** 9
now = time.monotonic_ns  # the recording's clock


class Flight:
    """A recorder that is steered through its FIFOs."""

    def __init__(self, sonde, process, commands, answers):
        self.sonde, self.process, self.commands, self.answers = sonde, process, commands, answers

    def send(self, command):
        """Returns the times before and after it."""
        before = now()
        os.write(self.commands, command.encode() + b"\n")
        assert select.select([self.answers], [], [], support.TIMEOUT / 2)[0]
        assert os.read(self.answers, 5) == b"ack\n\0"
        return before, now()

    def windows(self):
        return sorted(self.sonde.directory.glob("perf.data.2*"))

    def snapshot(self):
        self.send("snapshot")
        return self.windows()[-1]

    def stop(self):
        self.send("stop")
        return self.sonde.finish(self.process).stderr


@contextlib.contextmanager
def flight(sonde, *words):
    ends = []
    for name in "commands", "answers":
        os.mkfifo(sonde.directory / name)
        os.chmod(sonde.directory / name, 0o666)
        ends.append(os.open(sonde.directory / name, os.O_RDWR))
    with sonde.start("record", *CONTROL, *words) as process:
        yield Flight(sonde, process, *ends)
    for end in ends:
        os.close(end)


def samples_of(sonde, path="perf.data"):
    return support.records_of(sonde, "sample", "-i", path)


def rows_of(sonde, path, keys, *flags):
    result = sonde("report", "-i", path, "--format", "json", "--sort", keys, *flags)
    return json.loads(result.stdout)["events"][0]["rows"], result.stderr


@pytest.fixture
def busy(compile):
    return compile("busy.c", "-O2 -g -pthread -DBURN=burn")


@pytest.mark.threads
def test_windows_overlap_and_nothing_is_written_before_them(sonde, perf, busy):
    (sonde.directory / "perf.data").write_text("earlier")
    with flight(sonde, *TIMER, "-g", "-F", "1000", "--window", "600ms", "--", busy, "60000") as recorder:
        recorder.process.stdout.readline()
        time.sleep(0.8)
        assert set(os.listdir(sonde.directory)) == {"perf.data", "commands", "answers", "home", "perf-home"}
        assert (sonde.directory / "perf.data").read_text() == "earlier" and not list(sonde.home.iterdir())
        signalled = now()
        recorder.process.send_signal(signal.SIGUSR2)
        support.wait_until(recorder.windows)
        ends = [(signalled, now()), recorder.send("snapshot")]
        assert len(recorder.windows()) == 2 and list(sonde.home.rglob("elf"))
        time.sleep(0.1)
        stopped = now()
        recorder.stop()
    times = [[sample["time"] for sample in samples_of(sonde, path)] for path in (*recorder.windows(), "perf.data")]
    for (before, after), taken in zip([*ends, (stopped, now())], times):
        assert before - 0.6 * SECOND <= taken[0] and taken[-1] <= after
        assert 0.4 * SECOND < taken[-1] - taken[0] <= 0.6 * SECOND
    for earlier, later in zip(times, times[1:]):
        assert [at for at in earlier if at >= later[0]] == [at for at in later if at <= earlier[-1]]
    assert (sonde.directory / "perf.data.old").read_text() == "earlier"
    shown = perf("script", "-i", sonde.directory / "perf.data", "-F", "ip,sym", "-G")
    assert len(shown.stdout.splitlines()) == len(times[-1]) and shown.stdout.count("burn") > 0.9 * len(times[-1])
    assert "out of order" not in shown.stderr


@pytest.mark.once
def test_a_window_knows_processes_that_began_before_it_and_have_gone(unprivileged, busy):
    sonde = unprivileged.sonde
    shutil.copy(unprivileged.adopt(busy), sonde.directory / "brief")
    os.chown(sonde.directory / "brief", sonde.directory.stat().st_uid, -1)
    script = "./busy 20 forgotten; ./brief 60000 old & echo $!; read _ < go; kill $!; wait; rm brief; exec sleep 60"
    os.mkfifo(sonde.directory / "go")
    (sonde.directory / "job").write_text(script)
    with flight(sonde, "-g", "-z", "--window", "1s", "--", "sh", "job") as recorder:
        support.wait_until(lambda: recorder.process.stdout.readline().strip().isdigit())
        time.sleep(1.1)
        (sonde.directory / "go").write_text("\n")
        support.wait_until(lambda: not (sonde.directory / "brief").exists())
        first, second = recorder.snapshot(), recorder.snapshot()
        recorder.stop()
    for path in first, second:
        rows, _ = rows_of(sonde, path, "cmdline,comm,sym", "--no-children")
        assert (rows[0]["cmdline"], rows[0]["comm"], rows[0]["symbol"]) == ("./brief 60000 old", "brief", "burn")
        assert "brief" in sonde("buildid-list", "-i", path).stdout
        assert "busy" not in sonde("script", "-i", path, "--show-task-events").stdout


@pytest.mark.once
@pytest.mark.parametrize("how", ["--wall", "-g"])
def test_managed_frames_and_states_span_the_segments_of_a_window(sonde, how):
    (sonde.directory / "job.py").write_text("""
import signal, threading, time
def waiter(): time.sleep(60)
def spin():
    while not steps: pass
    steps.clear()
def first(): spin()
def second(): spin()
steps = []
signal.signal(signal.SIGUSR1, lambda *_: steps.append(1))
threading.Thread(target=waiter, daemon=True).start()
print(threading.get_native_id(), flush=True)
first()
print(time.monotonic_ns(), flush=True)
second()
""")
    with flight(sonde, how, "--window", "1s", "--", "/usr/bin/python3", "job.py") as recorder:
        pid = int(recorder.process.stdout.readline())
        time.sleep(1)
        recorder.snapshot()
        os.kill(pid, signal.SIGUSR1)
        turn = int(recorder.process.stdout.readline())
        time.sleep(0.2)
        path = recorder.snapshot()
        recorder.stop()
    seen = {name: [sample["time"] for sample in samples_of(sonde, path)
                   if any(frame.get("symbol", "").startswith(f"py::{name}:") for frame in sample["stack"])]
            for name in ("first", "second", "waiter")}
    assert min(seen["first"]) < turn <= min(seen["second"]) and max(seen["first"]) < turn + 0.1 * SECOND
    if how == "--wall":
        threads, _ = rows_of(sonde, path, "tid", "--no-children")
        assert [row["self_period"] for row in threads] == pytest.approx([SECOND, SECOND], rel=0.001)
        functions, _ = rows_of(sonde, path, "sym")
        assert next(row for row in functions if row["symbol"].startswith("py::waiter"))["total_period"] > 0.9 * SECOND


def resident_megabytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@pytest.mark.once
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the test JIT emits x86-64")
@pytest.mark.parametrize("kind, megabytes", [("dump", 3), ("map", 1),
                                             pytest.param("dump", 200, marks=[pytest.mark.long, pytest.mark.alone])])
def test_a_window_has_the_code_that_stands_and_not_all_that_was_compiled(sonde, compile, kind, megabytes):
    with flight(sonde, *TIMER, "-g", "--window", "200ms", "--", compile("endless_jit.c"), kind) as recorder:
        pid = int(recorder.process.stdout.readline())
        file = sonde.directory / f"jit-{pid}.dump" if kind == "dump" else Path(f"/tmp/perf-{pid}.map")
        try:
            resident = []
            for size in range(1, megabytes + 1):
                support.wait_until(lambda: file.stat().st_size > size << 20)
                resident.append(resident_megabytes(recorder.process.pid))
            # A few seconds of code are held, so the level follows the machine's speed. It must not go on rising.
            assert max(resident[:3]) < 40 and max(resident) < 1.3 * max(resident[:100]), resident
            recorder.snapshot()
            time.sleep(0.3)
            alone, merged = recorder.snapshot(), recorder.snapshot()
            recorder.stop()
            assert kind == "map" or alone.stat().st_size < file.stat().st_size * 0.7
        finally:
            file.unlink()
    for path in alone, merged:
        samples = [sample for sample in samples_of(sonde, path) if not re.search(r"\.so|vdso|/endless", sample["dso"])]
        names = [sample["symbol"].split()[0] for sample in samples]
        assert 0.25 < names.count("veteran") / len(names) < 0.75 and "[unknown]" not in names
        if kind == "dump":
            made = [(int(name[2:]), sample["time"]) for name, sample in zip(names, samples) if name != "veteran"]
            assert all(born <= at for born, at in made)
            assert [born for born, _ in made] == sorted(born for born, _ in made)


def test_a_window_past_its_memory_limit_keeps_less_and_says_how_much(sonde, busy):
    result = sonde("record", *TIMER, "--call-graph", "dwarf,8192", "-F", "4000", "--window", "1h",
                   "--window-memory", "1M", "--", busy, "400")
    kept = float(re.search(r"holds only the last ([\d.]+) s of 3600 s, .* limit of 1 MB", result.stderr)[1])
    times = [sample["time"] for sample in samples_of(sonde)]
    assert (times[-1] - times[0]) / SECOND <= kept + 0.01
    assert 0.8 < (sonde.directory / "perf.data").stat().st_size / 2 ** 20 < 1.1
    assert f"only the last {kept:.2f} s" in sonde("report", "--stdio").stderr


@pytest.mark.once
@pytest.mark.parametrize("program", ["busy", "python"])
def test_sampling_is_enabled_and_disabled(sonde, busy, program):
    python = ["/usr/bin/python3", "-c", "print(flush=True)\nwhile True: pass"]
    with flight(sonde, *TIMER, "-D", "-1", "--", *([busy, "60000"] if program == "busy" else python)) as recorder:
        recorder.process.stdout.readline()
        spans = []
        for _ in range(2):
            time.sleep(0.05)
            start, _ = recorder.send("enable")
            time.sleep(0.15)
            spans.append(range(start, recorder.send("disable")[1]))
        for command in "ping", "snapshot", "dance":
            recorder.send(command)
        said = recorder.stop()
    assert "'snapshot' from --control: it needs --window" in said and "ignored 'dance'" in said
    samples = samples_of(sonde)
    counts = [sum(sample["time"] in span for sample in samples) for span in spans]
    assert all(counts) and sum(counts) == len(samples)
    assert all(sample["dso"] != "[unknown]" for sample in samples)


def test_overwrite_with_inherited_descriptors_as_in_perf(sonde, busy):
    (commands, to_commands), (from_answers, answers) = os.pipe(), os.pipe()
    with sonde.start("record", *TIMER, "--overwrite", "--tail-synthesize", "--switch-max-files", "1", "--control",
                     f"fd:{commands},{answers}", "--", busy, "60000", pass_fds=(commands, answers)) as process:
        process.stdout.readline()
        time.sleep(0.1)
        os.write(to_commands, b"snapshot\nsnapshot\0stop")
        assert sonde.finish(process).stderr.count("wrote") == 3
    assert os.read(from_answers, 100) == b"ack\n\0" * 3
    window, = sonde.directory.glob("perf.data.2*")
    assert samples_of(sonde, window)[0] == samples_of(sonde)[0]


def test_a_window_that_cannot_be_written_costs_nothing_else(sonde, busy):
    (sonde.directory / "out").mkdir()
    with flight(sonde, *TIMER, "--window", "1m", "-o", "out/data", "--", busy, "60000") as recorder:
        recorder.process.stdout.readline()
        time.sleep(0.1)
        (sonde.directory / "out").rename(sonde.directory / "away")
        failed, _ = recorder.send("snapshot")
        (sonde.directory / "away").rename(sonde.directory / "out")
        assert "a window was not written, and the recording goes on: cannot create out/data" in recorder.stop()
    assert os.listdir(sonde.directory / "out") == ["data"] and samples_of(sonde, "out/data")[0]["time"] < failed


@pytest.mark.parametrize("words, message", [
    ("--window soon", "bad time"), ("--window 1 --window-memory 4K", "at least 1M"), ("--window-memory 1G", "--window"),
    ("--window 1 -o /dev/null", "name a file"), ("--window 1 --max-size 1G", "--window-memory"),
    ("--window 1 -e {cpu-clock,page-faults}:S", "counts of :S"), ("--control fd:77", "no descriptor"),
    ("--control fifo:home", "no FIFO"), ("--control socket", "fifo:PATH"), ("-D -1", "--control")])
def test_bad_requests_are_refused_before_the_command_runs(sonde, words, message):
    assert message in sonde("record", *words.split(), "--", "touch", "ran", status=2).stderr
    assert os.listdir(sonde.directory) == ["home"]
