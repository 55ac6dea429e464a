"""Addresses from timer samples, on instructions that binutils assembled and registers that the test chose.

Each case is a function. Its sample stands at the "|", and the expected address is worked out by hand.
"""
import json
import random
import re

import pytest

from devkit import perfdata
from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers import images

TEXT, DATA = 0x800000, 0x7f0000000000
TICK = 250_000
X86 = "ax bx cx dx si di bp sp ip flags cs ss - - - - r8 r9 r10 r11 r12 r13 r14 r15".split()
AARCH64 = [f"x{number}" for number in range(31)] + ["sp", "pc"]
HERE = object()
FRAME = "push %rbp; mov %rsp, %rbp; mov %rdi, -24(%rbp)"
RELOAD = "1: mov -24(%rbp), %rax; mov 8(%rax), %rax |"

# code, registers, and (address, size, access) or the reason for having none
X86_CASES = [
    ("lock addq $1, 8(%rdi) | nop", dict(di=0x1000), (0x1008, 8, "atomic")),
    ("xchg %eax, (%rsi) | nop", dict(si=0x1000), (0x1000, 4, "atomic")),
    ("lock cmpxchg16b (%r8) | nop", dict(r8=0x1000), (0x1000, 16, "atomic")),
    ("movw %ax, -2(%r13,%r9,4) | nop", dict(r13=0x1000, r9=3), (0x100a, 2, "write")),
    ("movzbl 0x5000(,%rcx,8), %eax | nop", dict(cx=2), (0x5010, 1, "read")),
    ("incl (%rbx) | nop", dict(bx=0x1000), (0x1000, 4, "read+write")),
    ("mov 8(%rdi), %rax | inc %rax; mov %rax, 8(%rdi)", dict(di=0x1000), (0x1008, 8, "read+write")),
    ("mov TEXT+0x9000(%rip), %eax | inc %eax; mov %eax, TEXT+0x9000(%rip)", {}, (TEXT + 0x9000, 4, "read+write")),
    ("mov (%rdi), %eax | lea 1(%rax), %edx; lock cmpxchg %edx, (%rdi)", dict(di=0x1000), (0x1000, 4, "read+write")),
    ("mov 8(%rdi), %rax | mov %rax, 16(%rdi)", dict(di=0x1000), (0x1008, 8, "read")),
    ("mov (%rdi), %rax | inc %rdi; mov %rax, (%rdi)", dict(di=0x1000), (0x1000, 8, "read")),
    ("mov (%rdi), %rax | jne 1f; mov %rax, (%rdi); 1: nop", dict(di=0x1000), (0x1000, 8, "read")),
    ("mov 0x20(%edx), %eax | nop", dict(dx=0x7_ffff_fff0), (0x10, 4, "read")),
    ("movl $1, TEXT+0x9000(%rip) | nop", {}, (TEXT + 0x9000, 4, "write")),
    ("mov %rax, %fs:-16 | nop", {}, (2**64 - 16, 8, "write")),
    ("movups (%rdi), %xmm0 | nop", dict(di=0x1000), (0x1000, 16, "read")),
    ("vmovdqa %ymm1, 32(%rdi) | nop", dict(di=0x1000), (0x1020, 32, "write")),
    ("vmovdqu64 128(%rdi), %zmm3 | nop", dict(di=0x1000), (0x1080, 64, "read")),
    ("push %rbx | nop", dict(sp=0x1000), (0x1000, 8, "write")),
    ("pop %rbx | nop", dict(sp=0x1000), (0xff8, 8, "read")),
    ("nop | rep movsb", dict(di=0x1000, si=0x2000, cx=5), (0x1000, 1, "write")),
    ("cmpl $0, (%rdi); jne 1f | nop; 1: nop", dict(di=0x1000), (0x1000, 4, "read")),
    ("mov %r10d, 0x10(%r11); lock addl $0, -0x40(%rsp) | nop", dict(r11=0x1000), (0x1010, 4, "write")),
    ("mov %rax, (%rdi); mfence | nop", dict(di=0x1000), (0x1000, 8, "write")),
    ("mov (%rdi), %ecx | nop; jmp *%rax", dict(di=0x1000, ax=1), (0x1000, 4, "read")),
    ("mov (%rdi), %ecx | nop; jmp *%rax", dict(ax=HERE), "branch-target"),
    ("mov (%rdi), %ecx | nop; jmp *(%r12,%rax,8)", {}, "branch-target"),
    ("mov %rax, (%rdi); 1: | nop; jne 1b", {}, "branch-target"),
    # The second is the cold part of the first, and jumps back into it.
    ("jne cold; mov %rax, (%rdi); warm: | nop", {}, "branch-target"),
    ("cold: mov %rax, (%rsi) | nop; jmp warm", dict(si=0x1000), (0x1000, 8, "write")),
    ("call *(%rdi) | nop", {}, "branch-target"),
    ("| nop", {}, "branch-target"),
    # The address register is lost, but not what it was made from.
    ("lea TEXT+0x9000(%rip), %rax; mov (%rdx,%rax), %rax | nop", dict(dx=24), (TEXT + 0x9018, 8, "read")),
    ("mov $0x5000, %eax; add $8, %rax; mov (%rax), %eax | nop", {}, (0x5008, 4, "read")),
    ("lea (,%rax,8), %rdx; mov %rdi, %rax; add %rdx, %rax; mov (%rax), %rax | nop", dict(di=0x1000, dx=16),
     (0x1010, 8, "read")),
    ("lea 2(%rsi), %rax; mov (%rdi,%rax,4), %eax | nop", dict(di=0x1000, si=1), (0x100c, 4, "read")),
    ("lea 16(%rax), %rbx; mov 8(%rax), %rax | nop", dict(bx=0x1010), (0x1008, 8, "read")),
    (f"{FRAME}; {RELOAD} dec %ecx; jne 1b; pop %rbp", dict(di=0x1000), (0x1008, 8, "read")),
    (f"{FRAME}; mov -24(%rbp), %rax; mov %rax, -8(%rbp); 1: mov -8(%rbp), %rax; mov (%rax), %rax | lea 1(%rax), %rdx;"
     "mov -8(%rbp), %rax; mov %rdx, (%rax); jmp 1b", dict(di=0x1000), (0x1000, 8, "read+write")),
    ("mov %rdi, %rax; inc %rdi; mov (%rax), %rax | nop", {}, "register-overwritten"),
    ("mov %rdi, %rax; syscall; mov (%rax), %rax | nop", {}, "register-overwritten"),
    ("mov %edi, %eax; mov (%rax), %rax | nop", {}, "register-overwritten"),
    ("mov %rax, %rbx; inc %rbx; mov (%rax), %rax | nop", {}, "register-overwritten"),
    ("mov %rdi, %rax; 1: mov (%rax), %rax | jmp 1b", {}, "register-overwritten"),
    ("mov %rdi, %rax; mov (%rax), %rax | jmp *%rcx", {}, "register-overwritten"),
    *((f"{FRAME}; {RELOAD} {spoiler}; jmp 1b", {}, "register-overwritten") for spoiler in [
        "inc %rdi", "call TEXT", "mov %rax, -24(%rbp)", "movb $0, -17(%rbp)", "lea -32(%rbp), %rcx",
        "mov %rsp, %rcx", "mov %eax, -64(%rbp,%rcx)", "mov %rax, -24(%rsp)", "jne TEXT"]),
    ("mov (%rax), %rax | nop", {}, "register-overwritten"),
    ("mov (%rdi,%rcx), %cl | nop", {}, "register-overwritten"),
    ("lock cmpxchg %rbx, (%rax) | nop", {}, "register-overwritten"),
    ("mulq (%rdx) | nop", {}, "register-overwritten"),
    ("rep stosb | nop", {}, "register-overwritten"),
    ("mov %rax, (%rdi); inc %rdi; mfence | nop", {}, "register-overwritten"),
    ("lea 8(%rdi), %rax | nop", {}, "no-memory-operand"),
    ("nopw 0(%rax,%rax) | nop", {}, "no-memory-operand"),
    ("prefetcht0 (%rdi) | nop", {}, "no-memory-operand"),
    # The immediate's last bytes read as a store.
    ("mov $0x07894800, %eax | nop", {}, "no-memory-operand"),
    ("vpgatherdd %ymm2, (%rdi,%ymm1,4), %ymm0 | nop", {}, "unsupported-instruction"),
    ("lock btsq %rax, (%rdi) | nop", {}, "unsupported-instruction"),
    (".byte 6; mov (%rdi), %eax | nop", {}, "unsupported-instruction"),
    ("mov %gs:8, %rax | nop", {}, "unsupported-instruction"),
]

