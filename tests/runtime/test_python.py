"""CPython's frames in real programs. Debian's build runs always, and the other versions in the long stage."""
import contextlib
import json
import re
import shutil
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, quota, support
from helpers.cpython import (BUILDS, DEBIAN, PROGRAMS, VERSIONS, evaluate, interpreter, is_unverified, line_of,
                             minor_of, name_of, names, step)
from helpers.runtimes import as_root, in_container

pytestmark = pytest.mark.once
long = pytest.mark.long
FEATURES = PROGRAMS / "features.py"
UNWOUND = ("--call-graph", "dwarf")
GIL_WAIT = "[GIL wait]"
WITH_LIBRARY = VERSIONS[:-1]  # conda-forge has no libpython for the newest


@pytest.fixture(scope="module", params=BUILDS)
def python(request):
    return interpreter(request.param)


def split_classifier(python, program):
    prefix = "Work." if minor_of(python) >= 11 else ""
    stacks = {((f"py::{prefix}{name}:{program}", line_of("split.py", f"hot line of {name}")),
               (f"py::main:{program}", line_of("split.py", f"calls {name}")),
               (f"py::<module>:{program}", line_of("split.py", "calls main"))): name for name in ("heavy", "light")}

    def classify(sample):
        frames = managed.managed_frames(sample)
        if {(frame["language"], frame["dso"], frame.get("file")) for frame in frames} == {
                ("python", "[python]", str(program))}:
            return stacks.get(tuple((frame["symbol"], frame.get("line")) for frame in frames))
    return classify


@pytest.mark.statistical
@pytest.mark.parametrize("user, way", [("own", "launched"), ("unprivileged", "attached"),
                                       pytest.param("own", "attached", marks=long),
                                       pytest.param("unprivileged", "launched", marks=long),
                                       pytest.param("own", "container", marks=[long, as_root])])
def test_a_known_split_has_the_right_callers_and_lines(sonde, unprivileged, python, user, way):
    program = PROGRAMS / "split.py"
    if user == "unprivileged":
        sonde, program = unprivileged.sonde, unprivileged.adopt(program)
    if way == "attached":
        with managed.running(managed.program_in(sonde, python), program, 60) as process:
            samples = managed.attach(sonde, process.pid, managed.ATTACHED_SECONDS)
    else:
        command = python, program, 1.5
        samples = managed.record(sonde, *(in_container(*command) if way == "container" else command))
    managed.assert_split(samples, split_classifier(python, program))


@pytest.fixture(scope="module")
def features(python, tmp_path_factory):
    return managed.record(support.sonde_in(tmp_path_factory.mktemp("features")), python, FEATURES, flags=UNWOUND)


def under(samples, *innermost):
    """The samples whose Python frames start with these, of which there must be a fair number."""
    found = [sample for sample in samples if tuple(names(sample)[:len(innermost)]) == innermost]
    assert len(found) >= 15, Counter(tuple(names(sample)[:4]) for sample in samples).most_common(20)
    return found


def stacks_of(samples):
    return {tuple(names(sample)) for sample in samples}


def test_nearly_all_samples_are_read(features):
    assert sum(map(is_unverified, features)) <= 0.02 * len(features)


@pytest.mark.parametrize("name, file", [("größe", "/é.py"), ("函数", "/文.py"), ("𠀀", "/😀.py"),
                                        ("plain", "/sub class ü.py"), ("long", "/" + "x" * 769)], ids=range(5))
def test_strings_of_every_kind_become_utf8(features, name, file):
    frames = [managed.managed_frames(sample)[1] for sample in under(features, "spin", name)]
    assert {(frame["symbol"], frame["file"], frame["line"]) for frame in frames} == {(f"py::{name}:{file}", file, 2)}


def test_a_large_line_table_with_far_steps_is_decoded(features):
    assert {managed.managed_frames(sample)[1]["line"] for sample in under(features, "spin", "far")} == {3702}


@pytest.mark.statistical
def test_lines_are_right_between_calls_and_jumps(features):
    lines = Counter(managed.managed_frames(sample)[0].get("line") for sample in under(features, "straight_lines"))
    six, two = (lines[line_of("features.py", mark)] for mark in ("; six", "; two"))
    assert six + two > 0.8 * lines.total() and six / (six + two) == pytest.approx(0.75, abs=0.08), lines


