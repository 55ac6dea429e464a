"""export's svg, folded, pprof and firefox, checked against script, report, pprof itself and known stacks."""
import gzip
import json
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from devkit.perfdata import Feature
from helpers import support
from helpers.exports import SVG, firefox_tracks, folded, pprof, pprof_top, svg_boxes
from helpers.named_stacks import CPU_CLOCK, OFF_CPU, NamedStacks
from helpers.profiles import self_samples
from helpers.support import records_of

FORMATS = ["svg", "folded", "pprof", "firefox"]


def export(sonde, format, *flags):
    return sonde("export", "--format", format, "-o", "-", *flags).stdout


def leaves(stacks):
    counts = Counter()
    for stack, count in stacks.items():
        counts[stack[-1]] += count
    return counts


def named(counts):
    """Each format has its own word for code without a name."""
    return {name: count for name, count in counts.items()
            if not name.startswith(("[", "<unknown>")) and "+0x" not in name}


@pytest.fixture(scope="module")
def native(compile, tmp_path_factory):
    sonde = support.sonde_in(tmp_path_factory.mktemp("native"))
    sonde("record", "--call-graph", "auto", compile("inlined_spin.c"))
    return sonde


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    sonde = support.sonde_in(tmp_path_factory.mktemp("node"))
    sonde("record", "-g", "-F", 1000, "node", support.PROGRAMS / "ratio.js")
    return sonde


@pytest.mark.parametrize("program", ["native", pytest.param("node", marks=pytest.mark.once)])
def test_each_format_holds_every_sample_of_the_report(request, program):
    sonde = request.getfixturevalue(program)
    report = self_samples(sonde("report", "--format", "json", "--sort", "sym").stdout)
    sonde("export", "-o", "a.pb.gz")
    by_pprof = pprof_top(sonde, "a.pb.gz", "-sample_index=0", "-noinlines")
    by_folded = leaves(folded(export(sonde, "folded", "--no-inline")))
    tracks = firefox_tracks(export(sonde, "firefox", "--no-inline"))
    by_firefox = leaves(sum((samples for _, samples, _ in tracks), Counter()))
    assert report.total() > 100
    assert by_pprof.total() == by_folded.total() == by_firefox.total() == report.total()
    assert named(by_pprof) == named(by_folded) == named(by_firefox) == named(report)
    assert svg_boxes(export(sonde, "svg"))[0][1].startswith(f"{report.total()} samples")


def test_stacks_are_those_of_script(native):
    stacks = Counter(tuple(frame["symbol"] for frame in reversed(record["stack"]))
                     for record in records_of(native, "sample"))
    hottest, count = stacks.most_common(1)[0]
    assert hottest[-3:] == ("main", "work", "spin")
    assert folded(export(native, "folded"))["inlined_spin", *hottest] == count
    [(thread, samples, _)] = firefox_tracks(export(native, "firefox"))
    assert samples[hottest] == count
    assert thread["name"] == "inlined_spin" and 1 in thread["frameTable"]["inlineDepth"]


def test_pprof_has_build_ids_lines_inlines_and_labels(native):
    native("export", "--format", "pprof")
    raw = pprof(native, "-raw", "profile.pb.gz")
    build_id, path = next(line.split() for line in native("buildid-list").stdout.splitlines() if "inlined_spin" in line)
    source = (support.PROGRAMS / "inlined_spin.c").read_text().splitlines()
    call = 1 + next(number for number, line in enumerate(source) if "the inlined call" in line)
    assert "Samples:\nsamples/count cpu/nanoseconds" in raw
    assert re.search(rf"^1: \S+ {re.escape(path)} {build_id} \[FN\]\[FL\]\[LN\]\[IN\]", raw, re.M)
    assert re.search(rf" M=1 spin \S+inlined_spin.c:\d+.*\n +work \S+inlined_spin.c:{call}\b", raw)
    assert re.search(r"pid:\[(\d+)\] thread:\[inlined_spin\] tid:\[\1\]", raw)
    assert build_id in [lib["codeId"] for lib in json.loads(export(native, "firefox"))["libs"]]


@pytest.mark.threads
@pytest.mark.parametrize("format", FORMATS)
def test_the_same_for_any_number_of_threads(native, format):
    one, four = (native("export", "--format", format, "-o", "-", "--jobs", jobs, text=False).stdout for jobs in (1, 4))
    assert one == four and len(one) > 100


