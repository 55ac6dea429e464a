"""Hints name the real cause, and a step that works: most tests read the step out of the hint, and take it."""
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers import drawn_threads, images, jit_chunks, support

SOURCES = support.PROGRAMS / "hints"
ROUNDS = 200_000_000
BASE = 0x400000
C_ONLY = re.compile(r"alignas|aligned_alloc|-fno-|-fasync| -g\b")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can lack root's capabilities")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """`build("rs", "-g", ALIGN="...")` compiles counters.rs with text in place of its marks."""
    directory = tmp_path_factory.mktemp("hints")
    made = {}

    def compile_once(ending, *flags, **marks):
        key = repr((ending, flags, marks))
        if key not in made:
            place = directory / str(len(made))
            place.mkdir()
            text = (SOURCES / f"counters.{'c' if ending == 'cpp' else ending}").read_text()
            source = place / f"counters.{ending}"
            source.write_text(re.sub(r"/\*([A-Z]+)\*/", lambda mark: marks.get(mark[1], ""), text))
            compiler = {"c": ["gcc", "-std=c11", "-O2"], "cpp": ["g++", "-O2"], "rs": ["rustc", "-O"],
                        "go": ["go", "build"]}[ending]
            subprocess.run([*compiler, *flags, "-o", place / "counters", source], check=True, cwd=place,
                           env=os.environ | {"GOCACHE": str(directory / "go"), "CGO_ENABLED": "0"})
            made[key] = place / "counters"
        return made[key]
    return compile_once


def warning(result, *words):
    [line] = [line for line in result.stderr.splitlines() if all(word in line for word in words)]
    return line


def work_offset(program):
    address = next(address for address, _, name in images.functions(program)
                   if re.fullmatch(r"work|main\.work|_Z4workl|_(ZN|R).*8counters4work.*", name))
    return images.offsets_of(program, [address])[0]


def sampled_in(sonde, program, offset):
    made = Recording()
    made.comm(7, "app", exec=True)
    made.mmap2(7, BASE, 1 << 24, program, time=1)
    for time in range(10, 20):
        made.sample(7, BASE + offset, time=time)
    made.write(sonde.directory / "perf.data")


def advice_for(sonde, program):
    """For two threads that write side by side from the program's `work`."""
    made = Recording([Event("cpu/mem-stores/P", 4, 0x82d0, sample_type=BASIC | Sample.ADDR | Sample.DATA_SRC,
                            flags=Event.flags | Flag.MMAP_DATA | Flag.PRECISE_SECOND)])
    made.comm(7, "app", exec=True)
    made.mmap2(7, BASE, 1 << 24, program, time=1)
    made.mmap2(7, 1 << 40, 4096, "//anon", prot="rw-", time=1)
    ip = BASE + work_offset(program)
    for number in range(40):
        made.sample(7, ip, tid=7 + number % 2, cpu=number % 2, time=1000 + 100_000 * number,
                    addr=(1 << 40) + 8 * (number % 2), data_src=4 | (0x02 | 0x08) << 5)
    made.write(sonde.directory / "perf.data")
    [line] = json.loads(sonde("sharing", "--format", "json").stdout)["lines"]
    return line["advice"]


