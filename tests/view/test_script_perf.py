r"""`sonde script` beside `perf script`.

The text differs from that of perf 6.1 on purpose in these cases:

- A function in stripped code: `OBJECT+0xSTART`. perf: `[unknown]`.
- A binary or kernel that is not the recorded one: `[unknown]`, and a warning. perf: may take names from this machine's.
- Control characters and bytes that are not UTF-8: `\xNN`. perf: as they are.
- Inlined functions: in all stacks. perf: only in DWARF stacks.
- Frame-pointer, precise and LBR stacks: repaired, unless `--no-mend` is given. perf: as recorded.
- Depth of a stack: as recorded. perf: 127 frames by default.
- A return address: named by the call before it, also where the next symbol starts there. perf: named by the address
  itself.
- DWARF stacks: return addresses as they are, and always the sampled address. perf: one byte less; may be empty.
- An LBR call stack with no entries: the recorded user frames. perf: one frame from beyond the entries.
- PLT entries: named by their own relocation. perf: some unnamed or shifted.
- A data address: has its object, but no variable's name. perf: names variables.
- `data_src`: padded to a fixed width. perf: padded to the widest so far.
- A field that only some events have: shown for those. perf: an error.
- `symoff` without `sym`: nothing. perf: an error.
- `brstacksym` after an address: a space before it. perf: none.
- `brstackoff` in the kernel: the address. perf: its offset, if that kernel is not at hand.
- `--show-round-events`: records stay in order of time. perf: in the order of the file.
- `--show-lost-events`: shows `LOST_SAMPLES` too. perf: only `LOST`.
- Records that the recorder synthesized, at time 0: start with the thread's name. perf: the name may not be known yet.
- Records of an event without `cpu` among events with it: no column. perf: `[-01]`.
- Tracepoints: the kernel's format; `name=value` where that is unsafe to follow. perf: may use libtraceevent's plugins.
- simpleperf's files: its names for events; the kernel's mapping holds throughout. perf: generic names; may lose that
  mapping.
- `cgroup`, `retire_lat`: as in later versions of perf. perf: absent.
- `srccode`: for every sample. perf: not where a thread's line repeats.
- Hardware traces, and their fields such as `flags`, `brstackinsn` and `ipc`: refused by name. perf: decoded.
"""
import csv
import json
import os
import re
import sys

import pytest

from helpers import perf_versions, support

pytestmark = pytest.mark.costly

RECORDS = ["--show-mmap-events", "--show-task-events", "--show-switch-events", "--show-namespace-events"]
CORPUS_FILES = sorted(path.name for path in support.CORPUS.glob("*.data")) or ["no-corpus"]
PAGES = 50
RECORD = ["record", "-o", "perf.data"]


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def levels_once(text):
    """A data source has its level in two encodings. Like perf 6.1, sonde names both, and a later perf only one."""
    return re.sub(r"LVL (.+?) or \1\b", r"LVL \1", text) if perf_versions.is_later() else text


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def both(sonde, perf, *flags):
    return sonde("script", *flags).stdout, perf_versions.script(perf, *flags)


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def hex_sum(records, key):
    return hex(sum(int(record[key], 16) for record in records) % 2**64)


def test_corpus_recordings_have_the_expected_sums(sonde, corpus):
    rows = table(corpus / "EXPECTED.tsv")
    assert rows
    for row in rows:
        records = objects(sonde("script", "-i", corpus / row["file"], "--format", "jsonl").stdout)
        samples = [record for record in records if record["type"] == "sample"]
        assert row == row | {"sample_records": str(len(samples)), "ip_sum": hex_sum(samples, "ip"),
                             "mmap_records": str(sum(record["type"] == "mmap" for record in records)),
                             "tid_sum": str(sum(sample["tid"] for sample in samples))}


def test_corpus_jitdumps_have_the_expected_sums(sonde, corpus):
    rows = table(corpus / "EXPECTED-JIT.tsv")
    assert rows
    for row in rows:
        records = objects(sonde("script", "-i", corpus / row["file"], "--format", "jsonl").stdout)
        loads = [record for record in records if record["type"] == "jit_load"]
        assert row == row | {"code_loads": str(len(loads)), "address_sum": hex_sum(loads, "address"),
                             "code_bytes": str(sum(load["size"] for load in loads))}


def without_names_after_exit(text):
    """perf 6.12 forgets a thread's name as soon as it meets the exit, though samples follow."""
    exited = set()

    def unname(line):
        if "PERF_RECORD_EXIT" in line["rest"]:
            exited.add(line["tid"])
        return f"{line['tid']} {line['rest']}" if line["tid"] in exited else line[0]

    return re.sub(r"(?m)^.*? (?P<tid>\d+) +(?P<rest>(\[\d+\] +)?\d+\.\d+: .*)", unname, text)


