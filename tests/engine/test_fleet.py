"""Several recordings in report and export, and the SQL of docs/guides/fleet.md."""
import json
import re
import shutil
import subprocess

import pytest

from devkit.perfdata import Feature, Recording
from helpers import support
from helpers.exports import firefox_tracks, folded, pprof_top, svg_boxes
from helpers.named_stacks import NamedStacks
from helpers.profiles import only_event, self_samples

DUCKDB = shutil.which("duckdb") or shutil.which("duckdb", path=support.ROOT / "build" / "duckdb" / "bin")
FILES = ["web1/perf.data.01", "web1/perf.data.02", "web2/perf.data.01"]


@pytest.fixture
def fleet(tmp_path):
    """All three have the same pid, and other functions at the same addresses."""
    for file, (function, count) in zip(FILES, [("parse", 5), ("plan", 3), ("parse", 2)]):
        path = tmp_path / file
        path.parent.mkdir(exist_ok=True)
        stacks = NamedStacks(path, host=path.parent.name)
        stacks.add(["main", "main", function], count).write()


def test_report(sonde, fleet):
    by_host = {("web1", "parse"): 5, ("web1", "plan"): 3, ("web2", "parse"): 2}
    assert self_samples(sonde("report", "--format", "json", "-i", *FILES).stdout, "host", "symbol") == by_host
    flags = [word for file in FILES for word in ("-i", file)]
    rows = only_event(sonde("report", "--format", "json", "--sort", "sym", *flags).stdout)["rows"]
    assert [(row["symbol"], row["total_samples"]) for row in rows] == [("parse", 7), ("plan", 3), ("main", 10)]
    assert re.search(r"20\.00% +web2 +app .* parse", sonde("report", "--no-children", *flags).stdout)


def test_exports(sonde, fleet):
    def export(format, *flags):
        return sonde("export", "--format", format, "-o", "-", *flags, "-i", *FILES).stdout

    assert {(stack[0], stack[-1]): count for stack, count in folded(export("folded")).items()} == {
        ("web1", "parse"): 5, ("web1", "plan"): 3, ("web2", "parse"): 2}
    assert export("folded", "--group-by", "comm") == "app;main;main;parse 7\napp;main;main;plan 3\n"
    assert {"web1", "web2"} < {box[0] for box in svg_boxes(export("svg"))}
    assert [(thread["processName"], samples.total()) for thread, samples, _ in firefox_tracks(export("firefox"))] == [
        ("app on web1", 8), ("app on web2", 2)]
    assert "<script" in export("html")
    sonde("export", "-o", "a.pb.gz", "-i", *FILES)
    assert pprof_top(sonde, "a.pb.gz", "-sample_index=0", "-tagfocus=host=web2") == {"parse": 2}


@pytest.mark.threads
def test_two_builds_at_one_path_keep_their_names(sonde, compile):
    program = sonde.directory / "app"
    for name in "old", "new":
        program.unlink(missing_ok=True)
        shutil.copy(compile("inlined_spin.c", f"-O2 -g -Dwork={name}_work"), program)
        sonde("record", "-g", "-o", name, program)
    alone = [self_samples(sonde("report", "--format", "json", "-i", name).stdout) for name in ("old", "new")]
    both = self_samples(sonde("report", "--format", "json", "-i", "old", "new").stdout)
    assert both == alone[0] + alone[1] and both["old_work"] > 100 and both["new_work"] > 100


def test_more_files_than_descriptors(sonde, tmp_path):
    files = [NamedStacks(tmp_path / f"{n}.data", host=f"h{n}").add([f"f{n}"], n).write() for n in range(1, 81)]
    limited = sonde.under("prlimit", "--nofile=64")
    assert self_samples(limited("report", "--format", "json", "-i", *files).stdout, "host", "symbol") == {
        (f"h{n}", f"f{n}"): n for n in range(1, 81)}
    limited("export", "-i", *files)


def test_a_recording_without_a_host_goes_by_its_path(sonde, fleet):
    recording = Recording()
    del recording.features[Feature.HOSTNAME]
    recording.sample(7, 0x1000)
    recording.write(sonde.directory / "bare")
    result = sonde("report", "--format", "json", "-i", FILES[0], "bare")
    assert self_samples(result.stdout, "host") == {("web1",): 5, ("bare",): 1}
    assert "warning: bare: " in result.stderr


def test_bad_lists_of_files(sonde, fleet):
    (sonde.directory / "junk").write_text("not a recording" * 20)
    assert "junk" in sonde("export", "-i", FILES[0], "junk", status=1).stderr
    assert not (sonde.directory / "profile.html").exists()
    assert "reads one recording" in sonde("script", "-i", FILES[0], "-i", FILES[1], status=2).stderr
    assert "more than once" in sonde("report", "-i", FILES[0], FILES[0]).stderr


@pytest.mark.once
@pytest.mark.skipif(not DUCKDB, reason="no duckdb; scripts/setup --test installs it where micromamba is at hand")
def test_the_documented_sql(sonde, fleet):
    page = (support.ROOT / "docs/guides/fleet.md").read_text()
    [loop], [sql] = re.findall(r"^for file .*", page, re.M), re.findall(r"```sql\n(.*?)```", page, re.S)
    subprocess.run(["/bin/sh", "-ec", loop], cwd=sonde.directory, check=True,
                   env=support.environment(sonde.home) | {"PATH": str(support.BUILD)})
    duckdb = support.Runner([DUCKDB, "-bail", "-jsonlines"], sonde.directory, sonde.home)
    rows = map(json.loads, duckdb(input="SET autoinstall_known_extensions = false;" + sql).stdout.splitlines())
    assert [(row.get("host"), row["symbol"], row["samples"]) for row in rows] == [
        ("web1", "parse", 5), ("web1", "plan", 3), ("web2", "parse", 2),
        (None, "main", 10), (None, "parse", 7), (None, "plan", 3)]
