"""Files belong to the user: no run loses a recording, a program or an earlier report, or ends the user's job."""
import contextlib
import os
import platform
import re
import shutil
import signal
import stat
import subprocess

import pytest

from helpers import specimens
from helpers.profiles import only_event, self_samples
from helpers.recorders import assert_one_error, symbols
from helpers.support import wait_until

TIMER = ["-e", "cpu-clock:u"]


@pytest.fixture
def busy(compile):
    return compile("busy.c")


@pytest.fixture
def earlier(tmp_path):
    """Two recordings, as two runs of a recorder leave them."""
    specimens.plain(5).write(tmp_path / "perf.data")
    specimens.plain(7).write(tmp_path / "perf.data.old")


def files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def claim(stderr):
    """The number of samples that a recorder says it wrote, and the file."""
    count, name = re.search(r"wrote (\d+) samples? to (\S+)", stderr).groups()
    return int(count), name


@contextlib.contextmanager
def overlapping(sonde, compile, count, *words):
    """Starts that many runs in turn. Run N has burnt in the function `runN`, and ends at a line of input."""
    with contextlib.ExitStack() as stack:
        runs = []
        for number in range(count):
            program = compile("busy.c", f"-O2 -DBURN=run{number}")
            script = f"{program} {30 + 10 * number} >/dev/null; touch burnt{number}; read go"
            runs.append(stack.enter_context(sonde.start(*words, "--", "sh", "-c", script, stdin=subprocess.PIPE)))
            wait_until((sonde.directory / f"burnt{number}").exists)
        yield runs


def burners(counts):
    return {name for name in counts if name.startswith("run")}


@pytest.mark.parametrize("count", [2, 4])
def test_analysis_commands_in_one_directory_each_read_their_own_file(sonde, perf, compile, count):
    with overlapping(sonde, compile, count, "report", "--format", "json", "--event", "cpu-clock:u") as runs:
        results = [sonde.finish(run, input="\n") for run in runs]
    stored = [symbols(perf, path) for path in sonde.directory.glob("perf.data*")]
    for number, result in enumerate(results):
        assert burners(self_samples(result.stdout)) == {f"run{number}"}
        assert only_event(result.stdout)["samples"] == claim(result.stderr)[0]
        assert [found.total() for found in stored if f"run{number}" in found] == [claim(result.stderr)[0]]


@pytest.mark.parametrize("flags, count", [([], 2), ([], 4), (["--timestamp-filename"], 2)])
def test_recorders_in_one_directory_name_the_file_that_has_their_samples(sonde, perf, compile, flags, count):
    (sonde.directory / "perf.data").touch()
    with overlapping(sonde, compile, count, "record", *TIMER, *flags) as runs:
        claims = [claim(sonde.finish(run, input="\n").stderr) for run in runs]
    for number, (samples, name) in enumerate(claims):
        found = symbols(perf, name)
        assert (burners(found), found.total()) == ({f"run{number}"}, samples)


def test_switching_recorders_in_one_directory_retire_their_own_files(sonde, perf, compile):
    with overlapping(sonde, compile, 2, "record", *TIMER, "--switch-output") as (first, _):
        first.send_signal(signal.SIGUSR2)
        finished = next(line.split()[-1] for line in first.stderr if "finished" in line)
    assert burners(symbols(perf, finished)) == {"run0"}


def test_a_recording_that_perf_pushes_out_is_written_again(sonde, perf, compile):
    with overlapping(sonde, compile, 1, "record", *TIMER) as [run]:
        for _ in range(2):
            perf("record", "-o", "perf.data", "-B", *TIMER, "true")
        of_perf = files(sonde.directory)
        samples, name = claim(sonde.finish(run, input="\n").stderr)
    assert symbols(perf, name).total() == samples and symbols(perf, name)["run0"]
    assert of_perf.items() < files(sonde.directory).items()


def test_analysis_commands_delete_only_their_own_recordings(sonde, perf, tmp_path):
    perf("record", "-o", "perf.data", "-B", *TIMER, "true")
    sonde("record", "true")
    originals = files(tmp_path)
    said = [sonde(*command, "--", "true").stderr for command in (
        ["report"], ["script"], ["--no-pager", "export", "--format", "folded"], ["report", "--stats"], ["report"])]
    assert "the earlier perf.data.old is kept as perf.data.old.1" in said[0]
    left = files(tmp_path)
    assert sorted(left) == ["perf.data", "perf.data.old", "perf.data.old.1", "perf.data.old.2"]
    assert (left["perf.data.old.1"], left["perf.data.old.2"]) == (originals["perf.data.old"], originals["perf.data"])
    assert "--stats" in perf("report", "--header-only", "-i", "perf.data.old").stdout


def test_record_keeps_two_generations_whatever_ran_in_between(sonde, tmp_path):
    for _ in range(3):
        sonde("record", "true")
    assert sorted(files(tmp_path)) == ["perf.data", "perf.data.old"]
    last = (tmp_path / "perf.data").read_bytes()
    sonde("report", "--", "true")
    sonde("record", "true")
    assert last in files(tmp_path).values()


