"""V8's frames in real programs. The machine's Node runs always, and the other versions in the long stage."""
import base64
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, support
from helpers.node import (BUILDS, PROGRAMS, functions, is_unverified, line_of, major_of, names, places, program,
                          split_classifier)
from helpers.runtimes import as_root, in_container

pytestmark = pytest.mark.once
long = pytest.mark.long
FEATURES = "--allow-natives-syntax", "--expose-gc", PROGRAMS / "features.js"
TIERS = {"default": (), "jitless": ("--jitless",), "baseline": ("--always-sparkplug", "--no-opt"),
         "maglev": ("--maglev", "--no-turbofan")}


@pytest.fixture(scope="module", params=BUILDS)
def node(request):
    return program(request.param)


@pytest.mark.statistical
@pytest.mark.parametrize("tier, user, way", [
    ("default", "own", "launched"), ("jitless", "unprivileged", "attached"),
    *(pytest.param(*case, marks=long) for case in [
        ("default", "own", "attached"), ("default", "unprivileged", "launched"),
        ("default", "unprivileged", "attached"), ("jitless", "own", "launched"), ("jitless", "own", "attached"),
        ("jitless", "unprivileged", "launched"), ("baseline", "own", "launched"), ("maglev", "own", "launched")])])
def test_a_known_split_has_the_right_callers_and_lines(sonde, unprivileged, node, tier, user, way):
    script = PROGRAMS / "split.js"
    if tier == "maglev" and major_of(node) < 24:
        pytest.skip("this Node has no Maglev")
    flags = (*TIERS[tier], "--no-maglev") if tier == "baseline" and major_of(node) >= 24 else TIERS[tier]
    if user == "unprivileged":
        sonde, script = unprivileged.sonde, unprivileged.adopt(script)
    if way == "attached":
        with managed.running(managed.program_in(sonde, node), *flags, script, 60) as process:
            sonde("record", "-g", "-F", managed.RATE, *managed.while_it_runs(process.pid, managed.ATTACHED_SECONDS))
        samples = managed.samples_of(sonde)
    else:
        samples = managed.record(sonde, node, *flags, script, 0.8)
    # The code of Node 24's Maglev has lines only at its calls.
    classify = split_classifier(script, (tier, major_of(node)) != ("maglev", 24))
    managed.assert_split(samples, classify)
    marks = Counter(functions(sample)[0]["mark"] for sample in samples if classify(sample))
    usual = (marks.most_common(1)[0][0] or "*")[-1]  # An inlined function has no mark.
    assert usual == {"default": "*", "jitless": "~", "baseline": "^", "maglev": "+"}[tier], marks


@pytest.fixture(scope="module")
def recorded(node, tmp_path_factory):
    sonde = support.sonde_in(tmp_path_factory.mktemp("features"))
    sonde("record", "-g", "-F", managed.RATE, "--", node, *FEATURES)
    return sonde


@pytest.fixture(scope="module")
def features(recorded):
    return managed.samples_of(recorded)


def within(samples, name):
    """The samples under a function, of which there must be a fair number."""
    found = [sample for sample in samples if name in names(sample)]
    assert len(found) >= 15, Counter(tuple(names(sample)[:4]) for sample in samples).most_common(20)
    return found


def most(samples, describe, share=0.8):
    """What `describe` gives for nearly all the samples."""
    counts = Counter(map(describe, samples))
    [(usual, count)] = counts.most_common(1)
    assert count >= share * len(samples), counts.most_common(5)
    return usual


def lines(sample, count):
    return tuple((frame["name"], frame.get("line")) for frame in functions(sample)[:count])


def in_order(sample, *patterns):
    """Whether the stack has frames that match the patterns, from the innermost outwards."""
    symbols = iter(managed.symbols(sample["stack"]))
    return all(any(re.search(pattern, symbol) for symbol in symbols) for pattern in patterns)


def test_nearly_all_samples_are_read(features):
    running = managed.between_first_and_last(managed.of_busiest_thread(features), names)
    assert sum(map(is_unverified, running)) <= 0.02 * len(running)


