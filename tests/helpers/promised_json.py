"""Draws the JSON keys out of each command, as the lines of tests/promises/json.txt.

The inputs are constructed, so the keys do not depend on timing or on the machine. A key that only some input brings
out is guarded once that input is here. Keys that need a whole machine or a PMU, such as `cpu` and `cgroup` of stat,
are not checked.
"""
import json
import os

from devkit.perfdata import BASIC, CONTEXT_USER, KERNEL, USER, Event, Feature, Flag, Record, Sample
from helpers import drawn_threads, fuzz_seeds, images, specimens, tracepoint_data, wall_recordings
from helpers.fuzz_seeds import PERF_REGISTERS, STACK
from helpers.layouts import LOAD, Program
from helpers.specimens import APP, DATA

# Objects whose keys are data, such as the names of registers.
OPEN = {"iregs", "uregs", "fields", "unavailable", "dropped"}
TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object",
         type(None): "null"}
NAMING = ("--symfs", "root", "--kallsyms", "kallsyms")
MEMORY_KEYS = ("object,region,address,line,page,phys-page,node,symbol,dso",
               "srcline,pid,tid,comm,access,size,page-size,level,snoop,tlb")
HITM = 2 | (0x02 | 0x40) << 5 | 0x10 << 19 | (0x02 | 0x08) << 26
STORE = 4 | (0x02 | 0x08) << 5
ANONYMOUS = 0x7e0000000000
MISC_EXACT_IP = 1 << 14


def keys(value, path=""):
    if path:
        yield f"{path} {TYPES[type(value)]}"
    if isinstance(value, list):
        for item in value:
            yield from (line for line in keys(item, path + "[]") if not line.endswith("[] object"))
    elif isinstance(value, dict):
        for key, member in value.items():
            yield from keys(member, f"{path}.{'*' if path.rpartition('.')[2] in OPEN else key}")


