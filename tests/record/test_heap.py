"""--heap on programs whose allocations are known."""
import gzip
import json
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from helpers import perf_versions, support
from helpers.heaps import assert_heap, heap_of
from helpers.recorders import assert_one_error, needs_root
from helpers.support import PROGRAMS

MB = 1 << 20
HELD = sum(20 + i % 161 for i in range(100000))
MIX = {"churn": (30e6, 0, 0), "hold": (HELD, HELD, 0), "leak": (1e6, 1e6, 1e6), "leak_half": (4e6, None, None),
       "grow": (20.1e6, 2e5, 2e5), "until_exit": (3e6, 3e6, 0)}
FORMS = dict.fromkeys("plain array unsized nothrow nothrow_array aligned aligned_array aligned_nothrow".split(),
                      (200 * 4096, 100 * 4096, 100 * 4096))
OPERATORS_OUTPUT = "aligned 1\nbad_alloc after 2\nnothrow (nil)\n"
ALLOCATORS = ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]


@pytest.fixture(scope="module")
def known(compile):
    return compile("heap/known.c", "-O2 -g -fomit-frame-pointer -pthread")


@pytest.fixture(scope="module")
def mix(known, tmp_path_factory):
    sonde = support.sonde_in(tmp_path_factory.mktemp("mix"))
    assert "warning" not in sonde("record", "--heap", known, "mix").stderr
    return sonde


def preloading(allocator):
    """Only the target gets it, since the sanitizers want their own in sonde."""
    return "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{allocator}" exec "$@"', "sh"


def test_each_function_has_its_bytes_in_all_three_events(mix):
    heap = heap_of(mix)
    assert_heap(heap, MIX)
    # Chance decides which of its samples are among the leaked half. Their standard error is 1.2%.
    assert_heap(heap, {"leak_half": (4e6, 2e6, 2e6)}, 0.08)
    total = sum(amounts[0] for amounts in MIX.values())
    assert heap.allocated["main"] == heap.allocated["_start"] == pytest.approx(total, rel=0.02)


def test_a_stack_starts_at_the_line_that_allocated(mix):
    report = mix("report", "--format", "json", "--sort", "dso,srcline", "-S", "leak").stdout
    rows = json.loads(report)["events"][0]["rows"]
    line = (PROGRAMS / "heap/known.c").read_text().splitlines().index("\t\tsink = malloc(100);") + 1
    assert [(row["dso"], row["srcline"]) for row in rows if row["self_period"]] == [("known", f"known.c:{line}")]


@pytest.mark.once
def test_frame_pointers_carry_a_stack_on_beyond_the_copy(sonde, known, compile):
    with_pointers = compile("heap/known.c", "-O1 -g -fno-omit-frame-pointer -pthread")
    assert heap_of(sonde, "--heap", "--", with_pointers, "large_frame").live["main"] == 1000
    assert "--heap copies no more" in sonde("report", "--stdio", "--heap", "--", known, "large_frame").stderr


def test_the_report_shows_bytes(mix):
    report = mix("report", "--stdio", "--no-children", "-g", "none", "--sort", "symbol").stdout
    assert re.search(r"^# Event count \(approx.\): \d+ bytes, or 6[78]\.\d MB$", report, re.M)
    assert re.search(r"^ +4[34]\.\d\d% +(29|30)\.\d MB +\[.\] churn", report, re.M)


def test_exports_have_the_events_in_bytes(mix):
    mix("export", "-o", "heap.pb.gz")
    profile = gzip.decompress((mix.directory / "heap.pb.gz").read_bytes())
    assert all(word in profile for word in (b"heap-allocated", b"heap-peak", b"heap-live", b"bytes"))
    mix("export", "-o", "heap.svg")
    assert " MB, " in (mix.directory / "heap.svg").read_text()


@pytest.mark.once
def test_diff_judges_bytes_as_they_are_and_takes_none_for_an_answer(sonde, compile, tmp_path):
    source = tmp_path / "leaks.c"
    source.write_text("#include <stdlib.h>\nvoid *block; void large(void) { block = malloc(20 << 20); }"
                      "int main(int count, char **_) { large(); if (count == 1) free(block); }")
    program = compile(source, "-O0")
    sonde("record", "--heap", "-o", "fixed", program)
    sonde("record", "--heap", "-o", "leaky", program, "leak")
    for sides, change, verdict in (("leaky", "fixed"), -20 * MB, "faster"), (("fixed", "leaky"), 20 * MB, "slower"):
        answer = json.loads(sonde("diff", "--event", "heap-live", "--format", "json", *sides).stdout)
        assert answer["event"] == "heap-live" and answer["total"]["verdict"] == verdict
        assert [(row["symbol"], row["change"], row["noise"], row["verdict"]) for row in answer["functions"]] == [
            ("large", change, 0, verdict)]


