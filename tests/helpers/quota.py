"""Runs commands in a cgroup of their own that may use only part of a CPU."""
import contextlib
import os
from pathlib import Path

import pytest

PERIOD_US, QUOTA_US = 10000, 5000


@contextlib.contextmanager
def half_a_cpu():
    """Yields the words to put before a command. The quota must have throttled it by the end of the block."""
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "cpu/cpu.cfs_quota_us").exists()
    group = (root / "cpu" if is_v1 else root) / f"sonde-test-{os.getpid()}"
    settings = {"cpu.cfs_period_us": PERIOD_US, "cpu.cfs_quota_us": QUOTA_US} if is_v1 else {
        "cpu.max": f"{QUOTA_US} {PERIOD_US}"}
    with contextlib.ExitStack() as cleanup:
        try:
            group.mkdir()
            cleanup.callback(group.rmdir)
            for name, value in settings.items():
                (group / name).write_text(str(value))
        except OSError as error:
            pytest.skip(f"cannot make a cgroup with a CPU quota: {error}")
        yield "sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"
        assert int(dict(map(str.split, (group / "cpu.stat").read_text().splitlines()))["nr_throttled"]) > 10