def busy(seeds, rounds=1, timer=False):
    """Two threads run each instruction of a real binary, and take turns at a variable and at other memory."""
    fields = (BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER | Sample.ADDR | Sample.DATA_SRC |
              Sample.WEIGHT | Sample.PHYS_ADDR | Sample.DATA_PAGE_SIZE)
    loads = dict(name="cpu/mem-loads/P", type=4, config=0x1cd, flags=Event.flags | Flag.MMAP_DATA | Flag.PRECISE_SECOND)
    made = specimens.started([Event(sample_type=fields, regs_user=PERF_REGISTERS, stack_user=64,
                                    **{} if timer else loads)])
    made.features[Feature.MEM_TOPOLOGY] = made.words([1, 1 << 27, 1, 0, 64, 64, 1])
    made.features[Feature.HOSTNAME] = made.string("here")
    made.mmap2(7, APP, 0x2000, "/opt/app", build_id=bytes.fromhex(images.build_id(seeds.app)), time=3)
    made.mmap2(7, DATA, 0x1000, "/dev/shm/q", prot="rw-", shared=True, device=(0, 25), inode=9, time=3)
    made.mmap2(7, ANONYMOUS, 0x1000, "//anon", prot="rw-", time=3)
    made.mmap2(7, STACK, 0x1000, "[stack]", prot="rw-", time=3)
    made.fork(7, 7, tid=8, time=4)
    listing = images.run("objdump", "-d", "-j", ".text", "--no-show-raw-insn", seeds.app).splitlines()
    code = [APP + int(line.partition(":")[0], 16) for line in listing if ":\t" in line] + [1]
    shapes = APP + int(images.run("nm", "-P", seeds.app).partition("shapes B ")[2].split()[0], 16)
    for number in range(4 * len(code) * rounds):
        ip, side = code[number // 4 % len(code)], number % 2
        address = (shapes, DATA, ANONYMOUS, STACK, 0)[number // 8 % 5] + 8 * side
        made.sample(7, ip, time=100 + 100_000 * number, tid=7 + side, cpu=side, callchain=[CONTEXT_USER, ip, code[9]],
                    addr=address, phys_addr=address & 0xffffff, data_src=(HITM, STORE)[side], weight=30,
                    data_page_size=4096, regs_user=[*[number] * 5, shapes, STACK + 16, STACK, ip, *[number] * 11],
                    stack=made.words([code[9], 1, STACK + 48, code[-2]] * 2))
    return made


def rare():
    """The records and the fields that the other recordings lack."""
    made = specimens.started([Event(sample_type=BASIC | Sample.BRANCH_STACK | Sample.DATA_SRC)])
    # A conditional branch in user space on the wrong path, and data from another core.
    branch = made.words([1, APP, APP, 1 << 20 | 1 << 24 | 1 << 30])
    made.tool_record(Record.SAMPLE, made.words([APP, 7 << 32 | 7, 5, 0, 1]) + branch + made.words([HITM | 1 << 43]),
                     USER | MISC_EXACT_IP)
    for type, body in ((5, made.words([9, 1, 1])), (6, made.words([9, 1, 1])), (8, made.pack("iiQ", 7, 7, 1)),
                       (11, bytes(24)), (12, bytes(8)), (13, bytes(8)), (15, bytes(8)),
                       (16, made.pack("ii3Q", 7, 7, 1, 2, 3)), (18, bytes(16)),
                       (17, made.pack("QIHH8s", 0xf000, 32, 1, 1, b"bpf_x")), (19, made.words([99]) + b"/slice\0\0"),
                       (20, made.pack("QHH4x", 0xf000, 1, 1)), (21, bytes(8)), (22, made.words([5, 1, APP])),
                       (50, bytes(8))):
        made.kernel_record(type, body, misc=KERNEL, pid=7, time=9)
    made.tool_record(Record.HEADER_BUILD_ID)
    made.tool_record(79, made.words([1, 1, 1]))
    made.aux_trace(bytes(8))
    return made


def stripped_documents(directory, seeds):
    """The same recordings, read with a binary that has no symbols."""
    (directory / "stripped/opt").mkdir(parents=True)
    images.run("objcopy", "--strip-all", "-R", ".dynsym", seeds.app, directory / "stripped/opt/app")
    naming = ("--symfs", "stripped", "--format")
    yield "script", ("script", "-i", "busy", *naming, "jsonl")
    yield from ((command, (command, "-i", "busy", *naming, "json")) for command in ("report", "annotate", "sharing"))
    yield "mem", ("mem", "-i", "busy", "--sort", "symbol", *naming, "json")
    yield "values", ("values", "-i", "timer", "--registers", "--by-caller", *naming, "json")
    yield "diff", ("diff", "busy", "busier", "--absolute", *naming, "json")


def layouts(directory, compile):
    program = Program(compile("layouts/shapes.c", "-g -no-pie"))
    at = program.symbols
    scans = [(at[name] + offset, LOAD) for name, offsets in (
        ("records", range(0, 1 << 17, 128)), ("holeys", range(8, 40 * 512, 40)), ("the_mixed", (24, 32)),
        ("the_message", (4,)), ("shifted", [*range(48, 1 << 15, 64), *range(64, 1 << 15, 64)])) for offset in offsets]
    (directory / "structs").mkdir()
    path = program.record(directory / "structs", scans)
    yield "mem-layout", ("mem", "--layout", "-i", path, "--format", "json")


def documents(sonde, compile):
    """(title, words that print JSON)"""
    directory = sonde.directory
    seeds = fuzz_seeds.Seeds(directory, compile)
    (directory / "jit-7.dump").write_bytes(seeds.dump().data)
    rich = specimens.rich()
    rich.kernel_record(19, rich.words([21]) + b"/slice\0\0", time=2)
    for name, recording in dict(busy=busy(seeds), busier=busy(seeds, 2), rich=rich, rare=rare(),
                                jit=seeds.stored_jit(), timer=busy(seeds, timer=True)).items():
        recording.write(directory / name, pipe=name == "rich")
    tracepoint_data.knocks(directory)

    def reading(command, name, *flags):
        return command, (command, "-i", name, *NAMING, *flags, "--format", "jsonl" if command == "script" else "json")

    for name in ("busy", "rich", "rare", "jit", "perf.data", "jit-7.dump"):
        yield reading("script", name)
    yield reading("report", "busy", "--sort", "host,comm,pid,tid,cpu,dso,sym,srcline,srcfile")
    yield reading("report", "jit", "--sort", "sym,tier,compilation")
    yield reading("report", "busy", "--hierarchy", "--sort", "{recording,time},symoff")
    yield reading("report", "perf.data", "--sort", "trace,trace_fields")
    yield reading("report", "rich", "-b", "--sort", "dso_from,dso_to,symbol_from,symbol_to,cycles,mispredict")
    yield reading("annotate", "busy")
    yield reading("annotate", "jit")
    yield reading("values", "timer", "--by-caller")
    yield reading("values", "timer", "--caller-depth", "2")
    yield from (reading("mem", "busy", "--sort", sort) for sort in MEMORY_KEYS)
    yield reading("sharing", "busy")
    yield from layouts(directory, compile)
    yield "diff", ("diff", "busy", "busier", *NAMING, "--absolute", "--format", "json")
    wall_recordings.lock_and_pool(directory / "wall")
    yield "diff", ("diff", "wall", "wall", "--format", "json")
    yield from stripped_documents(directory, seeds)
    sonde("record", "--wall", "-o", "wall", "sh", "-c", "sleep 0.1 | cat")
    yield reading("report", "wall", "--sort", "state,wait_kind,wait_object,stack_origin")
    yield reading("script", "wall")
    yield "values", ("values", "--function", "handle", "--slower", "5ms", "--by-caller", "--format", "json", "--",
                     compile("returns.c", "-O2 -g -pthread"), "server", 200, 1, 0)
    yield "values", ("values", "--function", "serve", "--show", "r->path", "--max-string", 2, "--format", "json", "--",
                     compile("arguments/timed.c", "-O2 -g"))
    drawn_threads.wall(main="#mm2#", holder="#####").write(directory / "woken")
    yield reading("report", "woken", "--critical-path", "--sort", "parallelism")
    yield reading("report", "woken", "--sort", "waker,waker_tid")
    yield reading("report", "woken", "--latency")
    yield reading("report", "woken", "--waits")
    yield "buildid-list", ("buildid-list", "-i", "busy", "--format", "json")
    yield "list", ("list", "--details", "--format", "json", "sw", "form")
    yield "doctor", ("doctor", "--format", "json")
    yield "help", ("help", "--format", "json")
    counting = ("stat", "-e", "task-clock:u")
    yield "stat", (*counting, "--format", "json", "-r", "2", "true")
    yield "stat", (*counting, "--format", "json", "-I", "1", "--interval-count", "1", "--per-thread", "-p", os.getpid())
    yield "stat -j", (*counting, "-j", "-r", "2", "true")
    yield "stat -j", (*counting, "-j", "-I", "1", "--interval-count", "1", "--per-thread", "-p", os.getpid())


def lines(sonde, compile):
    found = set()
    for title, words in documents(sonde, compile):
        # Without a PATH, doctor starts no runtimes.
        result = sonde(*words, status=None, env={"PATH": ""} if title == "doctor" else {})
        assert result.stdout, f"{words}: {result.stderr}"
        in_lines = title in ("script", "stat", "stat -j")
        for value in map(json.loads, result.stdout.splitlines() if in_lines else [result.stdout]):
            prefix = f"{title} {value['type']}" if title == "script" else title
            found |= {f"{prefix} {line}" for line in keys(value)}
            if title not in ("script", "stat -j"):
                found.add(f"{title} .json_version is {value['json_version']}")
    return found
