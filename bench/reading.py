"""The cases that read a recording. Each ratio is the peer's figure over sonde's, so more is better."""
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import programs
import recordings
from answers import Verdict, compare, report_answer, samply_answer, script_answer, sonde_event, sonde_self_answer
from measure import Cost, Settings, median_costs
from table import Row, memory_rows, time_row
from workspace import SONDE, Command, Unavailable

DWARF_MEGABYTES = 100


def both_tools(recording: Path, *words: str) -> dict[str, Command]:
    return {"sonde": [SONDE, *words, "-i", recording], "perf": ["perf", *words, "-i", recording]}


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
    costs = median_costs(both_tools(recording, "report", "--stdio"), settings)
    yield time_row(costs["sonde"], "perf report", costs["perf"], 20, answers)
    yield from memory_rows(costs["sonde"], "perf report", costs["perf"], 2)
    yield from samply_rows(recording, costs["sonde"], settings)
    yield file_reading_row(recording, costs["sonde"], settings)


def flat(settings: Settings) -> Iterator[Row]:
    """the flat report (--no-children -g none) on the same samples"""
    recording = recordings.frame_pointer()
    answers = reports_agree(recording, children=False)
    costs = median_costs(both_tools(recording, "report", "--stdio", "--no-children", "-g", "none"), settings)
    yield time_row(costs["sonde"], "perf report", costs["perf"], 6, answers)
    yield from memory_rows(costs["sonde"], "perf report", costs["perf"], 2)


def script(settings: Settings) -> Iterator[Row]:
    """the same samples and their stacks as text"""
    recording = recordings.frame_pointer()
    answers = compare(script_answer(SONDE, recording), script_answer("perf", recording))
    without_inlines: Command = [SONDE, "script", "--no-inline", "-i", recording]
    costs = median_costs(both_tools(recording, "script") | {"sonde --no-inline": without_inlines}, settings)
    yield time_row(costs["sonde"], "perf script", costs["perf"], 8, answers)
    yield replace(time_row(costs["sonde --no-inline"], "perf script", costs["perf"]), measure="time, --no-inline")
    yield from memory_rows(costs["sonde"], "perf script", costs["perf"])


def dwarf(settings: Settings) -> Iterator[Row]:
    """the report with inlines on 40,000 DWARF samples of SQLite"""
    recording = recordings.dwarf()
    answers = reports_agree(recording, children=True)
    costs = median_costs(both_tools(recording, "report", "--stdio"), settings)
    ours = costs["sonde"]
    yield time_row(ours, "perf report", costs["perf"], 25, answers)
    yield from memory_rows(ours, "perf report", costs["perf"])
    yield from samply_rows(recording, ours, settings, 2)
    if ours.megabytes is not None:
        yield Row("peak memory", f"{ours.megabytes:.1f} MB",
                  target=Verdict(ours.megabytes < DWARF_MEGABYTES, f"under {DWARF_MEGABYTES} MB"))
    yield file_reading_row(recording, ours, settings)


def node(settings: Settings) -> Iterator[Row]:
    """the default report on Node compiling TypeScript, with thousands of JIT functions"""
    recording = recordings.node()
    sonde_event(recording)  # warms the page cache
    inject_and_report = 'perf inject --jit -i "$1" -o injected.data && perf report --stdio -i injected.data'
    ours = median_costs({"sonde": [SONDE, "report", "--stdio", "-i", recording]}, settings)["sonde"]
    yield from samply_rows(recording, ours, settings, 5)
    try:
        theirs = median_costs({"perf": ["sh", "-c", inject_and_report, "sh", recording]}, settings)["perf"]
    finally:
        for image in recording.parent.glob("jitted-*.so"):
            image.unlink()
    yield time_row(ours, "perf inject, then report", theirs)
    yield from memory_rows(ours, "perf inject, then report", theirs)
    yield file_reading_row(recording, ours, settings)
