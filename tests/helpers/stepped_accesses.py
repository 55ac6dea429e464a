"""Recordings with a sample at every instruction that a program ran, from single steps and not from a timer."""
import re
from collections import Counter, namedtuple

from devkit import perfdata
from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers import images

X86 = "rax rbx rcx rdx rsi rdi rbp rsp rip r8 r9 r10 r11 r12 r13 r14 r15".split()
MASKS = {"x86_64": 0xff01ff, "aarch64": (1 << 33) - 1}
COUNTERS = {"x86_64": X86.index("rip"), "aarch64": 32}
VISITS = 3  # of each instruction, so that every access in the source weighs about the same
LOAD, STORE = 2, 4
OPERAND = re.compile(r"^ *(\w+):\t(?!lea|nop|cs nop|data16|prefetch)(.*?)(-?0x\w+)?\(%(r\w+)(?:,%(r\w+),(\d))?\)(.*)$",
                     re.MULTILINE)

Trace = namedtuple("Trace", "program arch bias steps output")  # each step has the registers before it


def first_visits(steps, counter):
    seen = Counter()
    for step in steps:
        seen[step[counter]] += 1
        if seen[step[counter]] <= VISITS:
            yield step


def trace_natively(stepper, program):
    output = images.run(stepper, program)
    steps = [[int(word, 16) for word in line.split()[1:]] for line in output.splitlines() if line.startswith("step")]
    is_fixed = program.read_bytes()[16] == 2
    return Trace(program, "x86_64", 0 if is_fixed else int(re.search(r"base (\w+)", output)[1], 16), steps, output)


def trace_in_qemu(program):
    """For a static aarch64 program, of which only the kernels are traced."""
    kernels = ",".join(f"{address:#x}+{size:#x}" for address, size, name in images.functions(program)
                       if "kernel_" in name and size)
    log = program.with_name("trace")
    output = images.run("qemu-aarch64", "-singlestep", "-d", "cpu,nochain", "-dfilter", kernels, "-D", log, program)
    states = [[int(word, 16) for word in re.findall(r"(?:^|X\d\d=|SP=)(\w{16})", state)]
              for state in log.read_text().split(" PC=")[1:]]
    return Trace(program, "aarch64", 0, [state[1:] + state[:1] for state in states], output)


def recording_of(program, event, arch, bias=0):
    recording = Recording([event], arch=arch)
    text = images.sections(program)[".text"]
    recording.mmap2(7, bias + text.address, text.size, program, offset=text.offset)
    return recording


def timer_recording(trace):
    event = Event(sample_type=BASIC | Sample.REGS_INTR, regs_intr=MASKS[trace.arch], period=250_000,
                  flags=(Event.flags | Flag.MMAP_DATA) & ~Flag.FREQ)
    recording = recording_of(trace.program, event, trace.arch, trace.bias)
    for time, step in enumerate(first_visits(trace.steps, COUNTERS[trace.arch]), 1):
        recording.sample(7, step[COUNTERS[trace.arch]], time=time, misc=perfdata.USER, regs_intr=step)
    return recording


def hardware_event(precision=Flag.PRECISE_SECOND):
    return Event("cpu/mem-loads/P", 4, 0x1cd, sample_type=BASIC | Sample.ADDR | Sample.DATA_SRC,
                 flags=Event.flags | Flag.MMAP_DATA | precision)


def hardware_recording(trace):
    """It has no registers. Its addresses are worked out here, from binutils' reading of the kernels."""
    kernels = [(address, address + size) for address, size, name in images.functions(trace.program)
               if "kernel_" in name]
    listing = images.run("objdump", "-d", "--no-show-raw-insn", f"--start-address={min(kernels)[0]}",
                         f"--stop-address={max(kernels)[1]}", trace.program)
    operands = {int(found[1], 16) + trace.bias: found for found in OPERAND.finditer(listing) if found[4] != "rip"}
    recording = recording_of(trace.program, hardware_event(), trace.arch, trace.bias)
    for time, step in enumerate(first_visits(trace.steps, COUNTERS[trace.arch]), 1):
        registers = dict(zip(X86, step))
        if found := operands.get(registers["rip"]):
            address = int(found[3] or "0", 16) + registers[found[4]] + registers.get(found[5], 0) * int(found[6] or 0)
            stores = re.match("v?(mov|set|p?extr)", found[2]) and not found[7]
            recording.sample(7, registers["rip"], time=time, misc=perfdata.USER, addr=address % 2**64,
                             data_src=STORE if stores else LOAD)
    return recording
