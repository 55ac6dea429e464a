"""A bare -g finds the callers in code without frame pointers, whatever other flags come with it."""
import json
import re
import shutil

import pytest

from helpers import pmus
from helpers.recorded_stacks import KNOWN, NO_FRAME_POINTERS, QUERY, assert_known, in_leaf, own, samples
from helpers.recorders import attrs, needs_root
from helpers.support import records_of

RECORD = ("record", "-g", "--all-user")


@pytest.fixture
def stacks(compile):
    return compile("stacks.c", NO_FRAME_POINTERS)


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="needs sqlite3")
def test_the_distributions_sqlite_has_its_inclusive_share(sonde):
    sonde(*RECORD, "sqlite3", ":memory:", QUERY)
    event = json.loads(sonde("report", "--format", "json").stdout)["events"][0]
    assert sum(row["total_samples"] for row in event["rows"] if row["symbol"] == "sqlite3_step") > \
        0.9 * event["samples"] > 100


@pytest.mark.parametrize("flags", ["-z -d -I -W -R", "-B -i -k realtime", "-e {cpu-clock,task-clock}:S", "-m 16"])
def test_other_flags_keep_the_callers(sonde, stacks, flags):
    sonde(*RECORD, *flags.split(), stacks, 40, "plain")
    assert_known(samples(sonde), ["plain"])


def test_user_registers_stay_in_the_file(sonde, perf, stacks):
    sonde(*RECORD, "--user-regs=ip,sp", "--intr-regs=ip,sp", stacks, 40, "plain")
    assert_known(samples(sonde), ["plain"])
    lines = perf("script", "-G", "-F", "iregs,uregs").stdout.splitlines()
    assert len(lines) > 20 and all(re.fullmatch(r" *(ABI:2 +SP:\w+ +IP:\w+) +\1 *", line) for line in lines)


def test_each_event_can_have_its_own_method(sonde, perf, stacks):
    methods = ["no", "fp", "dwarf", "auto"]
    events = ",".join(f"cpu-clock/call-graph={method},name={method}/" for method in methods)
    sonde(*RECORD, "-F", 1000, "-e", f"{events},cpu-clock/max-stack=3,name=three/", stacks, 40, "plain")
    found = {}
    for sample in records_of(sonde, "sample", "--no-inline"):
        if sample["symbol"] == "leaf":
            names = [frame["symbol"] for frame in sample.get("stack", []) if frame.get("dso", "").endswith("stacks")]
            found.setdefault(sample["event"], set()).add(" ".join(names))
    assert KNOWN["plain"] not in found.pop("fp")
    assert found == {"no": {""}, "dwarf": {KNOWN["plain"]}, "auto": {KNOWN["plain"]}, "three": {"leaf work outer"}}
    assert [name for name, attr in attrs(perf) if "STACK_USER" in attr["sample_type"]] == ["dwarf"]


def test_a_ring_of_one_page_still_takes_samples(sonde, compile):
    sonde(*RECORD, "-m", 1, "-F", 500, compile("stacks.c", "-O2 -fno-omit-frame-pointer -pthread"), 100, "plain")
    assert all("run_plain main" in own(sample) for sample in in_leaf(samples(sonde)))


def test_the_copy_shrinks_where_little_memory_can_be_locked(sonde, compile, stacks):
    refusal = compile("deny_large_rings.c", "-shared -fPIC")
    env = {"LD_PRELOAD": str(refusal), "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}
    assert "sample_stack_user = 2048" in sonde(*RECORD, "-v", "-F", 1000, stacks, 60, "plain", env=env).stderr
    assert_known(samples(sonde), ["plain"])


@needs_root
def test_no_thread_is_needed(sonde, unprivileged, stacks):
    # The limit counts all of a user's tasks, so this takes a user who has none.
    unprivileged.directory.chmod(0o777)
    unprivileged.prefix = ["setpriv", "--reuid=61873", "--regid=61873", "--clear-groups", "prlimit", "--nproc=2"]
    unprivileged.runner(unprivileged.directory / "sonde")(*RECORD, unprivileged.adopt(stacks), 40, "plain",
                                                          env={"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"})
    shutil.copy(unprivileged.directory / "perf.data", sonde.directory)
    assert_known(samples(sonde), ["plain"])


@pytest.mark.parametrize("command, is_precise", [
    ("record -g", False), ("record --call-graph fp", False), ("record --call-graph dwarf", False),
    ("report --stdio", False), ("record", True), ("annotate", True), ("record -g -e cycles:P", True)])
def test_the_default_event_is_precise_only_without_stacks(sonde, perf, compile, tmp_path, command, is_precise):
    sonde(*command.split(), "--", compile("busy.c"), 20, env=pmus.pretend(pmus.PLAIN, tmp_path, compile))
    assert [(name[:6], "precise_ip" in attr) for name, attr in attrs(perf)] == [("cycles", is_precise)]


def test_branches_go_with_it(sonde, perf, compile, tmp_path):
    sonde(*RECORD, "-b", "true", env=pmus.pretend(pmus.PLAIN, tmp_path, compile))
    assert {"CALLCHAIN", "BRANCH_STACK"} <= set(attrs(perf)[0][1]["sample_type"].split("|"))


def test_top_prints_callers(sonde, stacks):
    text = sonde("top", "--stdio", "-g", "-K", "-E", 1, stacks, 100, "plain").stdout
    assert re.search(r"\] leaf\n[ |\n]*-+leaf\s+work\s+outer\s+run_plain\s+main\n", text)