AARCH64_CASES = [
    ("ldr x0, [x1, #24] | nop", dict(x1=0x1000), (0x1018, 8, "read")),
    ("ldr x0, [x1, #8] | add x0, x0, #1; str x0, [x1, #8]", dict(x1=0x1000), (0x1008, 8, "read+write")),
    ("ldr x0, [x1], #8 | str x0, [x1]", dict(x1=0x1008), (0x1000, 8, "read")),
    ("strb w0, [x1, #3] | nop", dict(x1=0xab00_0000_0000_1000), (0x1003, 1, "write")),
    ("ldursh x0, [sp, #-6] | nop", dict(sp=0x1000), (0xffa, 2, "read")),
    ("ldr w0, [x1, w2, sxtw #2] | nop", dict(x1=0x1000, x2=0xffff_ffff), (0xffc, 4, "read")),
    ("str x0, [x1, w2, uxtw] | nop", dict(x1=0x1000, x2=0x5_0000_0010), (0x1010, 8, "write")),
    ("ldr q0, [x1, x2, lsl #4] | nop", dict(x1=0x1000, x2=2), (0x1020, 16, "read")),
    ("ldr d1, [x1, #8] | nop", dict(x1=0x1000), (0x1008, 8, "read")),
    ("ldr x0, [x1], #8 | nop", dict(x1=0x1008), (0x1000, 8, "read")),
    ("str w0, [x1, #-4]! | nop", dict(x1=0x1000), (0x1000, 4, "write")),
    ("stp x29, x30, [sp, #-32]! | nop", dict(sp=0x1000), (0x1000, 16, "write")),
    ("ldp q0, q1, [x3], #64 | nop", dict(x3=0x1040), (0x1000, 32, "read")),
    ("ldpsw x0, x1, [x3, #8] | nop", dict(x3=0x1000), (0x1008, 8, "read")),
    ("ldr x0, TEXT+0x9000 | nop", {}, (TEXT + 0x9000, 8, "read")),
    ("ldaxr w0, [x1] | nop", dict(x1=0x1000), (0x1000, 4, "atomic")),
    ("stlxr w2, x0, [x1] | nop", dict(x1=0x1000), (0x1000, 8, "atomic")),
    ("ldxp x0, x2, [x1] | nop", dict(x1=0x1000), (0x1000, 16, "atomic")),
    ("stlr x0, [x1] | nop", dict(x1=0x1000), (0x1000, 8, "write")),
    ("ldapr w0, [x1] | nop", dict(x1=0x1000), (0x1000, 4, "read")),
    ("stlur w0, [x1, #-8] | nop", dict(x1=0x1000), (0xff8, 4, "write")),
    ("ldaddal x0, x0, [x1] | nop", dict(x1=0x1000), (0x1000, 8, "atomic")),
    ("stadd w0, [sp] | nop", dict(sp=0x1000), (0x1000, 4, "atomic")),
    ("swpb w0, w2, [x1] | nop", dict(x1=0x1000), (0x1000, 1, "atomic")),
    ("casal x0, x1, [x2] | nop", dict(x2=0x1000), (0x1000, 8, "atomic")),
    ("casp x0, x1, x2, x3, [x4] | nop", dict(x4=0x1000), (0x1000, 16, "atomic")),
    ("ld1 {v0.16b, v1.16b}, [x1], #32 | nop", dict(x1=0x1020), (0x1000, 32, "read")),
    ("st1 {v0.d}[1], [x1] | nop", dict(x1=0x1000), (0x1000, 8, "write")),
    ("ld2r {v0.4s, v1.4s}, [x1] | nop", dict(x1=0x1000), (0x1000, 8, "read")),
    ("str w0, [x1]; dmb ish | nop", dict(x1=0x1000), (0x1000, 4, "write")),
    ("ldr x0, [x1] | nop; br x16", dict(x16=HERE), "branch-target"),
    ("str x0, [x1]; 1: | nop; cbnz x2, 1b", {}, "branch-target"),
    ("str x0, [x1]; 1: | nop; tbz x2, #3, 1b", {}, "branch-target"),
    ("blr x1 | nop", {}, "branch-target"),
    ("adrp x0, TEXT+0x9000; ldr x0, [x0, #24] | nop", {}, (TEXT + 0x9018, 8, "read")),
    ("adrp x0, TEXT+0x9000; add x0, x0, #16; ldr x0, [x0] | add x1, x0, #1; adrp x0, TEXT+0x9000; str x1, [x0, #16]",
     {}, (TEXT + 0x9010, 8, "read+write")),
    ("mov x0, x19; ldr w0, [x0, #4] | nop", dict(x19=0x1000), (0x1004, 4, "read")),
    ("ldr x0, [sp, #8]; ldr x0, [x0] | nop", {}, "register-overwritten"),
    ("ldr x1, [x1] | nop", {}, "register-overwritten"),
    ("ldp x0, x1, [x1] | nop", {}, "register-overwritten"),
    ("cas x2, x1, [x2] | nop", {}, "register-overwritten"),
    ("ld1 {v0.16b}, [x1], x2 | nop", {}, "register-overwritten"),
    ("add x0, x1, x2 | nop", {}, "no-memory-operand"),
    ("prfm pldl1keep, [x1] | nop", {}, "no-memory-operand"),
    ("ld1d z0.d, p0/z, [x1] | nop", {}, "unsupported-instruction"),
]


