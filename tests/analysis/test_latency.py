"""report --latency and the key parallelism."""
import json
from collections import Counter

import pytest

from devkit.perfdata import Recording
from helpers.drawn_threads import TICK, switching, wall, window
from helpers.support import records_of

PHASES = dict(main="####ssssss##", first="    ######!", second="    ######!", third="    ###ss#!")


def event_of(sonde, *flags, **options):
    [event] = json.loads(sonde("report", "--format", "json", *flags, **options).stdout)["events"]
    return event


def periods(sonde, key, *flags, field="self_period", **options):
    return {row.get(key): row[field] for row in event_of(sonde, "--sort", key, *flags, **options)["rows"]}


def latencies(sonde, key, *flags, **options):
    return periods(sonde, key, "--latency", *flags, field="latency_period", **options)


@pytest.mark.threads
def test_each_sample_is_divided_by_the_threads_that_ran(sonde):
    made = switching(6000, **PHASES)
    made.write(sonde.directory / "perf.data")
    wanted = dict(main=36000, first=14000, second=14000, third=8000)
    assert latencies(sonde, "comm") == wanted
    assert list(latencies(sonde, "comm")) == list(wanted)
    assert periods(sonde, "comm", "--latency") == periods(sonde, "comm")
    assert periods(sonde, "comm", "--latency", field="total_latency_period") == wanted
    assert periods(sonde, "parallelism") == {1: 36000, 2: 24000, 3: 72000}
    assert periods(sonde, "comm", "--where", "parallelism=1") == dict(main=36000)
    event = event_of(sonde, "--latency")
    assert (event["period"], event["latency_period"]) == (132000, 72000)
    assert "latency_period" not in event_of(sonde)
    assert latencies(sonde, "comm", "-i", "-", input=made.as_pipe(), text=False) == wanted
    assert latencies(sonde, "comm", "-i", "perf.data", "./perf.data") == {name: 2 * n for name, n in wanted.items()}

    text = sonde("report", "--latency", "--sort", "comm", "--show-total-period").stdout.split()
    assert " ".join(text).count("Latency Overhead Period Command") == 1
    assert " ".join(text).count("50.00% 27.27% 36000 main") == 1
    by_cpu_time = sonde("report", "--latency", "-q", "-F", "overhead,latency_period,comm", "--where", "comm=third")
    assert by_cpu_time.stdout.split() == ["18.18%", "8000", "third"]
    folded = sonde("export", "--latency", "--format", "folded", "--weight", "period", "-o", "-").stdout.splitlines()
    assert {line.partition(";")[0]: int(line.split()[-1]) for line in folded} == wanted


def test_periods_below_the_parallelism_are_not_rounded_away(sonde):
    switching(1, one="#" * 9, two="#" * 9, three="#" * 9).write(sonde.directory / "perf.data")
    assert latencies(sonde, "comm") == dict(one=3, two=3, three=3)


def test_a_recording_of_wall_has_latency_for_its_running_time(sonde):
    wall(main="####ssss##", worker="ssss####ss", other="ssss####..").write(sonde.directory / "perf.data")
    assert latencies(sonde, "comm") == dict(main=6 * TICK, worker=2 * TICK, other=2 * TICK)
    assert periods(sonde, "parallelism") == {None: 16 * TICK, 1: 6 * TICK, 2: 8 * TICK}


def test_parallelism_is_unknown_where_records_were_lost(sonde):
    switching(1000, main="#" * 16, other="##???#####ssssss").write(sonde.directory / "perf.data")
    assert [periods(sonde, "parallelism", "--comms", "main", "--time", window(*ticks))
            for ticks in ((2, 5), (9, 10), (10, 16))] == [{None: 3000}, {2: 1000}, {1: 6000}]
    assert "records were lost, so for 0.00" in sonde("report", "--latency").stderr


def test_what_cannot_work_is_refused_with_its_cure(sonde):
    made = Recording()
    made.sample(1, 1, time=1)
    made.write(sonde.directory / "perf.data")
    for flags in (["--latency"], ["--sort", "parallelism"]):
        error = sonde("report", *flags, status=1).stderr
        assert "has no context switches" in error and "--switch-events" in error
    assert "leave out one" in sonde("report", "--latency", "--critical-path", status=2).stderr


def replayed(sonde):
    """The samples at each parallelism, by following the records in order of time."""
    running, counts = set(), Counter()
    for record in map(json.loads, sonde("script", "--format", "jsonl").stdout.splitlines()):
        if record["type"] == "exit" or (record["type"] == "switch" and record["out"]):
            running.discard(record["tid"])
        elif record["type"] in ("switch", "sample"):
            running.add(record["tid"])
        counts[len(running)] += record["type"] == "sample"
    return +counts


@pytest.mark.parametrize("recorder", ["report", "perf"])
def test_a_real_program_has_the_parallelism_of_its_switches(unprivileged, compile, recorder):
    sonde, program = unprivileged.sonde, unprivileged.adopt(compile("held_up.c", "-O1 -g -pthread"))
    if recorder == "perf":
        unprivileged.runner("perf")("record", "-No", "perf.data", "-e", "cpu-clock:u", "--switch-events", program,
                                    "phases")
    else:
        assert event_of(sonde, "--latency", "--", program, "phases")["latency_period"] > 0
    wanted = replayed(sonde)
    assert sum(wanted.values()) == len(records_of(sonde, "sample")) > 100
    assert periods(sonde, "parallelism", field="self_samples") == wanted
    plain, weighed = periods(sonde, "symbol"), latencies(sonde, "symbol")
    assert weighed["serial_phase"] == plain["serial_phase"]
    beside = periods(sonde, "symbol", "--where", "parallelism=2").get("parallel_phase", 0)
    assert weighed["parallel_phase"] == pytest.approx(plain["parallel_phase"] - beside / 2, abs=1000)