def comparable(text, name):
    """The lines of a corpus file, less what perf gets wrong in it."""
    # perf names foreign addresses from this machine's kernel and libraries.
    text = re.sub(r"\S+\+0x[0-9a-f]+ \(", "[unknown] (", text)
    text = text.replace("[-01] ", "")
    if name.startswith("simpleperf"):
        text = re.sub(r"(cpu-)?(cycles|instructions)(:HG)?:", r"\2:", text)
    if name == "simpleperf-arm64-art-jit.data":
        text = re.sub(r"(ffffff\w+ \[unknown\]) \(\[unknown\]\)", r"\1 ([kernel.kallsyms])", text)
    if perf_versions.is_later():
        text = without_names_after_exit(levels_once(text))
        # It shows the kernel under the path in the build-id table, and a third weight that the file does not have.
        text = re.sub(r"\(/lib/modules/\S+/vmlinux\)", "([kernel.kallsyms])", text)
        text = re.sub(r"(\|BLK +\S+ +\d+ +\d+) +0 ", r"\1 ", text)
        if name == "simpleperf-x86-early.data":  # where this module claims every address, which it no longer believes
            text = re.sub(r"\(\S+/pata_acpi\.ko\)", "([unknown])", text)
    # The name before a synthesized record depends, for perf, on the order of such records.
    return [re.sub(r".* (?=0\.000000: PERF_RECORD)", "", line) for line in words(text)]


@pytest.mark.once
@pytest.mark.parametrize("name", CORPUS_FILES)
def test_corpus_text_is_perfs(sonde, perf, corpus, name):
    header = sonde("script", "-i", corpus / name, "--header-only").stdout
    # sonde unwinds copied stacks further, and perf invents a frame where an LBR call stack is empty.
    flags = ["-i", corpus / name, "--no-inline", *RECORDS]
    flags += ["-G"] if "STACK_USER" in header or name == "lbr-callstack-5.4.data" else []
    theirs = perf_versions.script(perf, "--no-itrace", "--max-stack", 8192, *flags, status=None)
    if theirs is None:
        pytest.skip("the installed perf cannot read it")
    assert comparable(sonde("script", *flags).stdout, name) == comparable(theirs, name)


@pytest.mark.parametrize("name, fields", [
    ("lbr-4.14.data", "tid,brstack"),
    ("lbr-4.14.data", "brstacksym,dso"),
    ("lbr-4.14.data", "ip,brstackoff,dso"),
    ("amd-brstack-spec-5.19.data", "pid,tid,misc,brstack"),
    ("pebs-loadlat-weightstruct-5.17.data", "addr,data_src,weight,ins_lat"),
    ("dwarf-recursion-4.12.data", "pid,uregs"),
])
def test_corpus_hardware_fields_are_perfs(sonde, perf, corpus, name, fields):
    flags = ["-i", corpus / name, "-F", fields]
    kernel_offsets = r"0x\w+(?=\(\[kernel)" if "brstackoff" in fields else "^$"
    ours, theirs = (words(levels_once(re.sub(kernel_offsets, "", text))) for text in both(sonde, perf, *flags))
    assert any(ours) and ours == theirs


@pytest.fixture
def toucher(compile):
    return [compile("touch_pages.c"), "pages", PAGES]


def assert_same_text(sonde, perf, *flags, expect):
    """Byte for byte, but for the one return address of these programs that is the start of another symbol."""
    ours, theirs = (re.sub(r"\b(_dl_start_user|_start)\+0x\w+", "_start", text) for text in both(sonde, perf, *flags))
    assert re.search(expect, ours)
    assert perf_versions.lines(ours) == perf_versions.lines(theirs)


@pytest.mark.parametrize("recorder", ["sonde", "perf"])
def test_stacks_and_times(sonde, perf, toucher, recorder):
    record = sonde if recorder == "sonde" else perf
    record(*RECORD, "-e", "minor-faults:u", "-c", 1, "--call-graph=fp", "-kmonotonic", "--sample-cpu", "--", *toucher)
    sampled = ["-S", "touch", "--no-inline"]
    for flags in ([], ["-G", "--ns"], ["--max-stack", 1], ["-F", "+pid,+misc,+tod,-period"], ["-F", "sw:tid,ip,sym"]):
        assert_same_text(sonde, perf, *sampled, *flags, expect=r" touch\b")
    assert_same_text(sonde, perf, *sampled, "-G", "-F", "ip,sym,srcline", expect=r"\n  touch_pages.c:10\n")
    for flags in (["-F", "+insn,+insnlen"], ["-G", "-F", "ip,insn"]):
        assert_same_text(sonde, perf, *sampled, *flags, expect=r" insn: \w\w \w\w")
    ours, theirs = (set(tool("script", *sampled, "-G", "-F", "ip,srccode").stdout.splitlines())
                    for tool in (sonde, perf))
    assert ours == theirs and any(line.startswith("|10 ") for line in ours)
    assert_same_text(sonde, perf, "-F", "tid,time", "--reltime", expect=r" 0\.000000: ")
    assert_same_text(sonde, perf, "-F", "tid,time", "--deltatime", "--ns", expect=r" 0\.000000000: ")


