"""`sonde record`, with perf and readelf as the judges of what it writes."""
import collections
import errno
import os
import re
import shutil
import signal
import stat
import struct
import subprocess
import time
from pathlib import Path

import pytest

from helpers.images import build_id
from helpers.recorders import (BUILD_ID, CHUNK, FEATURE, MMAP2, ROUND, SAMPLE, assert_one_error, attrs,
                               needs_barred_kernel, needs_root, records, symbols, wait_for_samples, written)
from helpers.support import STOP_PARENT, stop, wait_until

GONE = "gone"


@pytest.fixture
def busy(compile):
    return compile("busy.c")


@pytest.fixture
def builds(compile, tmp_path):
    """Two builds of one program, as ./one and ./two."""
    return [shutil.copy(compile("busy.c", f"-O2 -g -DBURN={name}"), tmp_path / name) for name in ("one", "two")]


def identities(path, name):
    """For each executable mapping of the file `name` in time order, its build-id or GONE."""
    chunks, mappings = collections.defaultdict(list), []
    for kind, body in records(path):
        if kind == CHUNK and body[8] == 1:
            since, _, _, build_id, size, state = struct.unpack_from("QQQ20sBB", body, 40)
            chunks[body[16:40]].append((since, GONE if state else build_id[:size].hex()))
        elif kind == MMAP2 and body[64:].split(b"\0")[0].endswith(b"/" + name.encode()):
            mappings.append((struct.unpack("Q", body[-16:-8])[0], body[32:56]))
    return [max(chunk for chunk in chunks[inode] if chunk[0] <= when)[1] for when, inode in sorted(mappings)]


def ready_pid(stream):
    return next(int(line.split()[1]) for line in stream if line.startswith("ready"))


@pytest.mark.parametrize("how", ["main", "thread", "child"])
def test_perf_reads_every_sample(sonde, perf, busy, tmp_path, how):
    result = sonde("record", "-e", "cpu-clock", busy, 150, how)
    assert symbols(perf).total() == written(result) > 300
    found = symbols(perf, user_only=True)
    assert found["burn"] > 0.8 * found.total()
    assert stat.S_IMODE((tmp_path / "perf.data").stat().st_mode) == 0o600
    assert perf("report", "-i", "perf.data", "--stdio", "--sort", "cpu").stderr == ""


def test_header_describes_the_machine_and_the_clock(sonde, perf):
    before = time.monotonic()
    sonde("record", "-q", "true")
    header = perf("report", "-i", "perf.data", "--header-only").stdout
    for line in (f"hostname : {os.uname().nodename}", f"os release : {os.uname().release}",
                 f"arch : {os.uname().machine}", f"nrcpus online : {os.sysconf('SC_NPROCESSORS_ONLN')}",
                 "record -q true", "clockid: monotonic (1)", "time of first sample", "total memory"):
        assert line in header
    assert before < float(re.search(r"= ([\d.]+) \(monotonic\)", header)[1]) < time.monotonic()


@needs_root
@pytest.mark.parametrize("flags", [
    "-e cpu-clock --call-graph dwarf,8192 -F 4000",
    "-e task-clock:u --call-graph dwarf,1001 -F 99",
    "-e faults:uP,cs:upp -e minor-faults -c 7 --call-graph fp --sample-identifier",
    "-e cpu-clock --call-graph fp,20 --user-callchains --all-user -F 4000",
])
def test_attrs_are_perfs(sonde, perf, flags):
    words = [*flags.split(), "-k", "CLOCK_MONOTONIC_RAW", "--sample-cpu"]
    sonde("record", *words, "true")
    perf("record", "-N", "-o", "theirs.data", *words, "true")
    ours, theirs = attrs(perf), attrs(perf, "theirs.data")
    for _, attr in ours + theirs:
        # perf's choice of these two depends on its version.
        del attr["size"]
        attr.pop("exclude_guest", None)
        attr["sample_type"] = set(attr["sample_type"].split("|")) - {"ID"}
    assert ours == theirs