def assemble(directory, prefix, preamble, cases):
    source = f"{preamble}\n.text\n.globl _start\n_start:\nTEXT:\nret\n"
    for number, (code, _, _) in enumerate(cases):
        body = code.replace("|", f"; at_{number}: ")
        source += (f".type case_{number}, %function\ncase_{number}:\n.cfi_startproc\n{body}\nret\n.cfi_endproc\n"
                   f".size case_{number}, . - case_{number}\n")
    (directory / "cases.s").write_text(source)
    images.run(f"{prefix}as", "-o", directory / "cases.o", directory / "cases.s")
    images.run(f"{prefix}ld", f"-Ttext={TEXT:#x}", "--build-id", "--eh-frame-hdr", "-o", directory / "cases",
               directory / "cases.o")
    return directory / "cases"


def recording_of(program, registers, arch):
    recording = Recording([Event(sample_type=BASIC | Sample.REGS_INTR, regs_intr=registers, period=TICK,
                                 flags=(Event.flags | Flag.MMAP_DATA) & ~Flag.FREQ)], arch=arch)
    recording.mmap2(7, TEXT, 0x1000, program, offset=images.sections(program)[".text"].offset,
                    build_id=bytes.fromhex(images.build_id(program)))
    return recording


@pytest.mark.parametrize("arch, preamble, names, cases, stripped", [
    ("x86_64", "", X86, X86_CASES, False),
    ("x86_64", "", X86, X86_CASES, True),
    ("aarch64", ".arch armv8.4-a+sve", AARCH64, AARCH64_CASES, False),
], ids=["x86_64", "x86_64-stripped", "aarch64"])
def test_each_kind_of_instruction(sonde, tmp_path, arch, preamble, names, cases, stripped):
    program = assemble(tmp_path, f"{arch}-linux-gnu-", preamble, cases)
    places = {int(number): int(address, 16)
              for address, number in re.findall(r"(\w+) t at_(\d+)", images.run("llvm-nm", program))}
    if stripped:
        images.run("llvm-strip", program)
    recording = recording_of(program, sum(1 << bit for bit, name in enumerate(names) if name != "-"), arch)
    for number, (_, registers, _) in enumerate(cases):
        values = [registers.get(name, 0x77770000) for name in names if name != "-"]
        recording.sample(7, places[number], time=number + 1, tid=100 + number, misc=perfdata.USER,
                         regs_intr=[places[number] if value is HERE else value for value in values])
    recording.write(tmp_path / "perf.data")

    def answer(*flags):
        return json.loads(sonde("mem", "-s", "tid,address,size,access", "--format", "json", *flags).stdout)

    found = {row["tid"] - 100: (int(row["addr"], 16), row["size"], row["access"]) for row in answer()["rows"]}
    for reason in {wanted for _, _, wanted in cases if isinstance(wanted, str)}:
        numbers = [number for number, (_, _, wanted) in enumerate(cases) if wanted == reason]
        assert answer("--tid", ",".join(str(100 + number) for number in numbers))["dropped"] == {reason: len(numbers)}
        found |= dict.fromkeys(numbers, reason)
    assert [(code, found.get(number)) for number, (code, _, _) in enumerate(cases)] == [
        (code, wanted) for code, _, wanted in cases]


