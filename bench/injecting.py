"""The case for `inject --jit`."""
import shutil
from collections.abc import Iterator

import recordings
from answers import Verdict
from measure import Cost, Settings, measure, median_cost
from table import Row, memory_rows, time_row
from workspace import SONDE, Command


def inject(settings: Settings) -> Iterator[Row]:
    """inject --jit on Node compiling TypeScript: an image for each of thousands of functions"""
    recording = recordings.node()
    # perf writes its images beside the dump, so sonde's go to the same file system.
    ours = recording.parent / "images"
    words: Command = ["inject", "--jit", "-i", recording, "-o", "injected.data"]
    commands: dict[str, Command] = {"sonde": [SONDE, *words, "--jit-dir", ours], "perf": ["perf", *words]}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    names: dict[str, set[str]] = {}
    for _ in range(settings.runs):
        for tool, directory in (("sonde", ours), ("perf", recording.parent)):
            try:
                costs[tool].append(measure(commands[tool], settings.timeout))
            finally:
                names[tool] = {image.name for image in directory.glob("jitted-*.so")}
                for name in names[tool]:
                    (directory / name).unlink()
    shutil.rmtree(ours, ignore_errors=True)
    answers = Verdict(names["sonde"] == names["perf"], f"{len(names['sonde'])} and {len(names['perf'])} images")
    sonde, perf = (median_cost(runs) for runs in costs.values())
    yield time_row(sonde, "perf inject --jit", perf, 3, answers)
    yield from memory_rows(sonde, "perf inject --jit", perf)
