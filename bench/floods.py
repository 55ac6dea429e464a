"""The cases that flood the rings: the share of samples that sonde and perf lose, each with its default rings.

The target is on what full rings lose, which is all that a recorder decides. The kernel's total also has the ticks that
it missed because one interrupt outlasted the period. Rings of any size miss as many, so that total has no target.
"""
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from answers import Verdict, perf_sample_count, sonde_event
from measure import Settings
from overhead import SONDE_RECORD
from perfs import each_perf, perfs
from recordings import RECORD
from table import Row
from workspace import ROOT, Command, kept, progress, run_cacheless, run_step, scratch_directory

TARGET = 10
DATA_SECTION = 40
RECORD_LOST = 2


@dataclass
class Tally:
    """Over all runs. `judged` is the number of samples that perf finds in the same files."""
    samples: int = 0
    lost: int = 0
    in_rings: int = 0
    judged: int = 0

    def share(self, count: int) -> float:
        return count / max(1, self.lost + self.samples)

    def spell(self, count: int) -> str:
        return f"{100 * self.share(count):.2f}% ({count:,} of {self.lost + self.samples:,})"


def flood_program() -> Path:
    def build(directory: Path) -> None:
        run_step(["gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-pthread", ROOT / "bench" / "flood.c", "-o", "flood"],
                 directory)

    return kept("flood", build) / "flood"


def lost_in_rings(recording: Path) -> int:
    """The sum of the LOST records. The rest of a loss is what the kernel missed with room to spare."""
    data = recording.read_bytes()
    at, size = struct.unpack_from("QQ", data, DATA_SECTION)
    end, lost = at + size, 0
    while at < end:
        kind, _, length = struct.unpack_from("IHH", data, at)
        lost += struct.unpack_from("Q", data, at + 16)[0] if kind == RECORD_LOST else 0
        at += length
    return lost


def compare_loss(flags: Command, load: Command, settings: Settings) -> Iterator[Row]:
    """Against the perf that loses less."""
    recorders = {"sonde": SONDE_RECORD, **each_perf(*RECORD)}
    tallies = {name: Tally() for name in recorders}
    for run in range(settings.runs):
        progress(f"run {run + 1} of {settings.runs}: {', '.join(recorders)}")
        for tally, recorder in zip(tallies.values(), recorders.values()):
            with scratch_directory() as directory:
                run_cacheless([*recorder, "-e", "cpu-clock", *flags, "--", flood_program(), *load], directory)
                event = sonde_event(directory / "perf.data")
                tally.samples += event["samples"]
                tally.lost += event["lost"]
                tally.in_rings += lost_in_rings(directory / "perf.data")
                tally.judged += perf_sample_count(directory / "perf.data") if recorder is SONDE_RECORD else 0
    perf = min(perfs(), key=lambda name: tallies[name].share(tallies[name].in_rings))
    ours, theirs = tallies["sonde"], tallies[perf]
    own, peers = ours.share(ours.in_rings), theirs.share(theirs.in_rings)
    yield Row("lost to full rings", ours.spell(ours.in_rings), f"{perf} record", theirs.spell(theirs.in_rings),
              f"{peers / own:.3g}x" if own else "", Verdict(own * TARGET <= peers, f"{TARGET}x"),
              Verdict(0 < ours.samples == ours.judged, f"perf finds {ours.judged:,} of {ours.samples:,} samples"))
    yield Row("lost in all, with the ticks that the kernel missed", ours.spell(ours.lost), f"{perf} record",
              theirs.spell(theirs.lost))


def loss_processes(settings: Settings) -> Iterator[Row]:
    """the samples lost from 2,000 short processes"""
    return compare_loss(["--call-graph", "fp"], ["processes", "2000"], settings)


def loss_threads(settings: Settings) -> Iterator[Row]:
    """the samples lost from 1,000 threads that start together, with DWARF stacks"""
    return compare_loss(["--call-graph", "dwarf"], ["threads", "1000"], settings)


def loss_rate(settings: Settings) -> Iterator[Row]:
    """the samples lost at 50 kHz, with frame pointers and every core busy"""
    return compare_loss(["--call-graph", "fp", "-F", "50000"], ["spin", "2000"], settings)
