"""The cases that read a recording. Each ratio is the peer's figure over sonde's, so more is better."""
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import programs
import recordings
from answers import Verdict, compare, report_answer, samply_answer, script_answer, sonde_event, sonde_self_answer
from measure import Cost, Settings, median_costs
from perfs import Race, each_perf, perfs, race, race_rows
from table import Row, memory_rows, time_row
from workspace import SONDE, Command, Unavailable

DWARF_MEGABYTES = 100
REPORT = ("report", "--stdio")


def race_on_frame_pointers(recording: Path, words: Command, settings: Settings, **more: Command) -> Race:
    """perf 6.1 shows no inlined frames on such stacks, so no perf is made to. sonde shows them all the same."""
    return race({"sonde": [SONDE, *words, "-i", recording], **more}, each_perf(*words, "--no-inline", "-i", recording),
                settings)


def reports_agree(recording: Path, children: bool) -> Verdict:
    """Run before the timing, this also brings the recording and its binaries into the page cache."""
    return compare(report_answer(SONDE, recording, children), report_answer("perf", recording, children))


def samply_rows(recording: Path, ours: Cost, settings: Settings, target: float | None = None) -> Iterator[Row]:
    """samply 0.13.1 accepts --unstable-presymbolicate here, but still names only kernel and JIT code."""
    try:
        command: Command = [programs.samply(), "import", "--save-only", "--unstable-presymbolicate",
                            "--output", "profile.json", recording]
    except Unavailable as reason:
        yield Row("time", peer="samply import", theirs=f"skipped: {reason}")
        return
    answers = compare(sonde_self_answer(recording), samply_answer(command, recording), peer_names_all=False)
    theirs = median_costs({"samply": command}, settings)["samply"]
    yield time_row(ours, "samply import", theirs, target, answers)
    yield from memory_rows(ours, "samply import", theirs)


def file_reading_row(recording: Path, ours: Cost, settings: Settings) -> Row:
    return time_row(ours, f"cat of its {recording.stat().st_size / 1e6:.0f} MB",
                    median_costs({"cat": ["cat", recording]}, settings)["cat"])


def graph(settings: Settings) -> Iterator[Row]:
    """the default call-graph report on 1,000,000 frame-pointer samples of SQLite"""
    recording = recordings.frame_pointer()
    answers = reports_agree(recording, children=True)
    result = race_on_frame_pointers(recording, REPORT, settings)
    yield from race_rows(result, "report", 50, answers, memory_target=2)
    yield from samply_rows(recording, result.ours["sonde"], settings)
    yield file_reading_row(recording, result.ours["sonde"], settings)


def flat(settings: Settings) -> Iterator[Row]:
    """the flat report (--no-children -g none) on the same samples"""
    recording = recordings.frame_pointer()
    answers = reports_agree(recording, children=False)
    result = race_on_frame_pointers(recording, [*REPORT, "--no-children", "-g", "none"], settings)
    yield from race_rows(result, "report", 10, answers, memory_target=2)


def script(settings: Settings) -> Iterator[Row]:
    """the same samples and their stacks as text"""
    recording = recordings.frame_pointer()
    answers = compare(script_answer(SONDE, recording), script_answer("perf", recording))
    result = race_on_frame_pointers(recording, ["script"], settings,
                                    plain=[SONDE, "script", "--no-inline", "-i", recording])
    yield from race_rows(result, "script", 8, answers)
    yield replace(next(race_rows(result, "script", ours="plain")), measure="time, --no-inline")


def unwinding_rows(recording: Path, answers: Verdict, settings: Settings, perf_target: float | None = None,
                   samply_target: float | None = None, megabytes: float | None = None) -> Iterator[Row]:
    """With inlined frames, which is the default of all three, and then without."""
    def race_with(*flags: str) -> Race:
        words: Command = [*REPORT, *flags, "-i", recording]
        return race({"sonde": [SONDE, *words]}, each_perf(*words), settings)

    inlined, plain = race_with(), race_with("--no-inline")
    ours = inlined.ours["sonde"]
    yield from race_rows(inlined, "report", perf_target, answers)
    yield from (replace(row, measure=f"{row.measure}, --no-inline") for row in race_rows(plain, "report"))
    yield from samply_rows(recording, ours, settings, samply_target)
    if megabytes and ours.megabytes is not None:
        yield Row("peak memory", f"{ours.megabytes:.1f} MB",
                  target=Verdict(ours.megabytes < megabytes, f"under {megabytes} MB"))
    yield file_reading_row(recording, ours, settings)


def dwarf(settings: Settings) -> Iterator[Row]:
    """the report with inlines on 40,000 DWARF samples of SQLite"""
    recording = recordings.dwarf()
    return unwinding_rows(recording, reports_agree(recording, children=True), settings, perf_target=25,
                          samply_target=4, megabytes=DWARF_MEGABYTES)


def compiler(settings: Settings) -> Iterator[Row]:
    """the same on a compiler in C++, HotSpot's, whose DWARF is large and compressed"""
    recording = recordings.compiler()
    # Many of these stacks are cut short, and more by perf than by sonde. So own shares are compared.
    return unwinding_rows(recording, reports_agree(recording, children=False), settings)


def jit_rows(recording: Path, settings: Settings) -> Iterator[Row]:
    sonde_event(recording)  # warms the page cache
    ours = median_costs({"sonde": [SONDE, *REPORT, "-i", recording]}, settings)["sonde"]
    yield from samply_rows(recording, ours, settings, 6)
    # Each perf writes its own images, as it must the first time.
    script = ('find "${0%/*}" -name "jitted-*.so" -delete && "$@" inject --jit -i "$0" -o injected.data && '
              '"$@" report --stdio --no-inline -i injected.data')
    try:
        result = race({}, {name: ["sh", "-c", script, recording, *perf] for name, perf in perfs().items()}, settings)
    finally:
        for image in recording.parent.glob("jitted-*.so"):
            image.unlink()
    yield from race_rows(replace(result, ours={"sonde": ours}), "inject, then report")
    yield file_reading_row(recording, ours, settings)


def node(settings: Settings) -> Iterator[Row]:
    """the default report on Node compiling TypeScript, with thousands of JIT functions"""
    return jit_rows(recordings.node(), settings)


def node_short(settings: Settings) -> Iterator[Row]:
    """the same with a third of the samples"""
    return jit_rows(recordings.node_short(), settings)