def share_a_line(program):
    printed = subprocess.run([program], check=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    first, second = (int(word, 16) for word in printed.stdout.split())
    return abs(first - second) < 64


@pytest.mark.parametrize("ending, flags, steps", [
    ("c", ["-g"], {"ALIGN": r"alignas\(\d+\)", "INCLUDE": r"<\w+\.h>"}),
    ("cpp", [], {"ALIGN": r"alignas\(\d+\)"}),
    ("rs", [], {"ALIGN": r"#\[.*\]"}),
    ("go", [], {"PAD": r"(?<=`).*(?=`)"})])
def test_the_advice_on_false_sharing_compiles_and_separates(sonde, build, ending, flags, steps):
    program = build(ending, *flags)
    advice = advice_for(sonde, program)
    marks = {mark: re.search(pattern, advice)[0] for mark, pattern in steps.items()}
    if "INCLUDE" in marks:
        marks["INCLUDE"] = "#include " + marks["INCLUDE"]
    assert ending.startswith("c") or not C_ONLY.search(advice)
    assert ("aligned_alloc" in advice) == (ending == "c")
    assert share_a_line(program) and not share_a_line(build(ending, *flags, **marks))


def test_the_advice_for_an_unknown_language_suits_any(sonde, build):
    assert advice_for(sonde, build("c")).endswith("on separate cache lines: leave 64 unused bytes between them.")


@pytest.mark.parametrize("ending, step", [("c", r"with (-g) and"), ("rs", r"with (-C \S+)")])
def test_the_hint_on_source_lines_brings_them(sonde, build, ending, step):
    sampled_in(sonde, build(ending), work_offset(build(ending)))
    flags = re.search(step, warning(sonde("annotate"), "no source lines"))[1].split()
    sampled_in(sonde, build(ending, *flags), work_offset(build(ending, *flags)))
    result = sonde("annotate")
    assert f"counters.{ending}:" in result.stdout and "no source lines" not in result.stderr


def test_a_stripped_rust_program_gets_rust_s_step(sonde, build):
    program = build("rs", "-Cstrip=symbols")
    sampled_in(sonde, program, images.sections(program)[".text"].offset + 0x100)
    assert "without -C strip (in Cargo's profile: strip = false)" in warning(sonde("report"), "is stripped")


def test_discarded_local_symbols_are_named_as_a_cause(sonde, compile):
    program = compile(SOURCES / "deep.c", "-O2 -Wl,-x")
    assert "strip -x" in warning(sonde("report", "--", program), "have no name")


@pytest.mark.parametrize("ending, step", [("go", "go build"), ("rs", "-C debuginfo=2")])
def test_the_page_s_values_ask_for_debug_information_in_the_language(sonde, build, ending, step):
    program = build(ending, *{"go": ["-ldflags=-w"], "rs": ["-Cstrip=debuginfo"]}[ending])
    registers_at(sonde, program, work_offset(program))
    message = sonde("export", "--values", status=1).stderr
    assert step in message and not C_ONLY.search(message)


def registers_at(sonde, program, offset):
    made = Recording([Event(sample_type=BASIC | Sample.REGS_USER, regs_user=1 << 8)])
    made.mmap2(7, BASE, 1 << 24, program, time=1)
    made.sample(7, BASE + offset, time=2, regs_user=[BASE + offset])
    made.write(sonde.directory / "perf.data")


def test_a_missing_binary_is_not_blamed_on_its_flags(sonde):
    registers_at(sonde, "/opt/gone/app", 0x1000)
    message = sonde("export", "--values", status=1).stderr
    assert "/opt/gone/app does not exist" in message and not C_ONLY.search(message)


def share_under_main(result):
    [event] = json.loads(result.stdout)["events"]
    return sum(row["total_samples"] for row in event["rows"] if row["symbol"] == "main") / event["samples"]


@pytest.mark.parametrize("ending, bare, step", [
    ("c", ["-fno-asynchronous-unwind-tables"], r"-fasync[\w-]+"),
    ("rs", ["-Cpanic=abort", "-Cforce-unwind-tables=no"], r"-C \S+")])
def test_the_hint_on_unwind_tables_completes_stacks(sonde, build, compile, ending, bare, step):
    def report(*flags):
        # A function that returns would show the way to its caller by its instructions.
        program = (compile(SOURCES / "deep.c", ["-O2", "-DDEPTH=3", "-DEXIT", *flags]) if ending == "c"
                   else build(ending, *flags, EXIT='println!("{:p}", &COUNTERS); std::process::exit(0);'))
        return sonde("report", "--format", "json", "--", program, ROUNDS)
    before = report(*bare)
    flags = re.search(step, warning(before, "neither unwind tables", "mostly in"))[0].split()
    after = report(*bare, *flags)
    assert share_under_main(before) < 0.1 and share_under_main(after) > 0.8 and "unwind tables" not in after.stderr


def test_each_hint_on_a_deep_stack_leads_further(sonde, compile):
    def report(flags, *options):
        return sonde("report", "--format", "json", *options, "--", compile(SOURCES / "deep.c", flags))
    options = shlex.split(warning(report("-O2"), "deeper than the copy").split("up to ")[1])
    hint = warning(report("-O2", *options), "deeper than the copy")
    assert options[0] == "--record" and "larger copy" not in hint
    after = report(["-O2", re.search(r"-fno[\w-]+", hint)[0]], *options)
    assert share_under_main(after) > 0.8 and "deeper than the copy" not in after.stderr


def test_after_sonde_recorded_node_the_hint_is_node_s_flags(sonde):
    def report(*flags):
        return sonde("report", "--jit=off", "--no-children", "-g", "none", "--", "node", *flags, "-e",
                     "function spin() { let x = 0; for (let i = 0; i < 3e8; i++) x ^= i; return x } spin()")
    hint = warning(report(), "Node.js left no jitdump")
    assert "sonde record" not in hint
    flags = hint.split("start it with ")[1].split()
    result = report(*(flag for flag in flags if flag != "--perf-basic-prof"))  # which would leave a map in /tmp
    assert "spin" in result.stdout and "left no jitdump" not in result.stderr


@pytest.mark.parametrize("binary, step", [
    ("/usr/lib/jvm/lib/server/libjvm.so", "`sonde record`, which reads its frames"),
    ("/usr/share/dotnet/libcoreclr.so", "DOTNET_PerfMapEnabled=1"),
    ("/usr/lib/php/opcache.so", "-d opcache.jit_debug=0x10"),
    ("/usr/bin/mono-sgen", "--jitmap"),
    ("/usr/bin/grep", "sonde knows no switch")])
def test_generated_code_gets_the_step_of_its_own_process(sonde, binary, step):
    made = Recording()
    made.mmap2(6, BASE, 4096, "/usr/bin/node", time=1)
    made.mmap2(4_000_007, BASE, 4096, binary, time=1)
    made.mmap2(4_000_007, 1 << 40, 4096, "//anon", prot="rwx", time=1)
    made.sample(4_000_007, 1 << 40, time=2)
    made.write(sonde.directory / "perf.data")
    hint = warning(sonde("report"), "generated code")
    assert step in hint and "--perf-prof" not in hint


@pytest.mark.parametrize("binary, copies_stacks, warns", [
    ("mono-sgen", True, True), ("mono-sgen", False, False), ("node", True, False)])
def test_unwinding_through_unseen_code_that_keeps_no_frame_pointers(sonde, binary, copies_stacks, warns):
    made = Recording([Event(sample_type=BASIC | (Sample.REGS_USER | Sample.STACK_USER) * copies_stacks)])
    made.mmap2(4_000_007, BASE, 4096, f"/usr/bin/{binary}", time=1)
    made.mmap2(4_000_007, 1 << 40, 4096, "//anon", prot="rwx", time=1)
    made.sample(4_000_007, 1 << 40, time=2)
    made.write(sonde.directory / "perf.data")
    assert ("unless Mono ran with MONO_DEBUG=disable_omit_fp" in sonde("report").stderr) == warns


@pytest.mark.parametrize("flags, step", [(Flag.FREQ, "a lower -F"), (0, "a larger -c")])
def test_the_hint_on_loss_names_the_rate_s_own_flag(sonde, flags, step):
    made = Recording([Event(flags=Event.flags | flags)])
    made.sample(7, BASE, time=1)
    made.lost(5, time=2)
    made.write(sonde.directory / "perf.data")
    assert warning(sonde("report"), "lost while recording").endswith(f"a larger -m or {step}")


@pytest.mark.parametrize("flag", ["--critical-path", "--latency"])
@pytest.mark.parametrize("limit, step", [(0, "a larger -m"), (2, "(`ulimit -l`)")])
def test_a_gap_in_the_threads_states_asks_for_what_limited_the_rings(sonde, flag, limit, step):
    made = drawn_threads.wall(main="##???##")
    jit_chunks.add_chunk(made, jit_chunks.COPY_LIMIT, made.pack("3I", limit, 64, 0))
    made.write(sonde.directory / "perf.data")
    assert warning(sonde("report", flag), "; record with ").endswith(step)


def test_an_analysis_command_names_its_own_flag_for_the_rate(sonde):
    assert "a higher --freq" in warning(sonde("report", "--freq", 1, "--", "true"), "nothing was sampled")
    assert "did not occur" in warning(sonde("report", "--event", "mem:0x1000/8:w", "--", "true"), "has no samples")


def test_an_analysis_command_names_its_own_flag_for_the_recording(unprivileged):
    closed = unprivileged.directory / "closed"
    closed.mkdir(mode=0o555)
    message = unprivileged.sonde("report", "--", "true", cwd=closed, status=1).stderr
    flags = shlex.split(message.split(" with ")[-1].replace("FILE", "../elsewhere.data"))
    unprivileged.sonde("report", *flags, "--", "true", cwd=closed)
    assert (unprivileged.directory / "elsewhere.data").exists()


def test_32_bit_code_is_not_blamed_on_a_missing_binary(sonde, compile):
    program = compile(SOURCES / "deep.c", "-O2 -m32")
    words = re.search(r"32-bit code.*`sonde (.*) COMMAND`", sonde("mem", "--", program, status=1).stderr)[1].split()
    assert "descend" in sonde(*words, program).stdout


def test_without_stacks_no_report_of_callees_is_promised(sonde, build):
    sampled_in(sonde, build("c"), work_offset(build("c")))
    assert "on a recording made with -g, `sonde report -S 'main'`" in sonde("annotate", "main", status=1).stderr


@needs_root
def test_root_is_told_the_capability_that_it_lacks(sonde):
    def stat(dropped):
        return sonde.under("setpriv", f"--bounding-set={dropped}")("stat", "-e", "context-switches", "true").stderr
    if "user space only" not in (message := stat("-perfmon,-sys_admin")):
        pytest.skip("this kernel lets anyone count in the kernel")
    assert "CAP_PERFMON" in message and "as root" not in message
    assert "user space only" not in stat("-sys_admin")


def test_the_hint_on_a_packed_recording_reads_it(sonde, build):
    sampled_in(sonde, build("c"), work_offset(build("c")))
    (sonde.directory / "FILE").write_bytes(gzip.compress((sonde.directory / "perf.data").read_bytes()))
    unpack, flags = re.search(r"pipe `(.*)` into `(.*)`", sonde("report", "-i", "FILE", status=1).stderr).groups()
    assert "work" in sonde.under("sh", "-c", f'{unpack} | "$0" "$@"')("report", *flags.split()).stdout


def test_chmod_is_advised_only_where_it_helps(sonde):
    assert "not a regular file" in sonde("record", "./home", status=1).stderr
    shutil.copyfile("/bin/true", sonde.directory / "app")
    assert "chmod +x" in sonde("record", "./app", status=1).stderr
    (sonde.directory / "app").chmod(0o755)
    sonde("record", "./app")
