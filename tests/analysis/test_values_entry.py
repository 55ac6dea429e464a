"""`sonde values --function`: arguments as passed, from breakpoints."""
import collections
import os
import platform
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from devkit import perfdata
from helpers import support
from helpers.runtimes import as_root, in_container
from helpers.value_reports import Values, counts_of, every_call, share_of, values, watching

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the expected registers are x86-64's")

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]


@pytest.fixture
def types(compile):
    return compile("values_types.c", "-O2 -g -fno-builtin")


@pytest.fixture
def family(compile):
    return [compile("values_family.c", "-O2 -g -pthread"), compile("values_family.c", "-O2 -g -DPLUGIN -shared -fPIC")]


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_every_call_is_exact(sonde, compile, compiler, level):
    result = every_call(sonde, ["leaf", "brief"], compile("values_known.c", f"{level} -g", compiler), "shares", 500)
    leaf = result.function("leaf")
    assert result.json["exact"] and (leaf["mode"], leaf["weight"], leaf["samples"]) == ("entry", "calls", 500)
    assert result.counts("leaf", "size") == {"64": 350, "-1": 150}
    assert result.counts("leaf", "mode") == {"FAST": 350, "SLOW": 150}
    assert result.counts("brief", "seventh") == {"128": 2800, "-2": 1200}


@pytest.mark.once
@pytest.mark.parametrize("compiler, level", BUILDS)
def test_windows_give_shares_within_three_points(sonde, compile, compiler, level):
    result = values(sonde, *watching("phased"), "--", compile("values_known.c", f"{level} -g", compiler), "mixed", 200)
    kind = result.parameter("phased", "kind")
    assert set(counts_of(kind)) == {"64", "-1"} and share_of(kind, "64") == pytest.approx(70, abs=3)
    assert 200 < kind["available"] < 20000


@pytest.mark.once
def test_many_cheap_calls_and_few_slow_ones_are_labelled_as_time(sonde, compile):
    """Where sonde waits for a CPU, a few long windows make up so short a run, and its start counts for more."""
    tolerance = 15 if os.getloadavg()[0] < os.cpu_count() else 30
    for _ in range(3):
        result = values(sonde, *watching("phased"), "--", compile("values_known.c", "-O2 -g"), "phases", 10000000)
        cheap, slow = map(float, re.search(r"cheap (\S+) slow (\S+)", result.stderr).groups())
        assert result.function("phased")["weight"] == "time" and not result.json["exact"]
        error = abs(share_of(result.parameter("phased", "kind"), "1") - 100 * cheap / (cheap + slow))
        if error <= tolerance:
            break
    assert error <= tolerance and "weighted by time, not by calls" in sonde("values").stdout


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_types_and_the_calling_convention(sonde, compile, compiler, level):
    program = compile("values_types.c", f"{level} -g -fno-builtin", compiler)
    result = every_call(sonde, ["widths", "kinds", "pointers", "records"], program)
    assert [value for _, value in result.arguments("widths")] == [
        "-8", "200", "-300", "65535", "-70000", "4000000000", str(-2**63), str(2**64 - 1)]
    assert result.parameter("widths", "d")["type"] == "port"
    assert [value for _, value in result.arguments("kinds")] == ["true", "97 'a'", "GREEN", "(READ | RUN)", "7"]
    assert [re.sub("^0x[0-9a-f]+ ", "", value) for _, value in result.arguments("pointers")] == [
        "NULL", "<counter>", "<kinds>", "[heap]" if support.randomises_addresses() else "[anon]", "[stack]"]
    assert result.function("pointers")["signature"] == (
        "void pointers(void *none, int *global, void (*function)(_Bool, char, enum colour, enum access, enum colour), "
        "char *heap, const int *stack)")
    assert [value for _, value in result.arguments("records")] == [
        "{x = -1, y = 2}", "{first = 3, second = 4}", "{ratio = 0.5, count = 5}", "{low = 6, high = -7}",
        "{first = 8, second = 9}", "10"]
    result = every_call(sonde, ["returning", "advancing", "pruned"], program)
    *others, wide = result.arguments("returning")
    assert others == [("ratio", "1.5"), ("after", "11"), ("large", "{items = {12, 13, 14}}")]
    assert wide[1] == str(-2**70) or (compiler, level, wide[1]) == ("clang", "-O2", "optimised-out")
    assert result.arguments("advancing") == [("start", "15")]
    unused, kept = result.arguments("pruned")
    assert kept == ("kept", "16") and unused[1] in ("1000", "optimised-out", "entry-value")


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0")])
def test_cxx(sonde, compile, compiler, level):
    program = compile("values_classes.cpp", f"{level} -g -std=c++17", compiler)
    result = every_call(sonde, ["Cache::find", "store::put(long,bool)", "gather"], program)
    key, owner, plain = result.arguments("store::Cache::find")[1:4]
    assert (key, plain) == (("key", "2"), ("plain", "{id = 4}"))
    assert owner[1] == "{id = 3}" or (level, owner[1]) == ("-O2", "entry-value")
    assert result.arguments("store::put") == [("size", "6"), ("urgent", "true")]
    assert [value for _, value in result.arguments("store::gather<int, long>")] == ["7", "8"]
    stderr = sonde("values", "--every-call", *watching("store::put"), "--", program, status=1).stderr
    assert "ambiguous" in stderr and "'store::put(int)'" in stderr and "'store::put(long, bool)'" in stderr