@pytest.mark.parametrize("words", [
    "values --function brun -- BUSY 1", "report -- no-such-command", "export -o missing/out -- BUSY 1",
    "stat -o out no-such-command", "export -o out -i missing"])
def test_a_run_without_a_result_changes_no_file(sonde, busy, earlier, tmp_path, words):
    (tmp_path / "out").write_text("an earlier report")
    before = files(tmp_path)
    result = sonde(*words.replace("BUSY", str(busy)).split(), status=None)
    assert result.returncode > 0 and "wrote" not in result.stderr
    assert files(tmp_path) == before


def test_a_failed_analysis_keeps_its_samples_beside_the_earlier_files(sonde, perf, busy, earlier, tmp_path):
    before = files(tmp_path)
    result = sonde("annotate", "brun", "--", busy, 30, status=None)
    samples, name = claim(result.stderr)
    after = files(tmp_path)
    assert result.returncode > 0 and after.pop(name) and after == before
    assert symbols(perf, name).total() == samples


REPORTS = ["stat -o OUT true", "stat --append -o OUT true", "export -o OUT", "export -o OUT -- true",
           "diff perf.data perf.data -o OUT", "archive -o OUT"]


@pytest.mark.parametrize("words", REPORTS)
def test_no_output_replaces_a_recording(sonde, earlier, tmp_path, words):
    (tmp_path / "soft").symlink_to("perf.data.old")
    (tmp_path / "hard").hardlink_to(tmp_path / "perf.data.old")
    before = files(tmp_path)
    for name in ("perf.data", "perf.data.old", "soft", "hard"):
        assert_one_error(sonde(*words.replace("OUT", name).split(), status=2), name, "recording", "-o")
    assert files(tmp_path) == before


@pytest.mark.parametrize("words", [
    "export -o ./perf.data -- touch ran", "archive -o perf.data -- touch ran", "inject -j -o perf.data -- touch ran",
    "export -o x --record=-ox -- touch ran"])
def test_no_output_replaces_the_recording_that_is_yet_to_be_made(sonde, tmp_path, words):
    assert_one_error(sonde(*words.split(), status=2), "the recording itself")
    assert not files(tmp_path)


def test_no_output_replaces_a_part_of_a_recording(sonde, perf, busy, tmp_path):
    perf("record", "--threads", "-o", "parts", "-B", *TIMER, busy, 10)
    before = files(tmp_path / "parts")
    for name in filter(before.get, before):
        assert_one_error(sonde("stat", "-o", f"parts/{name}", "true", status=2), "a recording")
    assert before.keys() > {"data"} and files(tmp_path / "parts") == before


def test_inject_and_archives_lose_no_recording(sonde, earlier, tmp_path):
    sonde("archive", "-o", "packed")
    before = files(tmp_path)
    for words in ("inject -j -o perf.data", "stat -o packed true", "record -o packed true", "archive packed -o packed"):
        assert_one_error(sonde(*words.split(), status=2), "recording")
    assert files(tmp_path) == before
    for _ in range(2):
        sonde("inject", "-j", "-o", "perf.data.old")
    assert set(before.values()) <= set(files(tmp_path).values())


@pytest.mark.parametrize("command", ["record", "stat", "export", "archive", "inject -j", "report --record"])
def test_no_output_replaces_the_program(sonde, busy, tmp_path, command):
    shutil.copy(busy, tmp_path / "app")
    (tmp_path / "soft").symlink_to("app")
    (tmp_path / "hard").hardlink_to(tmp_path / "app")
    (tmp_path / "job").write_text("touch ran\n")
    (tmp_path / "job").chmod(0o755)
    before = files(tmp_path)
    for name, program in [("app", ["./app", 1]), ("soft", ["./app", 1]), ("hard", ["sh", "-c", "./app 1"]),
                          ("job", ["job"]), ("job", ["sh", "job"])]:
        result = sonde(*command.split(), f"-o{name}", "--", *program, status=2,
                       env={"PATH": os.environ["PATH"] + f":{tmp_path}"})
        assert_one_error(result, f"will not write to {name}")
    assert files(tmp_path) == before


@pytest.mark.parametrize("words", ["export -o out", "stat -o out true", "diff -o out", "archive -o out"])
def test_a_failed_write_keeps_the_earlier_output(sonde, earlier, tmp_path, words):
    (tmp_path / "out").write_text("an earlier report")
    before = files(tmp_path)
    assert "cannot write out: File too large" in sonde.under("prlimit", "--fsize=40")(*words.split(), status=1).stderr
    assert files(tmp_path) == before


def test_a_replaced_report_keeps_its_link_and_mode(sonde, earlier, tmp_path):
    real = tmp_path / "real"
    real.write_text("long ago\n" * 1000)
    real.chmod(0o640)
    (tmp_path / "out").symlink_to("real")
    sonde("export", "--format", "folded", "-o", "out")
    assert real.read_text() == sonde("export", "--format", "folded").stdout
    assert stat.S_IMODE(real.stat().st_mode) == 0o640 and (tmp_path / "out").is_symlink()