@pytest.fixture(scope="module")
def storing(tmp_path_factory):
    return assemble(tmp_path_factory.mktemp("storing"), "x86_64-linux-gnu-", "", [("mov %rax, (%rdi) | nop", 0, 0)])


def analyse_stores(sonde, program, stores, command, path="//anon", prot="rw-", cpus=2):
    """Each store is (time, tid, offset in the mapping)."""
    recording = recording_of(program, 1 << X86.index("di"), "x86_64")
    recording.mmap2(7, DATA, 1 << 20, path, prot=prot)
    for time, tid, offset in stores:
        recording.sample(7, TEXT + 4, time=1000 + time, tid=tid, cpu=tid % cpus, misc=perfdata.USER,
                         regs_intr=[DATA + offset])
    recording.write(sonde.directory / "perf.data")
    result = sonde(command, "--format", "json")
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("habit, is_contended", [("together", True), ("in turns", False), ("swapping halves", False)])
def test_lines_with_few_samples_each(sonde, storing, habit, is_contended):
    choose = random.Random(1).randrange
    stores = []
    for tick in range(1600):
        for worker in 0, 1:
            half = (tick // 80 + worker) % 2
            if habit != "in turns" or half:
                line = choose(128) + (128 * half if habit == "swapping halves" else 0)
                stores.append((tick * TICK + worker * 1000, 7 + worker, 64 * line + 8 * worker))
    found = len(analyse_stores(sonde, storing, stores, "sharing")[0]["lines"])
    assert found > 100 if is_contended else found == 0


@pytest.mark.parametrize("cpus", [1, 2])
def test_threads_on_one_cpu_do_not_contend(sonde, storing, cpus):
    stores = [(number * TICK, 7 + number % 2, 8 * (number % 2)) for number in range(200)]
    assert len(analyse_stores(sonde, storing, stores, "sharing", cpus=cpus)[0]["lines"]) == cpus - 1
    assert ("1 line whose threads took turns on one CPU" in sonde("sharing").stdout) == (cpus == 1)


def test_a_line_with_too_few_samples_to_tell_is_counted(sonde, storing):
    stores = [(number * 100 * TICK, 7 + number % 2, 0) for number in range(12)]
    answer, _ = analyse_stores(sonde, storing, stores, "sharing")
    assert (answer["lines"], answer["undecided_lines"]) == ([], 1)
    assert "Left out: 1 line with too few samples" in sonde("sharing").stdout


@pytest.mark.parametrize("prot, kind", [("rw-", "file"), ("r--", "unknown")])
def test_a_store_shows_that_a_read_only_mapping_is_gone(sonde, storing, prot, kind):
    answer, messages = analyse_stores(sonde, storing, [(0, 7, 0)], "mem", "/data/input", prot)
    assert [row["kind"] for row in answer["rows"]] == [kind]
    assert ("lie in no recorded mapping" in messages) == (kind == "unknown")


def test_a_block_that_the_kernel_merged_with_a_stack_is_not_that_stack(sonde, storing):
    size, guard = 1 << 20, 0x1000
    recording = recording_of(storing, 1 << X86.index("di") | 1 << X86.index("sp"), "x86_64")
    recording.mmap2(7, DATA + size, size, "//anon", prot="rw-", time=1)
    recording.mmap2(7, DATA, size, "//anon", prot="---", time=2)
    recording.mmap2(7, DATA + guard, 2 * size - guard, "//anon", prot="rw-", time=3)
    for address in DATA + size - 64, DATA + size + 64:
        recording.sample(7, TEXT + 4, time=10, tid=8, misc=perfdata.USER, regs_intr=[address, DATA + size // 2])
    recording.write(sonde.directory / "perf.data")
    rows = json.loads(sonde("mem", "-s", "object,address", "--format", "json").stdout)["rows"]
    assert {int(row["addr"], 16) - DATA - size: row["kind"] for row in rows} == {-64: "stack", 64: "anonymous"}
