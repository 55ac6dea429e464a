"""One event on several kinds of core is one profile, everywhere but in perf's text layout."""
import json
import platform
import re
from collections import Counter

import pytest

from devkit.perfdata import Event, Feature, Flag, Sample
from helpers import exports, hybrids, pmus
from helpers.hybrids import ATOM, CORE, FIELDS, SPLIT
from helpers.terminals import terminal
from helpers.value_reports import values

needs_two_cpus = pytest.mark.skipif(len(pmus.CPUS) < 2, reason="needs two CPUs")


@pytest.fixture
def split(compile, tmp_path):
    made = hybrids.app(compile, SPLIT)
    made.recording.lost(3, event=ATOM, time=made.time)
    made.recording.lost(4, event=CORE, time=made.time)
    made.write(tmp_path)
    return made


def report(sonde, *flags):
    return json.loads(sonde("report", "--format", "json", "--sort", "sym", *flags).stdout)["events"]


def totals(sonde, *flags):
    return [(event["name"], event["samples"]) for event in report(sonde, *flags)]


def sections(text):
    return re.findall(r"# Samples: (\d+) +of event '(.*)'", text)


@pytest.mark.parametrize("pipe", [False, True])
def test_json_has_one_event(sonde, split, tmp_path, pipe):
    split.recording.write(tmp_path / "perf.data", pipe)
    event, = report(sonde)
    assert (event["name"], event["samples"], event["period"], event["lost"]) == ("cycles:P", 12, 12000, 7)
    assert [(row["symbol"], row["self_samples"], row["total_samples"]) for row in event["rows"]] == [
        ("f1", 8, 8), ("f2", 4, 4), ("f0", 0, 12)]
    assert totals(sonde, "--no-hybrid-merge") == [("cpu_atom/cycles/P", 2), ("cpu_core/cycles/P", 10)]


def test_the_text_keeps_the_sections_of_perf(sonde, perf, split):
    assert sections(sonde("report").stdout) == sections(perf("report", "--stdio").stdout) == [
        ("2", "cpu_atom/cycles/P"), ("10", "cpu_core/cycles/P")]
    assert sections(sonde("report", "--hybrid-merge").stdout) == [("12", "cycles:P")]


def test_a_real_recording_adds_up_to_what_perf_counts(sonde, perf, corpus):
    path = corpus / "hybrid-5.15.data"
    periods = list(map(int, perf("script", "-f", "-i", path, "-F", "period").stdout.split()))
    assert [(event["name"], event["samples"], event["period"]) for event in report(sonde, "-i", path)] == [
        ("cycles:ppp", len(periods), sum(periods))]


def generic(name, pmu, config=0, **attributes):
    return Event(name, 0, pmu << 32 | config, **{"sample_type": FIELDS} | attributes)


def own(name, pmu, config=0x3c):
    return Event(name, pmu, config, sample_type=FIELDS)


@pytest.mark.parametrize("events, wanted", [
    ([generic("cycles", 10), generic("cycles", 4)], [("cycles", 3)]),
    ([generic(f"cpu_{kind}/cycles/", pmu) for kind, pmu in (("atom", 10), ("core", 4), ("lowpower", 11))],
     [("cycles", 7)]),
    ([generic("armv8_cortex_a55/cycles/u", 0), generic("armv8_cortex_a76/cycles/u", 0)], [("cycles:u", 3)]),
    ([own("cpu_atom/mem-loads,ldlat=30/P", 10, 0x5d0), own("cpu_core/mem-loads,ldlat=30/", 4, 0x1cd)],
     [("cpu/mem-loads,ldlat=30/P", 3)]),
    ([own("inst_retired.any", 10), own("inst_retired.any", 4)], [("inst_retired.any", 3)]),
    ([generic(f"cpu_{kind}/cycles/", pmu) for kind, pmu in (("atom", 10), ("core", 4)) for _ in range(2)],
     [("cycles", 5), ("cycles", 10)]),
    ([generic("cpu_atom/cycles/", 10), generic("cpu_core/instructions/", 4, 1)], None),
    ([generic("cpu_atom/cycles/", 10), generic("cpu_core/cycles/u", 4, flags=Event.flags | Flag.EXCLUDE_KERNEL)], None),
    ([generic("little", 10), generic("big", 4)], None),
    ([own("uncore_imc_0/reads/", 20), own("uncore_imc_1/reads/", 21)], None),
], ids=["unqualified", "three", "arm", "terms", "vendor", "twice", "other-event", "other-level", "named", "uncore"])
def test_only_the_same_event_is_merged(sonde, compile, events, wanted):
    made = hybrids.app(compile, [(number, 1, 1 << number) for number in range(len(events))], events)
    pack, string = made.recording.pack, made.recording.string
    made.recording.features[Feature.PMU_MAPPINGS] = (
        pack("II", 2, 4) + string("cpu_core") + pack("I", 10) + string("cpu_atom"))
    made.write(sonde.directory)
    assert totals(sonde) == (wanted or [(event.name, 1 << number) for number, event in enumerate(events)])


