"""Judges of whether a command line gave the same result with perf and with sonde in its place.

Each takes two Results, perf's first, and asserts. White space never counts, nor do perf's comments and tips.
"""
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from helpers import support

NUMBER = r"[-+]?\d+(?:\.\d+)?"


@dataclass
class Result:
    line: str
    status: int
    stdout: str
    stderr: str
    directory: Path


def words_of(text):
    return [line.split() for line in text.splitlines() if line.strip()]


def words(of_perf, of_sonde):
    assert words_of(of_perf.stdout)
    assert words_of(of_sonde.stdout) == words_of(of_perf.stdout)


def shape_of_counts(text, is_pattern):
    """Every word and separator in its place. What is measured becomes N, and so do the metrics that follow from it."""
    text = re.sub(r"(?m)^(Using CPUID|Control descriptor|Warning:|failed to read counter).*", "", text)
    text = text.replace('"metric-unit" : "(null)"', '"metric-unit" : ""')
    text = re.sub(r"started on .*", "started on", text)
    text = re.sub(r"[KMG]/sec", "/sec", re.sub(r"\) #+", ") #", text))
    # perf leaves out a deviation of 0, and takes a time of 0 as not counted.
    text = re.sub(r"(?m)^(?!.*(clock|elapsed))(.*)\( \+-.*%.\)", r"\2", text).replace("<not counted> ns", "0 ns")
    text = re.sub(r"\+- *", "+- ", text)
    lines = words_of(re.sub(rf"(?<![\w.-]){NUMBER}", "N", text))
    # The lines of -v, and the tracepoints of a pattern, come in no fixed order.
    loose = [line for line in lines if line[1:] == ["N"] * 3 or "kernel." in line or is_pattern and ":sys_" in line[-1]]
    return sorted(loose) + [line for line in lines if line not in loose]


def values_of(text, event):
    """The event's counts in any of the three layouts."""
    return [int(value) for value in re.findall(rf'(\d+)(?:\.0+", "unit" : "", "event" : "|[ ,;]+){event}', text)]


def counts(of_perf, of_sonde):
    for expected, found in (of_perf.stdout, of_sonde.stdout), (of_perf.stderr, of_sonde.stderr):
        assert shape_of_counts(found, "*" in of_perf.line) == shape_of_counts(expected, "*" in of_perf.line)
        for event in set(re.findall(r"syscalls:\w+", expected)):
            assert values_of(found, event) == values_of(expected, event)
        # A whole machine has the faults of the tool itself too.
        if " -a " not in of_perf.line:
            assert values_of(found, "page-faults") == pytest.approx(values_of(expected, "page-faults"), abs=20)
        places = r"(?:S\d[-DC\d]*|N\d)[ ,]+\d+|\"aggregate-number\" : \d+"
        assert words_of("\n".join(re.findall(places, found))) == words_of("\n".join(re.findall(places, expected)))


def contents_of(result):
    """What the real perf finds in the recording."""
    def read(*arguments):
        return support.perf_in(result.directory)(*arguments, "-f", "-i", "perf.data").stdout

    events = {}
    for name, attr in re.findall(r"(?m)^# event : name = (.*?), (.*)", read("report", "--header-only")):
        if not name.startswith("dummy"):
            events[re.sub(r":p+H?$|:HG$", "", name)] = dict(re.findall(r"(\w+)(?: })? = ([\w|]+)", attr))
    stacks = Counter()
    listing = read("script", "-F", "comm,event,ip,sym", "--no-inline", "-c", "app")
    for sample in re.split(r"(?m)^\s*app ", listing)[1:]:
        event, *rest = sample.split()
        stacks[re.sub(r"(:p+H?)?:$", "", event), *(word for word in rest if word in ("heavy", "light", "main"))] += 1
    kinds = set(re.findall(r"(NAMESPACES|CGROUP|COMPRESSED) events", read("report", "--stats")))
    named = re.findall(r"MMAP2 .*(<\w+>).* r-xp .*/app$", read("script", "--show-mmap-events", "-F", "comm"), re.M)
    return events, stacks, kinds, named


