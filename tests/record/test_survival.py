"""A recording is valid at every moment: after a kill, on a full disk, and with the target none the worse."""
import os
import platform
import random
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from helpers import specimens
from helpers.profiles import only_event, self_samples
from helpers.support import records_of, stop, wait_until

SECOND = 10**9
MODES = [[], ["--call-graph", "fp"], ["-z", "-g"], ["--call-graph", "auto"], ["--call-graph", "dwarf,1024"]]

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs to mount a tmpfs")
with_jit = pytest.mark.skipif(platform.machine() != "x86_64", reason="the test JIT emits x86-64")


def samples_in_perf(perf):
    return len(perf("script", "-G", "-F", "tid").stdout.splitlines())


def kill_after(sonde, perf, compile, seconds, flags, names):
    """The target takes turns in native and JIT code, removes its JIT files, and ends when told to."""
    directory = sonde.directory
    turn = f"{compile('busy.c')} 50; {compile('reusing_jit.c')} {names} unlink"
    script = f"until [ -e stop ]; do {turn}; done >/dev/null; echo well"
    with sonde.start("record", "-e", "cpu-clock:u", "-F", 2000, *flags, "sh", "-c", script) as recorder:
        wait_until((directory / "perf.data").exists)
        time.sleep(seconds)
        recorder.kill()
        killed = time.monotonic_ns()
        recorder.wait()
        (directory / "stop").touch()
        assert recorder.stdout.read() == "well\n"
    samples = records_of(sonde, "sample")
    # perf stops where the header says, and sonde reads on.
    assert sum(sample["time"] < killed - SECOND for sample in samples) <= samples_in_perf(perf) <= len(samples)
    if seconds < 1:
        return
    assert samples[-1]["time"] > killed - SECOND
    unnamed = [sample for sample in samples if sample["symbol"] == "[unknown]" and sample["time"] < killed - SECOND]
    assert not [sample for sample in unnamed if sample.get("dso", "").startswith("/tmp/perf-")]
    symbols = Counter(sample["symbol"] for sample in samples)
    assert symbols["burn"] > 20 and symbols["heavy"] > 0 and "decoy" not in symbols, symbols


@with_jit
@pytest.mark.once
def test_a_kill_leaves_a_readable_file(sonde, perf, compile):
    kill_after(sonde, perf, compile, 1.6, ["-g"], "dump")


@pytest.mark.once
@pytest.mark.parametrize("call, number, flags", [
    ("perf_event_open", 1, []), ("pwrite64", 1, []), ("pwrite64", 2, []), ("/^rename", 1, []), ("/^rename", 2, []),
    ("pwrite64", 3, []), ("pwrite64", 4, []), ("pwrite64", 4, ["-z"]), ("pwrite64", 5, ["-z"])])
def test_a_kill_at_a_system_call_leaves_only_files_that_open(sonde, perf, call, number, flags):
    earlier = specimens.plain(5).write(sonde.directory / "perf.data").read_bytes()
    killer = sonde.under("strace", "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={number}")
    killer("record", "-B", "-e", "cpu-clock:u", *flags, "true", status=-signal.SIGKILL)
    left = {path.read_bytes(): path for path in sonde.directory.glob("perf.data*")}
    assert left.pop(earlier).name in ("perf.data", "perf.data.old")
    assert len(left) == (call == "/^rename" or number > 2)
    for path in left.values():
        assert "was not finished" in sonde("report", "--stats", "-i", path).stderr
        perf("script", "-i", path)


@with_jit
@pytest.mark.long
@pytest.mark.parametrize("seed", range(100))
def test_a_kill_at_a_random_moment(sonde, perf, compile, seed):
    chance = random.Random(seed)
    kill_after(sonde, perf, compile, 2 * chance.random() ** 2, chance.choice(MODES), chance.choice(["dump", "map"]))


def test_perf_reads_compressed_records_of_data_that_does_not_shrink(sonde, perf, compile):
    sonde("record", "-z", "-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf,65000",
          "-m", "16M", compile("noisy_stack.c"))
    assert (sonde.directory / "perf.data").stat().st_size > 500_000
    assert samples_in_perf(perf) == len(records_of(sonde, "sample")) > 16