@long
@pytest.mark.parametrize("version", ["3.14", "3.15"])
def test_code_from_the_jit_has_its_function_and_no_stale_line(sonde, version):
    samples = managed.record(sonde, interpreter(version), FEATURES, "straight_lines", env={"PYTHON_JIT": "1"})
    stacks = [managed.managed_frames(sample) for sample in under(samples, "straight_lines", "<module>")]
    assert sum("line" not in frames[0] for frames in stacks) > 0.9 * len(stacks)
    assert all("line" in frames[1] for frames in stacks)


def test_generators_and_coroutines_stand_under_what_resumed_them(features):
    assert stacks_of(under(features, "spin", "produce")) == {("spin", "produce", "delegate", "generators", "<module>")}
    [stack] = stacks_of(under(features, "spin", "fetch"))
    assert stack[2:5] == ("serve", "_run", "_run_once") and stack[-2:] == ("coroutines", "<module>")


def test_a_callback_from_c_is_in_its_true_place(features):
    for sample in under(features, "spin", "compare"):
        stack = " ".join(map(name_of, sample["stack"]))
        assert re.search(r"spin compare .*qsort.* ffi_call.* callback <module> .*Py_RunMain", stack), stack
        assert "_PyEval_EvalFrameDefault" not in stack.partition("spin compare")[2]


def test_frames_go_on_past_the_copy_of_the_stack(features):
    assert stacks_of(under(features, "spin", "descend_through_c")) == {
        ("spin", *["descend_through_c"] * 201, "deep_through_c", "<module>")}
    whole = [sample for sample in under(features, "spin", "descend") if names(sample)[-1] == "<module>"]
    assert stacks_of(under(whole, "spin")) == {("spin", *["descend"] * 2001, "deep", "<module>")}


def test_a_stack_beyond_the_limit_keeps_its_inner_frames(features):
    cut = [sample for sample in under(features, "spin", "descend") if names(sample)[-1] != "<module>"]
    for sample in under(cut, "spin"):
        assert sample["stack_end"] == "too-deep" and 3000 < names(sample).count("descend") == len(names(sample)) - 1


def test_a_thread_without_the_gil_has_its_frames(features):
    deflating = [sample for sample in features if "deflate" in managed.symbols(sample["stack"])]
    assert stacks_of(under(deflating, "compress")) == {("compress", "run", "_bootstrap_inner", "_bootstrap")}
    assert all(names(sample) or is_unverified(sample) for sample in deflating)


def test_a_child_that_a_thread_forked_is_read_and_so_are_its_threads(features):
    [(pid, tid)] = {(sample["pid"], sample["tid"]) for sample in under(features, "spin", "fork")}
    [(worker_pid, worker_tid)] = {(sample["pid"], sample["tid"]) for sample in under(features, "spin", "worker")}
    assert features[0]["pid"] != pid == tid == worker_pid != worker_tid


def test_code_at_a_reused_address_has_its_own_name_and_lines(features):
    seen = set()
    for frames in map(managed.managed_frames, features):
        if frames and (made := re.fullmatch(r"py::made_(\d)_(\d+):(\d+)\.py", frames[0]["symbol"])):
            kind = int(made[1])
            assert made[2] == made[3] and frames[0]["line"] in (1, 2 + kind)
            assert frames[1]["line"] == line_of("features.py", f"calls kind {kind}")
            seen.add(made[2])
    assert len(seen) > 50


def test_a_subinterpreter_runs_within_its_caller(features, python):
    stacks = {("inside", "<module>", "visit", "subinterpreters", "<module>")}
    if minor_of(python) >= 10:
        stacks.add(("inside", "<module>", "visit", "run", "_bootstrap_inner", "_bootstrap"))
    assert stacks_of(under(features, "inside")) == stacks


@pytest.mark.parametrize("build", [DEBIAN, pytest.param("3.14", marks=long)])
def test_a_greenlet_has_its_own_frames(sonde, build):
    samples = managed.record(sonde, interpreter(build), FEATURES, "greenlets")
    assert stacks_of(under(samples, "spin")) == {("spin", "ping"), ("spin", "pong")}


