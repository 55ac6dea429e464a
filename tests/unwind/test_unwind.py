"""Programs without frame pointers get their exact, known stacks from --call-graph dwarf."""
import re
import shutil
import struct
from collections import Counter

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import images, known_stacks, support
from helpers.known_stacks import LIBC, MAIN, PHASES, WITHOUT_DWARF, assert_exact, assert_phase

OPTIMISED = "-O2 -g -fomit-frame-pointer -fno-builtin"
RECORD = ("record", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf", "-o", "perf.data", "--")
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


def record(sonde, *command, **options):
    """The stacks are those of the unwinder alone, without managed frames."""
    sonde(RECORD[0], "--jit=off", *RECORD[1:], *command, **options)
    return known_stacks.read(sonde)


@pytest.fixture(scope="module", params=["gcc-bfd-sonde", "clang-lld-perf"])
def every_phase(request, tmp_path_factory, compile):
    compiler, linker, recorder = request.param.split("-")
    directory = tmp_path_factory.mktemp("phases")
    sonde = support.sonde_in(directory)
    program = compile("stacks.c", f"{OPTIMISED} -fuse-ld={linker}", compiler)
    (sonde if recorder == "sonde" else support.perf_in(directory))(*RECORD, program, 120, *PHASES)
    return sonde, known_stacks.read(sonde)


@pytest.mark.parametrize("phase", PHASES)
def test_phase(every_phase, phase):
    assert_phase(every_phase[1], phase)


def test_samples_land_in_the_plt_and_the_vdso(every_phase):
    stacks = every_phase[1]
    assert any(stack.names.startswith("labs@plt run_plt main") for stack in stacks)
    assert any(stack.frames[0].get("dso") == "[vdso]" and " run_vdso main " in stack.names for stack in stacks)


def test_early_ends_are_counted_and_explained(every_phase):
    sonde, stacks = every_phase
    ends = Counter(stack.end for stack in stacks)
    warnings = sonde("report", "--stdio").stderr
    assert re.search(rf"\b{ends['copy-too-small']} stacks .* deeper than the copy.*dwarf,65528", warnings)
    assert re.search(rf"\b{ends['signal-stack']} stacks .* alternate signal stack", warnings)


@pytest.mark.threads
def test_stacks_do_not_depend_on_the_number_of_threads(every_phase):
    sonde, _ = every_phase
    assert known_stacks.read(sonde, "--jobs", "1") == known_stacks.read(sonde, "--jobs", "4")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-no-pie -gdwarf-4"),
    ("gcc", "-static"),
    ("gcc", "-static-pie"),
    ("gcc", "-fuse-ld=gold -gz=zlib"),
    ("gcc", "-fuse-ld=lld -no-pie -fcf-protection"),
    ("gcc", "-Wl,--compress-debug-sections=zstd,--no-eh-frame-hdr"),
    ("gcc", "-gsplit-dwarf"),
    ("gcc", f"{NO_TABLES} -gz=zlib"),
    ("gcc", "-O0"),
    ("clang", "-fuse-ld=bfd -gdwarf-4"),
    ("clang", "-fuse-ld=gold -no-pie"),
    ("clang", "-fuse-ld=lld -static"),
    ("clang", f"-fuse-ld=lld {NO_TABLES} -ffunction-sections -Wl,--gc-sections"),
])
@pytest.mark.many
def test_kind_of_binary(sonde, compile, compiler, flags):
    stacks = record(sonde, compile("stacks.c", f"{OPTIMISED} {flags}", compiler), 60, "plain", "signal")
    assert_phase(stacks, "plain")
    assert_phase(stacks, "signal")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_frame_pointers_serve_where_there_are_no_tables(sonde, compile, compiler):
    stacks = record(sonde, compile("stacks.c", f"-O2 -fno-omit-frame-pointer {NO_TABLES}", compiler), 100, "plain",
                    "edges")
    assert_phase(stacks, "plain", WITHOUT_DWARF)
    assert_phase(stacks, "edges")


def test_no_frame_is_invented_where_there_is_nothing_to_go_by(sonde, compile):
    stacks = record(sonde, compile("stacks.c", f"-O2 -fomit-frame-pointer {NO_TABLES}"), 60, "plain", "last")
    # The instructions that end a function prove where its return address is. One that never returns has none.
    assert_phase(stacks, "plain", WITHOUT_DWARF)
    assert_exact([stack for stack in stacks if stack.comm == "last"], "leaf", "leaf work never_returns",
                 "no-unwind-info")


