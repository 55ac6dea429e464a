"""Root beside other users: what they plant, and what a recording names, neither blocks sonde nor redirects it."""
import os
import stat
import subprocess

import pytest

from devkit.perfdata import Recording
from helpers.profiles import self_samples
from helpers.support import wait_until

STRANGER = 4242
WRITERS = [["record", "-o", "out", "true"], ["stat", "-o", "out", "true"], ["archive", "-o", "out"],
           ["export", "--format", "folded", "-o", "out"], ["inject", "--jit", "-o", "out"]]

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs to give files to another user")


def write_recording(directory, path="/none/app"):
    recording = Recording()
    recording.mmap2(7, 0x1000, 0x1000, path, time=1)
    recording.sample(7, 0x1010, time=2)
    recording.write(directory / "perf.data")


@as_root
@pytest.mark.parametrize("kind", ["link", "fifo"])
@pytest.mark.parametrize("command", WRITERS, ids=lambda words: words[0])
def test_another_users_link_or_fifo_gets_no_output(sonde, tmp_path, command, kind):
    write_recording(tmp_path)
    (tmp_path / "roots").touch()
    os.symlink("roots", tmp_path / "out") if kind == "link" else os.mkfifo(tmp_path / "out")
    os.lchown(tmp_path / "out", STRANGER, STRANGER)
    assert f"of user {STRANGER}" in sonde(*command, status=1, timeout=30).stderr
    assert not (tmp_path / "roots").read_bytes()


@as_root
def test_the_link_of_the_user_behind_sudo_is_followed(sonde, tmp_path):
    write_recording(tmp_path)
    os.symlink("theirs", tmp_path / "out")
    os.lchown(tmp_path / "out", STRANGER, STRANGER)
    sonde("export", "--format", "folded", "-o", "out", env={"SUDO_UID": str(STRANGER)})
    assert (tmp_path / "theirs").read_text().endswith(" 1\n")


@pytest.mark.parametrize("name", ["app", "jit-7.dump"])
@pytest.mark.parametrize("command", [["report", "--stdio"], ["archive", "-o", "out"], ["inject", "--jit", "-o", "out"]],
                         ids=lambda words: words[0])
def test_a_fifo_that_a_recording_names_is_never_opened(sonde, tmp_path, command, name):
    os.mkfifo(tmp_path / name)
    write_recording(tmp_path, tmp_path / name)
    # The writer gets past its open() as soon as anybody opens the other end.
    with subprocess.Popen(["sh", "-c", f": >{name}"], cwd=tmp_path) as writer:
        try:
            sonde(*command, timeout=30)
            assert writer.poll() is None
        finally:
            writer.kill()


def test_a_file_of_the_kernels_that_a_recording_names_is_not_read(sonde, tmp_path):
    os.symlink("/proc/self/status", tmp_path / "jit-7.dump")
    write_recording(tmp_path, tmp_path / "jit-7.dump")
    assert "not a regular file" in sonde("report", "--stdio").stderr


@as_root
@pytest.mark.parametrize("owner, is_used", [(0, True), (STRANGER, False)])
def test_a_users_link_does_not_lead_to_roots_file(sonde, tmp_path, owner, is_used):
    pid = 2**22 + 7
    recording = Recording()
    recording.mmap2(pid, 0x1000, 0x1000, "//anon", time=1)
    recording.sample(pid, 0x1010, time=2)
    recording.write(tmp_path / "perf.data")
    (tmp_path / "roots").write_text("1000 100 secret\n")
    os.symlink("roots", tmp_path / f"perf-{pid}.map")
    os.lchown(tmp_path / f"perf-{pid}.map", owner, owner)
    assert ("secret" in self_samples(sonde("report", "--format", "json", "-f").stdout)) == is_used


def test_what_a_recording_leaves_is_private_whatever_the_umask(sonde, compile, tmp_path):
    sonde("record", compile("busy.c"), 20, umask=0)
    sonde("archive", "-o", "packed", umask=0)
    made = [tmp_path / "perf.data", tmp_path / "packed", *sonde.home.rglob("*")]
    assert len(made) > 3
    assert not [path for path in made if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_temporary_file_is_private_and_has_no_name(sonde, tmp_path):
    def temporary_files():
        directory = f"/proc/{reader.pid}/fd"
        links = [entry.path for entry in os.scandir(directory)]
        return [link for link in links if os.path.realpath(link).endswith("(deleted)") and
                os.path.realpath(link).startswith(f"{tmp_path}/tmp/")]

    (tmp_path / "tmp").mkdir()
    with sonde.start("inject", "--jit", "-i", "-", "-o", "out", stdin=subprocess.PIPE, umask=0,
                     env={"TMPDIR": str(tmp_path / "tmp")}) as reader:
        [link] = wait_until(temporary_files)
        assert stat.S_IMODE(os.stat(link).st_mode) == 0o600 and not os.listdir(tmp_path / "tmp")
