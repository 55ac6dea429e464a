"""The recorder's CPU time for a sample on 256 synthetic ring buffers, and the busy CPUs that it would keep up with.

Two threads see every sample: the drain, and with `-g` the one that writes, which also has a sixteenth of the unwinding.
The slower of them sets the limit, at the default rate. That number is extrapolated: it leaves out the traffic between
a large machine's caches, and a disk that is slower than the page cache.
"""
import json
import statistics
import subprocess
from collections.abc import Iterator

from answers import Verdict, sonde_event
from floods import flood_program
from measure import Settings
from table import Row
from workspace import SONDE, Command, Unavailable, cacheless_environment, progress, scratch_directory

RECORDER = SONDE.parent / "tests" / "tools" / "sonde_with_rings"
CPUS, RATE, UNWINDERS = 256, 3919, 16
IN_PYTHON: Command = ["/usr/bin/python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
# The flags, what starts the program, the copies of each real sample, and whether the target applies.
MODES: list[tuple[Command, Command, int, bool]] = [
    ([], [], 64, True), (["--call-graph", "fp"], [], 32, True), (["-g"], [], 12, True), (["-g"], IN_PYTHON, 12, True),
    (["-g", "--threads=0"], [], 12, False), (["--call-graph", "dwarf"], [], 2, False)]


def costs_of_a_sample(flags: Command, starter: Command, copies: int) -> tuple[dict[str, float], bool]:
    """Microseconds for each part of the recorder, and whether the file has all the samples."""
    with scratch_directory() as directory:
        result = subprocess.run([RECORDER, "record", "-e", "cpu-clock:u", "-F", str(RATE), *flags, "--", *starter,
                                 flood_program(), "spin", "1500"], cwd=directory, capture_output=True, text=True,
                                env=cacheless_environment(directory) | {"RINGS": str(CPUS), "COPIES": str(copies)})
        if result.returncode:
            raise Unavailable(f"{RECORDER.name} failed: {result.stderr.strip()[-500:]}")
        figures = json.loads(result.stderr.splitlines()[-1])
        # Of the two samples that a runtime's process has for each period, one is dropped.
        found = sonde_event(directory / "perf.data")["samples"]
        is_whole = (0.95 if starter else 1) * figures["samples"] <= found <= figures["samples"]
    return {part: figures[part] / figures["samples"] / 1000
            for part in ("drain", "writing", "pumps", "unwinding")}, is_whole


def many_cpus(settings: Settings) -> Iterator[Row]:
    """the recorder's serial and parallel cost of a sample on 256 synthetic ring buffers"""
    for flags, starter, copies, has_target in MODES:
        name = "`" + " ".join(map(str, ["record", *flags])) + ("` beside a Python process" if starter else "`")
        progress(name)
        runs = [costs_of_a_sample(flags, starter, copies) for _ in range(settings.runs)]
        serial = [max(costs["drain"], costs["writing"] + costs["unwinding"] / UNWINDERS) for costs, _ in runs]
        cost = statistics.median(serial)
        parallel = statistics.median(costs["pumps"] + costs["unwinding"] for costs, _ in runs)
        cpus = 1e6 / RATE / cost
        yield Row(f"{name}: a sample's cost, and busy CPUs by extrapolation",
                  f"{cost:.2f} µs serial ({min(serial):.2f} to {max(serial):.2f}), {parallel:.2f} µs parallel: "
                  f"{cpus:,.0f} CPUs", target=Verdict(cpus >= CPUS, f"{CPUS} CPUs") if has_target else None,
                  answers=Verdict(all(is_whole for _, is_whole in runs), "the file has the samples"))
