"""What the tests of `record` and `stat` share: reading what a recorder wrote, with perf as the judge."""
import collections
import contextlib
import os
import re
import struct
from pathlib import Path

import pytest

from helpers import perf_versions
from helpers.support import records_of, wait_until

MMAP2, SAMPLE, BUILD_ID, ROUND, FEATURE, CHUNK = 10, 9, 67, 68, 80, 82
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

# sonde stamps with a known clock and always has the CPU; the rest of these say nothing about what is sampled.
OWN_FIELDS = {"use_clockid", "clockid", "size", "bpf_event", "exclude_guest"}
OWN_BITS = {"ID", "IDENTIFIER", "CPU"}

Crowd = collections.namedtuple("Crowd", "pid tid address finish")

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_barred_kernel = pytest.mark.skipif(PARANOID != 2, reason="needs kernel.perf_event_paranoid=2")


def records(path):
    """The (type, body) of each record that the file's header counts."""
    data = Path(path).read_bytes()
    at, size = struct.unpack_from("QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, length = struct.unpack_from("IHH", data, at)
        yield kind, data[at + 8:at + length]
        at += length
    assert at == end <= len(data)


def symbols(perf, path="perf.data", user_only=False):
    rows = map(str.split, perf("script", "-f", "-i", path, "-G", "-F", "ip,sym").stdout.splitlines())
    return collections.Counter(row[1] for row in rows if not (user_only and int(row[0], 16) >> 63))


def attrs(perf, path="perf.data"):
    """Each event's name and attr, as perf prints them."""
    return [(line.split(": ")[0], dict(re.findall(r"(\w+)(?: })?: ([^,]+)", line.split(": ", 1)[1])))
            for line in perf_versions.evlist(perf, "-f", "-i", path)]


def written(result):
    return int(re.search(r"wrote (\d+) sample", result.stderr)[1])


def wait_for_samples(path):
    wait_until(lambda: path.exists() and sum(kind == SAMPLE for kind, _ in records(path)) > 50)


def assert_one_error(result, *words):
    assert result.stderr.count("sonde:") == 1 and result.stderr.startswith("sonde: error:"), result.stderr
    for word in words:
        assert word in result.stderr


def comparable(attr):
    kept = {name: value for name, value in attr.items() if name not in OWN_FIELDS}
    # sonde's default rate is its own, and it reads how long a counter ran.
    if (attr.get("freq"), attr.get("sample_freq")) == ("1", "4000"):
        kept["sample_freq"] = "3919"
    if "READ" not in attr["sample_type"].split("|"):
        kept["read_format"] = re.sub(r"TOTAL_TIME_\w+\|", "", attr.get("read_format", ""))
    kept["sample_type"] = set(attr["sample_type"].split("|")) - OWN_BITS
    if (attr.get("type"), attr.get("config")) == ("1", "0x9"):  # the dummy, which any user must be able to open
        kept |= {"exclude_kernel": "1", "exclude_hv": "1"}
    return kept


def attrs_that_perf_opens(result):
    """From `perf record -vv`: the last attr tried before each run of successful calls."""
    blocks = re.findall(r"^perf_event_attr:\n(.*?)^-+\n(sys_perf_event_open[^\n]*)",
                        perf_versions.bare_attrs(result.stderr), re.M | re.S)
    found = [dict(re.findall(r"(\w+)(?: })? +(\S+)$", fields, re.M)) for fields, call in blocks if " = " in call]
    return [attr for attr in found if "sample_type" in attr]


def assert_same_attrs(sonde, perf, *flags, env=None):
    sonde("record", "-o", "ours", *flags, env=env)
    theirs = attrs_that_perf_opens(perf("record", "-vv", "-N", "-B", "-o", "theirs", *flags, env=env))
    assert [comparable(attr) for _, attr in attrs(perf, "ours")] == [comparable(attr) for attr in theirs] != []


def samples(sonde, path="perf.data"):
    return records_of(sonde, "sample", "-i", path)


@contextlib.contextmanager
def crowd(runner, *arguments):
    """tests/programs/crowd.c, ready and waiting for `finish`."""
    with runner.start(*arguments, stdin=-1) as process:
        _, pid, tid, address = process.stdout.readline().split()
        yield Crowd(int(pid), int(tid), address, process.stdin.close)