@pytest.mark.once
@pytest.mark.parametrize("level", "02")
def test_rust(sonde, compile, level):
    result = every_call(sonde, ["codec::encode"], compile("values_rust.rs", f"-g -Copt-level={level}", "rustc"))
    name = "values_rust::codec::encode"
    assert result.counts(name, "width") == {"640": 10} and result.counts(name, "shift") == {"-3": 10}
    assert result.counts(name, "level") == {"High": 7, "Low": 3}
    assert [text.endswith("length = 5}") for text in result.counts(name, "text")] == [True]


def test_aapcs64(sonde, compile, tmp_path):
    """A constructed sample at each entry, with 100 + N in xN and 200 + N in the stack's Nth word."""
    program = compile("values_types.c", "-O0 -g -no-pie", "aarch64-linux-gnu-gcc")
    symbols = subprocess.check_output(["nm", program], text=True)
    fields = perfdata.BASIC | perfdata.Sample.REGS_USER | perfdata.Sample.STACK_USER
    event = perfdata.Event("mem", type=5, period=1, sample_type=fields, regs_user=2**33 - 1, stack_user=64, bp_type=4)
    recording = perfdata.Recording([event], arch="aarch64")
    recording.mmap(1, 0x400000, 0x10000, str(program))
    for name in ("records", "returning"):
        ip = int(re.search(rf"(\w+) T {name}", symbols)[1], 16)
        recording.sample(1, ip, time=5, regs_user=[*range(100, 131), 0x7000, ip],
                         stack=struct.pack("<8Q", *range(200, 208)))
    recording.write(tmp_path / "perf.data")
    result = values(sonde)
    assert [value for _, value in result.arguments("records")] == [
        "{x = 100, y = 0}", "{first = 101, second = 102}", "{ratio = 5.08888e-322, count = 104}",
        "{low = 1, high = 13}", "{first = 106, second = 107}", "200"]
    assert result.arguments("returning") == [("ratio", "float-register"), ("after", "100"), ("large", "not-copied"),
                                             ("wide", str(102 + (103 << 64)))]
    assert values(sonde, "--registers").arguments("records") == [(f"x{n}", hex(100 + n)) for n in range(8)]


def test_without_dwarf_the_registers_are_shown(sonde, compile):
    result = every_call(sonde, ["brief"], compile("values_known.c", "-O2"), "shares", 10)
    assert result.function("brief")["shows"] == "registers"
    assert dict(result.arguments("brief")) == {"rdi": "0x40", "rsi": "0x1", "rdx": "0x2", "rcx": "0x3", "r8": "0x4",
                                               "r9": "0x5"}


def test_an_ifunc_is_resolved(sonde, types):
    result = every_call(sonde, ["memset"], types)
    memset = result.function("memset")
    assert result.json["exact"] and counts_of(memset["parameters"][2])["3001"] == 5


def test_a_pointer_into_another_binary_is_named(sonde, compile, tmp_path):
    (tmp_path / "take.c").write_text("#include <pthread.h>\nstatic pthread_mutex_t locks[1000];\n"
                                     "int main(void) { return pthread_mutex_trylock(&locks[900]); }\n")
    result = every_call(sonde, ["pthread_mutex_trylock"], compile(tmp_path / "take.c"))
    assert result.arguments("pthread_mutex_trylock")[0][1].endswith(" <locks+36000>")


def test_a_jit_function(sonde, compile):
    result = values(sonde, *watching("heavy"), "--", compile("tiny_jit.c"), "plain")
    heavy = result.function("heavy")
    assert heavy["shows"] == "registers" and heavy["samples"] and len(heavy["parameters"]) == 6


@as_root
def test_a_jit_function_in_the_perf_map_of_a_container(sonde, compile):
    command = in_container(compile("tiny_jit.c"), "map", "", "", "\n")
    assert values(sonde, *watching("light  of day"), "--", *command).function("light  of day")["samples"]