def test_a_wait_for_the_gil_is_named_and_a_wait_for_a_lock_is_not(sonde, python):
    samples = managed.record(sonde, python, FEATURES, "gil", flags=("--off-cpu", "-g"), env={"PYTHON_GIL": "1"}
                             if evaluate(python, "sys.abiflags") == "t" else {})
    waits = [sample for sample in samples if sample["event"] == "offcpu-time"]
    spinning = [sample for sample in under(waits, "spin", "contend") if "futex" in str(sample["stack"])]
    assert sum(GIL_WAIT in managed.symbols(sample["stack"]) for sample in spinning) >= max(15, 0.98 * len(spinning))
    for sample in samples:
        stack = [name_of(frame) for frame in sample["stack"] if "language" in frame or frame["symbol"] == GIL_WAIT]
        assert GIL_WAIT not in stack[1:]
    longest = max((sample for sample in waits if "wait_for_lock" in names(sample)), key=lambda wait: wait["period"])
    assert GIL_WAIT not in managed.symbols(longest["stack"])


@pytest.mark.statistical
@pytest.mark.parametrize("limited", [None, *(pytest.param(who, marks=long) for who in ("target", "both"))])
def test_tiny_calls_in_many_moving_threads_give_only_stacks_that_were(sonde, python, limited):
    """`limited` is under a CPU quota. Where that throttles the readers too, more samples may be unverified."""
    calls = {(match[1], number, match[2])
             for number, text in enumerate((PROGRAMS / "tiny_calls.py").read_text().splitlines(), 1)
             if (match := re.search(r"# (\w+) calls (\w+)", text))}
    with managed.program_in(sonde, "sh").start("-c", "while :; do :; done"), \
            quota.half_a_cpu() if limited else contextlib.nullcontext(()) as limit:
        outer, inner = (limit, ()) if limited == "both" else ((), limit)
        recorder = support.Runner([*outer, *sonde.command], sonde.directory, sonde.home)
        output = recorder("record", "-g", "-F", 4000, *inner, python, PROGRAMS / "tiny_calls.py", 1.2).stdout
    kinds = {int(tid): ("even", "odd")[int(kind)] for tid, kind in map(str.split, output.splitlines())}
    by_thread = {tid: [] for tid in kinds}
    for sample in managed.samples_of(sonde):
        by_thread.get(sample["tid"], []).append(sample)
    samples = [sample for own in by_thread.values() if any("work" in names(sample) for sample in own)
               for sample in managed.between_first_and_last(own, lambda sample: "work" in names(sample))]

    def was_real(sample):
        frames, stack = managed.managed_frames(sample)[:-4], names(sample)
        return (stack[-5:] == ["work", "start", "run", "_bootstrap_inner", "_bootstrap"]
                and stack[-6:-5] in ([], [kinds[sample["tid"]]])
                and all((name_of(caller), caller["line"], name_of(callee)) in calls
                        for callee, caller in zip(frames, frames[1:])))

    read = [sample for sample in samples if not is_unverified(sample)]
    wrong = Counter(tuple(names(sample)) for sample in read if not was_real(sample))
    assert len(kinds) == 50 and len(read) >= max(2000, (0.8 if limited == "both" else 0.98) * len(samples))
    assert wrong.total() < len(read) / 1000, wrong


@long
def test_after_every_instruction_the_stack_is_one_that_tracing_sees(tmp_path, python):
    program = PROGRAMS / "steps.py"
    traced = {tuple(map(tuple, stack)) for stack in json.loads(subprocess.check_output([python, program, "trace"]))}
    real = {stack[depth:] for stack in traced for depth in range(len(stack))}
    without_line = {((stack[0][0], 0), *stack[1:]) for stack in real}
    walks = [fields[1:] for fields in step(tmp_path, python, program)[1]]
    stacks = Counter(tuple((frame.split(":")[2], int(frame.split()[-1])) for frame in frames if frame[0] != "@")
                     for frames in walks if frames != ["failed"])
    assert stacks.keys() - real - without_line == set()
    assert sum(stacks[stack] for stack in real) >= 0.98 * len(walks)
    assert len(traced & stacks.keys()) >= 0.9 * len(traced)