@pytest.mark.once
def test_perf_reads_the_same_bytes(mix):
    periods = Counter()
    for line in support.perf_in(mix.directory)("script", "-f", "-G", "-F", "event,period,ip,sym").stdout.splitlines():
        period, event, _, symbol = line.split()[:4]
        periods[event, symbol] += int(period)
    heap = heap_of(mix, period="self_period")
    assert periods["heap-allocated:", "hold"] == heap.allocated["hold"] > 0
    assert sum(period for (event, _), period in periods.items() if event == "heap-live:") == heap.live.total()
    # These samples are written after the process's exit, by when a later perf can have forgotten its mappings.
    assert perf_versions.is_later() or periods["heap-live:", "leak"] == heap.live["leak"] > 0


@pytest.mark.once
@pytest.mark.parametrize("end, status", [("kill", -signal.SIGKILL), ("_exit", 0)])
def test_a_program_that_ends_abruptly_keeps_what_it_had(sonde, known, end, status):
    result = sonde("record", "--heap", "sh", "-c", f'echo "$LD_PRELOAD"; exec {known} mix {end}', status=status)
    assert not Path(result.stdout.strip()).parents[2].exists()
    assert_heap(heap_of(sonde), MIX | {"until_exit": (3e6, 3e6, 3e6)})


@pytest.mark.once
def test_callers_of_one_wrapper_are_told_apart(sonde, known):
    assert_heap(heap_of(sonde, "--heap", "--", known, "wrapped"),
                {"first_caller": (12e6, 12e6, 12e6), "second_caller": (8e6, None, 0)})


@pytest.mark.once
def test_churn_neither_hides_a_small_heap_nor_raises_its_peak(sonde, known):
    heap = heap_of(sonde, "--heap", "--", known, "small_heap")
    assert_heap(heap, {"churn": (5e8, 0, 0), "churn_large": (2e10, None, 0), "leak": (2e5, None, 2e5),
                       "main": (None, 2e5, 2e5)})
    assert (sonde.directory / "perf.data").stat().st_size < 30 * MB


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_the_malloc_family_counts_once(sonde, known, allocator):
    heap = heap_of(sonde, "--heap", "--", *preloading(allocator), known, "variants")
    names = "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc".split()
    assert_heap(heap, {f"by_{name}": (200 * 8192, 100 * 8192, 100 * 8192) for name in names}, 0.02)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_new_counts_once_and_fails_as_it_should(sonde, compile, allocator):
    program = compile("heap/operators.cc", "-O2 -g -std=c++17", "g++")
    assert sonde("record", "--heap", *preloading(allocator), program).stdout.endswith(OPERATORS_OUTPUT)
    assert_heap(heap_of(sonde, period="self_period"), FORMS, 0.02)


@pytest.mark.long
@pytest.mark.parametrize("flags", ["-l:libjemalloc.so.2", "-static-libstdc++"])
def test_operators_count_however_they_are_linked(sonde, compile, flags):
    program = compile("heap/operators.cc", f"-O2 -g -std=c++17 {flags}", "g++")
    assert sonde("record", "--heap", program).stdout == OPERATORS_OUTPUT
    assert_heap(heap_of(sonde, period="self_period"), FORMS, 0.02)


@pytest.mark.once
def test_the_users_preloaded_allocator_stays(sonde, known):
    result = sonde("record", "--heap", "grep", "-c", "libjemalloc", "/proc/self/maps",
                   env={"LD_PRELOAD": ALLOCATORS[1]})
    assert int(result.stdout) > 0


def test_mappings_count_while_they_are_accessible(sonde, known):
    expected = {"map_and_trim": (16, 16, 3), "reserve": (0, 0, 0), "commit_by_protect": (4, 4, 3),
                "commit_by_map": (6, 6, 1), "before_remap": (1, 0, 0), "remap": (8, 8, 8), "map_file": (0, 0, 0)}
    assert_heap(heap_of(sonde, "--heap", "--", known, "mappings"),
                {function: [MB * amount for amount in amounts] for function, amounts in expected.items()}, 0)