def test_threads_children_exec_and_dlopen_without_privileges(unprivileged, family):
    program = unprivileged.adopt(family[0]).rename(unprivileged.directory / "program")
    result = every_call(unprivileged.sonde, ["work", "plugged"], program, unprivileged.adopt(family[1]), 500, 0)
    assert "1 signal\n" in result.stderr and "status" not in result.stderr and result.json["exact"]
    assert result.counts("work", "tag") == {"1": 500, "2": 1000, "3": 1000, "4": 1000}
    assert result.counts("plugged", "tag") == {"0": 2, "5": 500, "6": 500}


def test_windows_follow_a_family_and_leave_it_alone(sonde, family):
    result = values(sonde, *watching("work", "plugged"), "--", *family, 100, 1500)
    assert "1 signal\n" in result.stderr and "status" not in result.stderr
    assert set(result.counts("work", "tag")) == set("1234") and set(result.counts("plugged", "tag")) >= set("56")
    assert "loaded a watched function while it ran" in result.stderr


def test_more_than_four_take_turns(sonde, compile):
    names = ["leaf", "branch", "brief", "outer", "nothing", "forgetful"]
    result = values(sonde, *watching(*names), "--", compile("values_known.c", "-O2 -g"), "shares", 10000000)
    assert [result.function(name)["samples"] > 0 for name in names] == [True] * 5 + [False]


def test_a_running_process(sonde, family):
    with support.Runner([family[0]], sonde.directory, sonde.home).start(family[1], "forever") as target:
        while len(os.listdir(f"/proc/{target.pid}/task")) < 3:
            time.sleep(0.01)
        result = values(sonde, *watching("work"), "-p", target.pid, "--duration", "0.3")
        assert list(result.counts("work", "tag")) == ["7"] and target.poll() is None


