"""Generates the first inputs of the fuzz targets: `python3 -m helpers.fuzz_seeds DIR TARGET...`.

Each target gets DIR/TARGET to run in, with its inputs under seeds/ and the files that those refer to.
"""
import base64
import itertools
import json
import lzma
import random
import shutil
import struct
import sys
from pathlib import Path

from devkit.jitdump import DEBUG_INFO, Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, CONTEXT_USER_DEFERRED, Event, Flag, Record, Sample
from helpers import drawn_threads, images, jit_chunks, pmus, saved_images, specimens, support, tracepoint_data
from helpers.managed_recordings import Managed
from helpers.specimens import APP, DATA

# Places in the table of fuzz/recording.c.
COMMANDS, WALL_COMMANDS, HEAP_COMMANDS = 16, (0, 13, 16, 17, 18, 19, 20), (0, 4, 12, 13, 20, 23, 24)
CALL_COMMANDS, MANAGED_COMMANDS = (9, 10, 22), (0, 3, 13, 20, 21)
JIT, STACK = 0x7f1000000000, 0x7ffe00000000
PERF_REGISTERS = 0xff0fff
SMALL = "-O2 -g -fPIC -shared -nostdlib -Wl,--build-id,-z,max-page-size=16,-z,noseparate-code,-z,norelro"
AARCH64 = "aarch64-linux-gnu-gcc"

KALLSYMS = b"""0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000000 T startup_64
ffffffff81000010 t __pfx_schedule
ffffffff81000020 W schedule
ffffffff81000400 d jiffies
ffffffff81004000 T _etext
ffffffffc0000000 t knock_init\t[knock]
ffffffffc0000010 t $x\t[knock]
ffffffffc0000040 T knock_exit\t[knock]
ffffffffc0100000 t bpf_prog_0123_filter\t[bpf]
"""
NAMES = ["JS:*parse /app/a.js:3:14", "void App::Run()[QuickJitted]", "m:f/1-CodeInfoPrologue", "julia_solve_1204",
         "_ZN5store5Cache4findEi", "py::main:/app/a.py"]
MAP = "".join(f"{JIT + 64 * number:x} 40 {name}\n" for number, name in enumerate(NAMES)).encode()
# push rbp; mov rbp, rsp; lock add [rdi], eax; call; jne; pop rbp; ret
CODE = bytes.fromhex("554889e5f00107e80000000075f65dc3").ljust(64, b"\x90")


