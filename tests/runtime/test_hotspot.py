"""HotSpot's frames in real programs. Debian's JDK runs always, and the other versions in the long stage."""
import bisect
import platform
import re
import shutil
import struct
from collections import Counter, defaultdict

import pytest

from helpers import managed, support
from helpers.hotspot import BUILDS, DEBIAN, compile_classes, line_of, outline, tool
from helpers.runtimes import as_root, in_container

pytestmark = pytest.mark.once
long = pytest.mark.long
MODES = {"interpreted": "-Xint", "C1": "-XX:TieredStopAtLevel=1", "tiered": "-XX:+TieredCompilation"}
CAVEAT = "without DebugNonSafepoints"
SAMPLING = managed.at_rate(("-g",))
UNWOUND = ("--call-graph", "dwarf")
# Reflection then goes through native code, and each method has a frame of its own.
FOR_CASES = ("-Dsun.reflect.inflationThreshold=2000000000", "-Djdk.reflect.useNativeAccessorOnly=true",
             "-XX:-Inline", "-XX:CompileCommand=quiet")

# For each case, the stacks that the program can have within it, and one that much of its time goes to.
STUB = r"(\S+_\S+ |\S+Blob |Interpreter |InlineCacheBuffer )*"
BELOW = rf"(~ )?{STUB}(~ )?{STUB}"  # the kernel, the VM and stubs
REFLECTION = r"call_stub ~ invoke0 (invoke )+"
CASES = {
    "calls": (rf"{BELOW}(((((take|give) )?fourth )?third )?second )?(first )?", "fourth third second first "),
    "leaves": (rf"{BELOW}((nanoTime |arraycopy )?leaf )?", r"(~|\w+_arraycopy) leaf "),
    "callbacks": (rf".*(invoke|valueOf|longValue) |{BELOW}", rf"spin inner {REFLECTION}outer {REFLECTION}"),
    "natives": (r"(.* )?enter |" + BELOW, r"~ (getLastModifiedTime0? )+lastModified enter "),
    "lambdas": (rf"{BELOW}(((spin )?lambda\$lambdas\$0 )?applyAsLong )?",
                r"spin lambda\$lambdas\$0 applyAsLong "),
    "garbage": (rf"{BELOW}((<init> )*relink )?", "relink "),
    "exceptions": (rf"{BELOW}(((fail )?pass )?handle )?", r"~ .*pass handle "),
    "deoptimized": (rf"{BELOW}(((spin |(nanoTime )?goesOn |.*forName )?stay |value )?trusting )?",
                    "spin stay trusting "),
    "deep": (rf"{BELOW}(spin (descend ){{501}}|(descend ){{0,501}})", "spin (descend ){501}"),
}
# Any case reads the clock, loads classes and has its code linked.
COMMON = rf"{BELOW}(nanoTime )?goesOn |.*(loadClass|link\w+|findMethodHandleType) call_stub ~ .*|.*getMethod "


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return compile_classes(tmp_path_factory.mktemp("classes"), "Shop", "Cases", "Churn")


def is_unverified(sample):
    return sample.get("stack_end") == "managed-unverified"


def split_of(sample):
    frames = [(frame["symbol"], frame.get("file"), frame.get("line")) for frame in managed.managed_frames(sample)]
    for name in ("heavy", "light"):
        stack = [(f"Shop.{method}", "Shop.java", line_of("Shop", mark)) for method, mark in (
            ("mix(long)", "mix"), ("total(int)", "total"), (f"{name}(int)", name),
            ("main(String[])", f"main calls {name}"))]
        if frames in (stack, stack[1:]) and {frame["language"] for frame in managed.managed_frames(sample)} == {"java"}:
            return name


def splits():
    in_ci = {("interpreted", "unprivileged", "attached"), ("C1", "own", "attached"), ("tiered", "own", "launched")}
    for mode in MODES:
        for user in ("own", "unprivileged"):
            for way in ("launched", "attached"):
                yield pytest.param(DEBIAN, mode, user, way, marks=() if (mode, user, way) in in_ci else long)
    yield pytest.param(DEBIAN, "tiered", "own", "container", marks=[long, as_root])
    for build in BUILDS[1:]:
        for mode, user, way in sorted(in_ci):
            yield pytest.param(*build.values, mode, user, way, marks=long)