def test_a_running_process_has_its_calls_under_the_name_asked_for(sonde, compile):
    """Each run reads the rings in one pass or in many, and the names must come first either way."""
    program = compile("values_allocating.c")
    with support.Runner([program], sonde.directory, sonde.home).start(stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        for _ in range(3):
            result = values(sonde, *watching("malloc", "memcpy"), "-p", target.pid, "--duration", "0.1")
            assert sorted(function["symbol"] for function in result.json["functions"]) == ["malloc", "memcpy"]
            assert list(counts_of(result.function("malloc")["parameters"][0])) in (["48"], ["0x30"])
            assert result.function("memcpy")["samples"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_traced_target_outlives_sonde(sonde, family, tmp_path, ending):
    script = f"{family[0]} {family[1]} forever >/dev/null 2>&1 & echo $! >pid.new; mv pid.new pid; exec sleep 60"
    with sonde.start("values", "--every-call", *watching("work"), "--", "sh", "-c", script,
                     stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "pid").exists():
            time.sleep(0.01)
        status = Path(f"/proc/{(tmp_path / 'pid').read_text().strip()}/status")
        while "Threads:\t3" not in status.read_text():
            time.sleep(0.01)
        process.send_signal(ending)
        process.wait(30)
        time.sleep(0.1)
        assert "TracerPid:\t0" in status.read_text() and re.search(r"State:\t[SR]", status.read_text())


def test_memory_is_bounded_and_the_common_value_survives(sonde, compile):
    result = every_call(sonde, ["phased"], compile("values_known.c", "-O2 -g"), "scattered", 20000)
    kind = result.parameter("phased", "kind")
    assert kind["values"][0] == {"value": "-7", "count": 5000} and len(kind["values"]) <= 8192 and kind["other"]
    assert (kind["min"], kind["max"]) == ("-7", "19999") and int(kind["median"]) == pytest.approx(6666, rel=0.15)
    assert kind["buckets"][0] == {"low": "-7", "high": "-4", "count": 5000}
    assert kind["buckets"][-2] == {"low": "8192", "high": "16383", "count": 6144}
    assert re.search(r"int kind: min -7, median about \d+, max 19999\n +25.0% +5000 #+ +-7 to -4\n",
                     sonde("values").stdout)


def test_malloc_agrees_with_a_preloaded_counter(sonde, compile, tmp_path):
    """The counter passes each call on to libc's malloc, so both see the same run."""
    counter = compile("values_malloc_log.c", "-O2 -shared -fPIC -fno-builtin")
    script = 'my %h; $h{$_} = "x" x ($_ % 700) for 1 .. 3000'
    result = values(sonde, "--every-call", *watching("malloc"), "-c", "perl", "--", "sh", "-c",
                    f"MALLOC_LOG_FD=9 LD_PRELOAD={counter} exec perl -e '{script}' 9>log")
    logged = collections.Counter((tmp_path / "log").read_text().split())
    assert result.json["exact"] and logged.total() > 3000
    assert counts_of(result.function("malloc", "libc.so.6")["parameters"][0]) == logged


def test_arguments_agree_with_gdb(sonde, tmp_path):
    """In libc as the distribution optimised it, under a real program."""
    command = ["/usr/bin/sed", "-nE", "/(a|b)+c{2}$/p", support.ROOT / "LICENSE"]
    (tmp_path / "commands").write_text("set breakpoint pending on\nset language c\n"
                                       "starti\nbreak __libc_start_main\ncontinue\nbreak *__libc_realloc\ncommands\n"
                                       'silent\nprintf "size %lu\\n", bytes\ncontinue\nend\ncontinue\n')
    gdb = support.Runner(["gdb", "-batch", "-nx", "-x", "commands", "--args"], tmp_path, sonde.home)
    seen = collections.Counter(re.findall(r"^size (\d+)", gdb(*command).stdout, re.M))
    assert seen.total() > 3 and every_call(sonde, ["realloc"], *command).counts("realloc", "bytes") == seen


def test_a_function_that_is_never_called_is_listed_with_its_parameters(sonde, compile, types):
    function = every_call(sonde, ["never_called"], types).function("never_called")
    assert (function["samples"], function["signature"]) == (0, "void never_called(int size)")
    assert [(each["name"], each["type"], each["available"]) for each in function["parameters"]] == [("size", "int", 0)]
    assert "void never_called(int size)\n  0 calls in values_types\n" in sonde("values").stdout
    function = every_call(sonde, ["forgetful"], compile("values_known.c", "-O2"), "shares", 1).function("forgetful")
    assert (function["samples"], function["shows"], len(function["parameters"])) == (0, "registers", 6)


def test_a_function_that_is_filtered_out_is_not_called_uncalled(sonde, types):
    every_call(sonde, ["kinds", "never_called", "wmemset"], types)
    assert [each["symbol"] for each in values(sonde, "-S", "never_called").json["functions"]] == ["never_called"]
    [unbound] = values(sonde, "-d", "libc.so.6").json["functions"]
    assert (unbound["symbol"], unbound["shows"]) == ("wmemset", "registers")


def test_one_unknown_name_does_not_cost_the_others(sonde, types):
    result = Values(sonde("values", "--format", "json", "--every-call", *watching("kinds", "widht"), "--", types))
    assert result.function("kinds")["samples"] == 1 and "'widths'" in result.stderr


@pytest.mark.parametrize("name, advice", [("widht", "the nearest names: 'widths'"),
                                          ("only_inlined", "use sampled mode")])
@pytest.mark.parametrize("flags", [["--every-call"], []])
def test_a_name_that_has_no_entry(sonde, types, name, advice, flags):
    assert advice in sonde("values", *flags, *watching(name), "--", types, status=1).stderr


@pytest.mark.parametrize("arguments, words", [
    (["--every-call", "--", "true"], "needs --function"),
    (["--function", "f"], "needs a command or -p"),
    (["--function", "", "--", "true"], "empty"),
    (["--function", "f", "--freq", "99", "--", "true"], "for sampled mode"),
    (["--function", "f", "--record", "-e page-faults", "--", "true"], "does not go with"),
    (["--function", "f", "--record", "--off-cpu", "--", "true"], "does not go with --off-cpu"),
    (["--function", "f", "--record", "--switch-output=1M", "--", "true"], "does not go with --switch-output"),
    (["--function", "f", "--record", "-k realtime", "--", "true"], "does not go with -k"),
    (["--function", "f", "--record", "-c 10", "--", "true"], "does not go with -F or -c"),
    (["--every-call", *watching(*"abcde"), "--", "true"], "at most four")])
def test_wrong_usage(sonde, arguments, words):
    assert words in sonde("values", *arguments, status=2).stderr


@pytest.mark.statistical
def test_lost_calls_get_a_cure_that_function_accepts(sonde, compile):
    """One page holds a few calls, and two functions are called without a pause.

    None is lost for as long as a busy machine has the recorder take turns with the program on one CPU.
    """
    result = values(sonde, "--every-call", *watching("leaf", "brief"), "--record", "-m 1", "--",
                    compile("values_known.c", "-O2 -g"), "shares", 20000)
    assert not result.json["exact"] and "--record '-m SIZE'" in result.stderr and "-c N" not in result.stderr
    assert "loaded a watched function" not in result.stderr


@pytest.mark.once
def test_a_stripped_function_goes_by_the_name_that_report_shows(sonde, compile, tmp_path):
    program = compile("values_known.c", "-O2 -g")
    start = int(re.search(r"(\w+) [tT] leaf\b", subprocess.check_output(["nm", program], text=True))[1], 16)
    subprocess.run(["strip", "-o", tmp_path / "bare", program], check=True)
    result = every_call(sonde, [f"bare+{start:#x}"], tmp_path / "bare", "shares", 500)
    assert [(row["function_start"], row["samples"]) for row in result.json["functions"]] == [(hex(start), 500)]
    inside = sonde("values", "--function", f"bare+{start + 1:#x}", "--", "./bare", "shares", 5, status=1)
    assert "no function named" in inside.stderr