def test_registers(sonde, perf, toucher):
    perf(*RECORD, "-e", "minor-faults:u", "-c", 1, "-I", "--user-regs", "--", *toucher)
    assert_same_text(sonde, perf, "-F", "tid,iregs,uregs", expect=r"ABI:2 .* ABI:2 ")
    samples = [record for record in objects(sonde("script", "--format", "jsonl").stdout) if "uregs" in record]
    assert len(samples) > PAGES
    assert all(sample["ip"] in sample["uregs"].values() and sample["ip"] in sample["iregs"].values()
               for sample in samples)


def test_group_prints_each_counter_that_moved(sonde, perf, toucher):
    perf(*RECORD, "-e", "{minor-faults,page-faults,major-faults}:uS", "-c", 3, "--", *toucher)
    assert_same_text(sonde, perf, "-F", "comm,tid,time,period,event,ip,dso", expect=r" 3 +page-faults")


def test_switches_cgroups_and_tasks(sonde, perf):
    perf(*RECORD, "--switch-events", "--all-cgroups", "--buildid-mmap", "-e", "minor-faults:u", "-c", 5, "--",
         "sh", "-c", "sleep 0.01; true")
    assert_same_text(sonde, perf, *RECORDS, "--show-cgroup-events", "-F", "comm,pid,tid,misc,time",
                     expect=r"(?s)PERF_RECORD_FORK.*PERF_RECORD_SWITCH OUT")
    # With round marks shown, perf no longer sorts by time.
    ours, theirs = (tool("script", "--show-round-events").stdout.splitlines().count("PERF_RECORD_FINISHED_ROUND")
                    for tool in (sonde, perf))
    assert ours == theirs > 0
    records = objects(sonde("script", "--format", "jsonl").stdout)
    paths = {record["cgroup_id"]: record["path"] for record in records if record["type"] == "cgroup"}
    samples = [record for record in records if record["type"] == "sample"]
    assert samples and all(sample.get("cgroup") == paths.get(sample["cgroup_id"]) for sample in samples)


@pytest.mark.skipif(os.geteuid() != 0, reason="physical addresses need privilege")
def test_data_addresses_and_page_sizes(sonde, perf, toucher):
    perf(*RECORD, "-e", "minor-faults:u", "-c", 1, "-d", "-W", "--phys-data", "--data-page-size", "--code-page-size",
         "--", *toucher)
    flags = ["-S", "touch", "-F", "+addr,+data_src,+weight,+phys_addr,+data_page_size,+code_page_size"]
    ours, theirs = (words(levels_once(text)) for text in both(sonde, perf, *flags))
    assert len(ours) > PAGES / 2 and ours == theirs


@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_tracepoints(sonde, perf, stacks):
    events = "sched:sched_switch,sched:sched_process_exec,syscalls:sys_enter_openat,kmem:kmalloc"
    if perf(*RECORD, "-e", events, *stacks, "--", "sleep", "0.01", status=None).returncode:
        pytest.skip("this user cannot record tracepoints")
    assert_same_text(sonde, perf, "--no-inline", "--max-stack", 1, expect=r"sched_switch: prev_comm=sleep ")
    execs = [record for record in objects(sonde("script", "--format", "jsonl").stdout)
             if record.get("event") == "sched:sched_process_exec"]
    assert [(record["fields"]["filename"][-6:], record["fields"]["pid"]) for record in execs] == [
        ("/sleep", execs[0]["fields"]["common_pid"])]


def test_example_joins_samples_to_mappings(sonde, perf, toucher, tmp_path):
    perf(*RECORD, "-e", "page-faults:u", "-c", 1, "-d", "--", *toucher)
    example = support.ROOT / "examples" / "faults_by_file.py"
    python = support.Runner([sys.executable], tmp_path, tmp_path / "home")
    counts = python(example, input=sonde("script", "--format", "jsonl").stdout).stdout
    assert f"{PAGES} {tmp_path / 'pages'}" in counts.splitlines()
