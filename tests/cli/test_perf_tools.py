"""Tools that run perf or read its files get from sonde what they get from perf.

perf2bolt and create_gcov are the real ones. Debian has neither FlameGraph nor cargo-flamegraph, so their command lines
run without them, and `folded` reads the text by the rules that both have.
"""
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from devkit.perfdata import BASIC, Event, Recording, Sample
from helpers import images, runtimes, support

TOOLS = ("perf", "sonde")
DEBIANS_BOLT = 16 if os.path.exists("/usr/lib/llvm-16/bin/perf2bolt") else 19
BOLTS = [DEBIANS_BOLT, pytest.param(22, marks=pytest.mark.long)]
CARGO_RECORD = "record -F 997 --call-graph dwarf,64000 -g"
FLAMEGRAPH_FIELDS = "-F comm,pid,tid,cpu,time,event,ip,sym,dso,trace"


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.fixture
def shells(tmp_path):
    """For each tool, a shell in which `perf` is that tool. `perf record` would take its piped stdout for the output."""
    found = {}
    for tool, program in zip(TOOLS, (shutil.which("perf"), support.SONDE)):
        (tmp_path / tool).mkdir()
        (tmp_path / tool / "perf").symlink_to(program)
        found[tool] = support.Runner(["env", f"PATH={tmp_path / tool}:{os.environ['PATH']}", "sh", "-ec"], tmp_path,
                                     tmp_path / tool)
    return found


@pytest.fixture
def app(compile, tmp_path):
    def build(source="everyday.c", flags=""):
        return Path(shutil.copy(compile(source, f"-O2 -g -fno-omit-frame-pointer -Wl,--emit-relocs {flags}"),
                                tmp_path / "app"))

    return build


def own_samples(shells):
    """(function, offset in it) of each sample in the program's own code, as perf reads them."""
    lines = shells["perf"]("perf script -G -F ip,sym,symoff,dso").stdout
    return [(name, int(offset, 16)) for name, offset in re.findall(r"(\w+)\+0x(\w+) \(.*/app\)$", lines, re.M)]


def bolt_profile(shells, version, flags):
    """The lines that perf2bolt writes, which must be the same with either tool."""
    # Under Debian's name with the version, it acts as llvm-bolt.
    path = f"usr/lib/llvm-{version}/bin/perf2bolt"
    program = f"/{path}" if version == DEBIANS_BOLT else runtimes.find(f"bolt{version}", path)
    profiles = []
    for tool in TOOLS:
        said = shells[tool](f"{program} {flags} -p perf.data -o {tool}.fdata app")
        profiles.append((sorted((shells[tool].directory / f"{tool}.fdata").read_text().splitlines()),
                         re.findall(r"PERF2BOLT(?:-WARNING.*|: matched.*|: input.*)", said.stdout + said.stderr)))
    assert profiles[1] == profiles[0]
    return profiles[0][0]


@pytest.mark.parametrize("version", BOLTS)
@pytest.mark.parametrize("recorder, flags, link, how", [
    ("sonde", "--all-user", "", "child"), long("sonde", "", "-no-pie", "thread"), long("sonde", "-d", "", ""),
    long("sonde", "-z", "", ""), long("sonde", "--buildid-mmap", "", ""), long("perf", "", "", "child")])
def test_perf2bolt_without_branches(shells, app, version, recorder, flags, link, how):
    app("busy.c", link)
    shells[recorder](f"perf record --no-bpf-event {flags} -- sh -c './app 50 {how}; ./app 50' >log")
    rows = [line.split() for line in bolt_profile(shells, version, "-nl")]
    in_burn = {int(row[2], 16): int(row[3]) for row in rows if len(row) == 4 and row[1] == "burn"}
    assert in_burn and in_burn == Counter(offset for name, offset in own_samples(shells) if name == "burn")


@pytest.mark.long
@pytest.mark.parametrize("version", BOLTS)
def test_perf2bolt_with_branches(shells, app, version):
    program = app("busy.c", "-no-pie")
    start = images.address_of(program, "burn")
    code = images.run("objdump", "--disassemble=burn", "--no-show-raw-insn", program)
    jumps = [(int(source, 16), int(target, 16)) for source, target in re.findall(r"(\w+):\tjne +(\w+)", code)]
    source, target = next(jump for jump in jumps if jump[1] < jump[0])
    recording = Recording([Event("cycles", type=0, sample_type=BASIC | Sample.BRANCH_STACK, branch_sample_type=8)])
    recording.comm(7, "app", exec=True, time=1)
    recording.mmap2(7, 0x401000, 0x1000, str(program), offset=0x1000, time=2)
    recording.build_id(str(program), bytes.fromhex(images.build_id(program)))
    for number in range(100):
        recording.sample(7, target, time=10 + number, branches=[(source, target, turn == 3, 5) for turn in range(8)])
    recording.write(program.with_name("perf.data"))
    assert f"1 burn {source - start:x} 1 burn {target - start:x} 100 800" in bolt_profile(shells, version, "")


@pytest.mark.long
@pytest.mark.parametrize("recorder, flags, link", [
    ("sonde", "", ""), ("sonde", "-g", ""), ("sonde", "--all-user -c 200000", "-no-pie"), ("perf", "", "")])
