"""Runs commands in a cgroup of their own, which may use only part of a CPU, or only one."""
import contextlib
import os
from pathlib import Path

import pytest

PERIOD_US, QUOTA_US = 10000, 5000
ROOT = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def cgroup(parent, settings):
    """Yields its directory, and the words to put before a command."""
    group = parent / f"sonde-test-{os.getpid()}"
    with contextlib.ExitStack() as cleanup:
        try:
            group.mkdir()
            cleanup.callback(group.rmdir)
            for name, value in settings.items():
                (group / name).write_text(str(value))
        except OSError as error:
            pytest.skip(f"cannot make a cgroup with {', '.join(settings)}: {error}")
        yield group, ("sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh")


@contextlib.contextmanager
def half_a_cpu():
    """Yields the words to put before a command. The quota must have throttled it by the end of the block."""
    is_v1 = (ROOT / "cpu/cpu.cfs_quota_us").exists()
    settings = {"cpu.cfs_period_us": PERIOD_US, "cpu.cfs_quota_us": QUOTA_US} if is_v1 else {
        "cpu.max": f"{QUOTA_US} {PERIOD_US}"}
    with cgroup(ROOT / "cpu" if is_v1 else ROOT, settings) as (group, words):
        yield words
        assert int(dict(map(str.split, (group / "cpu.stat").read_text().splitlines()))["nr_throttled"]) > 10


@contextlib.contextmanager
def only_cpu(cpu):
    """Yields the words to put before a command, which then cannot leave that CPU."""
    parent = ROOT / "cpuset" if (ROOT / "cpuset/cpuset.cpus").exists() else ROOT
    with cgroup(parent, {"cpuset.cpus": cpu, "cpuset.mems": 0}) as (_, words):
        yield words