class Seeds:
    """A method that is named after a target yields its inputs."""

    def __init__(self, directory, compile):
        self.directory = directory
        self.compile = compile
        self.sonde = support.sonde_in(directory)
        self.app = self._specimen()
        for name in ("made", "seeds", "root/tmp", "root/lib/modules/6.1"):
            (directory / name).mkdir(parents=True, exist_ok=True)
        self._put("app", self.app.read_bytes())
        self._put("root/opt/app", self.app.read_bytes())
        self._put("root/tmp/perf-7.map", MAP)
        self._put("kallsyms", KALLSYMS)

    def _put(self, name, data):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_bytes(data)

    def _specimen(self, flags="", compiler="gcc"):
        return self.compile("fuzz_specimen.c", f"{SMALL} {flags}", compiler)

    def _copied(self, *flags):
        images.run("llvm-objcopy", *flags, self.app, self.directory / "copy")
        return (self.directory / "copy").read_bytes()

    @staticmethod
    def _section(path, name):
        """Its address and its bytes."""
        section = images.sections(path).get(name, images.Section(0, 0, 0, ""))
        return section.address, path.read_bytes()[section.offset:section.offset + section.size]

    def _stacks(self, code, more_events=(), as_loads=False, **layout):
        """Samples at these addresses, with registers, a stack copy and a data address."""
        fields = BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER | Sample.ADDR | Sample.DATA_SRC
        event = Event(sample_type=fields | Sample.IDENTIFIER * bool(more_events), regs_user=PERF_REGISTERS,
                      stack_user=64)
        if as_loads:
            event.name, event.type, event.config = "cpu/mem-loads/P", 4, 0x1cd
            event.flags |= Flag.MMAP_DATA | Flag.PRECISE_SECOND
        recording = specimens.started([event, *more_events], **layout)
        recording.mmap2(7, APP, 0x2000, "/opt/app", build_id=bytes.fromhex(images.build_id(self.app)), time=3)
        recording.mmap2(7, JIT, 0x1000, "//anon", prot="rwx", time=3)
        recording.mmap2(7, DATA, 0x1000, "/dev/shm/q", prot="rw-", shared=True, device=(0, 25), inode=9, time=3)
        recording.fork(8, 7, time=4)
        for number, ip in enumerate(code):
            registers = [1, 2, 3, 4, 5, DATA + 8 * number, STACK + 16, STACK, ip, *range(11)]
            recording.sample(7 + number % 2, ip, time=100 + 10 * number, cpu=number % 2, addr=DATA + 8 * number,
                             callchain=[CONTEXT_USER, ip, code[0]], data_src=specimens.LOAD_FROM_L1,
                             regs_user=registers, stack=recording.words([code[0], 1, STACK + 48, code[-1]] * 2))
        return recording

    def native(self, **layout):
        start, code = self._section(self.app, ".text")
        return self._stacks([APP + start + len(code) * part // 6 for part in range(6)], **layout)

    def generated(self):
        return self._stacks([JIT + 64 * number + 7 for number in range(len(NAMES))])

    def with_dump(self):
        recording = self.generated()
        Jitdump(7).announce(recording, "jit-7.dump", time=5)
        return recording

    def dump(self, order="<", flags=0):
        dump = Jitdump(7, order, flags=flags)
        frames = self._section(self.app, ".eh_frame")[1]
        for number, name in enumerate(NAMES):
            address = JIT + 64 * number
            if number % 2 == 0:
                dump.debug_info(address, [(address, "a.js", 3), (address + 7, "b.js", 9)], time=10)
            if number == 3:
                calls = dump.pack("3I", 2, 0, 4) + b"outer\0a.jl\0" + dump.pack("2I", 1, 5) + b"inner\0\0"
                calls += dump.pack("6I", 0, 0, 4, 2, 12, 1)
                dump.record(DEBUG_INFO, dump.pack("3Q2I", address, 1, address, 8, 0) + b"a.jl\0" + calls +
                            dump.pack("2I", len(calls), 1) + b"SONDEINL", time=10)
            if number == 1:
                dump.unwinding_info(frames + bytes([1, 0x1b, 3, 0x3b]) + bytes(16), 20, time=10)
            function = dump.load(name, address, CODE, time=10)
        dump.move(function, JIT + 32, time=125)
        dump.close(time=200)
        return dump

    def stored_jit(self):
        recording = self.generated()
        samples, recording.records = recording.records[-len(NAMES):], recording.records[:-len(NAMES)]
        chunks = jit_chunks.Chunks(recording)
        chunks.clock_point(1, 1, 1000)
        chunks.process(7, jit_chunks.BEGUN, 1)
        chunks.piece(chunks.source(jit_chunks.DUMP, 7, "/tmp/jit-7.dump", 1, 1), self.dump().data, 20)
        chunks.line(chunks.source(jit_chunks.MAP, 8, "/tmp/perf-8.map", 4, 4), "mapped", JIT + 64, 64, 5, 20, CODE)
        chunks.process(7, jit_chunks.ENDED, 300)
        recording.records += samples
        return recording

    @staticmethod
    def _deferred():
        recording = specimens.started([Event(sample_type=BASIC | Sample.CALLCHAIN,
                                             flags=Event.flags | Flag.DEFER_CALLCHAIN)])
        recording.sample(7, specimens.KERNEL_TEXT + 32, time=5, callchain=[CONTEXT_USER_DEFERRED, 99])
        recording.round()
        recording.deferred_callchain(7, 99, [APP + 16, APP + 32], time=6)
        recording.aux_trace(bytes(16))
        for type in (5, 6, 8, 11, 12, 15, 16, 17, 18, 19, 20, 21):
            recording.kernel_record(type, recording.words([1, 2, 1, 0x6162, 0, 0]), pid=7, time=7)
        for type in (69, 73, 74, 78, 79):
            recording.tool_record(type, recording.words([1, 1, 2, 0, 0, 0, 0]))
        return recording

    def _heap(self):
        """Two blocks that the samples touch, one of which the child frees."""
        names = "heap-allocated", "heap-peak", "heap-live"
        fields = BASIC | Sample.CALLCHAIN | Sample.IDENTIFIER
        made = self.native(more_events=[Event(name, config=9, sample_type=fields) for name in names], as_loads=True)
        code = APP + self._section(self.app, ".text")[0]
        made.mmap2(7, DATA, 0x1000, "//anon", prot="rw-", time=3)
        for since, pid, parent in (2, 7, 0), (60, 8, 7):
            jit_chunks.add_chunk(made, jit_chunks.HEAP_PROCESS, made.pack("QiiII", since, pid, parent, 0, 0))
        for time, event in itertools.product((50, 51), (1, 2, 3)):
            made.sample(7, code + 8, time=time, event=event, period=24, callchain=[CONTEXT_USER, code + 8, code + 20])
        blocks = (50, 200, DATA, 7, 0), (51, 300, DATA + 24, 7, 1), (140, 300, DATA + 24, 8, 3)
        jit_chunks.add_chunk(made, jit_chunks.HEAP_BLOCKS, b"".join(
            made.pack("5QiiII", start, end, address, 24, 24, pid, pid, fate, 0)
            for start, end, address, pid, fate in blocks))
        return made

    def _calls(self):
        """Nested calls, one that ends on another thread, and one that does not end."""
        made = self.native()
        jit_chunks.add_chunk(made, jit_chunks.TIMED_FUNCTIONS, made.words([1]) + b"step\0")
        jit_chunks.add_chunk(made, jit_chunks.CALLS, b"".join(
            made.pack("3Q3iI", start, end, end - start, 7, 7, end_tid, 0)
            for start, end, end_tid in ((100, 145, 7), (120, 130, 7), (140, 150, 8), (150, 160, 0))))
        return made

    def recording(self):
        self._put("jit-7.dump", self.dump().data)
        knocks = tracepoint_data.knocks(self.directory).read_bytes()
        deep = [self.native().as_file(), self.stored_jit().as_pipe(), specimens.rich().as_file()]
        for data, command in itertools.product(deep, range(COMMANDS)):
            yield data + bytes([command])
        others = [knocks, self._deferred().as_pipe(), self.with_dump().as_file(finished=False),
                  specimens.rich(order=">", attr_size=144).as_file(word_bits=32), specimens.rich().as_pipe(),
                  self.native(arch="aarch64").as_file(), specimens.plain(12).compress(plain_size=300).as_file(),
                  specimens.plain(12).compress(Record.COMPRESSED2).as_pipe()]
        for data, command in itertools.product(others, (0, 1, 3, 7)):
            yield data + bytes([command])
        wall = drawn_threads.wall(main="#mm2.#uu3#jjjj#!", holder="####??pp3####", worker=" ##ss##u1####!")
        jit_chunks.add_chunk(wall, jit_chunks.COMMAND_LINE, wall.pack("QiI", 0, drawn_threads.PID, 7) + b"app\0-v\0")
        managed = Managed()
        managed.add(2, ("py::main:/app/a.py", 3), ("py::loads:/usr/lib/python3/json/a.py", 9), ("[GC]", 0))
        for recording, commands in ((wall, WALL_COMMANDS), (self._heap(), HEAP_COMMANDS),
                                    (self._calls(), CALL_COMMANDS), (managed, MANAGED_COMMANDS)):
            yield from (recording.as_file() + bytes([command]) for command in commands)

    def recorded(self):
        """More inputs for `recording`, with the chunks and features that only a real recorder writes."""
        program = self.compile("values_known.c")
        busy = self.compile("busy.c")
        for path in (program, busy):
            self._put(f"root/{path}", path.read_bytes())
        runs = [(self.sonde, "record", "-F", "200", "--call-graph=fp"),
                (self.sonde, "record", "-F", "200", "--call-graph=auto"),
                (self.sonde, "record", "-F", "100", "--call-graph=dwarf,256", "-e", "cpu-clock:u"),
                (self.sonde, "record", "-F", "100", "--off-cpu"),
                (self.sonde, "record", "-F", "100", "--wall"),
                (self.sonde, "record", "-F", "100", "--heap"),
                (support.perf_in(self.directory), "record", "-F", "200", "-g", "--namespaces", "--all-cgroups", "-k1")]
        for tool, *words in runs:
            if tool(*words, "-N", "--", busy, "30", "child", status=None).returncode == 0:
                for command in {"--wall": WALL_COMMANDS, "--heap": HEAP_COMMANDS}.get(words[-1], (0, 1, 3, 7, 13)):
                    yield (self.directory / "perf.data").read_bytes() + bytes([command])

    def runtime(self, every_version=False):
        """An input is an image's number, and edits of 13 bytes each."""
        shutil.rmtree(self.directory / "images", ignore_errors=True)
        (self.directory / "images").mkdir()
        numbers, chance = itertools.count(), random.Random(1)
        for runtime in saved_images.readable_runtimes(self.directory):
            for command in saved_images.commands(self.directory, runtime, every_version):
                for path, number in zip(saved_images.save(self.directory, command, 3)[0], numbers):
                    path.rename(self.directory / "images" / str(number))
                    yield bytes([number])
                    yield from (bytes([number, 0]) + chance.randbytes(13 * count) for count in (1, 1, 2, 2, 4, 8))
                    yield from (bytes([number, 1]) + chance.randbytes(13 * count) for count in (1, 4))

    def jitdump(self):
        self.with_dump().write(self.directory / "perf.data")
        for dump in (self.dump(), self.dump(">"), self.dump(flags=1)):
            yield dump.data

    def perf_map(self):
        self.generated().write(self.directory / "perf.data")
        yield from (MAP, b"\xef\xbb\xbf" + MAP.upper().replace(b"\n", b"\r\n\r\n"),
                    MAP + MAP.replace(b" 40 ", b"\t0x80\t"), b"junk\n0x" + MAP.rstrip(), MAP.decode().encode("utf-16"))

    def source_map(self):
        plain = {"version": 3, "sources": ["../src/a.ts", None, "webpack:///./b%20c.ts"], "names": ["step"],
                 "mappings": "AAAA,SAASA,UACE;AEAA,C;;mBDEgB"}
        for members in {}, {"sourceRoot": "file:///src", "sourcesContent": ["x", None]}, {"sections": [{"map": plain}]}:
            text = json.dumps(plain | members).encode()
            yield from (text, b"data:application/json;base64," + base64.b64encode(text), b"data:," + text)

    def kallsyms(self):
        yield from (KALLSYMS, b"\xef\xbb\xbf" + KALLSYMS.replace(b"\n", b"\r\n"), KALLSYMS.replace(b"f81", b"f9a"),
                    KALLSYMS.decode().encode("utf-16"),
                    b"knock 16384 1 - Live 0xffffffffc0000000 (OE)\nring 4096 0 knock, Loading 0x0000000000000000\n")

    def archive(self):
        self._put("jit-7.dump", self.dump().data)
        for recording in (self.native(), self.with_dump(), specimens.rich()):
            recording.write(self.directory / "perf.data")
            self.sonde("archive", "--symfs", "root", "--kallsyms", "kallsyms", "-o", "packed")
            yield (self.directory / "packed").read_bytes()
            (self.directory / "packed").unlink()

    def event(self):
        pmus.pretend(pmus.PLAIN | pmus.HYBRID, self.directory, self.compile)
        yield from (text.encode() for text in [
            "cycles:ppu,instructions:kP", "r1a8:H", "L1-dcache-load-misses,dTLB-stores", "sched:sched_switch",
            "mem:0x601040/8:rw:u", "cpu/event=0x3c,umask=1,edge,period=9999,name='a b'/pp", "{cycles,branches}:SW",
            "cpu_core/mem-loads,ldlat=30/,cpu_atom/cycles/", "uncore_imc/reads/", "cpu/needy,umask=2/", "mem-loads",
            "cpu-clock/freq=99,call-graph=dwarf,stack-size=512,no-inherit,max-stack=3/", "duration_time,off-cpu",
            "software/config=0,config1=1,config2=2,time=0/Ie", "cpu/r1a8/D, {faults, cs}", "mem:4096/period=2/"])

    def expression(self):
        programs = ["91e0", "55", "7708", "770880003f1a3b2a332422", "509304519304", "a301559f", "9e0401020304",
                    "7600062300", "3031322d2803001213", "9c", "a1009f", "3fa82a9f", "fa2a0000009f", "f2000000000000",
                    "0e0102030405060708359d0300", "770094041f1b", "a5112a", "a42a0401000000", "30e0", "2ffdff"]
        for program, (choices, base) in itertools.product(programs, [(7, "9c"), (0x3f, "7610")]):
            yield bytes([choices, len(base) // 2]) + bytes.fromhex(base + program)

    def unwind(self):
        for machine, compiler in enumerate(["gcc", AARCH64]):
            for form, flags in enumerate(["-O0", "", "-fno-asynchronous-unwind-tables -fno-unwind-tables", ""]):
                path = self._specimen(flags, compiler)
                start, code = self._section(path, ".text")
                address, frames = self._section(path, ".debug_frame" if form == 2 else ".eh_frame")
                header_address, header = self._section(path, ".eh_frame_hdr")
                registers = [STACK + 32] * 29 + [STACK + 16, APP + 24, STACK, APP + 8]
                if not machine:
                    registers[6:9] = STACK + 16, STACK, APP + 8
                stack = [word for n in range(1, 12) for word in (STACK + 16 * n + 16, APP + len(code) * n // 48 * 4)]
                parts = [struct.pack("<33Q", *registers), struct.pack("<22Q", *stack), code, header]
                head = (struct.pack("<B3Q", form | machine << 2 | 0x18, start, address, header_address) +
                        b"".join(struct.pack("<H", len(part)) + part for part in parts))
                yield head + frames + (header if form == 3 else b"")
                yield bytes([head[0] & ~0x08 | 0x20]) + head[1:]

    def elf(self):
        for flags, compiler in [("-g0", "gcc"), ("-g0 -s -fcf-protection", "gcc"), ("-g0 -m32", "gcc"),
                                ("-g0", AARCH64), ("-g0 -mbig-endian", AARCH64), ("-g0 -fuse-ld=lld", "clang"),
                                ("-g1 -gz -fno-asynchronous-unwind-tables", "gcc")]:
            yield self._specimen(flags, compiler).read_bytes()
        yield self.compile("values_classes.cpp", f"{SMALL} -g0", "g++").read_bytes()
        yield self._module("-g0")
        self._put("mini.xz", lzma.compress(self._copied("--strip-debug")))
        yield self._copied("--strip-all", f"--add-section=.gnu_debugdata={self.directory}/mini.xz",
                           f"--add-gnu-debuglink={self.app}")

    def _module(self, flags):
        return self.compile("fuzz_specimen.c", f"-O2 -r -nostdlib -Wl,--build-id {flags}").read_bytes()

    def dwarf(self):
        for flags, compiler in [("", "gcc"), ("-gdwarf-2", "gcc"), ("-gdwarf-4 -fdebug-types-section", "gcc"),
                                ("-gdwarf64 -ffunction-sections", "gcc"), ("-flto", "gcc"), ("-gsplit-dwarf", "gcc"),
                                ("-m32 -O0", "gcc"), ("-gdwarf-5 -ffunction-sections", "clang"),
                                ("-gdwarf-4", "clang"), ("-gz", "gcc")]:
            yield self._specimen(flags, compiler).read_bytes()
        yield self.compile("values_classes.cpp", SMALL, "g++").read_bytes()
        yield self._module("-g")
        shutil.copy(self.app, self.directory / "copy")
        images.run("dwz", self.directory / "copy")
        yield (self.directory / "copy").read_bytes()


def make(directory, target, compile, recorded=False):
    """Returns the paths of the inputs."""
    directory.mkdir(parents=True, exist_ok=True)
    seeds = Seeds(directory, compile)
    options = {"every_version": recorded} if target == "runtime" else {}
    inputs = [*getattr(seeds, target)(**options), *(seeds.recorded() if recorded and target == "recording" else [])]
    paths = [directory / "seeds" / str(number) for number in range(len(inputs))]
    for path, data in zip(paths, inputs):
        path.write_bytes(data)
    return paths


if __name__ == "__main__":
    base = Path(sys.argv[1]).resolve()
    for name in sys.argv[2:]:
        make(base / name, name, support.Compiler(base / "programs"), recorded=True)