@pytest.mark.once
@pytest.mark.parametrize("name", ["armv7-multievent-3.4", "group-4.14", "lbr-callstack-5.4", "pipe-zstd2-dwarf-6.16"])
def test_recordings_from_other_machines(sonde, corpus, name):
    source = "-i", corpus / f"{name}.data"
    total = sum(event["samples"] for event in json.loads(sonde("report", "--format", "json", *source).stdout)["events"])
    assert folded(export(sonde, "folded", "--weight", "samples", *source)).total() == total > 0
    assert sum(samples.total() for _, samples, _ in firefox_tracks(export(sonde, "firefox", *source))) == total


def test_folded_has_the_shares_of_the_report_where_periods_vary(sonde, corpus):
    source = "-i", corpus / "lbr-callstack-5.4.data"
    [event] = json.loads(sonde("report", "--format", "json", *source).stdout)["events"]
    assert folded(export(sonde, "folded", *source)).total() == event["period"]


def weights_in(sonde, format, *flags):
    """By the innermost function, in the format's own unit."""
    if format == "pprof":
        sonde("export", "-o", "a.pb.gz", *flags)
        return pprof_top(sonde, "a.pb.gz")
    text = export(sonde, format, *flags)
    if format == "svg":
        return Counter({name: width for name, _, width, _ in svg_boxes(text)})
    return leaves(folded(text) if format == "folded" else firefox_tracks(text)[0][2])


@pytest.mark.parametrize("format", FORMATS)
def test_waits_weigh_by_their_length(sonde, format):
    stacks = NamedStacks(sonde.directory / "perf.data", [OFF_CPU, CPU_CLOCK])
    stacks.add(["main", "nap"], 2, period=150 * 10**6).add(["main", "lock"], 100, period=10**6)
    stacks.add(["main", "work"], 40, event=1).write()
    weights = weights_in(sonde, format)
    assert weights["nap"] / weights["lock"] == pytest.approx(3, rel=0.01)
    counts = weights_in(sonde, format, "--weight", "samples")
    assert counts["lock"] / counts["nap"] == pytest.approx(50, rel=0.05)


def test_each_event_keeps_its_samples(sonde):
    stacks = NamedStacks(sonde.directory / "perf.data", [OFF_CPU, CPU_CLOCK])
    stacks.add(["nap"], period=5 * 10**6).add(["work"], 4, event=1).write()
    assert folded(export(sonde, "folded")) == {("offcpu-time", "app", "nap"): 5 * 10**6,
                                               ("cpu-clock", "app", "work"): 10**6}
    sonde("export", "-o", "a.pb.gz")
    assert pprof_top(sonde, "a.pb.gz", "-sample_index=cpu") == {"work": 10**6}
    assert [(thread["name"], thread["samples"]["weightType"], weights)
            for thread, _, weights in firefox_tracks(export(sonde, "firefox"))] == [
        ("app (offcpu-time)", "tracing-ms", {("nap",): 5}), ("app (cpu-clock)", "samples", {("work",): 4})]


def test_folded_weighs_by_period_where_counts_mislead(sonde):
    NamedStacks(sonde.directory / "perf.data").add(["big"], period=10**6).add(["small"], 9, period=10).write()
    assert export(sonde, "folded", "--group-by", "none") == "big 1000000\nsmall 90\n"
    assert export(sonde, "folded", "--weight", "samples") == "app;big 1\napp;small 9\n"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("flags", [["-S", "parse"], ["--cpu", "1"], ["--tid", "8"], ["-c", "other"],
                                   ["--time", "1.0005,2"]])
def test_filters(sonde, format, flags):
    stacks = NamedStacks(sonde.directory / "perf.data")
    stacks.recording.fork(7, 7, tid=8, time=5)
    stacks.recording.comm(7, "other", tid=8, time=6)
    stacks.add(["main", "dropped"], 5).add(["main", "parse", "kept"], 3, cpu=1, tid=8).write()
    weights = weights_in(sonde, format, *flags)
    assert weights["kept"] and not weights["dropped"]


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_left_is_said(sonde, format):
    NamedStacks(sonde.directory / "perf.data").add(["main"]).write()
    assert "no sample is left" in sonde("export", "--format", format, "-o", "out", "-c", "absent").stderr


