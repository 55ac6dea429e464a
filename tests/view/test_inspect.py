"""report's --header-only, --stats and -D, against perf on the corpus and against constructed files.

They have perf's layout, with these differences:

- The header leaves out BPF programs and the topology that perf shows with -I, and counts unknown features.
- --stats counts a group's sample once, for its leader, and has lines for unknown records and features.
- -D keeps the order of the file, names a sample's event in place of its thread and binary, and puts the fields of the
  rarer records on one line. A record from compressed data has the offset of the compressed record in which it
  ends.
"""
import re
import subprocess
from collections import Counter

import pytest

from devkit.perfdata import Feature, Record
from helpers import perf_versions, specimens
from helpers.specimens import APP

# Files that perf 6.1 reads, chosen for what they hold.
JUDGED = ["amd-brstack-spec-5.19", "arm64-multievent-4.0", "armv7-multievent-3.4", "callgraph-3.4",
          "ctxswitch-namespaces-4.14", "dwarf-recursion-4.12", "group-4.14", "hybrid-5.15", "i686-multievent-3.4",
          "lbr-4.14", "pebs-loadlat-weightstruct-5.17", "pebs-lost-samples-4.4", "pipe-ctxswitch-namespaces-4.14",
          "pipe-throttled-3.4", "zstd-dwarf-vector"]


def both(sonde, perf, path, flag):
    return [tool("report", "--force", flag, "-i", path).stdout for tool in (sonde, perf)]


def header_lines(output):
    """Less perf's pointers to -I, its BPF programs, and the ids, which it takes from a section that old files lack."""
    lines = {re.sub(r", id = \{.*?\}", "", line) for line in perf_versions.bare_attrs(output).splitlines()}
    return {line for line in lines if not re.search(r"use -I to display|bpf_prog|btf info|^# }|^# =+$|^#$", line)}


def counts(output):
    """The lines of --stats, by the heading that they stand under."""
    parts = re.split(r"^(.*) stats:.*\n", output, flags=re.MULTILINE)
    found = {heading: [line for line in perf_versions.lines(body) if re.match(r" *\w+ events: ", line)]
             for heading, body in zip(parts[1::2], parts[2::2])}
    return {heading: lines for heading, lines in found.items() if lines}


def dumped(output, pattern):
    return Counter(line.rstrip() for line in re.findall(pattern, output, re.MULTILINE))


@pytest.mark.parametrize("name", JUDGED)
def test_header_has_what_perf_shows(sonde, perf, corpus, name):
    ours, theirs = map(header_lines, both(sonde, perf, corpus / f"{name}.data", "--header-only"))
    assert len(theirs) >= 5
    assert theirs - ours == set()


def test_header_of_a_fresh_recording_with_a_clock_and_a_group(sonde, perf):
    perf("record", "-o", "perf.data", "-z", "-k", "monotonic", "-e", "{cpu-clock,page-faults}", "true")
    ours, theirs = map(header_lines, both(sonde, perf, "perf.data", "--header-only"))
    assert {line.split()[1] for line in ours} >= {"reference", "compressed", "group:", "pmu"}
    assert ours == theirs - {"# cpu pmu capabilities: not available"}  # as perf 6.12 says without a PMU


@pytest.mark.parametrize("name", JUDGED)
def test_stats_are_those_of_perf(sonde, perf, corpus, name):
    ours, theirs = map(counts, both(sonde, perf, corpus / f"{name}.data", "--stats"))
    assert len(theirs) >= 2
    assert ours == theirs


