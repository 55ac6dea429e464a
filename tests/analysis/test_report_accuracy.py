"""Reports of real programs: against a ratio that is known, against perf, and against other numbers of threads."""
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import perf_versions, support
from helpers.profiles import assert_three_to_one, only_event, self_samples, shares

pytestmark = pytest.mark.costly

RATIO_JS = support.PROGRAMS / "ratio.js"
WORKLOADS = {
    "node": ["node", "--jitless", support.PROGRAMS / "chores.js"],
    "pipeline": ["sh", "-c", "for i in 1 2 3; do seq 99999 | sort -R | gzip | wc -c; ls -lR /usr/include; done >out"],
}


def test_c_program_in_one_command(sonde, compile):
    output = sonde("report", "--format", "json", "--", compile("ratio.c")).stdout
    assert_three_to_one(self_samples(output))
    event = only_event(output)
    rows = {row["symbol"]: row for row in event["rows"]}
    assert (rows["heavy"]["comm"], rows["heavy"]["dso"]) == ("ratio", "ratio")
    assert rows["main"]["total_samples"] >= 0.95 * (rows["heavy"]["self_samples"] + rows["light"]["self_samples"])
    assert sum(row["self_samples"] for row in event["rows"]) == event["samples"]
    assert sum(row["self_period"] for row in event["rows"]) == event["period"]

    text = shares(sonde("report", "--stdio", "--no-children", "-g", "none", "--sort", "sym").stdout)
    assert text["[.] heavy"] == pytest.approx(100 * rows["heavy"]["self_period"] / event["period"], abs=0.006)


def test_c_program_without_privilege(unprivileged, compile):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets no ordinary user profile")
    program = unprivileged.adopt(compile("ratio.c"))
    assert_three_to_one(self_samples(unprivileged.sonde("report", "--format", "json", "--", program).stdout))


@pytest.mark.threads
def test_node_jitdump_in_one_command(sonde):
    result = sonde("report", "--format", "json", "--freq", 2000, "--", "node", "--perf-prof",
                   "--interpreted-frames-native-stack", RATIO_JS)
    assert_three_to_one(self_samples(result.stdout), coverage=0.6)


def test_node_perf_map(sonde):
    pid = int(sonde("record", "-F", 2000, "--", "node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                    RATIO_JS).stdout)
    try:
        assert_three_to_one(self_samples(sonde("report", "--format", "json").stdout), coverage=0.6)
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()


@pytest.fixture(scope="module", params=[(tool, load) for tool in ("sonde", "perf") for load in WORKLOADS], ids="-".join)
def recording(request, tmp_path_factory):
    tool, workload = request.param
    directory = tmp_path_factory.mktemp("recording")
    recorder = support.sonde_in(directory) if tool == "sonde" else support.perf_in(directory)
    # perf cannot read the JIT names that a recording holds.
    recorder("record", *["--jit=off"] * (tool == "sonde"), "--call-graph=fp", "-F5000", "-o", "perf.data", "--",
             *WORKLOADS[workload])
    return directory / "perf.data"


def test_sample_count_agrees_with_perf(sonde, perf, recording):
    expected = int(re.search(r"SAMPLE events: +(\d+)", perf("report", "-i", recording, "--stats").stdout)[1])
    assert expected > 500
    assert only_event(sonde("report", "-i", recording, "--format", "json").stdout)["samples"] == expected


@pytest.mark.parametrize("cost", ["--no-children", "--children"])
@pytest.mark.many
def test_top_shares_agree_with_perf(sonde, perf, recording, cost):
    flags = ("report", "-i", recording, "--stdio", "--no-inline", "-g", "none", "--sort", "sym", cost)
    if perf_versions.is_later():
        flags += ("--no-demangle",)  # Debian 13's perf would keep the parameters
    ours, theirs = shares(sonde(*flags, "--no-mend").stdout), shares(perf(*flags).stdout)
    # perf 6.1 gives libc's PLT entries the names of their neighbours, or none.
    ours, theirs = (Counter({name: share for name, share in table.items() if not name.endswith("@plt")})
                    for table in (ours, theirs))
    top = {name for table in (ours, theirs) for name, _ in table.most_common(20)}
    assert len(top) >= 20
    assert {name: (ours[name], theirs[name]) for name in top if abs(ours[name] - theirs[name]) > 0.1} == {}
    if any(name.startswith("[k]") for name in theirs):
        assert any(name.startswith("[k]") and share > 0.1 for name, share in ours.items())


def assert_same_for_any_jobs(sonde, *arguments):
    one, two, seven = (sonde(*arguments, "--jobs", jobs, text=False).stdout for jobs in (1, 2, 7))
    assert one.count(b"\n") > 20 or len(one) > 2000
    # A failed comparison of the outputs themselves would spend minutes on its explanation.
    assert [two == one, seven == one] == [True, True]


every_output = pytest.mark.parametrize("command", [
    "report --stdio",
    "report --stdio --no-children -g callee -n --sort pid,cpu,sym",
    "report --format json",
    "script",
])


@pytest.mark.threads
@every_output
@pytest.mark.parametrize("recording", [("sonde", "node")], indirect=True, ids="-".join)
def test_real_output_is_the_same_for_any_jobs(sonde, recording, command):
    assert_same_for_any_jobs(sonde, *command.split(), "-i", recording)


@pytest.fixture(scope="module")
def recording_of_ties(tmp_path_factory):
    """Megabytes of samples in which many rows, branches and times are equal, each first seen somewhere else."""
    chance = random.Random(1)
    recording = Recording([Event(sample_type=BASIC | Sample.CALLCHAIN)])
    for pid in range(1, 9):
        recording.comm(pid, f"task{pid % 4}")
        for library in range(1, 9):
            recording.mmap2(pid, library << 20, 4096, f"/none/library{library}.so")
    first_sample = len(recording.records)
    for number in range(512):
        stack = [(1 + number // divisor % 8 << 20) + 16 * depth for depth, divisor in enumerate((1, 8, 64))]
        recording.sample(1 + number // 64, stack[0], time=1000 * chance.randrange(1, 20), cpu=number % 2,
                         callchain=[CONTEXT_USER, *stack])
    samples = recording.records[first_sample:]
    chance.shuffle(samples)
    recording.records += [sample for sample in samples for _ in range(150)]
    return recording.write(tmp_path_factory.mktemp("ties") / "perf.data")


@pytest.mark.threads
@every_output
def test_ties_break_the_same_for_any_jobs(sonde, recording_of_ties, command):
    assert_same_for_any_jobs(sonde, *command.split(), "-i", recording_of_ties)