HOSTILE = {
    b"f<[u8; 2]> </script>": "f<[u8; 2]> </script>",
    b"]]><a href='x'>&amp;\"": "]]><a href='x'>&amp;\"",
    b"two\nlines\x1b[2J": r"two\x0alines\x1b[2J",
    b"bad\xff\xc3": r"bad\xff\xc3",
    "größe()".encode(): "größe()",
}


@pytest.fixture
def hostile(sonde):
    stacks = NamedStacks(sonde.directory / "perf.data", comm=b"[io pool; 0]\x07", host=b"<h;\x1b>")
    for name in HOSTILE:
        stacks.add(["main", name], 100)
    return stacks.write()


def test_names_stay_one_harmless_name(sonde, hostile):
    names = set(HOSTILE.values())
    assert folded(export(sonde, "folded", "--group-by", "host,comm")) == {
        (r"<h:\x1b>", r"[io pool: 0]\x07", "main", name.replace(";", ":")): 100 for name in names}
    assert {box[0] for box in svg_boxes(export(sonde, "svg"))} == names | {"cpu-clock", "main", r"[io pool; 0]\x07"}
    [(thread, samples, _)] = firefox_tracks(export(sonde, "firefox"))
    assert thread["name"] == r"[io pool; 0]\x07" and set(leaves(samples)) == names
    assert set(weights_in(sonde, "pprof")) == names
    assert r"[io pool; 0]\x07" in pprof(sonde, "-tags", "a.pb.gz")


def test_names_stay_harmless_in_a_diff(sonde, hostile):
    text = sonde("diff", hostile, hostile).stdout
    assert {line.split("[.] ")[1] for line in text.splitlines() if line[0] != "#"} == set(HOSTILE.values())
    assert set(HOSTILE.values()) < {box[0] for box in svg_boxes(sonde("diff", hostile, hostile, "--format=svg").stdout)}
    assert len(json.loads(sonde("diff", hostile, hostile, "--format=json").stdout.encode())["functions"]) == 5


def test_names_that_a_format_would_misread(sonde):
    NamedStacks(sonde.directory / "perf.data", comm="#1").add(["line 12"]).add(["no\uffffxml"]).write()
    assert export(sonde, "folded").startswith("\\x231;line_12 1\n")
    assert svg_boxes(export(sonde, "svg"))[-1][0] == r"no\xef\xbf\xbfxml"


def svg_texts(sonde, *flags):
    return [text.text for text in ElementTree.fromstring(export(sonde, "svg", *flags)).iter(SVG + "text")]


@pytest.mark.parametrize("words, title", [
    ("record -o app -- /opt/app -v /etc/a.conf", "app -v a.conf"), ("record -g -o app ./app -- 7", "app -- 7"),
    ("record -u app -p 7", "app")])
def test_the_title_is_the_command_or_the_program(sonde, words, title):
    stacks = NamedStacks(sonde.directory / "perf.data")
    stacks.recording.comm(7, "worker", tid=8, time=2)
    strings = [stacks.recording.string(word) for word in ["perf", *words.split()]]
    stacks.recording.features[Feature.CMDLINE] = len(strings).to_bytes(4, "little") + b"".join(strings)
    stacks.add(["main"]).add(["work"], 5, tid=8).write()
    assert svg_texts(sonde)[0] == json.loads(export(sonde, "firefox"))["meta"]["product"] == title


def test_a_narrow_box_keeps_the_part_that_names_the_function(sonde):
    stacks = NamedStacks(sonde.directory / "perf.data").add(["rest"], 210)
    labels = {"std::map<std::pair<int, long>, fn() -> u8>::find": "std::map<>::find",
              "std::operator< <char, std::char_traits<char> >": "std::operator< <>",
              "a_long_outer_namespace::<Vec<u8> as io::Write>::write": "write",
              "JS:parse /srv/www/releases/7/lib/a.js:3:14": "JS:parse a.js:3:14",
              "JS:Module._load node:internal/modules/cjs/loader:1003:24": "Module._load",
              "py::FileChecker.run_logical_checks:/lib/checker.py": "run_logical_checks",
              "php::Cart::total:/srv/shop/src/Cart.php": "Cart::total"}
    for name in labels:
        stacks.add([name], 130)
    stacks.write()
    assert set(labels.values()) <= set(svg_texts(sonde))