def test_fixed_period_is_kept_for_software_events(sonde):
    every, tenth = (written(sonde("record", "-e", "faults:u", "-P", "-c", period, "/usr/bin/python3", "-c", ""))
                    for period in (1, 10))
    assert tenth == pytest.approx(every / 10, rel=0.2)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_perf_finds_the_callers(sonde, perf, busy, method):
    sonde("record", "-F", 500, "--call-graph", method, busy, 100)
    stacks = perf("script", "-i", "perf.data", "--no-inline", "-F", "ip,sym").stdout
    assert len(re.findall(r" burn\n\s*\w+ main\n", stacks)) > 20


@needs_root
def test_perf_names_kernel_functions_as_in_its_own_files(sonde, perf):
    command = ["-e", "cpu-clock:k", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30"]
    sonde("record", *command)
    perf("record", "-N", "-o", "theirs.data", *command)
    ours, theirs = symbols(perf), symbols(perf, "theirs.data")
    assert ours.most_common(1)[0][0] in dict(theirs.most_common(3))
    assert ours["[unknown]"] < 0.02 * ours.total()
    assert perf("buildid-list", "-k").stdout.strip() + " [kernel.kallsyms]" in \
        perf("buildid-list", "-i", "perf.data").stdout


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="time() is in the vdso only on x86-64")
def test_perf_names_the_vdso(sonde, perf, busy):
    sonde("record", "-N", "true")
    assert not list(sonde.home.iterdir())
    sonde("record", busy, 100, "clock", env={"HOME": str(perf.home)})
    assert symbols(perf)["__vdso_time"] > 10


def test_pipe_carries_the_recording_and_nothing_else(sonde, perf, busy):
    result = sonde("record", "-o", "-", "-e", "cpu-clock:u", busy, 100, text=False)
    assert b"done" in result.stderr
    lines = perf("script", "-i", "-", "-F", "event,ip,sym", input=result.stdout, text=False).stdout.splitlines()
    assert f"wrote {len(lines)} samples".encode() in result.stderr
    assert sum(b"cpu-clock:u" in line and b"burn" in line for line in lines) > 100


def test_fifo_and_device_stay_what_they_are(sonde, perf, busy, tmp_path):
    os.mkfifo(tmp_path / "fifo", 0o644)
    (tmp_path / "null").symlink_to(os.devnull)
    with perf.under("sh", "-c", 'cat fifo | "$@"', "sh").start("script", "-i", "-") as reader:
        sonde("record", "-o", "fifo", busy, 30)
        assert "burn" in perf.finish(reader).stdout
    sonde("record", "-o", "null", "true")
    assert (tmp_path / "fifo").is_fifo() and (tmp_path / "null").is_char_device()
    assert not list(tmp_path.glob("*.*"))


def test_signal_ends_a_recording_whose_reader_is_stuck(sonde, busy):
    """A copy ends where the stack does. With a small environment and fixed addresses, all would fit in the pipe."""
    with sonde.start("record", "-e", "cpu-clock", "--call-graph", "dwarf", "-o", "-", "sh", "-c",
                     f"{busy} 100; exec sleep 100", env={"PADDING": "x" * 8192}) as process:
        assert "done\n" in process.stderr
        process.terminate()
        assert process.wait(60) == 1
        assert "cannot write" in process.stderr.read()


def test_earlier_output_becomes_old(sonde, tmp_path):
    (tmp_path / "a b.data").write_text("earlier")
    assert sonde("record", "-q", "-o", "a b.data", "true").stderr == ""
    assert (tmp_path / "a b.data.old").read_text() == "earlier"
    assert (tmp_path / "a b.data").read_bytes().startswith(b"PERFILE2")