@long
def test_a_walk_reads_no_more_with_idle_threads(tmp_path, python):
    def usual_reads(threads):
        reads = sorted(int(fields[0]) for fields in step(tmp_path, python, PROGRAMS / "idle_threads.py", threads)[1])
        return reads[len(reads) * 99 // 100]

    assert 0 < usual_reads(200) <= usual_reads(0) + 4


def embedding_flags(python, linking):
    def variable(name):
        return evaluate(python, f"sysconfig.get_config_var('{name}')")

    flags = ["-O1", "-g", "-no-pie", "-fno-pie", "-pthread", f"-I{variable('INCLUDEPY')}", f"-L{variable('LIBDIR')}",
             f"-lpython{variable('LDVERSION')}"]
    if linking == "static":
        return [*flags, "-static", "-lm", "-lz", "-lexpat"]
    return [*flags, f"-Wl,-rpath,{variable('LIBDIR')}"]


@pytest.mark.parametrize("build, linking", [(DEBIAN, "shared"), pytest.param(DEBIAN, "static", marks=long),
                                            *(pytest.param(version, "shared", marks=long) for version in WITH_LIBRARY)])
def test_a_program_that_embeds_python_is_read(sonde, compile, build, linking):
    python = interpreter(build)
    program = compile("python/embed.c", embedding_flags(python, linking))
    relocations = subprocess.check_output(["readelf", "-rW", program], text=True)
    assert bool(re.search(r"_COPY .* _PyRuntime", relocations)) == (linking == "shared")
    samples = managed.record(sonde, program, flags=UNWOUND, env={"PYTHONHOME": evaluate(python, "sys.prefix")})
    samples = managed.between_first_and_last(samples, names)
    for function, caller in ("first", "main"), ("second", "main"), ("guest", "guest_thread"):
        for sample in under(samples, "spin", function):
            stack = " ".join(map(name_of, sample["stack"]))
            assert re.search(rf"spin {function} <module> .*run_script {caller} ", stack), stack
    native = [sample for sample in samples if "native_work" in managed.symbols(sample["stack"])]
    assert len(native) > 50 and stacks_of(native) == {()}
    assert sum(map(is_unverified, samples)) <= 0.02 * len(samples)
    scripted = [sample for sample in samples if {"PyEval_EvalCode", "_PyEval_EvalFrameDefault"} & set(
        managed.symbols(sample["stack"][:1]))]
    assert sum(bool(names(sample)) for sample in scripted) >= 0.98 * len(scripted) > 0


# The first structure that gives Debian's interpreter away.
UNLIKE_3_10 = "PyUnicodeObject" if sys.version_info >= (3, 12) else "PyCodeObject"


def claiming_version(directory, version):
    """A copy of Debian's interpreter with another Py_Version."""
    python = interpreter(DEBIAN)
    symbols = subprocess.check_output(["nm", "-D", python], text=True)
    address = int(re.search(r"(\w+) R Py_Version\n", symbols)[1], 16)
    segments = re.findall(r"LOAD +(\w+) (\w+)", subprocess.check_output(["readelf", "-lW", python], text=True))
    start, offset = max((int(start, 16), int(offset, 16)) for offset, start in segments if int(start, 16) <= address)
    copy = shutil.copy(python, directory / "python3")
    with open(copy, "r+b") as file:
        file.seek(address - start + offset)
        file.write(struct.pack("<I", version))
    return copy


def assert_refused(sonde, python, problem):
    result = sonde("record", "-g", python, "-c", "sum(range(10000000))")
    assert re.search(problem, " ".join(result.stderr.split())), result.stderr
    samples = managed.samples_of(sonde)
    assert samples and stacks_of(samples) == {()}


@pytest.mark.parametrize("version, problem", [(0x031000f0, r"CPython 3\.16: it knows only 3\.9 to 3\.15"),
                                              (0x030b00b1, r"CPython 3\.11: this is an alpha or beta release"),
                                              (0x030a00f0, rf"CPython 3\.10: its {UNLIKE_3_10} is not laid out as")])
def test_an_unknown_version_or_layout_is_refused(sonde, version, problem):
    assert_refused(sonde, claiming_version(sonde.directory, version), problem)


@long
@pytest.mark.parametrize("version", ["2.7", "3.8"])
def test_an_old_version_is_refused_by_name(sonde, version):
    assert_refused(sonde, interpreter(version), rf"CPython {version}: it knows only 3\.9 to")


@long
@pytest.mark.parametrize("version, option", [("3.12", "perf"), ("3.13", "perf_jit"), ("3.15", "perf")])
def test_perf_trampolines_give_no_frame_twice(sonde, version, option):
    python, program = interpreter(version), PROGRAMS / "split.py"
    samples = managed.record(sonde, python, "-X", option, program, 1.5, flags=UNWOUND)
    for name in "perf-{}.map", "jit-{}.dump":
        (Path("/tmp") / name.format(samples[0]["pid"])).unlink(missing_ok=True)
    classify = split_classifier(python, program)
    managed.assert_split(samples, classify)
    for sample in managed.between_first_and_last(samples, classify):
        functions = [symbol for symbol in managed.symbols(sample["stack"]) if symbol.startswith("py::")]
        assert len(functions) == len(set(functions)) <= 3