@pytest.mark.statistical
@pytest.mark.parametrize("build, mode, user, way", splits())
def test_a_known_split_has_the_right_callers_and_lines(sonde, unprivileged, classes, build, mode, user, way):
    if user == "unprivileged":
        sonde, classes = unprivileged.sonde, unprivileged.adopt(classes / "Shop.class").parent
    arguments = MODES[mode], "-cp", classes, "Shop"
    if way == "attached":
        with managed.running(managed.program_in(sonde, tool(build)), *arguments, 60000) as process:
            result = sonde("record", *SAMPLING, *managed.while_it_runs(process.pid, managed.ATTACHED_SECONDS))
    else:
        command = tool(build), *arguments, 800
        result = sonde("record", *SAMPLING, "--", *(in_container(*command) if way == "container" else command))
    managed.assert_split(managed.samples_of(sonde), split_of)
    assert (CAVEAT in result.stderr) == (way == "attached" and mode != "interpreted")
    assert re.search(r"runtimes seen: HotSpot \d+[.\d]*\n", result.stderr)


def record_cases(sonde, classes, build, *flags, cases=CASES, milliseconds=200):
    """The main thread's samples while it runs the cases."""
    samples = managed.record(sonde, tool(build), *FOR_CASES, *flags, "-cp", classes, "Cases", milliseconds, *cases,
                             flags=UNWOUND)
    [tid] = {sample["tid"] for sample in samples if "Cases.main(String[])" in managed.symbols(sample["stack"])}
    return managed.between_first_and_last([sample for sample in samples if sample["tid"] == tid],
                                          lambda sample: set(cases) & set(outline(sample).split()))


def assert_cases(samples, cases=CASES):
    """No stack is one that the program never had, and each case shows its usual one."""
    read = [sample for sample in samples if not is_unverified(sample)]
    assert len(read) >= 0.98 * len(samples)
    outlines = Counter(map(outline, read))
    assert all(stack.endswith("main call_stub ~") for stack in outlines), outlines
    for case in cases:
        possible, usual = cases[case]
        within = {stack.removesuffix(f"{case} main call_stub ~"): count for stack, count in outlines.items()
                  if case in stack.split()}
        assert [stack for stack in within if not re.fullmatch(f"{possible}|{COMMON}", stack)] == [], case
        assert any(re.fullmatch(f"(.* )?{usual}", stack) for stack in within), (case, within)
    assert not [frame for sample in read for frame in sample["stack"] if "jit-names" in frame.get("unnamed", "")]


@pytest.fixture(scope="module", params=BUILDS)
def cases(request, classes, tmp_path_factory):
    """One method of `calls` stays interpreted, so that adapters run in both directions."""
    return record_cases(support.sonde_in(tmp_path_factory.mktemp("cases")), classes, request.param, "-Xbatch",
                        "-XX:CompileCommand=exclude,Cases::second")


def test_stacks_are_whole_and_true_in_every_kind_of_frame(cases):
    assert_cases(cases)


def test_native_frames_stand_between_the_segments_of_a_callback(cases):
    stacks = [managed.symbols(sample["stack"]) for sample in cases if outline(sample).startswith("spin inner")]
    assert stacks
    for stack in stacks:
        places = [index for index, symbol in enumerate(stack) if symbol == "JVM_InvokeMethod"]
        assert len(places) == 2 and places[0] < stack.index("Cases.outer(Method, long)") < places[1] < stack.index(
            "Cases.callbacks()") < stack.index("JavaMain")


def test_a_deoptimized_caller_keeps_its_line(cases):
    frames = [frame for sample in cases if outline(sample).startswith("spin stay") for frame in sample["stack"]
              if frame["symbol"] == "Cases.trusting(boolean)"]
    assert {(frame["line"], frame["ip"] != "0x0") for frame in frames} == {
        (line_of("Cases", "trusting calls stay"), True)}


