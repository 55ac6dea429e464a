"""`sonde values` without --function: current values at samples."""
import collections
import os
import platform
import random
import re
import shutil
import subprocess

import pytest

from devkit import perfdata
from helpers import support
from helpers.value_reports import Values, counts_of, own_values, parameter_of, share_of, values, without_libraries

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the programs overwrite x86-64 registers")

BUILDS = [(compiler, level) for compiler in ("gcc", "clang") for level in ("-O0", "-O2")]
TIMER = ("--event", "cpu-clock:u", "--freq", "25000", "--record", "--call-graph dwarf,512")
EVER_HAD = {
    "leaf": {"size": {"64", "-1"}, "mode": {"FAST", "SLOW"}, "level": {"200"}, "flag": {"true", "false"}},
    "branch": {"size": {"64", "-1"}, "step": {"-3"}},
    "brief": {"size": {"64", "-1"}, "a": {"1"}, "b": {"2"}, "c": {"3"}, "d": {"4"}, "e": {"5"},
              "seventh": {"128", "-2"}},
    "outer": {"size": {"64", "-1"}},
    "inner": {"size": {"1064", "999"}},
}


def check_nothing_is_made_up(result):
    for symbol, parameters in EVER_HAD.items():
        for name, had in parameters.items():
            assert set(result.counts(symbol, name)) <= had, (symbol, name)


@pytest.mark.once
@pytest.mark.parametrize("compiler, level", BUILDS)
def test_shares_are_within_three_points_and_no_value_is_made_up(sonde, compile, compiler, level):
    rounds = 5000000 if level == "-O0" else 10000000  # three points are then five standard errors
    result = own_values(sonde, *TIMER, "--", compile("values_known.c", f"{level} -g", compiler), "loops", rounds)
    check_nothing_is_made_up(result)
    assert result.json["source"] == "timer"
    for symbol, common in (("leaf", "64"), ("inner", "1064")):
        function = result.function(symbol)
        size = parameter_of(function, "size")
        assert (function["mode"], function["weight"], function["shows"]) == ("sampled", "time", "current")
        assert size["available"] > 0.8 * function["samples"]
        assert share_of(size, common) == pytest.approx(70, abs=3)
        assert not size["assigned"]
    assert result.function("inner")["inlined_samples"] == result.function("inner")["samples"]
    assert result.parameter("branch", "step")["constant"]


@pytest.mark.parametrize("flags, compiler", [
    ("-O2 -gdwarf-4", "gcc"), ("-O2 -gdwarf-4 -gsplit-dwarf", "gcc"), ("-O2 -g -gsplit-dwarf", "gcc"),
    ("-O2 -g -flto", "gcc"), ("-O0 -g -fomit-frame-pointer", "clang"), ("-O2 -gdwarf-4", "clang"),
    ("-O0 -g -fstack-protector-all -no-pie", "gcc")])
def test_other_forms_of_dwarf_and_frames(sonde, compile, flags, compiler):
    result = own_values(sonde, *TIMER, "--", compile("values_known.c", flags, compiler), "shares", 120000)
    check_nothing_is_made_up(result)
    assert set(result.counts("leaf", "size")) == set(result.counts("branch", "size")) == {"64", "-1"}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def callers(request, tmp_path_factory, compile):
    sonde = support.sonde_in(tmp_path_factory.mktemp("callers"))
    own_values(sonde, *TIMER, "--", compile("values_known.c", "-O2 -g", request.param), "callers", 1500000)
    return sonde


def test_an_overwritten_argument_comes_from_the_call_site(callers):
    size = own_values(callers).parameter("forgetful", "size")
    assert set(counts_of(size)) == {"64", "-1"}
    assert size["entry_values"] > 0.8 * size["available"] > 100


def test_a_call_site_is_not_believed_after_tail_calls(callers):
    """The caller passed 1, and the function runs its loop only once it has been entered again with 2."""
    result = own_values(callers)
    size = result.parameter("ping", "size")
    assert counts_of(size).get("1", 0) < 0.1 * result.function("ping")["samples"]
    assert set(counts_of(size)) <= {"1", "2"} and not size["entry_values"] and size["unavailable"]


