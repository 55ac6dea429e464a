"""The case for `export --format html`."""
import statistics
from collections import Counter
from collections.abc import Iterator

import recordings
from answers import Verdict, answer_from_counts, compare, script_answer
from devkit import chromium
from devkit.browser import Browser
from measure import Settings
from perfs import each_perf, race, race_rows
from table import Row
from workspace import SONDE, Command, Unavailable, run_cacheless, scratch_directory

PAGE_MEGABYTES = 10
DRAWING_SECONDS = 2
FACTS_SAMPLES = r"Number(/[\d,]+(?= samples)/.exec(document.getElementById('facts').textContent)[0].replace(/,/g, ''))"
TABLE_ROWS = """[...document.querySelectorAll("#functions tbody tr")].map(({cells}) =>
  [cells[3].title.split("\\u2003")[0], Number(cells[1].textContent.replace(/,/g, ""))])"""


def shown_samples(browser: Browser) -> Counter[str]:
    """By function, from the page's table. Those below its first rows go under [unknown]."""
    browser.press("2")
    counts: Counter[str] = Counter()
    for name, samples in browser.evaluate(TABLE_ROWS):
        counts[name] += samples
    counts["[unknown]"] += browser.evaluate(FACTS_SAMPLES) - counts.total()
    return counts


def html(settings: Settings) -> Iterator[Row]:
    """the web page of the 1,000,000 samples: writing it, its size, and drawing it in Chromium"""
    if not chromium.chromium_path():
        raise Unavailable("chromium is not installed")
    recording = recordings.frame_pointer()
    export: Command = [SONDE, "export", "--format", "html", "-i", recording, "-o", "profile.html"]
    with scratch_directory() as directory, chromium.browser() as browser:
        run_cacheless(export, directory)
        megabytes = (directory / "profile.html").stat().st_size / 1e6
        seconds = statistics.median(browser.open(directory / "profile.html") for _ in range(settings.runs))
        browser.open(directory / "profile.html", fragment="frames=all")
        shown = answer_from_counts(shown_samples(browser))
    answers = compare(shown, script_answer("perf", recording))
    result = race({"sonde": export}, each_perf("script", "--no-inline", "-i", recording), settings)
    yield from race_rows(result, "script", 20, answers)
    yield Row("size of the page", f"{megabytes:.1f} MB",
              target=Verdict(megabytes < PAGE_MEGABYTES, f"under {PAGE_MEGABYTES} MB"))
    yield Row("loading and drawing", f"{1000 * seconds:.0f} ms",
              target=Verdict(seconds < DRAWING_SECONDS, f"within {DRAWING_SECONDS} s"))
