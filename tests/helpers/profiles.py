"""Reads what `report` and `script` print into plain values that tests can compare."""
import json
import re
from collections import Counter, namedtuple

import pytest

ROW = re.compile(r" *(?:([\d.]+)% +)?([\d.]+)% +(\[.\] .*?)(?: +- +-)? *")
SAMPLE_LINE = re.compile(r" *(.*?) +[0-9a-f]+ (.*) \((.*)\)")

Place = namedtuple("Place", "comm symbol dso")


def only_event(output):
    """The single event in the output of `report --format json`."""
    [event] = json.loads(output)["events"]
    return event


def self_samples(output, *keys):
    """Samples by symbol, or by a tuple of other keys, from the output of `report --format json`."""
    counts = Counter()
    for row in only_event(output)["rows"]:
        counts[tuple(row[key] for key in keys) if keys else row["symbol"]] += row["self_samples"]
    return +counts


def user_samples(output):
    """How many samples are outside the kernel. How many are inside depends on what else the machine does."""
    return sum(count for (dso,), count in self_samples(output, "dso").items() if not dso.startswith("[kernel"))


def shares(output):
    """The first percentage of each named row of `report --stdio --sort sym`; rows of one name are added up."""
    found = Counter()
    for match in filter(None, map(ROW.fullmatch, output.splitlines())):
        if not re.fullmatch(r"\[.\] ((\S+\+)?0x[0-9a-f]+|0+|\[unknown\])", match[3]):
            found[match[3]] += float(match[1] or match[2])
    return found


def places(tool, *flags):
    """Where `script` puts each sample, in its order. `tool` is sonde or perf."""
    lines = tool("script", "-G", "-F", "comm,ip,sym,dso", *flags).stdout.splitlines()
    return [Place(*SAMPLE_LINE.fullmatch(line).groups()) for line in lines]


def assert_three_to_one(counts, coverage=0.85):
    """The functions with "heavy" and "light" in their names stand 3:1, and hold `coverage` of all samples."""
    heavy, light = (sum(count for symbol, count in counts.items() if re.search(rf"\b{name}\b", symbol))
                    for name in ("heavy", "light"))
    assert heavy + light >= max(500, coverage * counts.total()), counts.most_common(10)
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.03), counts.most_common(10)


def names_in(sonde, dso="app", *flags):
    counts = self_samples(sonde("report", "--format", "json", *flags).stdout, "dso", "symbol")
    return {symbol for (name, symbol), count in counts.items() if name.startswith(dso) and count > 3}
