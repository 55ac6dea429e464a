"""diff, on real builds with a planted regression and on constructed runs whose noise is known."""
import csv
import json
import math
import random
import re
import shutil
import subprocess

import pytest

from devkit.perfdata import KERNEL, Event
from helpers.exports import svg_boxes
from helpers.named_stacks import CPU_CLOCK, OFF_CPU, WITH_STACKS, NamedStacks
from helpers.profiles import only_event
from helpers.support import PROGRAMS

USUAL = {"parse": 8000, "plan": 6000, "execute": 4000, "reply": 2000}
SMALL = {name: count // 4 for name, count in USUAL.items()}


def compare(sonde, *arguments):
    return json.loads(sonde("diff", "--format", "json", *arguments).stdout)


def flagged(sonde, *arguments):
    return {function["symbol"]: function["verdict"] for function in compare(sonde, *arguments)["functions"]
            if function["verdict"] in ("slower", "faster")}


@pytest.fixture
def run(tmp_path):
    """
    `run({"f": 10}, speed=2)` writes a recording with those samples under main, and gives its path. The functions
    run one after the other, in so many `turns`. A count may also be a function of the place in the run, from 0 to 1.
    """
    paths = []

    def write(counts, speed=1, event=CPU_CLOCK, turns=1):
        stacks = NamedStacks(tmp_path / f"{len(paths)}.data", [event])
        for turn in range(turns):
            for name, count in counts.items():
                count = count(turn / turns) if callable(count) else count
                stacks.add(["main", name], round(count * speed / turns))
                stacks.time += round(count * speed / turns) * 10**7  # a run lasts as long as its work
        paths.append(stacks.write())
        return paths[-1]
    return write


def test_static_functions_of_one_name_go_by_their_files_if_both_builds_tell_those(sonde, compile):
    for name, flags in ("a", "-O2 -g"), ("b", "-O1 -g"), ("bare", "-O2"):
        program = compile("namesake_work.c", f"{flags} -pthread {PROGRAMS / 'namesake_work_other.c'}")
        sonde("record", "-e", "cpu-clock:u", "-F", 5000, "-o", name, program)

    def rows(*recordings):
        return {row["symbol"]: (row["before_samples"], row["after_samples"])
                for row in compare(sonde, *recordings)["functions"] if row["symbol"].startswith("work")}

    def by_file(recording):
        report = only_event(sonde("report", "-i", recording, "--sort", "sym,srcfile", "--format", "json").stdout)
        return {f"work@{row['srcfile']}": row["self_samples"] for row in report["rows"] if row["symbol"] == "work"}

    before, after = by_file("a"), by_file("b")
    assert len(before) == 2 and rows("a", "b") == {name: (before[name], after[name]) for name in before}
    assert list(rows("a", "bare")) == ["work"]


@pytest.mark.alone
@pytest.mark.statistical
def test_real_builds(sonde, compile):
    old, new = compile("stages.c", "-O2"), compile("stages.c", "-O2 -DPARSE_MILLISECONDS=11")
    for name, program in ("a", old), ("b", old), ("c", new):
        sonde("record", "-e", "cpu-clock:u", "-F", 10000, "-o", name, program)
    assert flagged(sonde, "a", "b") == {}
    assert flagged(sonde, "a", "c") == {"parse": "slower"}
    first = compare(sonde, "a", "c")["functions"][0]
    assert (first["symbol"], first["dso"], first["percent"]) == ("parse", "stages", pytest.approx(10, abs=3))


def test_exit_status(sonde, run):
    old, new = run(USUAL), run(USUAL | {"parse": 8800})
    assert "slower   [.] parse" in sonde("diff", old, new).stdout
    assert "regression" in sonde("diff", "--fail-on-regression", old, new, status=1).stderr
    assert "faster   [.] parse" in sonde("diff", "--fail-on-regression", new, old).stdout
    assert "small    [.] parse" in sonde("diff", "--fail-on-regression", "--threshold", 15, old, new).stdout


@pytest.mark.once
@pytest.mark.parametrize("flags", [[], ["--children"]])
@pytest.mark.parametrize("before, after, cause", [
    (SMALL, {name: 1.92 * count for name, count in SMALL.items()}, "the total is 92.0% higher"),
    (SMALL, {name: 1.15 * count for name, count in SMALL.items()}, None),
    ({"bubble": 988}, {"quick": 400, "split": 192}, None),
    ({"quick": 400, "split": 192}, {"bubble": 988}, "the total"),
    ({"was": 1000}, {"is": 1100}, None),
    (SMALL | {"was": 1000}, SMALL | {"is": 1020}, None),
    (SMALL | {"was": 500}, SMALL | {"is": 1200}, "is (new|slower)"),
    (SMALL, SMALL | {"extra": 500}, "is (new|slower)"),
    (SMALL, SMALL | {"parse": 1000, "lex": 1000}, None),
    (SMALL, SMALL | {"parse": 2600, "reply": 100}, "(parse|main) is slower"),
    (SMALL, SMALL | {"parse": 3010, "plan": 500}, None),
    (SMALL, {name: 0.9 * count for name, count in (SMALL | {"parse": 2400}).items()}, None),
    (SMALL, {name: count / 1.08 for name, count in (SMALL | {"parse": 2400}).items()}, "(parse|main) is slower"),
    (SMALL, SMALL | {"parse": 2600, "plan": 1950}, "(parse|main) is slower"),
    (SMALL | {"sort": 3000}, SMALL | {"sort": 100, "parse": 2400}, None),
    (SMALL, {name: count / (1.5 if name == "parse" else 3) for name, count in SMALL.items()}, None),
])
def test_the_gate_asks_whether_the_program_got_slower(sonde, run, flags, before, after, cause):
    files = run(before, turns=20), run(after, turns=20)
    said = sonde("diff", "--fail-on-regression", *flags, *files, status=int(bool(cause))).stderr
    assert re.search(cause, said) if cause else "regression" not in said


def test_the_gate_lets_a_function_be_inlined(sonde, run):
    old, new = run(SMALL | {"lex": 1000}, turns=20), run(SMALL | {"parse": 3000}, turns=20)
    assert "slower   [.] parse" in sonde("diff", "--fail-on-regression", old, new).stdout


@pytest.mark.once
def test_the_gate_lets_work_move_on_a_slower_machine(sonde, run):
    old = [run(SMALL, speed, turns=20) for speed in (1, 1.05, 0.95)]
    new = [run(SMALL | {"parse": 3010, "plan": 500}, speed, turns=20) for speed in (1.03, 1.08, 0.98)]
    assert "slower   [.] parse" in sonde("diff", "--fail-on-regression", "--runs", 3, *old, *new).stdout


@pytest.mark.once
@pytest.mark.parametrize("events", [[OFF_CPU, CPU_CLOCK], [CPU_CLOCK, OFF_CPU]])
def test_the_gate_judges_waits_and_cpu_time(sonde, tmp_path, events):
    for name, work, naps in ("old", 400, 400), ("busier", 2000, 400), ("sleepier", 400, 2000):
        stacks = NamedStacks(tmp_path / name, events).add(["main", "work"], work, event=events.index(CPU_CLOCK))
        stacks.add(["main", "nap"], naps, event=events.index(OFF_CPU)).write()
    sonde("diff", "--fail-on-regression", "old", "old")
    for name, event in ("busier", CPU_CLOCK), ("sleepier", OFF_CPU):
        said = sonde("diff", "--fail-on-regression", "old", name, status=1).stderr
        assert "the total is 400.0% higher" in said and ("`-e " in said) == (event is events[1])
    sonde("diff", "--fail-on-regression", "-e", "offcpu-time", "old", "busier")


@pytest.mark.once
@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("factor, verdict", [(1.32, "slower"), (0.7, "faster")])
def test_what_stood_still_shows_the_drift(sonde, run, runs, factor, verdict):
    files = [run({"lex": 500 * scale, "parse": 520 * scale, "emit": 480}, turns=20) for scale in (1, factor)]
    arguments = "--runs", runs, *files[:1] * runs, *files[1:] * runs
    assert flagged(sonde, *arguments) == {"lex": verdict, "parse": verdict}
    sonde("diff", "--fail-on-regression", *arguments, status=int(factor > 1))


@pytest.mark.once
def test_work_that_moved_into_one_function_is_no_drift(sonde, run):
    files = [run({"lex": rest, "parse": rest, "emit": emit}, turns=20) for rest, emit in ((500, 500), (40, 1500))]
    assert flagged(sonde, *files) == {"emit": "slower", "lex": "faster", "parse": "faster"}


@pytest.mark.once
def test_a_flat_profile_has_a_drift(sonde, run):
    flat = {"step": 200} | {f"f{number}": 20 for number in range(40)}
    assert compare(sonde, run(flat), run(flat, 1.5))["drift"] == pytest.approx(1.5)
    assert "Drift:  unknown" in sonde("diff", run({"f": 200}), run({"f": 300})).stdout


@pytest.mark.once
def test_spinning_follows_the_load(sonde, run):
    old = run(SMALL, turns=20)
    assert flagged(sonde, old, run(SMALL | {"runtime.procyield": 300}, turns=20)) == {}
    assert flagged(sonde, old, run(SMALL | {"runtime.memmove": 300}, turns=20)) == {"runtime.memmove": "slower"}


def test_instructions_do_not_follow_the_machine_s_speed(sonde, run):
    event = Event("instructions", type=0, config=1, sample_type=WITH_STACKS)
    assert compare(sonde, run(SMALL, event=event), run(SMALL, 1.15, event=event))["total"]["verdict"] == "slower"


@pytest.mark.once
@pytest.mark.parametrize("functions, scatter, alarms", [(4, 0, 0), (200, 0, 0), (200, 0.08, 1)])
def test_chance_is_seldom_flagged(sonde, run, functions, scatter, alarms):
    generator = random.Random(1)

    def draw():
        means = {f"f{rank}": 4000 / rank * generator.gauss(1, scatter) for rank in range(1, functions + 1)}
        return run({name: max(0, generator.gauss(mean, math.sqrt(mean))) for name, mean in means.items()})
    assert sum(bool(flagged(sonde, draw(), draw())) for _ in range(5)) <= alarms


@pytest.mark.parametrize("speed", [0.5, 1.3])
def test_drift_is_taken_out(sonde, run, speed):
    old, same, new = run(USUAL, turns=50), run(USUAL, speed, turns=50), run(USUAL | {"parse": 8800}, speed, turns=50)
    assert flagged(sonde, old, same) == {}
    assert flagged(sonde, old, new) == {"parse": "slower"}
    assert compare(sonde, old, new)["drift"] == pytest.approx(speed, rel=0.001)
    assert compare(sonde, "--absolute", old, same)["total"]["verdict"] == ("slower" if speed > 1 else "faster")


@pytest.mark.once
def test_a_neighbour_that_slows_some_loops_more(sonde, run):
    assert flagged(sonde, run(USUAL), run(USUAL | {"parse": 8800, "execute": 4400}, 1.05)) == {}
    assert flagged(sonde, run(USUAL), run(USUAL | {"parse": 12000, "reply": 1000}, 1.05)) == {
        "parse": "slower", "reply": "faster"}


def test_functions_that_take_turns_need_few_samples(sonde, run):
    old = {"parse": 1000, "plan": 600, "execute": 400}
    new = old | {"parse": 1100}
    assert flagged(sonde, run(old), run(new)) == {}
    assert flagged(sonde, run(old, turns=50), run(new, turns=50)) == {"parse": "slower"}


@pytest.mark.once
def test_a_function_that_wanders_within_a_run(sonde, run):
    old = run(USUAL, turns=50)
    assert flagged(sonde, old, run(USUAL | {"parse": lambda at: 9000}, turns=50)) == {"parse": "slower"}
    assert flagged(sonde, old, run(USUAL | {"parse": lambda at: 10000 if at < 0.5 else 8000}, turns=50)) == {}
    burst = run(USUAL | {"parse": lambda at: 200000 if 0.5 <= at < 0.6 else 8000}, turns=50)
    assert flagged(sonde, old, burst) == {"parse": "slower"}


@pytest.mark.once
def test_a_short_episode_proves_little(sonde, run):
    old = run(USUAL, turns=50)
    assert flagged(sonde, old, run(USUAL | {"extra": 300}, turns=50)) == {"extra": "slower"}
    assert flagged(sonde, old, run(USUAL | {"extra": lambda at: 0 if at else 15000}, turns=50)) == {}


@pytest.mark.once
def test_preemption_is_not_the_build_s_fault(sonde, tmp_path):
    start = 0xffffffff81000000
    (tmp_path / "symbols").write_text(f"{start:x} T _text\n{start + 64:x} T finish_task_switch\n"
                                      f"{start + 128:x} T vfs_read\n{start + 192:x} T _etext\n")
    for name, count in ("a", 10), ("b", 1000):
        stacks = NamedStacks(tmp_path / name).add(["parse"], 8000).add(["plan"], 8000)
        stacks.recording.mmap(-1, start, 4096, "[kernel.kallsyms]_text", offset=start, misc=KERNEL, time=0)
        for offset in [64, 128] * count:
            stacks.recording.sample(7, start + offset, time=stacks.time, misc=KERNEL, callchain=[])
        stacks.write()
    assert flagged(sonde, "--kallsyms", "symbols", "a", "b") == {"vfs_read": "slower"}


def test_a_thread_that_outlasts_the_others(sonde, tmp_path):
    for name, turns in ("a", 100), ("b", 110):
        stacks = NamedStacks(tmp_path / name)
        for turn in range(turns):
            stacks.add(["parse"], 100, tid=7)
            stacks.add(["plan"], 100 * (turn < 100), tid=8).add(["reply"], 80 * (turn < 100), tid=9)
        stacks.write()
    assert flagged(sonde, "a", "b") == {"parse": "slower"}


@pytest.mark.once
def test_overheads_do_not_set_the_drift(sonde, run):
    overheads = {f"overhead{number}": 60 for number in range(20)}
    doubled = {name: 2 * count for name, count in overheads.items()}
    assert compare(sonde, run(USUAL | overheads), run(USUAL | doubled))["drift"] == 1


def test_runs_show_how_a_function_varies(sonde, run):
    wild = [run(USUAL | {"parse": count}) for count in (8000, 10000, 6500, 9500, 7000, 10500)]
    assert flagged(sonde, wild[0], wild[3]) == {"parse": "slower"}
    assert "JIT compiler can decide" in sonde("diff", wild[0], wild[3]).stderr
    assert flagged(sonde, "--runs", 3, *wild) == {}
    steady = [run(USUAL, speed) for speed in (1, 1.01, 0.99, 1.2, 1.21, 1.19)]
    assert compare(sonde, "--runs", 3, *steady)["total"]["verdict"] == "slower"
    sonde("diff", "--fail-on-regression", "--runs", 3, *steady, status=1)


def test_a_lone_function_has_no_reference(sonde, run):
    result = sonde("diff", run({"f": 9000}), run({"f": 10000}))
    assert "slower   [.] f" in result.stdout and "several runs" in result.stderr


def test_callers_of_one_function(sonde, tmp_path):
    for name, count in ("a", 8000), ("b", 8800):
        NamedStacks(tmp_path / name).add(["parse", "burn"], count).add(["plan", "burn"], 8000).write()
    assert flagged(sonde, "--children", "--threshold", 8, "a", "b") == {"parse": "slower"}


def test_new_and_gone_functions_come_first(sonde, run):
    old, new = run(USUAL | {"was": 500}), run(USUAL | {"is": 900})
    assert [(row["symbol"], row["verdict"]) for row in compare(sonde, old, new)["functions"][:3]] == [
        ("is", "slower"), ("was", "faster"), ("execute", "noise")]


def test_jit_names_match_across_runs(sonde, run):
    old = run({"JS:*parse /build/1/a.js:3:14": 500, "App$$Lambda$14/0x00007f1c.run()": 300})
    new = run({"JS:^parse /build/2/a.js:9:14": 500, "App$$Lambda$17/0x00007fa0.run()": 300})
    assert [row["change"] for row in compare(sonde, old, new)["functions"]] == [0, 0]


@pytest.mark.once
@pytest.mark.parametrize("before, after, function", [("work.constprop.0", "work.isra.3", "work"),
                                                     ("Spin.work_81", "Spin.work_95", "Spin.work"),
                                                     ("sha256.block.abi0", "sha256.block", "sha256.block")])
def test_clones_match_their_function(sonde, compile, before, after, function):
    for name, clone in ("a", before), ("b", after):
        program = sonde.directory / f"{name}.out"
        original = compile("inlined_spin.c", "-O2")
        subprocess.run(["objcopy", f"--redefine-sym=work={clone}", original, program], check=True)
        sonde("record", "-o", name, program)
        assert clone in sonde("report", "-i", name).stdout
    hottest = max(compare(sonde, "a", "b")["functions"], key=lambda row: row["before"])
    assert hottest["symbol"] == function and hottest["after"] > hottest["before"] / 2


def test_waits_are_compared_by_their_length(sonde, tmp_path):
    for name, length in ("a", 10**6), ("b", 2 * 10**6):
        stacks = NamedStacks(tmp_path / name, [OFF_CPU, CPU_CLOCK]).add(["main", "work"], 50, event=1)
        stacks.add(["nap", "wait"], 1000, period=3 * 10**6).add(["lock", "wait"], 1000, period=length).write()
    rows = {row["symbol"]: (row["before"], row["after"], row["verdict"])
            for row in compare(sonde, "--children", "a", "b")["functions"]}
    assert rows["lock"] == (10**9, 2 * 10**9, "slower") and rows["nap"] == (3 * 10**9, 3 * 10**9, "noise")
    assert compare(sonde, "-e", "cpu-clock", "a", "b")["total"]["change"] == 0


def test_the_picture_colours_only_what_is_flagged(sonde, run):
    old, new = run(USUAL), run(USUAL | {"parse": 12000, "reply": 1000, "plan": 6050})
    sonde("diff", old, new, "-o", "a.svg")
    colours = {name: bytes.fromhex(fill[1:]) for name, _, _, fill in svg_boxes((sonde.directory / "a.svg").read_text())}
    redness = {name: red - blue for name, (red, _, blue) in colours.items()}
    assert redness["parse"] > 80 > redness["main"] > 10 and redness["reply"] < -80
    assert colours["plan"] == colours["execute"] and abs(redness["plan"]) < 10


@pytest.fixture
def on_cpus(tmp_path):
    """Each CPU runs the same two functions, and after the change the last CPU has more of both to do."""
    for name, last in ("old", 1000), ("new", 1500):
        stacks = NamedStacks(tmp_path / name)
        for _ in range(20):
            for cpu, count in enumerate([1000, 1000, 1000, last]):
                stacks.add(["main", "parse"], count // 20, cpu=cpu).add(["main", "plan"], count // 20, cpu=cpu)
        stacks.write()
    return tmp_path / "old", tmp_path / "new"


@pytest.mark.parametrize("keys, flags, slower", [
    ("cpu", [], [{"cpu": 3}]),
    ("comm,cpu", [], [{"comm": "app", "cpu": 3}]),
    ("cpu,sym", [], [{"cpu": 3, "symbol": "parse"}, {"cpu": 3, "symbol": "plan"}]),
    ("cpu,sym", ["--children"], [{"cpu": 3, "symbol": name} for name in ("main", "parse", "plan")]),
])
def test_any_key_makes_the_rows(sonde, on_cpus, keys, flags, slower):
    rows = compare(sonde, *on_cpus, "-s", keys, *flags)["functions"]
    assert {row["verdict"] for row in rows} == {"slower", "noise"}
    assert [dict(list(row.items())[:len(slower[0])]) for row in rows if row["verdict"] == "slower"] == slower
    assert rows[0]["percent"] == 50
    said = sonde("diff", *on_cpus, "-s", keys, *flags, "--fail-on-regression", status=1)
    assert re.search(r"regression: .*cpu 003.* is slower", said.stderr)
    assert said.stdout.count("  slower  ") == len(slower)


def test_the_picture_takes_no_other_keys(sonde, on_cpus):
    assert "--sort" in sonde("diff", *on_cpus, "-s", "cpu", "-o", "a.svg", status=2).stderr


@pytest.mark.once
@pytest.mark.parametrize("key", ["comm", "dso", "symbol", "srcline"])
def test_rows_are_those_of_perf_diff(sonde, perf, compile, key):
    for name, flags in ("a", "-O2 -g"), ("b", "-O2 -g -DPARSE_MILLISECONDS=11"):
        perf("record", "-e", "cpu-clock:u", "-F", 500, "-o", name, compile("stages.c", flags))
    rows = {row.get(key): row for row in compare(sonde, "a", "b", "-s", key)["functions"]}
    lines = [line.split(";") for line in perf("diff", "-s", key, "-p", "-t", ";", "a", "b").stdout.splitlines()]
    theirs = {words[-1].strip().removeprefix("[.] "): [int(words[at]) for at in (1, 3)] for words in lines
              if len(words) == 5 and words[1].strip().isdigit() and words[3].strip().isdigit()}
    heavy = {name: periods for name, periods in theirs.items() if min(periods) > 2e7}
    assert heavy and {name: [rows[name]["before"], rows[name]["after"]] for name in heavy} == heavy


@pytest.mark.once
def test_lines_match_across_source_directories(sonde):
    for build in "old", "new":
        source = sonde.directory / build / "stages.c"
        source.parent.mkdir()
        shutil.copy(PROGRAMS / "stages.c", source)
        subprocess.run(["gcc", "-O2", "-g", "-I", PROGRAMS, source, "-o", source.with_name(build)], check=True)
        sonde("record", "-e", "cpu-clock:u", "-F", 500, "-o", f"{build}.data", source.with_name(build))
    rows = compare(sonde, "old.data", "new.data", "-s", "srcline")["functions"]
    assert {row.get("line") for row in rows if row["before"] and row["after"]} >= {11, 12, 13, 14}


def test_csv_has_what_json_has(sonde, run):
    files = run(SMALL | {"=gone": 300}), run(SMALL | {"parse": 1500, "fresh": 200})
    sonde("diff", *files, "-o", "a.csv")
    rows, wanted = list(csv.DictReader((sonde.directory / "a.csv").open())), compare(sonde, *files)["functions"]
    assert [row.pop("symbol") for row in rows] == [row.pop("symbol").replace("=", "'=") for row in wanted]
    for row, function in zip(rows, wanted):
        assert float(row.pop("percent") or 0) == pytest.approx(function.pop("percent", 0), abs=0.01)
        assert row == {key: str(value) for key, value in function.items()}


@pytest.mark.once
def test_a_long_run_is_judged_from_slices_as_from_samples(sonde, tmp_path):
    """The long runs differ from the short ones only in samples of another thread, which the filter leaves out."""
    for name, extra in ("old", 0), ("new", 40):
        for padding in 0, 2_200_000:
            stacks, draw = NamedStacks(tmp_path / f"{name}{padding}"), random.Random(extra)
            for _ in range(2000):
                for function, count in ("parse", 100 + extra), ("plan", 100), ("execute", 100), ("reply", 100):
                    stacks.add([function], round(count / 20 * draw.uniform(0.5, 1.5)), period=draw.randrange(100, 900))
            stacks.add(["idle"], padding, tid=8).write()
    exact, *sliced = (compare(sonde, f"old{padding}", f"new{padding}", "--tid", 7, "--jobs", jobs)["functions"]
                      for padding, jobs in ((0, 1), (2_200_000, 1), (2_200_000, 5)))
    assert sliced[0] == sliced[1] != exact and exact[0]["verdict"] == "slower"
    assert sliced[0] == [row | {key: pytest.approx(row[key], abs=0.05 * row["noise"]) for key in ("noise", "change")}
                         | {"percent": pytest.approx(row["percent"], abs=0.1)} for row in exact]


def test_what_cannot_be_compared(sonde, run):
    old, faults = run({"f": 5}), run({"f": 5}, event=Event("page-faults", config=2, sample_type=WITH_STACKS))
    assert "has no samples of cpu-clock" in sonde("diff", old, faults, status=1).stderr
    assert "has no samples" in sonde("diff", old, run({}), status=1).stderr
    assert "absent" in sonde("diff", old, "absent", status=1).stderr
    assert "perf.data.old" in sonde("diff", status=1).stderr
    assert "--runs" in sonde("diff", old, old, old, status=2).stderr
    assert "the recording itself" in sonde("diff", old, faults, "-o", faults, status=2).stderr