def test_hybrid_and_plain_machines_add_up(sonde, compile, split, tmp_path):
    hybrids.app(compile, [(0, 1, 5)], [generic("cycles:P", 0)]).recording.write(tmp_path / "plain.data")
    event, = report(sonde, "-i", "perf.data", "plain.data")
    assert (event["name"], event["samples"], event["lost"]) == ("cycles:P", 17, 7)


def test_diff_finds_a_regression_on_the_second_kind_of_core(sonde, compile, tmp_path):
    for name, slow in ("old", 500), ("new", 1300):
        counts = [(ATOM, 4, 40), (ATOM, 5, 40), (CORE, 1, slow), (CORE, 2, 600), (CORE, 3, 600)]
        hybrids.app(compile, counts).recording.write(tmp_path / name)
    answer = json.loads(sonde("diff", "old", "new", "--format", "json", "--fail-on-regression", status=1).stdout)
    worst = answer["functions"][0]
    assert (answer["event"], worst["symbol"], worst["verdict"]) == ("cycles:P", "f1", "slower")
    assert worst["percent"] == pytest.approx(160, abs=1)
    for event, wanted in ("cycles", "cycles:P"), ("cpu_atom/cycles", "cpu_atom/cycles/P"):
        assert json.loads(sonde("diff", "old", "new", "--format", "json", "-e", event).stdout)["event"] == wanted


def test_exports_have_one_profile(sonde, split):
    wanted = {("f0", "f1"): 8, ("f0", "f2"): 4}
    assert exports.folded(sonde("export", "--format", "folded", "--group-by", "none").stdout) == wanted
    (_, samples, _), = exports.firefox_tracks(sonde("export", "--format", "firefox", "-o", "-").stdout)
    assert samples == wanted
    boxes = exports.svg_boxes(sonde("export", "--format", "svg", "-o", "-").stdout)
    assert [about.split(",")[0] for name, about, *_ in boxes if name == "f1"] == ["8 samples"]
    sonde("export", "--format", "pprof")
    table = exports.pprof(sonde, "-top", "profile.pb.gz")
    assert "Type: cycles:P" in table
    assert re.findall(r"^ *(\d+) .* (f[12])$", table, re.M) == [("8000", "f1"), ("4000", "f2")]


def test_annotate_lists_a_function_once(sonde, split):
    functions = json.loads(sonde("annotate", "--format", "json").stdout)["functions"]
    assert [(function["symbol"], function["event"], function["samples"]) for function in functions] == [
        ("f1", "cycles:P", 8), ("f2", "cycles:P", 4)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="has x86-64 registers")
def test_values_come_from_both_kinds_of_core(sonde, compile):
    made = hybrids.app(compile, [(ATOM, 1, 0)], hybrids.events(sample_type=FIELDS | Sample.REGS_INTR,
                                                               regs_intr=1 << 5 | 1 << 8))
    for number, event in enumerate([ATOM, CORE, CORE]):
        made.recording.sample(7, made.starts[1], time=10 + number, event=event, regs_intr=[77, made.starts[1]])
    made.write(sonde.directory)
    answer = values(sonde, "--registers").json
    assert (answer["event"], answer["samples"]) == ("cycles:P", 3)


def test_the_tui_has_one_event(split, tmp_path):
    with terminal(tmp_path, "report") as tui:
        tui.wait("q quit")
        assert "perf.data · cycles:P · 12 samples · all frames · 7 lost" in tui.screen()
        assert re.search(r"66\.67%.* f1 ", tui.screen())
        tui.press("Tab", until="only this event")
        tui.finish("q")


@needs_two_cpus
def test_top_and_recordings_follow_a_program_over_both_kinds(sonde, compile, tmp_path):
    env = pmus.pretend(pmus.HYBRID, tmp_path, compile)
    both = ["sh", "-c", "for cpu in $1 $2; do taskset -c $cpu $0 100; done", compile("busy.c"), pmus.CPUS[0],
            pmus.CPUS[-1]]
    sonde("record", "--all-user", *both, env=env)
    apart = Counter(dict(totals(sonde, "--no-hybrid-merge")))
    assert len(+apart) == 2 and totals(sonde) == [("cycles", apart.total())]
    assert {name for _, name in sections(sonde("top", "--stdio", "-K", "--", *both, env=env).stdout)} == {"cycles"}
