"""Functions in stripped code, checked against the symbols of the same build before it was stripped."""
import gzip
import json
import re
from collections import Counter

import pytest

from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import images, support
from helpers.fuzz_seeds import PERF_REGISTERS, STACK
from helpers.specimens import APP, DATA, LOAD_FROM_L1


class Library:
    """A stripped libapp.so, and a recording with samples at each instruction of `hot`, `caller` and `exported`."""

    def __init__(self, compile, directory, flags="", padding=16, rounds=1):
        whole = compile("nameless.c", f"-O2 -fPIC -shared -fno-toplevel-reorder -Wl,--build-id -DPADDING={padding} "
                                      f"-Wl,-Ttext-segment=0x50000 {flags}")
        directory.mkdir(exist_ok=True)
        self.path, self.recording = directory / "libapp.so", directory / "perf.data"
        images.run("strip", "--keep-section=.debug_frame", "-o", self.path, whole)
        spans = {name: (start, size) for start, size, name in images.functions(whole)}
        listing = re.findall(r"^ +(\w+):\t", images.run("objdump", "-d", "--no-show-raw-insn", whole), re.MULTILINE)
        addresses = [int(text, 16) for text in listing]
        self.code = {name: [at for at in addresses if 0 <= at - spans[name][0] < spans[name][1]]
                     for name in ("hot", "caller", "exported")}
        self.hot, self.caller = (f"libapp.so+{spans[name][0]:#x}" for name in ("hot", "caller"))
        self.samples = {self.hot: 10 * rounds * len(self.code["hot"]), self.caller: 10 * len(self.code["caller"]),
                        "exported": 10 * len(self.code["exported"])}

        fields = BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.ADDR | Sample.DATA_SRC
        made = Recording([Event(sample_type=fields, regs_user=PERF_REGISTERS)])
        made.comm(7, "app", time=1, exec=True)
        made.mmap2(7, APP, 0x3000, str(self.path), build_id=bytes.fromhex(images.build_id(whole)), time=2)
        callers = [APP - 0x50000 + self.code[name][-1] for name in ("caller", "exported")]
        places = [(at, depth) for depth, name in enumerate(self.code)
                  for at in self.code[name] * (1 if depth else rounds)]
        for number, (at, depth) in enumerate(places * 10):
            ip = APP - 0x50000 + at
            made.sample(7, ip, time=100 + 1000 * number, callchain=[CONTEXT_USER, ip, *callers[depth:]], addr=DATA,
                        data_src=LOAD_FROM_L1, regs_user=[*[1] * 7, STACK, ip, *[1] * 11])
        made.write(self.recording)


@pytest.fixture
def library(compile, tmp_path):
    return Library(compile, tmp_path)


def shown(item):
    """What the text calls a function of JSON."""
    if "function_start" not in item:
        return item["symbol"]
    assert item["symbol"] == "[unknown]"
    return f"libapp.so+{item['function_start']}"


def as_json(sonde, *words):
    return json.loads(sonde(*words, "--format", "json").stdout)


@pytest.mark.parametrize("flags", ["", "-g -fno-asynchronous-unwind-tables"], ids=[".eh_frame", ".debug_frame"])
def test_a_report_has_a_row_for_each_function(sonde, compile, tmp_path, flags):
    library = Library(compile, tmp_path, flags)
    text = sonde("report", "--stdio", "--no-children", "-n", "-g", "none", "--sort", "sym").stdout
    assert sorted((name, int(count)) for count, name in re.findall(r"% +(\d+) +\[\.\] (\S+)", text)) == sorted(
        library.samples.items())

    report = as_json(sonde, "report")
    rows = {shown(row): row for row in report["events"][0]["rows"]}
    assert {name: row["self_samples"] for name, row in rows.items()} == library.samples
    nameless = library.samples[library.hot] + library.samples[library.caller]
    assert rows[library.caller]["total_samples"] == nameless
    assert report["unnamed"] == [{"dso": "libapp.so", "reason": "stripped", "samples": nameless}]


