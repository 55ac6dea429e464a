"""A wait is a stretch of time: its pieces are one wait, and --time cuts it."""
import json

import pytest

from devkit.perfdata import Recording
from helpers.named_stacks import CPU_CLOCK, OFF_CPU

MS = 10**6
START = 100_000 * MS
SLEEPER, RUNNER = 7, 8


def recording(waits, order="<"):
    """`waits` are (from, to) in ms. Another thread runs all the while, and a round ends every 100 ms."""
    made = Recording([OFF_CPU, CPU_CLOCK], order=order)
    made.comm(SLEEPER, "sleeper")
    made.comm(RUNNER, "runner")
    for now in range(100, max(end for _, end in waits) + 2500, 100):
        made.sample(RUNNER, 0x2000, START + now * MS, event=1)
        # The recorder writes waits a round late.
        for start, end in waits:
            if now - 200 < end <= now - 100:
                made.sample(SLEEPER, 0x1000, START + end * MS, period=(end - start) * MS)
        made.round()
    return made


def window(*ends):
    return ",".join(f"{(START + end * MS) / 1e9:.9f}" for end in ends)


def waited(sonde, *flags):
    event = json.loads(sonde("report", "--format", "json", *flags).stdout)["events"][0]
    assert event["name"] == "offcpu-time"
    return event["samples"], event["period"] / MS


def listed(sonde, *flags):
    """(from, to) of each wait that script prints."""
    result = sonde("script", "-G", "--ns", "-F", "tid,time,period", *flags)
    assert "order" not in result.stderr
    rows = [line.replace(":", "").replace(".", "").split() for line in result.stdout.splitlines()]
    assert [int(row[1]) for row in rows] == sorted(int(row[1]) for row in rows)
    return [((int(end) - int(period) - START) / MS, (int(end) - START) / MS)
            for tid, end, period in rows if int(tid) == SLEEPER]


@pytest.mark.parametrize("form", ["file", "pipe", "compressed", "big-endian"])
def test_the_pieces_of_a_wait_are_one_wait(sonde, form):
    pieces = [(0, 1000), (1000, 2100), (2100, 2300), (2301, 3400), (3500, 3600), (3600, 3700), (3800, 4900)]
    made = recording(pieces, ">" if form == "big-endian" else "<")
    if form == "compressed":
        made.compress(plain_size=200)
    made.write(sonde.directory / "perf.data", pipe=form == "pipe")
    assert listed(sonde) == [(0, 2300), (2301, 3400), (3500, 3600), (3600, 3700), (3800, 4900)]
    assert waited(sonde) == (5, sum(end - start for start, end in pieces))


@pytest.mark.parametrize("windows, parts", [
    ([(895, 955)], [(895, 900), (902, 952)]),
    ([(300, 400)], [(300, 400)]),
    ([(1500, 3500)], [(1500, 3500)]),
    ([(3900, 5000)], [(3900, 4000)]),
    ([(900, 902)], []),
    ([(200, 500), (100, 300)], [(100, 500)]),
    ([(1100, 1200), (100, 300)], [(100, 300), (1100, 1200)]),
])
def test_time_keeps_the_part_of_each_wait_in_its_window(sonde, windows, parts):
    recording([(0, 900), (902, 952), (1000, 2000), (2000, 3200), (3200, 4000)]).write(sonde.directory / "perf.data")
    flags = "--time", " ".join(window(*ends) for ends in windows)
    assert listed(sonde, *flags) == parts
    if parts:
        assert waited(sonde, *flags) == (len(parts), sum(end - start for start, end in parts))


def test_shares_of_a_recording_start_with_its_first_wait(sonde):
    made = Recording([OFF_CPU, CPU_CLOCK])
    made.sample(SLEEPER, 0x1000, START + 800 * MS, period=800 * MS)
    made.write(sonde.directory / "perf.data")
    assert waited(sonde, "--time", "25%/2") == (1, pytest.approx(200))
