"""Whichever allocation fails, a command says that it is out of memory, or gives the very same answer.

Of the allocations that the same calls lead to, the first fails. SONDE_EVERY_ALLOCATION=1 fails each in turn.
"""
import os
import shutil

import pytest

from helpers import fuzz_seeds, images, specimens, support

pytestmark = pytest.mark.damage
NAMING = "--jobs=1 --symfs=root --kallsyms=kallsyms"
CASES = [
    ("native", f"report {NAMING} --stdio --sort=sym,srcline"),
    ("stored_jit", f"script {NAMING} -F +srcline"),
    ("archive", "report --jobs=1 --format=json"),
]
MORE_CASES = [
    ("native", f"values {NAMING} --format=json"),
    ("compressed", f"script {NAMING} --format=jsonl"),
    ("native", f"report {NAMING} --frames=own --format=json"),
    ("native", f"report {NAMING} --summary"),
    ("native", f"annotate {NAMING} --frames=own"),
    ("stored_jit", f"script {NAMING} --frames=managed"),
    ("native", f"mem {NAMING} --own=app --stdio"),
    ("native", f"annotate {NAMING} --stdio"),
    ("native", f"mem {NAMING} --stdio"),
    ("native", f"mem {NAMING} --layout"),
    ("native", f"mem {NAMING} --sort=address,cpu,srcline --format=json -i perf.data perf.data"),
    ("native", f"report {NAMING} --sort=object,level --format=json"),
    ("native", f"export {NAMING} --format=html -o -"),
    ("native", f"sharing {NAMING} --format=json"),
    ("native", f"diff {NAMING} perf.data perf.data"),
    ("native", f"diff {NAMING} -s comm,sym --children --format=csv perf.data perf.data"),
    *(("native", f"diff {NAMING} --format={name} perf.data perf.data") for name in ("html", "svg")),
    ("native", "buildid-list --jobs=1 --with-hits"),
    ("compressed", "report -D"),
    ("compressed", f"report {NAMING} --stdio --header --branch-stack"),
    ("with_dump", f"annotate {NAMING} --format=json"),
    ("with_dump", "inject --jobs=1 --symfs=root --jit --jit-dir=made -o made/perf.data"),
    ("with_dump", f"archive {NAMING} -o made/packed"),
    *(("stored_jit", f"export {NAMING} --format={name} -o -")
      for name in ("html", "svg", "folded", "pprof", "firefox")),
]


def prepare(directory, compile, name):
    seeds = fuzz_seeds.Seeds(directory, compile)
    (directory / "jit-7.dump").write_bytes(seeds.dump().data)
    if name == "compressed":
        specimens.rich().compress().write(directory / "perf.data", pipe=True)
    else:
        getattr(seeds, "with_dump" if name == "archive" else name)().write(directory / "perf.data")
    if name == "archive":
        seeds.sonde("archive", *NAMING.split(), "-o", "packed")
        (directory / "packed").rename(directory / "perf.data")


def named(callers):
    lines = images.run("addr2line", "--basenames", "-e", support.SONDE, *callers.split()).splitlines()
    return " ".join(line.split()[0] for line in lines if not line.startswith("?"))


@pytest.mark.parametrize("recording, command", CASES + [pytest.param(*case, marks=pytest.mark.long)
                                                        for case in MORE_CASES])
def test_a_failing_allocation(sonde, compile, tmp_path, recording, command):
    prepare(tmp_path, compile, recording)
    library = compile("failing_malloc.c", "-O1 -shared -fPIC")

    def run(setting):
        shutil.rmtree(tmp_path / "made")
        (tmp_path / "made").mkdir()
        # To list the callers it loads libgcc, which then looks like a leak.
        env = {"LD_PRELOAD": str(library), "FAILING_ALLOCATION": setting,
               "ASAN_OPTIONS": f"exitcode=99:verify_asan_link_order=0:detect_leaks={int(setting != '0')}"}
        return sonde(*command.split(), env=env, status=None, may_crash=True, text=False)

    whole = run("0")
    assert whole.returncode == 0, whole.stderr
    callers = (tmp_path / "allocations").read_text().splitlines()
    numbers = range(1, len(callers) + 1)
    if not os.environ.get("SONDE_EVERY_ALLOCATION"):
        numbers = sorted(dict(zip(reversed(callers), reversed(numbers))).values())
        # A sanitized program takes ten times as long to start and to end.
        numbers = numbers[::12 if support.is_sanitized() else 1]
    faults, refusals = [], 0
    for setting in [*map(str, numbers), *(f"{number}+" for number in numbers[::8])]:
        result = run(setting)
        says_so = b"out of memory" in result.stderr or b"allocate memory" in result.stderr
        if result.returncode == 1 and says_so:
            refusals += 1
        elif (result.returncode, result.stdout) != (0, whole.stdout) or not (says_so or result.stderr == whole.stderr):
            faults.append(f"{setting} gives status {result.returncode}: {named(callers[int(setting.strip('+')) - 1])}")
    assert not faults, "\n".join(faults)
    assert refusals > len(numbers) / 2


@pytest.mark.long
@pytest.mark.parametrize("command", ["record --call-graph=fp", "record -z -g", "stat -e {cpu-clock,faults}"])
def test_a_failing_allocation_beside_a_running_command(sonde, compile, tmp_path, command):
    """Threads make the order of allocations vary, so this asks only for an orderly end and a sound file."""
    library, program = compile("failing_malloc.c", "-O1 -shared -fPIC"), compile("busy.c")

    def run(number):
        env = {"LD_PRELOAD": str(library), "FAILING_ALLOCATION": str(number)}
        return sonde(*command.split(), "--", program, "10", env=env, status=None, may_crash=True, timeout=20)

    assert run(0).returncode == 0
    callers = (tmp_path / "allocations").read_text().splitlines()
    faults, refusals = [], 0
    for number in sorted({callers.index(chain) + 1 for chain in callers}):
        (tmp_path / "perf.data").unlink(missing_ok=True)
        result = run(number)
        refusals += result.returncode == 1
        if result.returncode and not (result.returncode == 1 and "sonde: error: " in result.stderr):
            faults.append(f"{number} gives status {result.returncode}: {named(callers[number - 1])}")
        elif (tmp_path / "perf.data").exists():
            assert "at offset" not in sonde("report", "--stats").stderr
    assert refusals and not faults, "\n".join(faults)