def test_inlined_functions_have_their_own_files_and_lines(features):
    inlined = [sample for sample in within(features, "inliner") if names(sample)[0] == "mix"]
    script, helper = str(PROGRAMS / "features.js"), str(PROGRAMS / "helper.js")
    assert most(inlined, lambda sample: tuple(places(sample)[:3])) == (
        ("mix", helper, line_of("helper.js", "hot line of mix")),
        ("middle", script, line_of("features.js", "calls mix")),
        ("inliner", script, line_of("features.js", "calls middle")))
    assert most(inlined, lambda sample: tuple(frame["inlined"] for frame in functions(sample)[:2])) == (True, True)


@long
def test_maglev_has_the_inlined_functions_and_lines_of_its_calls(sonde, node):
    if major_of(node) < 24:
        pytest.skip("this Node has no Maglev")
    samples = managed.record(sonde, node, "--allow-natives-syntax", "--no-turbofan", PROGRAMS / "maglev.js")
    samples = within(samples, "spin")
    for name in "left", "right":
        assert most([sample for sample in samples if name in names(sample) and functions(sample)[3]["mark"] == "+"],
                    lambda sample: tuple((frame["name"], frame.get("line"), frame["inlined"])
                                         for frame in functions(sample)[1:4]), 0.95) == (
            ("inner", line_of("maglev.js", "calls spin"), True), (name, line_of("maglev.js", f"body of {name}"), True),
            ("outer", line_of("maglev.js", f"calls {name}"), False))


def test_no_caller_is_lost_in_prologues_epilogues_and_frameless_builtins(features):
    called = within(features, "tiny")
    assert {lines(sample, 3)[1:] for sample in called} == {
        (("shortCalls", line_of("features.js", "calls tiny")), ("repeat", line_of("features.js", "calls work")))}
    assert {tuple(names(sample)[names(sample).index("shortCalls"):][:3])
            for sample in within(features, "shortCalls")} == {("shortCalls", "repeat", "")}
    assert any(re.match("Builtins?[_:]LoadIC", sample["stack"][0]["symbol"]) for sample in called)


def test_deoptimized_code_that_still_runs_keeps_its_name_and_line(features):
    frames = [frame for sample in within(features, "deoptimizer") for frame in functions(sample)
              if frame["name"] == "deoptimized"]
    assert most(frames, lambda frame: (frame["mark"], frame["line"])) == (
        "*", line_of("features.js", "calls deoptimizer"))


def test_a_regular_expression_is_named_by_its_source(features, node):
    name = {24: "RegExp.> src: '(a+b)+c$' flags: 'i'", 25: "RegExp.> src: '(a+b)+c$' flags: 'i'",
            26: "RegExp.< src: '(a+b)+c$' flags: 'i'"}.get(major_of(node), "RegExp:(a+b)+c$")
    assert most(within(features, "matching"), lambda sample: (sample["symbol"], lines(sample, 1))) == (
        name, (("matching", line_of("features.js", "matches")),))


def test_builtins_stand_between_the_functions(features):
    assert all(in_order(sample, "compare ", "Builtins?[_:]ArrayPrototypeSort", "sorting ")
               for sample in within(features, "compare"))


def test_each_call_from_native_code_is_in_its_place(features):
    samples = within(features, "innerCallback")
    assert all(in_order(sample, "innerCallback ", "JSEntry$", "Execution::Call", "Json.*Stringif", "outerReviver ",
                        "JSEntry$", "Execution::Call", "JsonParse", "reviving ", "node::Start")
               for sample in samples), managed.symbols(samples[0]["stack"])
    assert {(frame["name"], frame["line"]) for sample in samples for frame in functions(sample)
            if frame["name"] in ("outerReviver", "reviving")} == {
        ("outerReviver", line_of("features.js", "stringifies")), ("reviving", line_of("features.js", "parses"))}


def test_webassembly_has_its_names_and_stands_among_the_javascript(features):
    outer = r"^JS:wasm-function\[2\]-2-(liftoff|turbofan)$"
    samples = within(features, "callingWasm")
    spinning = [sample for sample in samples if re.fullmatch("JS:spin-1-(liftoff|turbofan)", sample["symbol"])]
    assert len(spinning) >= 0.15 * len(samples)
    assert all(in_order(sample, "spin-1", outer, "callingWasm ") for sample in spinning)
    assert all(in_order(sample, "imported ", outer, "callingWasm ") for sample in within(features, "imported"))