def test_a_lambda_has_the_name_of_its_hidden_class(cases):
    names = {symbol for sample in cases for symbol in managed.symbols(sample["stack"]) if ".applyAsLong" in symbol}
    assert len(names) == 1 and re.fullmatch(r"Cases\$\$Lambda(\$1|(\$\d+)?\.0x[0-9a-f]+)\.applyAsLong\(long\)", *names)


@long
@pytest.mark.parametrize("build", [DEBIAN, 8, 25])
@pytest.mark.parametrize("flag", ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation", "-XX:+PreserveFramePointer",
                                  "-XX:-UsePerfData"])
def test_each_compiler_alone_and_other_settings(sonde, classes, build, flag):
    # Without inlining, C1 copies arrays through the native method.
    by_c1 = {"leaves": (CASES["leaves"][0], "~ arraycopy leaf ")} if flag == MODES["C1"] else {}
    assert_cases(record_cases(sonde, classes, build, "-Xbatch", flag, milliseconds=400), CASES | by_c1)


@long
@pytest.mark.parametrize("build", BUILDS)
def test_the_interpreter_while_it_enters_and_leaves_methods(sonde, classes, build):
    some = {name: CASES[name] for name in ("calls", "exceptions", "callbacks")}
    samples = record_cases(sonde, classes, build, "-Xint", cases=some, milliseconds=700)
    assert_cases(samples, some)
    assert "Interpreter" not in {sample["symbol"] for sample in samples if "first" in outline(sample)}


@long
@pytest.mark.parametrize("build, collector", [
    *((DEBIAN, name) for name in ("Serial", "Parallel", "G1", "Z", "Shenandoah")), (8, "Parallel"),
    (8, "ConcMarkSweep"), (11, "G1"), (21, "Z"), *((25, name) for name in ("Serial", "Parallel", "G1", "Z"))])
def test_each_collector_with_its_barriers(sonde, classes, build, collector):
    samples = record_cases(sonde, classes, build, f"-XX:+Use{collector}GC", "-Xmx96m", cases=["garbage"],
                           milliseconds=2000)
    assert_cases(samples, {"garbage": CASES["garbage"]})
    rows = sonde("report", "--stdio", "--frames", "managed", "--no-children", "-g", "none", "--sort", "sym").stdout
    shares = {name: float(share) for share, name in re.findall(r"([\d.]+)% .*(\[GC\]|\[compiler\]|\[other\])", rows)}
    assert shares["[GC]"] > max(2, 0.5 * shares.get("[other]", 0)) and shares["[compiler]"] > 0, rows


@long
@pytest.mark.skipif(platform.machine() != "x86_64", reason="signal handlers are passed on x86-64")
def test_a_signal_handler_stands_on_the_method_that_faulted(sonde, classes):
    samples = record_cases(sonde, classes, DEBIAN, "-Xbatch", MODES["C1"], cases=["faults"], milliseconds=3000)
    inside = [sample for sample in samples if "JVM_handle_linux_signal" in managed.symbols(sample["stack"])]
    whole = [sample for sample in inside if outline(sample).endswith("~ touch survive faults main call_stub ~")]
    assert len(whole) >= max(10, 0.98 * len(inside)), Counter(map(outline, inside))
    # The JVM calls the exception's constructor, and has no anchor just before and after that.
    calling = [sample for sample in samples if "JavaCalls::call_helper" in managed.symbols(sample["stack"][:2])
               and outline(sample).startswith("~")]
    assert calling and all(outline(sample).endswith("faults main call_stub ~") for sample in calling)


@long
def test_a_stack_too_deep_is_cut_and_says_so(sonde, classes):
    samples = managed.record(sonde, "java", *FOR_CASES, "-cp", classes, "Cases", 200, "bottomless")
    samples = [sample for sample in samples if outline(sample).startswith("spin descend")]
    assert {(sample.get("stack_end"), len(sample["stack"]) > 3000) for sample in samples} == {("too-deep", True)}


