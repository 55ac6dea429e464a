"""The fields that `mem` names, against where generated programs say that their members are."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import stepped_accesses, support
from helpers.typed_programs import Truth, Writer

MAX_WRONG = 0.01
GO = "go build -o PROGRAM"
QUICK = [("c", "gcc -O2", 0.85)]
THOROUGH = [
    *(("c", f"{compiler} {flags}", 0.8) for compiler in ("gcc", "clang")
      for flags in ("-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -gdwarf-4 -fno-pie -no-pie", "-O2 -gsplit-dwarf -fPIC",
                    "-O3 -mavx2 -funroll-loops -fno-omit-frame-pointer")),
    ("c", "gcc -O2 -flto", 0.8),
    *(("cc", f"{compiler} {flags}", 0.8) for compiler in ("g++", "clang++") for flags in ("-O0", "-O2", "-O3")),
    ("rs", "rustc -Copt-level=0", 0.7), ("rs", "rustc -Copt-level=3", 0.7),
    ("go", GO, 0.7), ("go", f"{GO} -gcflags=-N", 0.5),
]
FOR_AARCH64 = [
    *(("c", f"{compiler} -static {flags}", 0.75) for flags in ("-O0", "-O2", "-O3")
      for compiler in ("aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu -fuse-ld=lld")),
    ("go", f"env GOARCH=arm64 {GO}", 0.6),
]


def build(directory, language, command, seed):
    writer = Writer(seed)
    source, program = directory / f"typed{seed}.{language}", directory / f"typed{seed}"
    source.write_text(getattr(writer, language)())
    words = command.replace("PROGRAM", str(program)).split() + ([] if language == "go" else ["-g", "-o", program])
    result = subprocess.run([*words, source], cwd=directory, capture_output=True, text=True, timeout=support.TIMEOUT)
    assert result.returncode == 0, result.stderr
    return program, writer.structs


def judge(sonde, recording, truth):
    """The accesses to the structs' members: their number, how many have a field, and the rows with a wrong one."""
    recording.write(sonde.directory / "perf.data")
    answer = json.loads(sonde("mem", "-s", "address,symbol,symoff,field", "--format", "json").stdout)
    rows = [(row, names) for row in answer["rows"] if (names := truth.names_at(int(row["addr"], 16)))
            and row["symbol"] != "runtime.duffcopy"]  # assembly, which no DWARF describes
    return (sum(row["samples"] for row, _ in rows), sum(row["samples"] for row, _ in rows if "field" in row),
            [(row["samples"], row["symbol"], row["symbol_offset"], row["field"], names[0])
             for row, names in rows if row.get("field", names[0]) not in names])


def assert_right(verdicts, min_named):
    accesses, named = sum(verdict[0] for verdict in verdicts), sum(verdict[1] for verdict in verdicts)
    wrong = [row for verdict in verdicts for row in verdict[2]]
    print(f"{accesses} accesses, {named} named, {sum(row[0] for row in wrong)} wrong")
    assert accesses >= 50 * len(verdicts) and named >= min_named * accesses
    assert sum(row[0] for row in wrong) < MAX_WRONG * named, wrong


@pytest.mark.parametrize("language, command, min_named, seeds", [
    *((*case, [0]) for case in QUICK), *(pytest.param(*case, [1, 2, 3], marks=pytest.mark.long) for case in THOROUGH)])
def test_fields_from_timer_and_hardware_samples(sonde, compile, language, command, min_named, seeds):
    if "avx2" in command and " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("needs AVX2")
    by_timer, by_hardware = [], []
    for seed in seeds:
        program, structs = build(sonde.directory, language, command, seed)
        trace = stepped_accesses.trace_natively(compile("types/stepper.c"), program)
        truth = Truth(structs, trace.output)
        by_timer.append(judge(sonde, stepped_accesses.timer_recording(trace), truth))
        by_hardware.append(judge(sonde, stepped_accesses.hardware_recording(trace), truth))
    assert_right(by_timer, min_named)
    assert_right(by_hardware, min_named)


@pytest.mark.long
@pytest.mark.parametrize("language, command, min_named", FOR_AARCH64)
def test_fields_on_aarch64(sonde, language, command, min_named):
    if not shutil.which("qemu-aarch64"):
        pytest.skip("needs qemu-user: run scripts/install-runtimes")
    verdicts = []
    for seed in 1, 2, 3:
        program, structs = build(sonde.directory, language, command, seed)
        trace = stepped_accesses.trace_in_qemu(program)
        verdicts.append(judge(sonde, stepped_accesses.timer_recording(trace), Truth(structs, trace.output)))
    assert_right(verdicts, min_named)