def recording(of_perf, of_sonde):
    expected_events, expected_stacks, *expected_records = contents_of(of_perf)
    events, stacks, *records = contents_of(of_sonde)
    assert list(events) == list(expected_events) and records == expected_records
    for name, expected in expected_events.items():
        attr = events[name]
        # An id only tells events apart, and a period that is fixed stands in the attr.
        assert set(attr["sample_type"].split("|")) >= set(expected["sample_type"].split("|")) - {
            "ID", "IDENTIFIER", "PERIOD"}
        for key in ("type", "config", "freq", "inherit", "inherit_stat", "exclude_kernel", "exclude_user",
                    "context_switch", "namespaces", "cgroup", "sample_regs_user"):
            assert attr.get(key) == expected.get(key), key
        if re.search(" -[Fc] ", of_perf.line):
            assert attr.get("sample_freq") == expected.get("sample_freq")
    assert expected_stacks
    if "cpu-clock" not in events and "cycles" not in events:
        # A member's count shows in the next sample on that CPU, which after a migration may be in another function.
        # Where perf's frame pointers miss the program's function, sonde's -g finds it.
        for key in (key for key in expected_stacks if key[1:]):
            assert stacks[key] == pytest.approx(expected_stacks[key], abs=3 if ":S" in of_perf.line else 0)
        assert stacks.total() == pytest.approx(expected_stacks.total(), abs=0 if "syscalls" in of_perf.line else 20)
    else:
        assert [key for key, _ in stacks.most_common(2)] == [key for key, _ in expected_stacks.most_common(2)]


def rows_of(text):
    """Each row with its graph. Rows of equal weight have no order, and code without a symbol is left out."""
    text = re.sub(" *, *", ",", text)
    rows, titles = [], re.findall(r"(?m)^# *((?:Overhead|Children|PID).*)", text)
    for line in words_of(re.sub(r"(?m)^#.*|^.*\] (0x\w+|\S+\+0x\w+|\S*@plt) *$", "", text)):
        if not rows or re.fullmatch(rf"{NUMBER}%?(,.*)?", line[0]) and len(line) > 1:
            rows.append([])
        rows[-1] += line
    return ["".join(title.split()) for title in titles], sorted(rows)


def rows(of_perf, of_sonde):
    assert rows_of(of_perf.stdout)[1]
    assert rows_of(of_sonde.stdout) == rows_of(of_perf.stdout)


def header(of_perf, of_sonde):
    def facts(result):
        return {" ".join(line) for line in words_of(result.stdout) if ":" in line}

    assert len(facts(of_perf)) > 10
    assert facts(of_sonde) >= facts(of_perf)


def records(of_perf, of_sonde):
    def listed(result):
        each = re.findall(r"(?m)^(?:0 )?((?:\d+ )*0x\w+ \[0x\w+\]: PERF_RECORD_\w+)", result.stdout)
        return sorted(each), re.findall(r"(\w+) events: +(\d+)", result.stdout)

    assert any(listed(of_perf))
    assert listed(of_sonde) == listed(of_perf)


def document(of_perf, of_sonde):
    assert json.loads(of_perf.stdout)["samples"]
    assert json.loads(of_sonde.stdout) == json.loads(of_perf.stdout)


def instructions(of_perf, of_sonde):
    """The weight and the mnemonic of each instruction that has samples."""
    def sampled(result):
        listing = re.split(r"(?m)^ *(?:Percent|Samples \|)", result.stdout, 1)[1]
        found = re.findall(r"(?m)^[ *+]+([\d.]+)(?: +(\d+))? +(?:: +\w+: +|\w+: +|[^\w\s] )?([a-z]{2,3})\w*\b(?![.:])",
                           listing)
        return [(count or share if " -n " in result.line else share, name) for share, count, name in found
                if float(share)]

    assert sampled(of_perf)
    assert sampled(of_sonde) == sampled(of_perf)


def events(of_perf, of_sonde):
    def listed(result):
        return {(frozenset(names.split()) - {"OR"}, kind) for names, kind in re.findall(r"(.*)\[(.*)\]", result.stdout)}

    assert listed(of_perf)
    assert listed(of_sonde) == listed(of_perf)


def version(*results):
    assert all(re.fullmatch(r"perf version \d+\.\d+\.\S+\n", result.stdout) for result in results)


def hardware(of_perf, of_sonde):
    """What they measure differs from run to run, so only the events are compared."""
    if " record " in of_perf.line:
        assert list(contents_of(of_sonde)[0]) == list(contents_of(of_perf)[0])
    else:
        counts(of_perf, of_sonde)


JUDGES = {"counts": counts, "machine counts": counts, "recording": recording, "machine recording": recording,
          "rows": rows, "words": words, "header": header, "records": records, "json": document,
          "instructions": instructions, "shares": rows, "events": events, "version": version, "hardware": hardware}