@pytest.mark.threads
def test_blocks_outlive_their_threads_and_are_freed_by_another(sonde, known):
    heap = heap_of(sonde, "--heap", "--", known, "threads", period="self_period")
    assert_heap(heap, {"in_thread": (4e7, 4e7, 0), "leak": (8e5, 8e5, 8e5)})


FAMILY = {"in_parent": (4 * MB, 4 * MB, 4 * MB), "in_child": (2 * MB, 0, 2 * MB), "before_exec": (3 * MB, 3 * MB, 0),
          "after_exec": (2 * MB, 0, 2 * MB)}


def test_the_peak_is_that_of_all_processes_together_and_an_exec_frees(sonde, known):
    assert_heap(heap_of(sonde, "--heap", "--", known, "family"), FAMILY, 0)


@needs_root
@pytest.mark.once
def test_a_child_may_have_another_user_and_namespace(unprivileged, sonde, known):
    wrapper = "unshare", "--pid", "--fork", *unprivileged.prefix
    result = sonde("record", "--heap", *wrapper, unprivileged.adopt(known), "family")
    assert "preloaded" not in result.stderr
    assert_heap(heap_of(sonde), FAMILY, 0)


def test_an_ordinary_user_needs_only_the_program_and_is_left_no_file(unprivileged, known):
    script = f'echo "$LD_PRELOAD"; exec {unprivileged.adopt(known)} family'
    library = Path(unprivileged.sonde("record", "--heap", "sh", "-c", script).stdout.strip())
    assert library.name == "libsonde-heap.so" and not library.parents[2].exists()
    assert_heap(heap_of(unprivileged.sonde), FAMILY, 0)


@pytest.mark.once
def test_a_process_that_outlives_the_recording_starts_others_in_peace(sonde):
    script = 'echo "$LD_PRELOAD"; mkfifo go; (read -r _ <go; /bin/echo done) >out 2>&1 &'
    with sonde.start("record", "--heap", "sh", "-c", script) as recorder:
        library = Path(sonde.finish(recorder).stdout.strip())
        (sonde.directory / "go").write_text("\n")
        support.wait_until(lambda: "done" in (sonde.directory / "out").read_text())
    shutil.rmtree(library.parents[2])
    assert (sonde.directory / "out").read_text() == "done\n"


@pytest.mark.once
def test_lost_frees_are_no_leak(sonde, known):
    result = sonde("record", "--heap-interval", "1", known, "stall")
    assert "frees were lost" in result.stderr and "frees were lost" in sonde("report", "--stdio").stderr
    assert_heap(heap_of(sonde), {"hold": (HELD, HELD, 0), "churn": (None, None, 0)}, 0)


@pytest.mark.parametrize("flags, event", [(["-F", "2000"], "c"), (["--wall"], "wall-time")])
def test_samples_of_time_go_along(sonde, known, flags, event):
    sonde("record", "--heap-interval", "16K", *flags, known, "mix")
    first = json.loads(sonde("report", "--format", "json").stdout)["events"][0]
    assert first["name"].startswith(event) and first["samples"]
    assert_heap(heap_of(sonde), {name: MIX[name] for name in ("hold", "leak", "until_exit")})


@pytest.mark.parametrize("flags, words", [(["--window", "1s"], "--window"), (["--function", "main"], "--function"),
                                          (["-i"], "--no-inherit"), (["--heap-interval", "0"], "from 1 to 1G")])
def test_what_cannot_work_is_refused(sonde, flags, words):
    assert_one_error(sonde("record", "--heap", *flags, "touch", "ran", status=2), "--heap", words)
    assert not (sonde.directory / "ran").exists()


@pytest.fixture(scope="module")
def awkward(compile):
    return compile("heap/awkward.c", "-O2 -g -pthread -w -lm")


def run_both(sonde, *command, flags=("--heap-interval", "1")):
    """Checks that the command does the same with and without the library."""
    plain = support.Runner([], sonde.directory, sonde.home)(*command, status=None, may_crash=True)
    recorded = sonde("record", "-q", *flags, *command, status=None, may_crash=True)
    assert (recorded.stdout, recorded.stderr, recorded.returncode) == (plain.stdout, plain.stderr, plain.returncode)
    return plain


def test_the_program_notices_nothing(sonde, awkward):
    assert "0 forks failed" in run_both(sonde, awkward).stdout
    heap = heap_of(sonde)
    assert [heap.allocated[name] for name in ("on_fiber", "on_signal_stack", "at_thread_exit")] == [6e5, 2e5, 1e5]


