"""The cases of `sonde values`: what entry mode costs, and how much sampled mode can read."""
import json
import statistics
from collections.abc import Iterator

import programs
from answers import Verdict
from measure import Settings
from overhead import MORE_RUNS, slowdown_row
from table import Row
from workspace import ROOT, SONDE, Command, kept, progress, run_cacheless, run_step, scratch_directory

MAX_SLOWDOWN_PERCENT = 5
MIN_AVAILABLE_PERCENT = 60
VALUES: Command = [SONDE, "values", "--format", "json"]


def values_slowdown(settings: Settings) -> Iterator[Row]:
    """a loop of at least 100 million calls a second under `values --function`"""
    build: Command = ["gcc", "-O2", "-g", ROOT / "bench" / "calls.c", "-o", "calls"]
    loop: Command = [kept("calls", lambda directory: run_step(build, directory)) / "calls", "seconds"]
    watched: Command = [*VALUES, "--function", "submit", "--", *loop]
    times: dict[str, list[float]] = {"plain": [], "watched": []}
    shares: list[float] = []
    for run in range(MORE_RUNS * settings.runs):
        progress(f"run {run + 1} of {MORE_RUNS * settings.runs}")
        for name, command in (("plain", loop), ("watched", watched)):
            with scratch_directory() as directory:
                output = run_cacheless(command, directory)
                times[name].append(float((directory / "seconds").read_text()))
        size = json.loads(output)["functions"][0]["parameters"][0]
        shares.append(100 * size["values"][0]["count"] / size["available"])
    ours, plain = min(times["watched"]), min(times["plain"])
    yield slowdown_row(ours, "not watched", plain, Verdict(ours <= plain * (1 + MAX_SLOWDOWN_PERCENT / 100),
                                                           f"at most +{MAX_SLOWDOWN_PERCENT}%"))
    worst = max(shares, key=lambda share: abs(share - 70))
    yield Row("share of a value in 70% of calls", f"{worst:.1f}%", target=Verdict(abs(worst - 70) <= 3, "within 3"))


def values_strings(settings: Settings) -> Iterator[Row]:
    """such a loop under `values --function --returns`, with a string as argument and as result"""
    build: Command = ["gcc", "-O2", "-g", ROOT / "bench" / "string_calls.c", "-o", "calls"]
    loop: Command = [kept("string-calls", lambda directory: run_step(build, directory)) / "calls", "seconds"]
    changes: dict[str, list[float]] = {"slowdown": [], "more time in pauses": []}
    wrong = seen = 0
    for run in range(MORE_RUNS * settings.runs):
        progress(f"run {run + 1} of {MORE_RUNS * settings.runs}")
        times: list[list[float]] = []
        for command in (loop, [*VALUES, "--function", "route", "--returns", "--", *loop]):
            with scratch_directory() as directory:
                output = run_cacheless(command, directory)
                times.append([float(word) for word in (directory / "seconds").read_text().split()])
        (plain, plain_pauses), (ours, our_pauses) = times
        changes["slowdown"].append(100 * (ours / plain - 1))
        changes["more time in pauses"].append(100 * (our_pauses / ours - plain_pauses / plain))
        [function] = json.loads(output)["functions"]
        paths = function["parameters"][0]["strings"]
        seen += sum(path["count"] for path in paths)
        wrong += sum(path["count"] for path in paths if path["value"] not in ("/a", "/b"))
    for measure, percents in changes.items():
        median = statistics.median(percents)
        yield Row(measure, f"{median:+.1f}% ({min(percents):+.1f} to {max(percents):+.1f})",
                  target=Verdict(median <= MAX_SLOWDOWN_PERCENT, f"at most +{MAX_SLOWDOWN_PERCENT}%"))
    yield Row("wrong strings", f"{wrong} of {seen}", target=Verdict(seen > 0 and not wrong, "none"))


def values_available(settings: Settings) -> Iterator[Row]:
    """the parameters that sampled mode can read in optimised SQLite"""
    with scratch_directory() as directory:
        result = json.loads(run_cacheless([*VALUES, "--", programs.sqlite(frame_pointers=False), "seconds", "3"],
                                          directory))
    pairs = [(function["samples"], parameter) for function in result["functions"] if function["dso"] == "queries"
             for parameter in function["parameters"]]
    total = sum(samples for samples, _ in pairs)
    available = 100 * sum(parameter["available"] for _, parameter in pairs) / total
    recovered = 100 * sum(parameter["entry_values"] for _, parameter in pairs) / total
    yield Row("available", f"{available:.1f}%",
              target=Verdict(available >= MIN_AVAILABLE_PERCENT, f"at least {MIN_AVAILABLE_PERCENT}%"))
    yield Row("through entry values", f"{recovered:.1f}%", target=Verdict(recovered > 0, "some"))