@pytest.mark.parametrize("name", [name for name in JUDGED if not name.startswith(("zstd", "pipe"))])
def test_dump_has_perfs_offsets_bytes_and_fields(sonde, perf, corpus, name):
    ours, theirs = both(sonde, perf, corpus / f"{name}.data", "-D")
    assert dumped(ours, r"PERF_RECORD_SAMPLE")
    for pattern in (r"^0x\w+@.*", r"^\.  [0-9a-f]{4}: .*", r"0x\w+ \[0x\w+\]: PERF_RECORD_(?:MMAP|COMM|FORK|EXIT).*",
                    r"^.*PERF_RECORD_SAMPLE.*", r"^\.{5} +\d+: \w{16}(?: -> \w{16} \d+ cycles ..)?",
                    r"^\.{4} \w+ +0x\w{16}", r"^\.{3} weight: .*", r"^ \. data_src: .*"):
        assert dumped(ours, pattern) == dumped(theirs, pattern), pattern


@pytest.mark.costly
def test_every_mode_runs_on_the_whole_corpus(sonde, corpus):
    paths = sorted(corpus.glob("*.data"))
    assert paths
    for path in paths:
        assert "# event : name = " in sonde("report", "--header-only", "-i", path).stdout
        stats = sonde("report", "--stats", "-i", path).stdout
        dump = sonde("report", "-D", "-i", path).stdout
        assert dump.endswith(stats) and "damaged" not in dump, path
        assert dump.count("\n. ... raw event") == int(re.search(r"TOTAL events: +(\d+)", stats)[1]), path


def test_dump_keeps_the_order_of_the_file_and_shows_what_it_cannot_read(sonde, tmp_path):
    recording = specimens.started()
    recording.sample(7, APP + 2, time=20)
    recording.sample(7, APP + 1, time=10)
    recording.tool_record(Record.SAMPLE, bytes(8))
    recording.tool_record(Record.MMAP2, bytes(8))
    recording.tool_record(200, b"strange!")
    recording.features[200] = b"new"
    recording.write(tmp_path / "perf.data")
    output = sonde("report", "-D").stdout
    assert re.findall(r"PERF_RECORD_SAMPLE.*: (0x\w+) period", output) == ["0x400002", "0x400001"]
    assert re.findall(r"PERF_RECORD_(\w+): damaged", output) == ["SAMPLE", "MMAP2"]
    assert re.search(r"event: 200\n.*\n.*\n.*strange!\n\n.*PERF_RECORD_UNKNOWN", output)
    assert re.search(r"UNKNOWN events: +1 .*\n +UNKNOWN features: +1\n", output)
    assert "# unknown features : 1" in sonde("report", "--header-only").stdout


def test_dump_decodes_either_byte_order_alike(sonde, tmp_path):
    fields = []
    for order in "<>":
        specimens.rich(order=order).write(tmp_path / "perf.data")
        fields.append(re.sub(r"^\.  \w{4}: .*\n", "", sonde("report", "-D").stdout, flags=re.MULTILINE))
    assert fields[0] == fields[1]
    for line in (".... AX    0x1122334455667788", "... weight: 150,0x2,0x3", " .. phys_addr: 0x11c591040",
                 "..... id 0000000000000002, value 000000000000000c, lost 0", "PERF_RECORD_LOST: id:1: lost:6"):
        assert line + "\n" in fields[0]


def test_names_stay_text(sonde, tmp_path):
    recording = specimens.started()
    recording.features[Feature.HOSTNAME] = recording.string("a\x1b[2J\nb")
    recording.comm(7, "c\x1b[2J\nd", time=3)
    recording.write(tmp_path / "perf.data")
    assert "# hostname : a\\x1b[2J\\x0ab\n" in sonde("report", "--header-only").stdout
    assert "\x1b" not in sonde("report", "-D").stdout


def test_header_of_a_pipe_does_not_wait_for_its_end(sonde):
    with sonde.start("report", "--header-only", "-i", "-", stdin=subprocess.PIPE, text=False) as process:
        process.stdin.write(specimens.rich().as_pipe())
        process.stdin.flush()
        assert process.wait(60) == 0
        assert b"# group: {leader,member}\n" in process.stdout.read()


def test_dump_into_a_closed_pipe_ends_quietly(sonde, tmp_path):
    specimens.plain(3000).write(tmp_path / "perf.data")
    with sonde.start("report", "-D") as process:
        assert process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == ""
        assert process.wait(60) == 0