@long
@pytest.mark.parametrize("build, flag", [(21, "-Xmixed"), (22, "-Xint"), (23, "-XX:TieredStopAtLevel=1"),
                                         (24, "-XX:-UseCompressedOops"), (25, "-Xmixed"), (25, "-XX:+UseZGC")])
def test_a_virtual_thread_has_the_frames_that_it_left_in_the_heap(sonde, tmp_path, build, flag):
    compile_classes(tmp_path, "Virtual", build=21, release=21)
    samples = managed.record(sonde, tool(build), flag, "-cp", tmp_path, "Virtual",
                             100 if flag == "-Xint" else 1000)
    working = [outline(sample) for sample in samples if "Virtual.spin(long)" in managed.symbols(sample["stack"])]
    whole = re.compile(r".*spin work (descend ){201}task .*enterSpecial run runContinuation .* run call_stub ~")
    assert len(working) > 500 and [stack for stack in working if not whole.fullmatch(stack)] == []
    assert sum(map(is_unverified, managed.of_busiest_thread(samples))) <= 0.02 * len(managed.of_busiest_thread(samples))


@long
@pytest.mark.parametrize("build", [22, 25])
def test_a_callback_from_a_c_library(sonde, tmp_path, build):
    compile_classes(tmp_path, "Upcall", build=22, release=22)
    samples = managed.record(sonde, tool(build), "--enable-native-access=ALL-UNNAMED", "-cp", tmp_path, "Upcall", 1000,
                             flags=UNWOUND)
    inside = managed.between_first_and_last(managed.of_busiest_thread(samples),
                                            lambda sample: sample["symbol"] == "Upcall.compare(long, long)")
    whole = re.compile(r"Upcall\.compare.* \S*qsort\S* .*Upcall\.main\S+ call_stub .*JavaMain")
    stacks = [" ".join(managed.symbols(sample["stack"])) for sample in inside]
    called_back = [stack for stack in stacks if "Upcall.compare" in stack]
    assert len(called_back) > 0.5 * len(inside) and [stack for stack in called_back if not whole.search(stack)] == []
    assert sum(map(is_unverified, inside)) <= 0.02 * len(inside)


@long
@pytest.mark.parametrize("build", [DEBIAN, 8, 25])
def test_a_flag_that_the_user_has_set_or_prints_is_left_alone(sonde, classes, build):
    java = tool(build), "-XX:+UnlockDiagnosticVMOptions", "-cp", classes
    assert CAVEAT in sonde("record", "--", *java, "-XX:-DebugNonSafepoints", "Shop", 300).stderr
    result = sonde("record", "-g", "--", *java, "-XX:+PrintFlagsFinal", "Shop", 500)
    assert re.search(r"DebugNonSafepoints += false", result.stdout) and CAVEAT not in result.stderr
    assert any(frame["inlined"] for sample in managed.samples_of(sonde) for frame in sample["stack"])


@long
@pytest.mark.parametrize("old, new, message", [
    (b"_orig_pc_offset\0", b"_orig_pc_offsex\0", "VMStructs tables lack nmethod::_orig_pc_offset"),
    (rb"\x0025\.", b"\x0031.", "HotSpot 31.*JDK 8 to 25")])
def test_an_unknown_jvm_is_refused_by_name(sonde, classes, tmp_path, old, new, message):
    home = tool(25).resolve().parent.parent
    shutil.copytree(home, tmp_path / "jdk", ignore=shutil.ignore_patterns("jmods", "src.zip"))
    library = tmp_path / "jdk/lib/server/libjvm.so"
    library.write_bytes(re.sub(old, new, library.read_bytes()))
    result = sonde("record", "--", tmp_path / "jdk/bin/java", "-Xshare:off", "-cp", classes, "Shop", 300,
                   env={"LD_LIBRARY_PATH": str(home.parent)})
    assert re.search(message, result.stderr), result.stderr
    assert not any(map(managed.managed_frames, managed.samples_of(sonde)))


