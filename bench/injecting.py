"""The case for `inject --jit`."""
import shutil
from collections.abc import Iterator

import recordings
from answers import Verdict
from measure import Cost, Settings, measure, median_cost
from perfs import each_perf, perfs, race_rows, ranked
from table import Row
from workspace import SONDE, Command


def inject(settings: Settings) -> Iterator[Row]:
    """inject --jit on Node compiling TypeScript: an image for each of thousands of functions"""
    recording = recordings.node()
    # perf writes its images beside the dump, so sonde's go to the same file system.
    ours = recording.parent / "images"
    words: Command = ["inject", "--jit", "-i", recording, "-o", "injected.data"]
    commands: dict[str, Command] = {"sonde": [SONDE, *words, "--jit-dir", ours], **each_perf(*words)}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    names: dict[str, set[str]] = {}
    for _ in range(settings.runs):
        for tool in commands:
            directory = ours if tool == "sonde" else recording.parent
            try:
                costs[tool].append(measure(commands[tool], settings.timeout))
            finally:
                names[tool] = {image.name for image in directory.glob("jitted-*.so")}
                for name in names[tool]:
                    (directory / name).unlink()
    shutil.rmtree(ours, ignore_errors=True)
    answers = Verdict(all(names["sonde"] == names[perf] for perf in perfs()),
                      " and ".join(str(len(images)) for images in names.values()) + " images")
    yield from race_rows(ranked({tool: median_cost(runs) for tool, runs in costs.items()}), "inject --jit", 3, answers)