def test_nothing_is_lost_if_the_earlier_output_cannot_be_moved(sonde, tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    (tmp_path / "perf.data.old").mkdir()
    name = re.search(r"the new recording is (\S+)", sonde("record", "true").stderr)[1]
    assert (tmp_path / "perf.data").read_text() == "earlier"
    assert list(records(tmp_path / name))


@pytest.mark.parametrize("words, status, message", [
    ("no-such-command", 1, "command not found"),
    ("./no-such-file", 1, "No such file"),
    ("./perf.data.old", 1, "chmod +x"),
    ("", 2, "no command"),
    ("-o missing/x true", 1, "cannot create missing/x"),
    ("-o . true", 1, "Is a directory"),
    ("-e cpu-clok true", 2, "did you mean cpu-clock"),
    ("-e cycles:x true", 2, "modifier"),
    ("-e cpu-clock, true", 2, "unknown event"),
    ("-e iTLB-stores true", 1, "use the event cpu-clock"),
    ("-F 0 true", 2, "frequency"),
    ("-c 0 true", 2, "-c takes"),
    ("-F 9 -c 9 true", 2, "only one"),
    ("-F 999999999 --strict-freq true", 1, "perf_event_max_sample_rate"),
    ("-m 1X true", 2, "ring buffer size"),
    ("-k sundial true", 2, "monotonic"),
    ("--call-graph dwarf,70000 true", 2, "65528"),
    ("--call-graph fp,65000 true", 1, "perf_event_max_stack"),
    ("--kcore true", 2, "option of perf record"),
])
def test_bad_input_gets_one_message_and_touches_nothing(sonde, tmp_path, words, status, message):
    for name in ("perf.data", "perf.data.old"):
        (tmp_path / name).write_text(name)
    assert_one_error(sonde("record", *words.split(), status=status), message)
    assert {path.name: path.read_text() for path in tmp_path.glob("perf.*")} == \
        {"perf.data": "perf.data", "perf.data.old": "perf.data.old"}


@pytest.mark.parametrize("errnum", [errno.EPERM, errno.ENOSYS])
def test_forbidden_system_call_names_the_cure(sonde, compile, tmp_path, errnum):
    result = sonde.under(compile("deny_perf_events.c"), errnum)("record", "touch", "ran", status=1)
    assert_one_error(result, "perf_event_open", "--cap-add PERFMON")
    assert os.listdir(tmp_path) == ["home"]


def test_rings_are_not_blamed_while_they_have_room(sonde, busy):
    result = sonde("record", "-e", "cpu-clock", "-F", "max", "-m", "1M", busy, 50)
    assert written(result) > 100 and "ring buffers were full" not in result.stderr


@pytest.mark.parametrize("rate, cure", [("-F10000", "a lower -F"), ("-c100000", "a larger -c")])
def test_loss_names_the_flag_that_set_the_rate(sonde, busy, rate, cure):
    script = f"{STOP_PARENT}; {busy} 50; kill -CONT $PPID; {busy} 50"
    assert f"record with {cure}" in sonde("record", "-e", "cpu-clock", rate, "-m", 1, "sh", "-c", script).stderr


def test_frequency_is_lowered_to_the_limit(sonde, perf):
    limit = re.search(r"limit of (\d+) Hz", sonde("record", "-F", 999999999, "true").stderr)[1]
    assert attrs(perf)[0][1]["sample_freq"] == limit


@needs_barred_kernel
def test_ordinary_user_gets_user_space(unprivileged, perf, busy):
    result = unprivileged.sonde("record", "-e", "cpu-clock,faults:p", unprivileged.adopt(busy), 100)
    path = unprivileged.directory / "perf.data"
    assert result.stderr.count("user space only") == 1 and len(result.stderr.splitlines()) == 2
    assert [name for name, _ in attrs(perf, path)] == ["cpu-clock:u", "faults:pu"]
    assert symbols(perf, path)["burn"] > 100
    assert_one_error(unprivileged.sonde("record", "-e", "cpu-clock:k", "true", status=1), "perf_event_paranoid=1")


@pytest.mark.parametrize("flags", ["-g", "--call-graph dwarf", "-g -e cpu-clock:u"])
def test_ordinary_user_gets_stacks(unprivileged, perf, busy, flags):
    unprivileged.sonde("record", "-F", 500, *flags.split(), unprivileged.adopt(busy), 100)
    stacks = perf("script", "-f", "-i", unprivileged.directory / "perf.data", "--no-inline", "-F", "ip,sym").stdout
    assert len(re.findall(r" burn\n\s*\w+ main\n", stacks)) > 20


def test_rings_shrink_to_the_locked_memory_limit(unprivileged, busy):
    limited = unprivileged.sonde.under("prlimit", f"--memlock={1 << 20}")
    assert "ulimit -l" in limited("record", "-m", "1G", "true").stderr
    assert written(limited("record", "-F", 200, "--call-graph", "dwarf", unprivileged.adopt(busy), 100)) > 5


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -USR1 $$", -signal.SIGUSR1)])
def test_status_is_the_commands(sonde, script, status):
    sonde.under("env", "--ignore-signal=CHLD")("record", "bash", "-c", script, status=status)


@pytest.mark.parametrize("setup", [[], ["--ignore-signal=HUP,CHLD,PIPE", "--block-signal=USR1,TERM"]])
@pytest.mark.parametrize("command", [["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]])
def test_command_inherits_nothing_from_sonde(sonde, setup, command):
    alone = subprocess.run(["env", *setup, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert sonde.under("env", *setup)("record", *command).stdout == alone.stdout


@pytest.mark.parametrize("send, number, status", [
    (os.killpg, signal.SIGINT, -signal.SIGINT),
    (os.kill, signal.SIGINT, -signal.SIGTERM),
    (os.kill, signal.SIGTERM, -signal.SIGTERM),
    (os.kill, signal.SIGHUP, -signal.SIGTERM),
])
def test_signal_ends_with_a_whole_file(sonde, perf, busy, tmp_path, send, number, status):
    with sonde.under("env", "--default-signal").start("record", busy, 100000) as process:
        wait_for_samples(tmp_path / "perf.data")
        send(process.pid, number)
        result = sonde.finish(process, status=status)
    assert symbols(perf).total() == written(result)
    assert "hostname" in perf("report", "-i", "perf.data", "--header-only").stdout


def test_ctrl_c_at_a_terminal_lets_the_command_clean_up(sonde):
    keyboard, terminal = os.openpty()
    script = "trap 'sleep 0.3; exit 5' INT; echo ready $$; while :; do :; done"
    in_terminal = sonde.under("env", "--default-signal", "setsid", "--ctty", "--wait")
    with in_terminal.start("record", "sh", "-c", script, stdin=terminal) as process:
        ready_pid(process.stdout)
        os.write(keyboard, b"\x03")
        try:
            sonde.finish(process, status=5)
        finally:
            os.close(keyboard)
            os.close(terminal)


def test_stopped_command_is_woken_to_end(sonde, busy):
    with sonde.start("record", busy, 100000) as process:
        os.kill(ready_pid(process.stdout), signal.SIGSTOP)
        process.terminate()
        assert "still runs" not in sonde.finish(process, status=-signal.SIGTERM).stderr


def test_command_that_ignores_signals_is_left_running(sonde, busy):
    with sonde.start("record", busy, 100000, "stubborn") as process:
        pid = ready_pid(process.stdout)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert "R (running)" in Path(f"/proc/{pid}/status").read_text()
        os.kill(pid, signal.SIGKILL)
        assert f"still runs as process {pid}" in process.stderr.read()


def test_killed_recording_is_readable_and_keeps_its_ids(sonde, perf, busy, tmp_path):
    path = tmp_path / "perf.data"
    with sonde.start("record", busy, 100000) as process:
        wait_for_samples(path)
        process.kill()
    assert symbols(perf)["burn"] > 20
    assert "clockid: monotonic" in perf("report", "-i", path, "--header", "--stdio").stdout
    assert any(kind == BUILD_ID and body[4:24].hex() == build_id(busy) for kind, body in records(path))
    assert identities(path, "busy") == [build_id(busy)]


def test_write_error_leaves_a_readable_file(sonde, perf, busy):
    result = sonde.under("prlimit", "--fsize=60000")("record", "-F", 10000, busy, 400, status=1)
    assert "cannot write perf.data: File too large" in result.stderr
    assert symbols(perf)["burn"] > 20


def test_rounds_keep_perfs_order(sonde, busy, tmp_path):
    sonde("record", "-F", 10000, "sh", "-c", f"{busy} 400 & {busy} 400; wait")
    rounds = [[]]
    for kind, body in records(tmp_path / "perf.data"):
        if kind == ROUND:
            rounds.append([])
        elif kind == SAMPLE:
            rounds[-1].append(struct.unpack_from("Q", body, 16)[0])
    assert len(rounds) > 3 and not rounds[-1]
    assert all(max(early) <= min(late) for early, late in zip(rounds, rounds[2:]) if early and late)


def test_records_that_wrap_around_a_small_ring_stay_whole(sonde, perf, busy):
    result = sonde("record", "-m", "20K", "-F", 500, "--call-graph", "dwarf,3000", busy, 200)
    found = symbols(perf)
    assert found.total() == written(result) and found["burn"] > 15


def record_while_stopped(sonde, script, *flags):
    """Records a shell script with the recorder held up until the script's end."""
    with sonde.start("record", *flags, "sh", "-c", f"echo ready $$; read go; {script}",
                     stdin=subprocess.PIPE) as process:
        pid = ready_pid(process.stdout)
        stop(process)
        print(file=process.stdin, flush=True)
        wait_until(lambda: "zombie" in Path(f"/proc/{pid}/status").read_text())
        process.send_signal(signal.SIGCONT)
        return sonde.finish(process)


@pytest.mark.skipif(int(os.uname().release.split(".")[0]) < 6, reason="needs PERF_FORMAT_LOST")
def test_loss_at_the_very_end_is_counted(sonde, perf, busy):
    result = record_while_stopped(sonde, f"{busy} 200", "-e", "cpu-clock", "-m", 1)
    lost = int(re.search(r"lost (\d+) samples", result.stderr)[1])
    assert lost > 300
    assert f"Total Lost Samples: {lost}\n" in perf("report", "-i", "perf.data", "--stdio").stdout


@pytest.mark.parametrize("replace", ["cp two app", "cp -p two app", "rm app; cp two app", "mv two app"])
def test_each_build_at_one_path_gets_its_own_id(sonde, builds, tmp_path, replace):
    expected = [build_id(program) for program in builds]
    sonde("record", "sh", "-c", f"cp one app; ./app 200; {replace}; ./app 200")
    assert identities(tmp_path / "perf.data", "app") == expected


@pytest.mark.parametrize("replace", ["cp two app", "cp -p two app", "rm app; cp two app", "mv two app"])
def test_build_replaced_before_it_was_read_is_not_guessed(sonde, builds, tmp_path, replace):
    second = build_id(builds[1])
    record_while_stopped(sonde, f"cp one app; ./app 20; {replace}; ./app 20")
    assert identities(tmp_path / "perf.data", "app") == [GONE, second]


@pytest.mark.parametrize("change", ["chmod 700 app", "mv app moved", "ln app linked", "rm app"])
def test_running_program_keeps_its_id_whatever_happens_to_its_name(unprivileged, builds, change):
    unprivileged.adopt(builds[0]).rename(unprivileged.directory / "app")
    script = f"./app 400 | (read ready; {change}; cat)"
    unprivileged.sonde("record", "sh", "-c", script)
    assert identities(unprivileged.directory / "perf.data", "app") == [build_id(builds[0])]


@needs_root
def test_program_on_an_overlay_in_another_mount_namespace_is_identified(sonde, builds, tmp_path):
    setup = ("mkdir -p low high top; mount -t tmpfs none low; cp one low/app; "
             "mount -t overlay none -o lowerdir=low:high top")
    if subprocess.run(["unshare", "-m", "sh", "-ec", setup], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("cannot mount an overlay here")
    sonde("record", "unshare", "-m", "sh", "-ec", f"{setup}; top/app 300")
    assert identities(tmp_path / "perf.data", "app") == [build_id(builds[0])]


def test_build_id_table_can_be_left_out(sonde, perf, busy, tmp_path):
    sonde("record", busy, 1)
    assert f"{build_id(busy)} {busy}" in perf("buildid-list", "-i", "perf.data").stdout
    sonde("record", "-B", busy, 1)
    kinds = {kind for kind, body in records(tmp_path / "perf.data") if kind != CHUNK or body[8] == 1}
    assert FEATURE in kinds and not kinds & {BUILD_ID, CHUNK}