def record_churn(sonde, classes, build, count, *flags, **options):
    """Gives the samples in the classes that come and go, each with the number of the class whose turn it was."""
    output = sonde("record", *SAMPLING, "--", tool(build), "-Xmx16m", "-XX:+UseSerialGC", "-Xbatch", *flags,
                   "-cp", classes, "Churn", count, timeout=600, **options).stdout
    times = [int(time) for time in output.split()]
    return [(sample, bisect.bisect(times, sample["time"]) - 1) for sample in managed.samples_of(sonde)
            if sample["stack"] and sample["stack"][0]["symbol"].startswith("Churn$Work")]


def assert_no_stale_name(turns):
    for sample, turn in turns:
        numbers = re.findall(r"[Ww]ork(\d{5})", " ".join(managed.symbols(sample["stack"])))
        assert set(map(int, numbers)) == {turn}, sample


def is_compiled(sample):
    """An interpreted frame has no offset in its function."""
    return sample.get("symbol_offset", 0) > 0


def names_by_place(turns):
    names = defaultdict(set)
    for sample, _ in turns:
        if is_compiled(sample):
            names[int(sample["ip"], 16) // 64].add(sample["symbol"])
    return names


C1_AND_FREED_SOON = "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=3m", "-XX:Tier3BackEdgeThreshold=2000"


@pytest.mark.parametrize("build, flags, count", [
    (DEBIAN, C1_AND_FREED_SOON, 900), pytest.param(DEBIAN, ("-Xint",), 400, marks=long),
    pytest.param(DEBIAN, ("-Xint", "-XX:-UsePerfData"), 400, marks=long),
    *(pytest.param(build, C1_AND_FREED_SOON, 3000, marks=long) for build in (8, 11, 21, 25))])
def test_a_class_that_takes_the_place_of_an_unloaded_one_has_its_own_name(sonde, classes, build, flags, count):
    turns = record_churn(sonde, classes, build, count, *flags)
    assert len(turns) > 200
    assert_no_stale_name(turns)
    assert "-Xint" in flags or sum(len(names) > 1 for names in names_by_place(turns).values()) > 3


def loads_in(dump):
    """(time, start, end, name) of each piece of code that a jitdump announces."""
    at, = struct.unpack_from("<I", dump, 8)
    while at + 16 <= len(dump):
        kind, size, time = struct.unpack_from("<IIQ", dump, at)
        if kind == 0:
            start, length = struct.unpack_from("<QQ", dump, at + 32)
            yield time, start, start + length, dump[at + 56:dump.index(0, at + 56)].decode()
        at += size


@long
@pytest.mark.parametrize("build", [DEBIAN, 25])
def test_20000_methods_have_the_names_in_the_agents_dump(sonde, classes, compile, tmp_path, build):
    """The dump is hidden from sonde, which would otherwise take its names from there."""
    (tmp_path / "judge").mkdir()
    turns = record_churn(sonde, classes, build, 20000, *C1_AND_FREED_SOON,
                         f"-agentpath:{support.BUILD}/libsonde-jvmti.so=dir=judge",
                         env={"LD_PRELOAD": str(compile("hotspot/hide_dump.c", "-O1 -shared -fPIC"))})
    assert_no_stale_name(turns)
    [dump] = (tmp_path / "judge").iterdir()
    assert str(dump).encode() not in (tmp_path / "perf.data").read_bytes()
    ranges = defaultdict(list)
    for _, start, end, name in loads_in(dump.read_bytes()):
        ranges[name].append(range(start, end))
    sampled = [any(int(sample["ip"], 16) in place for place in ranges[sample["symbol"]])
               for sample, _ in turns if is_compiled(sample)]
    assert sum(name.startswith("Churn$Work") for name in ranges) >= 20000
    assert sum(len(names) > 1 for names in names_by_place(turns).values()) > 100
    assert sum(sampled) >= 0.999 * len(sampled) > 5000
