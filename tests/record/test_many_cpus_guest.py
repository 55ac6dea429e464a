"""An ordinary user with little locked memory and 1024 descriptors, in a guest with many CPUs.

$SONDE_GUEST_CPUS sets their number, up to 255. Few are busy, since the emulator runs one at a time.
"""
import json
import os
import re
from pathlib import Path

import pytest

from helpers import guest, support
from helpers.profiles import only_event, self_samples
from helpers.recorders import SAMPLE, records, written

pytestmark = [pytest.mark.once, pytest.mark.long]

CPUS = int(os.environ.get("SONDE_GUEST_CPUS", 128))
BUSY = {0, CPUS // 2, CPUS - 1}
HOPPING = "hopping " + " ".join(map(str, BUSY))
THREADS = 1024 // CPUS
MODES = {"flat": "", "stacks": "-g", "wall": "--wall"}
# The kernel's own hard limit on descriptors, which sonde needs for the second events of a runtime.
USUAL_HARD_LIMIT = 4096
# It works until its recorder has a reader for each CPU.
PYTHON = f"""python3.11 -I -S -c 'import posix
while len(posix.listdir("/proc/%d/task" % posix.getppid())) < {CPUS}: sum(range(100000))
sum(range(1000000))
print(open("/proc/%d/status" % posix.getppid()).read())'"""


def as_nobody(script, hard_limit=1024):
    return (f"cat >/tmp/step <<'END'\nPATH=/usr/local/bin:/bin; cd /out\n{script}\nEND\n"
            f"ulimit -l 64; ulimit -n {hard_limit}; ulimit -Sn 1024; su nobody -c 'sh -e /tmp/step'")


@pytest.fixture(scope="module")
def booted(compile, tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    machine = guest.Guest(guest.X86_64, CPUS).install(support.SONDE, "/usr/bin/python3.11")
    machine.install(compile("hopping.c", "-O2 -g -pthread"), compile("crowd.c", "-O2 -g -pthread"))
    library = Path("/usr/lib/python3.11")
    machine.files |= {str(path): path for path in [library / "os.py", *library.glob("encodings/*.py")]}
    steps = {"setup": "sysctl kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb; nproc"}
    for name, flags in MODES.items():
        steps[name] = as_nobody(f"sonde record {flags} -o {name} {HOPPING}\n"
                                f"sonde report -i {name} --format json >{name}.json")
    steps |= {
        "start": "sonde stat -x, -e raw_syscalls:sys_enter -o calls sh -e /steps/start-alone",
        "start-alone": as_nobody("time sonde record -N -g -o /tmp/true true"),
        "attach": as_nobody(f"mkfifo /tmp/in; crowd {THREADS} 10 </tmp/in >/tmp/ready & exec 3>/tmp/in\n"
                            "until [ -s /tmp/ready ]; do sleep 1; done\n"
                            "sonde record -e page-faults -c 1 -o attach -p $! sh -c 'echo >/tmp/go; sleep 5' 3>&- &\n"
                            "until [ -s /tmp/go ]; do sleep 1; done; exec 3>&-; wait $!\n"
                            "sonde report -i attach --format json"),
        "python": as_nobody(f"sonde record -g -o python {PYTHON}", USUAL_HARD_LIMIT),
        "root": f"sonde record -g -o root {HOPPING}",
    }
    done = machine.steps(steps, directory, timeout=600)
    assert done["setup"].stdout.endswith(f"kernel.perf_event_mlock_kb = 516\n{CPUS}\n")
    return done, directory / "out"


def succeeded(booted, name):
    result = booted[0][name]
    assert result.returncode == 0, result.stderr
    return result


def held(result):
    """What the recorder had while its command ran. The sizes are in kilobytes."""
    figures = {name: int(value) for name, value in re.findall(r"^(\w+):\s+(\d+)", result.stdout, re.M)}
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", result.stdout, re.M)
    return figures | {"Locked": sum(int(end, 16) - int(start, 16) for start, end in rings) >> 10}


@pytest.mark.parametrize("name", MODES)
def test_no_sample_is_lost(booted, sonde, name):
    result, out = succeeded(booted, name), booted[1]
    report = (out / f"{name}.json").read_text()
    assert "were full" not in result.stderr and "fell behind" not in result.stderr
    assert written(result) == sum(kind == SAMPLE for kind, _ in records(out / name))
    assert self_samples(report)["hop"] > 0 and not only_event(report).get("short_stacks", {}).get("overloaded")
    found = sonde("script", "-f", "-i", out / name, "--format", "jsonl").stdout.splitlines()
    assert BUSY <= {json.loads(line).get("cpu") for line in found}


@pytest.mark.parametrize("name", MODES)
def test_the_recorder_holds_little(booted, name):
    figures = held(succeeded(booted, name))
    assert 516 * CPUS <= figures["Locked"] <= 516 * CPUS + 64
    assert figures["Descriptors"] <= 3 * CPUS + 64
    assert figures["Threads"] <= 4 + (CPUS // 16 + 1 if MODES[name] else 0)
    assert figures["RssAnon"] <= 64 << 10


def test_root_locks_a_bounded_amount(booted):
    assert 516 * CPUS <= held(succeeded(booted, "root"))["Locked"] <= (256 << 10) + 12 * CPUS


def test_the_start_makes_few_system_calls_for_each_cpu(booted):
    succeeded(booted, "start")
    calls = re.search(r"^(\d+),", (booted[1] / "calls").read_text(), re.M)
    assert int(calls[1]) <= 3000 + 20 * CPUS


def test_more_descriptors_than_the_limit_allows_are_opened(booted):
    assert self_samples(succeeded(booted, "attach").stdout)["touch"] == THREADS * 10


def test_a_runtime_gets_a_reader_on_each_cpu(booted):
    """The emulator is too slow for their readings to pass the check that the thread stood still."""
    result = succeeded(booted, "python")
    assert "runtimes seen: CPython" in result.stderr and not re.search("ulimit|were full", result.stderr)
    assert held(result)["Threads"] <= CPUS + 6 and held(result)["RssAnon"] <= (16 << 10) + 320 * CPUS