def test_samples_in_a_collection_have_their_javascript(features):
    collecting = [sample for sample in managed.of_busiest_thread(features) if in_order(sample, "GCExtension::GC")]
    assert len(collecting) >= 15
    assert most(collecting, lambda sample: lines(sample, 1), 0.9) == (
        ("collecting", line_of("features.js", "collects")),)


def test_names_are_those_of_stack_traces(features):
    assert {"holder.inferred", "π😀", "get area"} <= {name for sample in within(features, "naming")
                                                     for name in names(sample)}


def test_lines_count_as_in_v8(features):
    """The script has Windows' line ends, a line separator and an offset."""
    assert {place for sample in within(features, "shifted") if names(sample)[0] == "spin"
            for place in places(sample) if place[0] == "shifted"} == {("shifted", "virtual.js", 15)}


def test_a_deep_stack_is_whole(features):
    assert most(within(features, "recurse"), lambda sample: names(sample).count("recurse")) == 2001


def test_a_worker_has_its_own_frames(features):
    samples = within(features, "inWorker")
    assert all(sample["tid"] != sample["pid"] for sample in samples)
    assert most(samples, lambda sample: lines(sample, 1), 0.6) == (
        ("spin", line_of("features.js", "hot line of spin")),)


def test_the_collector_and_the_compilers_have_rows_of_their_own(recorded):
    rows = recorded("report", "--stdio", "--frames", "managed").stdout
    assert {"[GC]", "[compiler]"} <= set(re.findall(r"\[\w+\]", rows))


def test_all_tiers_of_a_function_are_one_row(recorded):
    rows = recorded("report", "--stdio", "--no-children", "-g", "none", "--sort", "symbol").stdout
    assert len(re.findall(r"JS:\W*spin \S*features.js", rows)) == 1, rows


@long
def test_symbols_are_spelt_as_in_the_perf_map_of_v8(sonde, node, features):
    """The map is of another run, which may have compiled a function in other tiers. A worker would overwrite it."""
    with managed.program_in(sonde, node).start("--perf-basic-prof", "--interpreted-frames-native-stack",
                                               *FEATURES, "alone") as process:
        sonde.finish(process)
    perf_map = Path(f"/tmp/perf-{process.pid}.map")
    listed = {re.sub("^(LazyCompile|Function):", "JS:", line.split(" ", 2)[2])
              for line in perf_map.read_text(errors="replace").splitlines() if line.count(" ") > 1}
    perf_map.unlink()
    interpreted = managed.record(sonde, node, "--jitless", PROGRAMS / "split.js", 0.5)
    handlers = {sample["symbol"] for sample in interpreted if sample["symbol"].startswith("BytecodeHandler:")}
    assert handlers <= listed, handlers - listed
    seen = {frame["symbol"] for sample in managed.of_busiest_thread(features) for frame in sample["stack"]
            if re.match("Builtin:|BytecodeHandler:|RegExp[:.]|JS:spin-|.*features.js", frame["symbol"])}

    def unmarked(symbols):
        return {re.sub(r"^JS:(o?[~^+*]'?)?", "JS:", symbol) for symbol in symbols}
    unlisted = unmarked(seen) - unmarked(listed)
    assert len(seen) > 30 and not unlisted, unlisted
    assert len(seen & listed) > 0.6 * len(seen), seen - listed


def mapped_script(directory, variant):
    """Writes what tsc made of shapes.ts into directory/out, with its map inline, beside it or spoilt."""
    text, source_map = (PROGRAMS / "shapes.js").read_text(), json.loads((PROGRAMS / "shapes.js.map").read_text())
    source_map["sources"] = ["../src/shapes.ts"]
    if variant == "stale":
        text = text.replace("function main", "const added = 1;\nfunction main")
    if variant == "rebuilt":
        text = text.replace("main();", "main(); setTimeout(() => {}, 50);")
    if variant == "wild":
        source_map["mappings"] += ",ACAA"
    contents = json.dumps(source_map)[:-1 if variant == "cut" else None]
    url = "data:application/json;base64," + base64.b64encode(contents.encode()).decode()
    script = directory / "out" / f"{variant}.js"
    script.parent.mkdir(exist_ok=True)
    script.write_text(text.replace("shapes.js.map", url if variant == "inline" else f"{variant}.js.map"))
    if variant == "fifo":
        os.mkfifo(f"{script}.map")
    elif variant not in ("inline", "missing"):
        Path(f"{script}.map").write_text(contents)
    return script