def test_a_report_stays_in_its_directory_when_that_is_swapped(sonde, compile, earlier, tmp_path):
    for directory in ("out", "other"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "report").write_text(directory)
    env = {"LD_PRELOAD": str(compile("swap_directory.c", "-shared -fPIC")),
           "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}
    sonde("export", "--format", "folded", "-o", "out/report", env=env)
    assert files(tmp_path / "other") == {"report": b"other"}
    assert files(tmp_path / "moved") == {"report": sonde("export", "--format", "folded").stdout.encode()}


def test_a_report_into_the_shells_log_leaves_it_the_shells_log(sonde, tmp_path):
    sonde.under("sh", "-c", 'exec >>log; "$@"; echo later', "sh")("stat", "-x,", "-e", "faults", "-o", "log", "true")
    assert re.fullmatch(r"\d+,,faults.*\nlater\n", (tmp_path / "log").read_text())


def test_a_file_that_the_user_renamed_is_not_switched_away(sonde, busy, tmp_path):
    script = f"until mv perf.data mine; do :; done; {busy} 50; kill -USR2 $PPID; until [ -e perf.data ]; do :; done"
    said = sonde("record", *TIMER, "--switch-output", "--switch-max-files", 1, "sh", "-c", script).stderr
    assert "finished mine" in said
    assert "burn" in sonde("report", "--stdio", "-i", "mine").stdout


def test_a_report_is_written_in_a_directory_that_takes_no_new_file(unprivileged):
    sonde, out = unprivileged.sonde, unprivileged.directory / "out"
    sonde("stat", "-o", "out", "true")
    unprivileged.directory.chmod(0o500)
    sonde("stat", "-x,", "-e", "faults", "-o", "out", "true")
    unprivileged.directory.chmod(0o700)
    assert re.fullmatch(r"\d+,,faults.*\n", out.read_text())


@pytest.mark.parametrize("words", [
    "record -F 10000", "report --freq 10000", "stat -I 10 -o out", "values --function clock_gettime --every-call"])
def test_a_write_error_spares_the_job(sonde, busy, words):
    script = f"until [ -e told ]; do {busy} 20 >/dev/null; done; echo finished"
    with sonde.under("prlimit", "--fsize=12000").start(*words.split(), "--", "sh", "-c", script) as run:
        assert "File too large" in next(line for line in run.stderr if "sh runs on" in line)
        assert run.poll() is None
        (sonde.directory / "told").touch()
        assert sonde.finish(run, status=1).stdout == "finished\n"


@pytest.mark.parametrize("words", ["record -o -", "stat -I 10"])
def test_a_closed_pipe_spares_the_job(sonde, busy, words):
    script = f"until [ -e told ]; do {busy} 20 >/dev/null; done; exit 7"
    with sonde.start(*words.split(), "sh", "-c", script) as run:
        run.stdout.close()
        assert any("sh runs on" in line for line in run.stderr)
        (sonde.directory / "told").touch()
        assert run.wait(60) == 7


def test_duration_still_ends_the_job_after_a_write_error(sonde, busy):
    result = sonde.under("prlimit", "--fsize=12000")("record", "--duration", 0.6, busy, 100000, status=1)
    assert "File too large" in result.stderr and not os.path.exists(f"/proc/{result.stdout.split()[1]}")


@pytest.mark.once
def test_a_large_recording_says_so_as_it_grows(sonde, compile):
    script = f"while :; do {compile('noisy_stack.c')}; done"
    path = sonde.directory / "perf.data"
    with sonde.start("record", "-e", "page-faults:u", "-c", 1, "--call-graph", "dwarf,65000",
                     "sh", "-c", script) as run:
        os.set_blocking(run.stderr.fileno(), False)
        said = bytearray()

        def has_spoken():
            said.extend(run.stderr.buffer.read() or b"")
            return b"sets a limit" in said

        wait_until(has_spoken, lambda: said)
        grown = path.stat().st_size
        wait_until(lambda: path.stat().st_size > grown + (40 << 20))
        has_spoken()
    path.unlink()
    [size] = re.findall(rb"has grown to (\d+) MB", said)
    assert 256 <= int(size) <= grown / 2**20 + 1 and int(size) < 512


@pytest.mark.skipif(platform.machine() != "x86_64", reason="breakpoints have been tried only there")
def test_every_call_takes_little_room(sonde, perf, compile):
    calls = 5000
    sonde("values", "--function", "leaf", "--every-call", "--", compile("values_known.c"), "shares", calls)
    assert (sonde.directory / "perf.data").stat().st_size < 60 * calls
    assert symbols(perf)["leaf"] == calls


@pytest.mark.once
def test_no_output_takes_the_name_that_the_earlier_recording_needs(sonde, tmp_path):
    specimens.plain(5).write(tmp_path / "perf.data")
    before = files(tmp_path)
    result = sonde("export", "--format", "folded", "-o", "./perf.data.old", "--", "touch", "ran", status=2)
    assert_one_error(result, "perf.data.old", "earlier recording", "-o")
    assert files(tmp_path) == before
