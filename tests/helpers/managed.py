"""Records programs whose runtime sonde reads, and gives their stacks with the managed frames."""
import contextlib
import os
from collections import Counter

import pytest

from helpers import support
from helpers.support import records_of

RATE = 977  # four times the default, so that tests need less time
# An ordinary user's reader misses much of its first 20 ms, which must not weigh as they would in a short test.
ATTACHED_SECONDS = 3


def at_rate(flags):
    return flags if {"-F", "-c"} & set(flags) else (*flags, "-F", RATE)


def record(sonde, *command, flags=("-g",), **options):
    """Launches the command, and returns its samples."""
    sonde("record", *at_rate(flags), "--", *command, **options)
    return samples_of(sonde)


@contextlib.contextmanager
def running(runner, *arguments, **options):
    """Yields a process once it has printed a first line. `runner` is a support.Runner for its program."""
    with runner.start(*arguments, **options) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


def attach(sonde, pid, seconds=1.5, flags=("-g",)):
    """Records a running process, and returns its samples."""
    sonde("record", *at_rate(flags), "-p", pid, "--", "sleep", seconds)
    return samples_of(sonde)


def while_it_runs(pid, seconds):
    """Flags that record a running process until it has had that much CPU time, however busy the machine is."""
    script = """ticks() { read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ <"$1" || exit; now=$((user + system)); }
        ticks $1; end=$((now + $2)); while test $now -lt $end; do sleep 0.05; ticks $1; done"""
    return "-p", pid, "--", "sh", "-c", script, "sh", f"/proc/{pid}/stat", round(seconds * os.sysconf("SC_CLK_TCK"))


def program_in(sonde, program):
    """A runner for another program, in the directory and as the user of `sonde`."""
    return support.Runner([*sonde.command[:-1], program], sonde.directory, sonde.home)


def samples_of(sonde, *flags):
    return records_of(sonde, "sample", *flags)


def managed_frames(sample):
    """Innermost first."""
    return [frame for frame in sample["stack"] if "language" in frame]


def symbols(frames):
    return [frame["symbol"] for frame in frames]


def of_busiest_thread(samples):
    [(tid, _)] = Counter(sample["tid"] for sample in samples).most_common(1)
    return [sample for sample in samples if sample["tid"] == tid]


def between_first_and_last(samples, matches):
    """Leaves out start-up and exit: what lies outside the samples that `matches` accepts."""
    found = [index for index, sample in enumerate(samples) if matches(sample)]
    assert found, Counter(tuple(symbols(sample["stack"][:4])) for sample in samples).most_common(5)
    return samples[found[0]:found[-1] + 1]


def assert_split(samples, classify, coverage=0.98):
    """`classify(sample)` is "heavy" or "light" for a sample with the right callers and lines. They stand 3:1."""
    samples = between_first_and_last(of_busiest_thread(samples), classify)
    counts = Counter(map(classify, samples))
    wrong = Counter(tuple((frame["symbol"], frame.get("line")) for frame in managed_frames(sample)[:4])
                    for sample in samples if not classify(sample))
    right = counts["heavy"] + counts["light"]
    assert right >= max(500, coverage * len(samples)), (counts, wrong.most_common(5))
    assert counts["heavy"] / right == pytest.approx(0.75, abs=0.05), counts
