"""Stacks of PEBS, IBS and LBR. A real run is single-stepped, and each step is written as that hardware samples it."""
import platform
import re
import struct
import subprocess
from collections import namedtuple

import pytest

from devkit.perfdata import (BASIC, BRANCH_CALL_STACK, CONTEXT_KERNEL, CONTEXT_USER, USER, Event, Feature, Flag,
                             Recording, Sample as Field)
from helpers.support import records_of

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stepper reads x86-64 registers")

BP, SP, IP, REGISTERS, COPY = 6, 7, 8, 17, 1024
EXACT_IP = 1 << 14
BASE = 0x400000
ICE_LAKE, SKYLAKE, ZEN = "GenuineIntel,6,106,6", "GenuineIntel,6,85,4", "AuthenticAMD,25,1,1"

# `calls` are those that have not returned, as (from, to), the latest first. `names` is the true stack.
Step = namedtuple("Step", "registers stack mnemonic calls names")


def step_through(compile, flags):
    program = compile("skidding.c", f"-O2 -static -nostdlib -fno-optimize-sibling-calls {flags}")
    code = {}
    for line in subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", program], text=True).splitlines():
        if heading := re.match(r"\w+ <(\w+)>:", line):
            function = heading[1]
        elif instruction := re.match(r" +(\w+):\t(\w+)", line):
            code[int(instruction[1], 16)] = function, instruction[2]
    calls = [(next(at for at in code if code[at] == ("_start", "call")),
              min(at for at in code if code[at][0] == "run"))]
    output = subprocess.check_output([compile("values_stepper.c"), str(COPY), program])
    steps = []
    for *registers, stack in struct.iter_unpack(f"<{REGISTERS}Q{COPY}s", output):
        if steps and steps[-1].mnemonic == "call":
            calls = [(steps[-1].registers[IP], registers[IP]), *calls]
        elif steps and steps[-1].mnemonic == "ret":
            calls = calls[1:]
        names = [code[at][0] for at in (registers[IP], *(source for source, _ in calls))]
        steps.append(Step(registers, stack, code[registers[IP]][1], calls, names))
    assert len(steps) > 200
    return program, steps


@pytest.fixture(scope="module")
def framed(compile):
    return step_through(compile, "-fno-omit-frame-pointer")


@pytest.fixture(scope="module")
def frameless(compile):
    return step_through(compile, "-fomit-frame-pointer")


def chain(step):
    """What the kernel finds along frame pointers."""
    entries, at = [CONTEXT_USER, step.registers[IP]], step.registers[BP] - step.registers[SP]
    while 0 <= at <= COPY - 16:
        record, address = struct.unpack_from("<2Q", step.stack, at)
        entries.append(address)
        at = record - step.registers[SP] if record - step.registers[SP] > at else -1
    return entries


def with_address(step, sampled):
    return [*step.registers[:IP], sampled.registers[IP], *step.registers[IP + 1:]]


def read(sonde, program, steps, fields, make, cpu=ICE_LAKE, misc=USER | EXACT_IP, **attr):
    """`make` is given the steps from the sampled one on. Returns (step, names, end) for each sample."""
    attr = dict(name="cycles:pp", type=0, flags=Event.flags | Flag.PRECISE_SECOND) | attr
    recording = Recording([Event(sample_type=BASIC | fields, regs_user=0xff01ff, stack_user=COPY, **attr)])
    recording.features[Feature.CPUID] = recording.string(cpu)
    recording.comm(7, "skidding", time=1, exec=True)
    recording.mmap2(7, BASE, 0x10000, program, time=2)
    for index, step in enumerate(steps[:-4]):
        recording.sample(7, step.registers[IP], 10 + index, misc=misc, **make(*steps[index:index + 4]))
    recording.write(sonde.directory / "perf.data")
    found = records_of(sonde, "sample")
    assert [int(sample["stack"][0]["ip"], 16) for sample in found] == [step.registers[IP] for step in steps[:-4]]
    return [(step, [frame["symbol"] for frame in sample["stack"]], sample.get("stack_end"))
            for step, sample in zip(steps, found)]


def wrong(found):
    """A call or return from a function to itself within the skid cannot be seen, so its frames count as one."""
    def without_recursion(names):
        return re.sub("(recursive )+", "recursive ", " ".join(names))

    return [(hex(step.registers[IP]), step.mnemonic, step.names, names, end) for step, names, end in found
            if without_recursion(names) != without_recursion(step.names)]