def test_entry_values_agree_with_gdb(sonde, compile, tmp_path):
    """Both stop at the last instruction of a function, where its argument is long gone."""
    program = compile("values_known.c", "-O2 -g -no-pie")
    listing = subprocess.check_output(["objdump", "--disassemble=forgetful", program], text=True)
    stop = "0x" + re.search(r"(\w+):.*\tret", listing)[1]
    (tmp_path / "commands").write_text(f"set auto-solib-add off\nbreak *{stop}\n"
                                       "commands\nsilent\ninfo args\ncontinue\nend\nrun\n")
    gdb = support.Runner(["gdb", "-batch", "-nx", "-x", "commands", "--args"], tmp_path, sonde.home)
    seen = collections.Counter(re.findall(r"^size = (.*)", gdb(program, "callers", 400).stdout, re.M))
    size = own_values(sonde, "--event", f"mem:{stop}:x", "--", program, "callers", 400).parameter("forgetful", "size")
    assert counts_of(size) == seen == {"64": 350, "-1": 50} and size["entry_values"] == 400


def test_by_caller(callers):
    shares = own_values(callers, "--by-caller").function("forgetful")["callers"]
    assert [(share["symbol"], *counts_of(parameter_of(share, "size"))) for share in shares] == [
        ("common_caller", "64"), ("rare_caller", "-1")]
    assert re.search(r"called from rare_caller: .*\n +long (int )?size: constant.*, -1",
                     callers("values", *without_libraries(callers), "--by-caller").stdout)


def test_an_inlined_function_can_be_chosen(callers):
    assert [function["symbol"] for function in own_values(callers, "-S", "callers").json["functions"]] == ["callers"]


def test_an_assigned_parameter_is_marked(callers):
    assert own_values(callers).parameter("countdown", "left")["assigned"]
    assert re.search(r"int left.* \(assigned to: current values, not those passed\)",
                     callers("values", *without_libraries(callers)).stdout)


def test_registers_are_labelled_as_such(callers):
    function = own_values(callers, "--registers").function("forgetful")
    assert function["shows"] == "registers"
    assert [parameter["name"] for parameter in function["parameters"]] == ["rdi", "rsi", "rdx", "rcx", "r8", "r9"]
    assert function["parameters"][0]["values"][0]["value"] == hex(999)
    assert "register contents" in callers("values", *without_libraries(callers), "--registers").stdout


def test_without_dwarf_the_cure_is_named(sonde, compile):
    program = compile("values_known.c", "-O2")
    text = sonde("values", *without_libraries(sonde), "--", program, "shares", 200000).stdout
    assert re.search(r"^leaf\n.*no DWARF for its parameters: try --registers, .*build it with -g$", text, re.M)


@pytest.mark.parametrize("flags", ["-I", "--user-regs", "--call-graph=dwarf"])
def test_recordings_by_perf(sonde, perf, compile, flags):
    perf("record", "-o", "perf.data", "-N", flags, "-e", "cpu-clock:u", "--", compile("values_known.c", "-O0 -g"),
         "shares", 200000)
    assert set(own_values(sonde).counts("leaf", "size")) == {"64", "-1"}


def test_a_recording_without_registers(sonde):
    sonde("record", "true")
    assert "have no registers" in sonde("values", status=1).stderr


def symbol_address(program, name):
    return int(re.search(rf"^(\w+) . {name}$", subprocess.check_output(["nm", program], text=True), re.M)[1], 16)


def one_sample(path, program, event, name, misc, kernel=False, **fields):
    """At the first instruction of a function, with 77 in rdi."""
    recording = perfdata.Recording([event])
    ip = symbol_address(program, name)
    if kernel:
        recording.mmap(-1, 0xffffffff81000000, 1 << 20, "[kernel.kallsyms]_text", misc=perfdata.KERNEL,
                       offset=symbol_address(program, "_text"))
    else:
        recording.mmap(1, 0x400000, 0x10000, str(program))
    recording.sample(1, ip, time=5, misc=misc, regs_intr=[77, ip], **fields)
    recording.write(path)