def split(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    images.run("objcopy", "--only-keep-debug", program, debug_file)
    images.run("strip", program)


@pytest.mark.parametrize("tables", ["", NO_TABLES])
def test_debuglink(sonde, compile, tmp_path, tables):
    program = shutil.copy(compile("stacks.c", f"{OPTIMISED} {tables}"), tmp_path)
    split(program, tmp_path / "stacks.debug")
    images.run("objcopy", f"--add-gnu-debuglink={tmp_path}/stacks.debug", program)
    assert_phase(record(sonde, program, 60, "plain"), "plain")


def test_debug_file_by_build_id(sonde, compile, tmp_path):
    program = shutil.copy(compile("stacks.c", OPTIMISED), tmp_path)
    split(program, images.by_build_id(tmp_path / "root/usr/lib/debug", images.build_id(program), ".debug"))
    sonde(*RECORD, program, 60, "plain")
    assert_phase(known_stacks.read(sonde, "--symfs", tmp_path / "root"), "plain")


def test_dwz(sonde, compile, tmp_path):
    programs = [shutil.copy(compile("stacks.c", OPTIMISED), tmp_path / name) for name in ("stacks", "twin")]
    images.run("dwz", "-m", tmp_path / "common.debug", *programs)
    assert ".gnu_debugaltlink" in images.sections(programs[0])
    assert_phase(record(sonde, programs[0], 60, "plain"), "plain")


def test_minidebuginfo(sonde, compile, tmp_path):
    program = shutil.copy(compile("stacks.c", OPTIMISED), tmp_path)
    split(program, tmp_path / "mini")
    images.run("strip", "--strip-debug", tmp_path / "mini")
    images.run("xz", tmp_path / "mini")
    images.run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program)
    assert_phase(record(sonde, program, 60, "plain"), "plain", WITHOUT_DWARF)


def test_stripped(sonde, compile, tmp_path):
    whole = compile("stacks.c", f"{OPTIMISED} -no-pie")
    images.run("strip", "-o", tmp_path / "stripped", whole)
    symbols = [(int(start, 16), int(size, 16), name)
               for start, size, name in re.findall(r"(\w+) (\w+) [tT] (\w+)", images.run("nm", "-S", whole))]

    def name(frame):
        return next((name for start, size, name in symbols if 0 <= int(frame["ip"], 16) - start < size), "libc")

    stacks = record(sonde, tmp_path / "stripped", 60, "plain")
    assert_phase([stack._replace(names=" ".join(name(frame) for frame in stack.frames if not frame.get("inlined")))
                  for stack in stacks], "plain", WITHOUT_DWARF)


def test_rustc(sonde, tmp_path):
    images.run(shutil.which("rustc"), "-O", "-g", "-o", tmp_path / "rust", support.PROGRAMS / "stacks_rust.rs")
    stacks = [stack._replace(names=re.sub(r"^(\S+\* )+", "", stack.names).replace("stacks_rust::", "own::"))
              for stack in record(sonde, tmp_path / "rust")]
    assert_exact(stacks, "own::leaf", rf"own::leaf own::inlined\* own::outer own::main (\S+ )+{MAIN}")


def test_another_library_at_the_same_address(sonde, compile):
    libraries = [compile("stacks_plugin.c", f"{OPTIMISED} -shared -fPIC -DNAME={name} -DFRAME_SIZE={size}")
                 for name, size in (("first", 200), ("other", 600))]
    addresses = sonde(*RECORD, compile("stacks_loader.c", OPTIMISED), *libraries).stdout.split()
    assert addresses[0] == addresses[1]
    stacks = known_stacks.read(sonde)
    for name, library in zip(("first", "other"), libraries):
        assert_exact([stack for stack in stacks if stack.frames and stack.frames[0].get("dso") == str(library)],
                     r"leaf\S*", rf"leaf\S* {name} enter {MAIN}")


def test_a_constructor_is_rooted_in_the_dynamic_linker(sonde, compile):
    library = compile("stacks_plugin.c", f"{OPTIMISED} -shared -fPIC -DEARLY")
    stacks = record(sonde, "env", f"LD_PRELOAD={library}", "true")
    assert_exact(stacks, r"leaf\S*", rf"leaf\S* first enter( {LIBC}){{2,3}}")