def test_filters(sonde, library):
    def sampled(*flags):
        return {shown(row) for row in as_json(sonde, "report", "--no-children", *flags)["events"][0]["rows"]}

    assert sampled("-S", library.hot) == {library.hot}
    assert sampled("-S", "[unknown]") == {library.hot, library.caller}
    assert sampled("-U") == {"exported"}


def test_script(sonde, library):
    samples = support.records_of(sonde, "sample")
    assert Counter(map(shown, samples)) == library.samples
    assert [shown(frame) for frame in samples[0]["stack"]] == [library.hot, library.caller, "exported"]
    assert f" {library.hot}+0x0 ({library.path})\n" in sonde("script").stdout


def test_exports(sonde, library):
    stacks = dict(line.split() for line in sonde("export", "--format", "folded").stdout.splitlines())
    assert list(stacks) == ["app;exported", f"app;exported;{library.caller}",
                            f"app;exported;{library.caller};{library.hot}"]
    for kind in "svg", "firefox", "pprof":
        sonde("export", "--format", kind, "-o", kind)
        contents = (sonde.directory / kind).read_bytes()
        assert library.hot.encode() in (gzip.decompress(contents) if contents[:2] == b"\x1f\x8b" else contents)


def test_annotate(sonde, library):
    function, = as_json(sonde, "annotate", library.caller)["functions"]
    assert shown(function) == library.caller
    assert [int(line["address"], 16) for line in function["instructions"]] == library.code["caller"]
    assert library.hot in [line.get("target") for line in function["instructions"]]
    assert sonde("annotate", "--stdio").stdout.startswith(f"{library.hot}\n")


def test_mem_and_values(sonde, library):
    assert sorted(map(shown, as_json(sonde, "mem", "--sort", "symbol")["rows"])) == sorted(library.samples)
    assert library.hot in sonde("mem", "--sort", "symbol").stdout
    functions = as_json(sonde, "values", "--registers")["functions"]
    assert {shown(function): function["samples"] for function in functions} == library.samples


def test_diff_matches_addresses_only_within_one_build(sonde, compile, library, tmp_path):
    def changes(other):
        result = as_json(sonde, "diff", "--absolute", library.recording, other.recording)
        return {shown(function): function["after_samples"] - function["before_samples"]
                for function in result["functions"]}

    longer = Library(compile, tmp_path / "longer", rounds=2)
    assert changes(longer) == {library.hot: library.samples[library.hot], library.caller: 0, "exported": 0}
    moved = Library(compile, tmp_path / "moved", padding=160)
    assert moved.hot != library.hot
    # A function that moves may gain or lose the padding that aligns its loop.
    grown = sum(moved.samples.values()) - sum(library.samples.values())
    exported = moved.samples["exported"] - library.samples["exported"]
    assert changes(moved) == {"[libapp.so]": grown - exported, "exported": exported}


def test_two_keys_give_the_start_of_a_function_once(sonde, library):
    text = sonde("report", "-i", library.recording, "-s", "sym,symoff", "--format", "json").stdout
    assert {line.count('"function_start"') for line in text.splitlines() if '"symbol": "[unknown]"' in line} == {1}


def test_diff_tells_two_builds_with_one_build_id_apart(sonde, compile, tmp_path):
    for level in "O1", "O2":
        (tmp_path / level).mkdir()
        program = compile("busy.c", f"-{level} -Wl,--build-id=0x{'11' * 20}")
        images.run("strip", "-o", tmp_path / level / "app", program)
        sonde("record", "-o", f"{level}.data", f"{level}/app", 30)

    def is_by_address(after):
        functions = as_json(sonde, "diff", "O1.data", after)["functions"]
        return {"function_start" in function for function in functions if function["dso"] == "app"}

    assert True in is_by_address("O1.data") and is_by_address("O2.data") == {False}