@pytest.mark.once
@pytest.mark.parametrize("way, leaked", [("prctl", 100000), ("seccomp", 100000), ("strict", 0)])
def test_a_seccomp_filter_kills_nobody(sonde, compile, known, way, leaked):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("the tests run under a seccomp filter already")
    script = f"{compile('heap/sandboxed.c', '-O1 -g')} {way}; echo $?; exec {known} mappings"
    result = sonde("record", "--heap", "sh", "-c", script)
    assert result.stdout == "0\n" and "a seccomp filter" in result.stderr
    assert_heap(heap_of(sonde), {"in_sandbox": (leaked, None, leaked), "remap": (8 * MB, None, 8 * MB)}, 0)


@pytest.mark.threads
@pytest.mark.once
def test_a_fast_timer_does_not_make_a_program_wait_for_ever(sonde):
    script = """if True:
        import os, signal
        blocks = [bytes(5 << 20) for _ in range(4)]
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        os.kill(os.getppid(), signal.SIGSTOP)
        for _ in range(1000):
            bytes(40 << 20)
        os.kill(os.getppid(), signal.SIGCONT)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print("done")"""
    assert sonde("record", "--heap", "/usr/bin/python3", "-c", script).stdout == "done\n"


@pytest.mark.once
@pytest.mark.parametrize("scene, words", [("double", "double free"), ("wild", "invalid pointer")])
def test_a_bad_free_reaches_the_allocator(sonde, awkward, scene, words):
    assert words in run_both(sonde, awkward, scene).stderr


@pytest.mark.once
def test_a_plugin_keeps_its_own_operators(sonde, awkward, compile):
    assert run_both(sonde, awkward, compile("heap/plugin.cc", "-O1 -shared -fPIC", "g++")).stdout == "2 calls\n"


@pytest.mark.once
@pytest.mark.parametrize("compiler, flags", [("gcc", "-fsanitize=address"), ("gcc", "-m32"), ("gcc", "-static"),
                                             ("musl-gcc", ""),
                                             pytest.param("clang", "-fsanitize=address", marks=pytest.mark.long)])
def test_other_kinds_of_program_run_as_ever(sonde, compile, tmp_path, compiler, flags):
    source = tmp_path / "hello.c"
    source.write_text("void *malloc(__SIZE_TYPE__); void free(void *); int puts(const char *);"
                      'int main(void) { free(malloc(100000)); return puts("hello") < 0; }')
    assert run_both(sonde, "env", compile(source, flags, compiler)).stdout == "hello\n"


@pytest.mark.once
def test_a_process_that_cannot_join_is_counted(sonde):
    result = sonde("record", "--heap", "sh", "-c", "ulimit -f 1; exec /bin/echo ran")
    assert result.stdout == "ran\n" and "the allocations of 1 process are missing" in result.stderr


@pytest.mark.long
def test_rust_allocates_in_its_own_functions(sonde, compile):
    heap = heap_of(sonde, "--heap", "--", compile("heap/vectors.rs", "-g", "rustc"))
    assert_heap(heap, {"leak_vectors": (2e6, 2e6, 2e6), "drop_vectors": (3e6, None, 0)})
    innermost = +heap_of(sonde, "--no-inline", period="self_period").allocated
    assert [name for name in innermost if name.startswith(("__rust_alloc", "__rdl", "alloc::alloc::"))] == []


@pytest.mark.threads
def test_python_frames_are_in_the_stacks_also_of_a_fork(sonde):
    program = PROGRAMS / "heap/buffers.py"
    heap = heap_of(sonde, "--heap", "--", "/usr/bin/python3", program)
    assert_heap(heap, {f"py::{name}:{program}": amounts for name, amounts in {
        "keep": (2e7, 2e7, 2e7), "drop": (1e7, 0, 0), "in_child": (1e6, 1e6, 1e6)}.items()})


@pytest.mark.long
@pytest.mark.parametrize("runtime, source", [("ruby", "buffers.rb"), ("php", "buffers.php"), ("node", "buffers.js"),
                                             ("java", "Buffers.java")])
def test_other_runtimes_have_their_frames(sonde, runtime, source):
    sonde("record", "--heap", runtime, PROGRAMS / "heap" / source)
    peak = heap_of(sonde).peak
    # PHP maps 2 MB more for a moment, to align a block.
    assert 2e7 <= max((amount for name, amount in peak.items() if "keep" in name), default=0) <= 2.3e7