MAPPED = "inline", "beside"
UNMAPPED = "stale", "rebuilt", "wild", "cut", "fifo", "missing"


@pytest.fixture(scope="module")
def mapped(node, tmp_path_factory):
    """One process runs all the variants. It changes the file of one, as a build would, before it runs that."""
    sonde = support.sonde_in(tmp_path_factory.mktemp("mapped"))
    scripts = [str(mapped_script(sonde.directory, variant)) for variant in MAPPED + UNMAPPED]
    loader = """for (const filename of process.argv.slice(1)) {
        const source = fs.readFileSync(filename, 'utf8');
        if (filename.endsWith('rebuilt.js')) fs.writeFileSync(filename, source.replace('31', '33'));
        vm.compileFunction(source, [], { filename })();
    }"""
    flags = ["--no-maglev"] * (major_of(node) == 24)  # its code has lines only at its calls
    return sonde.directory, managed.record(sonde, node, *flags, "-e", loader, *scripts)


def places_in(samples, script):
    spinning = [sample for sample in within(samples, "spin") if functions(sample)[0]["script"] == str(script)]
    assert len(spinning) >= 15
    return most(spinning, lambda sample: tuple(places(sample)[:2]))


def original_places(directory):
    file = str(directory / "src/shapes.ts")
    return ("spin", file, line_of("shapes.ts", "hot line of spin")), ("main", file, line_of("shapes.ts", "calls spin"))


@pytest.mark.parametrize("variant", MAPPED)
def test_a_source_map_gives_the_files_and_lines_of_typescript(mapped, variant):
    directory, samples = mapped
    assert places_in(samples, directory / "out" / f"{variant}.js") == original_places(directory)


@pytest.mark.parametrize("variant", UNMAPPED)
def test_a_damaged_or_stale_map_leaves_the_lines_of_the_script(mapped, variant):
    directory, samples = mapped
    script = directory / "out" / f"{variant}.js"
    numbered = list(enumerate(script.read_text().splitlines(), 1))
    [hot], [call] = ([number for number, text in numbered if word in text] for word in ("0xffff", "spin({"))
    assert places_in(samples, script) == (("spin", str(script), hot), ("main", str(script), call))


@long
@as_root
def test_a_source_map_is_found_in_a_container(sonde, node):
    """The script and its map are in a directory that only the container has."""
    script = mapped_script(sonde.directory, "beside")
    command = "sh", "-ec", 'cp -r "$1" /mnt/work/out; exec "$2" /mnt/work/out/beside.js', "sh", script.parent, node
    samples = managed.record(sonde, *in_container(*command))
    assert places_in(samples, "/mnt/work/out/beside.js") == original_places(Path("/mnt/work"))


def test_a_process_that_stays_in_native_code_shows_its_javascript(sonde, node):
    """No sample is in generated code, so none has the isolate in a register."""
    script = "console.log('started'); (function hashing() { crypto.pbkdf2Sync('a', 'b', 1e9, 32, 'sha512'); })()"
    script = f"const crypto = require('crypto'); {script}"
    with managed.running(managed.program_in(sonde, node), "-e", script) as process:
        samples = managed.attach(sonde, process.pid, 0.3)
    assert most(managed.of_busiest_thread(samples), lambda sample: tuple(names(sample)[:2])) == (
        "pbkdf2Sync", "hashing")


@long
def test_an_unknown_version_is_refused_by_name(sonde):
    """The test changes the version in the memory of a running Node."""
    node = program("machine")
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", node], text=True)
    found = re.search(r"^(\w+) D _ZN2v88internal7Version6major_E$", symbols, re.MULTILINE)
    if not found or "EXEC" not in subprocess.check_output(["readelf", "--file-header", node], text=True):
        pytest.skip("the machine's Node does not have its V8 at a fixed address")
    with managed.running(managed.program_in(sonde, node), PROGRAMS / "split.js", 60) as process:
        with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), bytes([99]), int(found[1], 16))
        said = sonde("record", "-g", "-p", process.pid, "--", "sleep", 0.3).stderr
    assert re.search(r"cannot read the frames of Node.js with V8 99\.\d+: .*--perf-prof", said), said
    samples = managed.samples_of(sonde)
    assert samples and not any(map(names, samples))