def register_event(**attributes):
    return perfdata.Event(sample_type=perfdata.BASIC | perfdata.Sample.REGS_INTR, regs_intr=1 << 5 | 1 << 8,
                          **attributes)


def test_precise_registers_belong_to_the_next_instruction(sonde, compile, tmp_path):
    """The first instruction overwrites rdi, so what PEBS saves after it is no longer the argument."""
    (tmp_path / "first.c").write_text('__attribute__((noipa)) void f(long n) { __asm__ volatile("mov $77, %%edi" '
                                      '::: "rdi"); }\nint main(void) { f(1); }\n')
    program = compile(tmp_path / "first.c", "-O2 -g -no-pie -fcf-protection=none")
    precise, exact_ip = 2 << 15, 1 << 14
    event = register_event(name="cycles:pp", type=0)
    event.flags |= precise
    one_sample(tmp_path / "perf.data", program, event, "f", perfdata.USER | exact_ip)
    result = values(sonde)
    assert result.json["source"] == "pebs" and result.arguments("f") == [("n", "no-stack")]
    assert "precise (PEBS)" in sonde("values").stdout
    one_sample(tmp_path / "perf.data", program, event, "f", perfdata.USER)
    assert values(sonde).arguments("f") == [("n", "77")]


def test_kernel_functions(sonde, compile, tmp_path):
    (tmp_path / "vmlinux.c").write_text("volatile long s;\nvoid _text(void) {}\nvoid schedule(long n) { s = n; }\n")
    kernel = compile(tmp_path / "vmlinux.c", "-O2 -g -nostdlib -static -mcmodel=kernel -fno-pie "
                                             "-Wl,-Ttext=0xffffffff81000000,-e,_text")
    one_sample(tmp_path / "perf.data", kernel, register_event(), "schedule", perfdata.KERNEL, kernel=True)
    assert Values(sonde("values", "--format", "json", "--vmlinux", kernel)).arguments("schedule") == [("n", "77")]


@pytest.mark.damage
@pytest.mark.parametrize("section", ["info", "loclists", "abbrev"])
def test_damaged_dwarf_is_survived(sonde, compile, tmp_path, section):
    program = tmp_path / "program"
    whole = compile("values_known.c", "-O2 -g").read_bytes()
    program.write_bytes(whole)
    program.chmod(0o755)
    own_values(sonde, *TIMER, "--", program, "shares", 30000)
    headers = subprocess.check_output(["readelf", "-SW", program], text=True)
    start, size = (int(word, 16) for word in re.search(rf"\.debug_{section} +\w+ +\w+ (\w+) (\w+)", headers).groups())
    chance = random.Random(section)
    for _ in range(8):
        damaged = bytearray(whole)
        for _ in range(12):
            damaged[start + chance.randrange(size)] = chance.randrange(256)
        program.write_bytes(damaged)
        assert own_values(sonde, "--by-caller").json["functions"]


@pytest.mark.skipif(os.geteuid() != 0, reason="context switches need privilege")
def test_waits_do_not_take_the_place_of_the_timer(sonde, compile):
    result = own_values(sonde, "--event", "cpu-clock", "--record", "--off-cpu", "--",
                        compile("values_known.c", "-O2 -g"), "loops", 300000)
    assert result.json["event"] == "cpu-clock" and result.function("leaf")["samples"]


def test_shares_of_page_faults_are_not_called_time(sonde, compile):
    result = own_values(sonde, "--event", "page-faults:u", "--", compile("values_known.c", "-O2 -g"), "loops", 1)
    assert {function["weight"] for function in result.json["functions"]} == {"events"}
    assert "weighted by events" in sonde("values", *without_libraries(sonde)).stdout


def test_a_missing_binary_is_not_blamed_on_the_compiler(sonde, compile, tmp_path):
    program = shutil.copy(compile("values_known.c", "-O2 -g"), tmp_path / "gone")
    sonde("record", "-N", "-e", "cpu-clock:u", "--call-graph", "dwarf,512", program, "loops", 300000)
    os.unlink(program)
    text = sonde("values", *without_libraries(sonde)).stdout
    assert re.search(r"samples in gone; its binary was not found", text) and "with -g" not in text