def test_create_gcov(shells, app, recorder, flags, link):
    """It reads the file itself. The judge is what it makes of the addresses that perf finds there, given as text."""
    def profile(source):
        return shells["perf"](f"{create_gcov} --binary=app {source} --gcov=app.afdo -gcov_version=1 -use_lbr=false; "
                              "dump_gcov -gcov_version=1 app.afdo").stdout

    create_gcov = runtimes.find("autofdo", "create_gcov")
    program = app(flags=f"-gdwarf-4 {link}")  # Debian 12's finds no function in DWARF 5
    shells[recorder](f"perf record --no-bpf-event {flags} ./app >log")
    starts = {name: address for address, _, name in images.functions(program)}
    counts = Counter(images.offsets_of(program, [starts[name] + offset for name, offset in own_samples(shells)]))
    # No ranges, the addresses, and no branches.
    program.with_name("text").write_text("\n".join(
        ["0", str(len(counts)), *(f"{offset:x}:{count}" for offset, count in counts.items()), "0\n"]))
    made = profile("--profile=perf.data")
    assert made == profile("--profile=text --profiler=text")
    assert re.search(r"^heavy total:[1-9]", made, re.M)


def folded(text):
    """Counts by (command, task ids, event, functions from the outermost). Every line must be one that they know."""
    stacks = Counter()
    for sample in filter(None, re.sub(r"(?m)^#.*\n", "", text).split("\n\n")):
        heading, *lines = sample.split("\n")
        task = re.fullmatch(r"(\S.*?) +([\d/]+) +(?:\[\d+\] +)?[\d.]+: +(\d+ +)?(\S+): *", heading)
        frames = [re.fullmatch(r"\s+[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \(\S+\)", line) for line in lines]
        assert task and all(frames), sample
        stacks[task[1], task[2], task[4], tuple(frame[1] for frame in reversed(frames))] += int(task[3] or 1)
    return stacks


def assert_same_flames(shells, line, outermost, innermost):
    """Compares the stacks between two functions. perf loses the callers of frameless code, which is left out."""
    results = []
    for tool in TOOLS:
        stacks, own = folded(shells[tool](line).stdout), Counter()
        for (*task, names), weight in stacks.items():
            if innermost in names and outermost in names and not re.search("clock|m(un)?map", " ".join(names)):
                own[(*task, names[names.index(outermost):names.index(innermost) + 1])] += weight
        results.append((stacks.total(), own))
    assert results[1] == results[0]
    assert results[0][1]
    return {names for *_, names in results[0][1]}


@pytest.mark.long
@pytest.mark.parametrize("recorder", TOOLS)
def test_lines_of_flamegraph(shells, app, recorder):
    """Those for one process. test_perf_lines.py has `record -a -g` in a guest."""
    with subprocess.Popen([app(flags="-O1"), "spin"]) as target:
        try:
            shells[recorder](f"perf record -F 99 -p {target.pid} -g -- sleep 2 >log")
        finally:
            target.kill()
    lines = ["perf script", "perf script --header"] + [f"perf script {FLAMEGRAPH_FIELDS}"] * (recorder == "sonde")
    for line in lines:
        assert assert_same_flames(shells, line, "main", "heavy") == {("main", "heavy")}


@pytest.mark.long
@pytest.mark.parametrize("recorder, more", [("sonde", ""), ("sonde", "-z=3"), ("perf", "")])
def test_lines_of_cargo_flamegraph(shells, tmp_path, recorder, more):
    images.run(shutil.which("rustc"), "-O", "-g", "-o", tmp_path / "app", support.PROGRAMS / "stacks_rust.rs")
    shells[recorder](f"perf {CARGO_RECORD} {more} -o perf.data ./app")
    main, outer, inlined, leaf = (f"stacks_rust::{name}" for name in ("main", "outer", "inlined", "leaf"))
    assert assert_same_flames(shells, "perf script --force --no-inline -i perf.data", main, leaf) == {
        (main, outer, leaf)}
    assert assert_same_flames(shells, "perf script --force -i perf.data", main, leaf) == {(main, outer, inlined, leaf)}


@pytest.mark.parametrize("attached", [False, long(True)])
def test_cargo_flamegraph_goes_on_after_ctrl_c(shells, app, tmp_path, attached):
    """It gives up unless perf succeeds or dies of the signal."""
    program, perf = app(), support.Runner([tmp_path / "sonde/perf"], tmp_path, tmp_path / "sonde")
    with support.Runner([program], tmp_path, tmp_path).start("idle") as first, \
            support.Runner([program], tmp_path, tmp_path).start("idle") as second:
        target = ("-p", f"{first.pid},{second.pid}") if attached else (program, "spin")
        with perf.start(*CARGO_RECORD.split(), "-z=1", "-o", "perf.data", *target) as recorder:
            support.wait_until(lambda: "PERF_RECORD_COMM" in perf("script", "--show-task-events", status=None).stdout)
            os.killpg(recorder.pid, signal.SIGINT)
            assert perf.finish(recorder, status=None).returncode in (0, -signal.SIGINT)
    perf("script", "--force", "-i", "perf.data")