@needs_x86
@pytest.mark.parametrize("skid", [1, 3])
def test_the_interrupts_callchain_is_fitted_to_the_sampled_address(sonde, framed, skid):
    found = read(sonde, *framed, Field.CALLCHAIN, lambda *steps: dict(callchain=chain(steps[skid])))
    assert wrong(found) == []
    folded = sonde("export", "--format", "folded", "-o", "-").stdout
    assert "saver;roomy;leaf " in folded and not re.search(r"\b(leaf|roomy|saver|outer);\1\b", folded)


@needs_x86
def test_an_interrupt_that_comes_in_the_kernel_adds_no_frames(sonde, framed):
    def make(_, later, *rest):
        return dict(callchain=[CONTEXT_KERNEL, 0xffffffff81000010, 0xffffffff81000200, *chain(later)])

    assert wrong(read(sonde, *framed, Field.CALLCHAIN, make)) == []


@needs_x86
def test_registers_from_after_the_instruction(sonde, frameless):
    def make(sampled, after, *rest):
        return dict(regs_user=with_address(after, sampled), stack=after.stack)

    found = read(sonde, *frameless, Field.REGS_USER | Field.STACK_USER, make)
    assert {step.mnemonic for step, *_ in found} > {"call", "ret", "push", "pop", "sub"}
    assert all((names, end) == (step.names, None) for step, names, end in found if step.mnemonic != "ret")
    assert wrong([each for each in found if not each[2]]) == []
    # Nothing tells which of its two calls `outer` was in.
    assert [(step.mnemonic, names, end) for step, names, end in found if end] == 2 * [("ret", ["saver"], "skid")]


@needs_x86
@pytest.mark.parametrize("cpu, registers_at, interrupt_at", [(ICE_LAKE, 1, 1), (SKYLAKE, 2, 2), (ZEN, 3, 3)])
def test_the_callchain_tells_where_the_interrupt_came(sonde, frameless, cpu, registers_at, interrupt_at):
    def make(*steps):
        return dict(regs_user=with_address(steps[registers_at], steps[0]), stack=steps[registers_at].stack,
                    callchain=chain(steps[interrupt_at]))

    found = read(sonde, *frameless, Field.CALLCHAIN | Field.REGS_USER | Field.STACK_USER, make, cpu)
    assert wrong(found) == [] and {end for *_, end in found} == {None}


@needs_x86
def test_the_interrupts_registers_alone_give_the_right_stack_or_none(sonde, frameless):
    def make(*steps):
        return dict(regs_user=with_address(steps[2], steps[0]), stack=steps[2].stack)

    found = read(sonde, *frameless, Field.REGS_USER | Field.STACK_USER, make, ZEN)
    whole = [each for each in found if each[2] != "skid"]
    assert wrong(whole) == [] and len(whole) > len(found) / 3
    assert "a precise event sampled the registers after" in sonde("report", "--stdio").stderr


@needs_x86
def test_a_timer_that_asks_for_precision_has_the_registers_of_its_address(sonde, frameless):
    found = read(sonde, *frameless, Field.REGS_USER | Field.STACK_USER,
                 lambda step, *_: dict(regs_user=step.registers, stack=step.stack), misc=USER, type=1)
    assert all((names, end) == (step.names, None) for step, names, end in found)


@needs_x86
@pytest.mark.parametrize("skid", [0, 1])
def test_an_lbr_call_stack_has_its_leaf_once(sonde, frameless, skid):
    def make(*steps):
        return dict(callchain=chain(steps[skid]), branches=[(*call, False, 0) for call in steps[skid].calls])

    assert wrong(read(sonde, *frameless, Field.CALLCHAIN | Field.BRANCH_STACK, make,
                      branch_sample_type=BRANCH_CALL_STACK)) == []


def test_a_real_lbr_recording_has_its_leaf_once(sonde, corpus):
    path = corpus / "lbr-callstack-5.4.data"
    recorded, mended = (records_of(sonde, "sample", "-i", path, *flags) for flags in (["--no-mend"], []))
    assert sum(sample["stack"][0]["ip"] != sample["ip"] for sample in recorded) > 20
    assert [sample["stack"][0]["ip"] for sample in mended] == [sample["ip"] for sample in mended]