@pytest.fixture
def on_cpus(sonde):
    """The first two stacks differ in nothing but their CPU."""
    stacks = NamedStacks(sonde.directory / "perf.data").add(["main", "f"], 3, cpu=1).add(["main", "f"], 2, cpu=2)
    stacks.add(["main", "g"], 1, cpu=2).write()
    return sonde


@pytest.mark.parametrize("keys, lines", [
    ("cpu", ["cpu 1;main;f 3", "cpu 2;main;f 2", "cpu 2;main;g 1"]),
    ("comm,cpu,pid", ["app;cpu 1;process 7;main;f 3", "app;cpu 2;process 7;main;f 2", "app;cpu 2;process 7;main;g 1"]),
    ("comm,tid,pid", ["process 7;thread 7;app;main;f 5", "process 7;thread 7;app;main;g 1"]),
    ("sym,cpu", ["f;cpu 1;main;f 3", "f;cpu 2;main;f 2", "g;cpu 2;main;g 1"]),
    ("symoff", ["f+0x8;main;f 5", "g+0x8;main;g 1"]),
    ("srcfile", ["[no srcfile];main;f 5", "[no srcfile];main;g 1"]),
])
def test_any_column_is_a_level(on_cpus, keys, lines):
    assert export(on_cpus, "folded", "--group-by", keys).splitlines() == lines
    names = {box[0] for box in svg_boxes(export(on_cpus, "svg", "--group-by", keys))}
    assert names == {"cpu-clock"} | {name for line in lines for name in line.rsplit(" ", 1)[0].split(";")}


def test_any_column_is_a_label_for_pprof(on_cpus):
    on_cpus("export", "--format", "pprof", "--group-by", "cpu,sym,pid")
    for focus, counts in ("cpu=^1$", {"f": 3}), ("cpu=^2$", {"f": 2, "g": 1}), ("symbol=g", {"g": 1}):
        top = pprof_top(on_cpus, "profile.pb.gz", "-sample_index=samples", "-tagfocus", focus)
        assert {name: count for name, count in top.items() if count} == counts
    assert pprof(on_cpus, "-raw", "profile.pb.gz").count("pid:[7]") == 3


@pytest.mark.once
@pytest.mark.parametrize("format", ["folded", "svg", "firefox"])
def test_a_failure_after_the_first_pieces_keeps_the_earlier_file(sonde, format):
    stacks = NamedStacks(sonde.directory / "perf.data")
    for number in range(4000):
        stacks.add([f"{'long' * 20}{(number + level) % 3999}" for level in range(30)])
    stacks.write()
    flags = ["--max-size", "3M"] if format == "svg" else []
    sonde("export", "--format", format, "-o", "whole", *flags)
    whole = (sonde.directory / "whole").read_text()
    assert len(whole) > 1_500_000 and whole == export(sonde, format, *flags)
    (sonde.directory / "out").write_text("earlier")
    files = set(sonde.directory.iterdir())
    limited = sonde.under("prlimit", "--fsize=1000000")
    assert "File too large" in limited("export", "--format", format, "-o", "out", *flags, status=1).stderr
    assert (sonde.directory / "out").read_text() == "earlier" and set(sonde.directory.iterdir()) == files


def test_the_ending_chooses_format_and_compression(sonde):
    NamedStacks(sonde.directory / "perf.data").add(["main"]).write()
    sonde("export", "-o", "a.json.gz")
    assert gzip.decompress((sonde.directory / "a.json.gz").read_bytes()).decode() == export(sonde, "firefox")


@pytest.mark.parametrize("flags, complaint", [
    (["--format", "pdf"], "svg"), (["--format", "firefox", "--group-by", "pid"], "--group-by"),
    (["-o", "a.svg", "--group-by", "hue"], "no sort key 'hue'"), (["-o", "a.svg", "--weight", "kg"], "'kg'"),
    (["-o", "a.csv"], "report --format csv"), (["--format", "csv"], "report --format csv"),
    (["--max-size", "1M"], "only with the format svg"), (["-o", "a.svg", "--max-size", "1K"], "at least 10K"),
    (["--format", "folded", "-o", "perf.data"], "the recording itself")])
def test_wrong_usage(sonde, flags, complaint):
    before = NamedStacks(sonde.directory / "perf.data").add(["main"]).write().read_bytes()
    assert complaint in sonde("export", *flags, status=2).stderr
    assert (sonde.directory / "perf.data").read_bytes() == before