def test_a_changed_binary_is_not_used(sonde, compile, tmp_path):
    program = shutil.copy(compile("stacks.c", OPTIMISED), tmp_path)
    sonde(*RECORD, program, 60, "plain")
    shutil.copy(compile("stacks.c", f"{OPTIMISED} -O0"), program)
    shutil.rmtree(sonde.home / ".debug", ignore_errors=True)
    stacks = [stack for stack in known_stacks.read(sonde) if stack.comm == "plain"]
    assert_exact(stacks, r"\[unknown\]", r"\[unknown\]", "missing-binary")


def test_python_reaches_start_within_the_default_copy(sonde):
    stacks = [stack for stack in record(sonde, "/usr/bin/python3", support.PROGRAMS / "stacks_script.py")
              if stack.frames and "ld-linux" not in stack.frames[-1].get("dso", "")]
    fitting = [stack for stack in stacks if stack.end != "copy-too-small"]
    whole = [stack for stack in fitting if stack.end == "complete" and stack.names.endswith(" _start")]
    assert len(fitting) >= 0.95 * len(stacks) >= 200
    assert len(whole) >= 0.99 * len(fitting), Counter((stack.end, stack.names[-80:]) for stack in fitting)


@pytest.mark.parametrize("flags", [[], ["--perf-prof-unwinding-info"]])
def test_node(sonde, flags):
    """For short calls V8 would run a copy of its builtins. The dump has none, and Debian's Node has no symbols."""
    stacks = record(sonde, "node", "--perf-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining", *flags,
                    "--no-short-builtin-calls", support.PROGRAMS / "stacks_script.js")
    leaf, compare, middle, outer = (rf"\S*[:~^*]{name}_\S+" for name in ("leaf", "compare", "middle", "outer"))
    assert_exact(stacks, leaf, rf"{leaf} {compare} (Builtin\S+ )+{middle} {outer} (\S+ )+node::Start\S* .*_start")


def test_prologues_and_epilogues_in_node(sonde):
    stacks = record(sonde, "node", "--perf-prof", "--no-turbo-inlining", support.PROGRAMS / "stacks_calls.js")
    third, second, first = (rf"\S*\*{name}_\S+" for name in ("third", "second", "first"))
    optimised = [stack for stack in stacks if re.search(f" {first} ", stack.names)]
    assert_exact(optimised, f"{third}|{second}", rf"({third} )?{second} {first} .*_start")


def jit_frames(program):
    """.eh_frame for a function of 16 bytes that lies just before it, and then a header, as V8 and CPython write."""
    common = struct.pack("<II", 20, 0) + bytes([1, *b"zR\0", 1, 0x78, 16, 1, 0x1B, 0x0C, 7, 8, 0x90, 1, 0, 0])
    entry = struct.pack("<IIiIB", 13 + len(program), 28, -48, 16, 0) + bytes(program)
    return common + entry + bytes([1, 0x1B, 0x03, 0x3B]) + bytes(16)


@pytest.fixture
def made_up(sonde, tmp_path):
    """Unwinds one x86-64 sample at 0x1008, among JIT functions of which `frameless` has an unwind record."""
    def unwind(frame_pointer, words, callchain=()):
        recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN | Sample.REGS_USER | Sample.STACK_USER,
                                     regs_user=0b111000000, stack_user=8 * len(words))])
        dump = Jitdump(pid=7)
        dump.load("leaf", 0x1000, bytes(16), time=3)
        dump.unwinding_info(jit_frames([0x44, 0x0E, 24]), 20, time=3)
        for address, name in ((0x1010, "frameless"), (0x1020, "caller"), (0x1030, "beyond")):
            dump.load(name, address, bytes(16), time=3)
        recording.comm(7, "app", time=1, exec=True)
        recording.mmap2(7, 0x1000, 0x1000, "//anon", time=2)
        dump.announce(recording, dump.write(tmp_path), time=2)
        recording.sample(pid=7, time=9, ip=0x1008, regs_user=[frame_pointer, 0x9000, 0x1008], callchain=callchain,
                         stack=struct.pack(f"<{len(words)}Q", *words))
        recording.write(tmp_path / "perf.data")
        [stack] = known_stacks.read(sonde)
        return stack.names, stack.end
    return unwind


def test_a_jit_function_is_left_by_its_unwind_record(made_up):
    assert made_up(0x9000, [0, 0x1018, 0x1038, 0x1038, 0x1028]) == ("leaf frameless caller", "no-unwind-info")


def test_the_kernels_chain_goes_on_beyond_the_copy(made_up):
    assert made_up(0x9000, [0x9100, 0x1028], [CONTEXT_USER, 0x1008, 0x1028, 0x1038]) == (
        "leaf caller beyond", "copy-too-small")