def test_a_recording_that_its_command_removes_is_written_again(sonde, compile):
    script = f"until rm out/perf.data; do sleep 0.01; done; {compile('busy.c')} 30; $0"
    record = ["record", "-e", "cpu-clock:u", "-o", "out/perf.data", "sh", "-c", script]
    (sonde.directory / "out").mkdir()
    assert "was removed while recording, so it was written again" in sonde(*record, "true").stderr
    report = sonde("report", "-i", "out/perf.data", "--format", "json")
    assert self_samples(report.stdout)["burn"] > 20 and "not finished" not in report.stderr
    (sonde.directory / "out" / "perf.data").unlink()
    assert "it was removed while recording" in sonde(*record, "rmdir out", status=1).stderr


def test_a_kill_releases_a_target_that_is_held_by_ptrace(sonde, compile):
    """`values --every-call` holds each process at its start, to set breakpoints."""
    busy = compile("busy.c")
    script = f"echo $$; read go; {busy} 1"
    with sonde.start("values", "--function", "burn", "--every-call", "--", "sh", "-c", script,
                     stdin=subprocess.PIPE) as recorder:
        status = Path(f"/proc/{int(recorder.stdout.readline())}/status")
        stop(recorder)
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: "tracing stop" in status.read_text())
        recorder.kill()
        assert recorder.stdout.read().endswith("done\n")


def on_small_disk(sonde, kilobytes, prepare=":"):
    """sonde, with a tmpfs as disk/, whose files are copied out at the end."""
    (sonde.directory / "disk").mkdir()
    script = (f'mount -t tmpfs -o size={kilobytes}k none disk || exit 77; {prepare}; "$@"; status=$?; '
              'cp -r disk/. .; exit $status')
    return sonde.under("unshare", "--mount", "sh", "-c", script, "sh")


@as_root
@pytest.mark.parametrize("kilobytes, flags", [
    (16, []), (8, ["-z"]), (32, ["--call-graph", "auto"]),
    pytest.param(1024, ["--call-graph", "dwarf"], marks=pytest.mark.once)])
def test_a_full_disk_leaves_a_readable_file(sonde, perf, compile, kilobytes, flags):
    result = on_small_disk(sonde, kilobytes)("record", "-e", "cpu-clock:u", "-o", "disk/perf.data", *flags,
                                             compile("busy.c"), 1000, status=1)
    assert "cannot write disk/perf.data: No space left on device" in result.stderr
    assert "free some disk space" in result.stderr
    assert result.stdout.endswith("done\n")
    report = sonde("report", "--format", "json")
    assert self_samples(report.stdout)["burn"] > 20
    assert samples_in_perf(perf) == only_event(report.stdout)["samples"]
    if "-z" not in flags:
        assert (sonde.directory / "perf.data").stat().st_size > 0.95 * 1024 * kilobytes


@as_root
@pytest.mark.parametrize("earlier", ["earlier", ""])
def test_a_disk_that_is_full_already_costs_nothing(sonde, earlier):
    full = on_small_disk(sonde, 8, f"printf '{earlier}' >disk/perf.data; cat /dev/zero >disk/filler 2>&-")
    result = full("record", "-o", "disk/perf.data", "echo", "ran", status=1)
    assert "No space left on device" in result.stderr and not result.stdout
    assert [path.read_text() for path in sonde.directory.glob("perf.data*")] == [earlier]


@as_root
@pytest.mark.once
def test_a_full_disk_leaves_an_attached_process_running(sonde, compile):
    with subprocess.Popen([compile("busy.c"), "100000"], stdout=subprocess.DEVNULL) as target:
        try:
            on_small_disk(sonde, 32)("record", "-o", "disk/perf.data", "-p", target.pid, status=1)
            assert re.search(r"State:\tR", Path(f"/proc/{target.pid}/status").read_text())
        finally:
            target.kill()
    assert self_samples(sonde("report", "--format", "json").stdout)["burn"] > 20
