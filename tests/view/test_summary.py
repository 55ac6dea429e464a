"""report --summary. Constructed recordings give exact figures, and real programs the lines that a reader expects."""
import re
import shutil
from collections import Counter

import pytest

from devkit.perfdata import Event, Recording
from helpers import support, wall_recordings
from helpers.managed_recordings import KERNEL, PID, Managed
from helpers.named_stacks import CPU_CLOCK, OFF_CPU, WITH_STACKS, NamedStacks
from helpers.profiles import only_event
from helpers.summaries import Summary
from helpers.support import PROGRAMS
from helpers.wall_recordings import is_preempted, runs, waits

LIBRARY = "/usr/lib/python3.11/json/__init__.py"


def script_recording(sonde, name="perf.data"):
    source = sonde.directory / "a.py"
    source.write_text("def main():\n    work()\ndef work():\n\tx  =  \x1b[31m1\n\tloads(text)\n")
    main, work, loads = f"py::main:{source}", f"py::work:{source}", f"py::loads:{LIBRARY}"
    recording = Managed()
    recording.comm(PID, "GC Thread#0", tid=PID + 1, time=3)
    recording.add(10, (main, 2))
    recording.add(20, (main, 2), (work, 4))
    recording.add(35, (main, 2), (work, 5), (work, 5), (loads, 346))
    recording.add(15, (main, 2), (work, 5), native=(KERNEL,))
    recording.add(12, tid=PID + 1)
    recording.add(8, (loads, 346))
    recording.write(sonde.directory / name)
    return source


def test_rows_lines_callees_and_the_path_have_the_recordings_figures(sonde):
    source = script_recording(sonde, "it's here.data")
    summary = Summary(sonde, "-i", "it's here.data")
    work, main, rest = summary.rows()
    assert work == (70, None, "work", "a.py:5", "loads(text)",
                    "50.0% on that line; 35.0% in loads, 20.0% in itself, 15.0% in [kernel]")
    assert main[:5] == (10, None, "main", "a.py:2", "work()")
    assert (rest.share, rest.name) == (20, "has no own function in its stack: 12.0% in [GC], 8.0% in loads")
    assert summary.owners["kernel"] == 15 and summary.owners["collector"] == 12 and sum(summary.owners.values()) == 100
    assert summary.path == "main 80% > work 70% > loads 35%"
    assert "100 samples of cpu-clock in 2 threads" in summary.heading
    assert re.search(r" 5: +loads\(text\)", summary.paste("annotate")) and "py::work" in summary.paste("report")
    assert summary.text == Summary(sonde, "-i", "it's here.data", "--jobs", 1).text

    source.write_text("another file\n" * 5)
    assert Summary(sonde, "-i", "it's here.data").rows()[0][2:5] == ("work", "a.py:5", None)


def test_own_frames_and_filters_change_the_rows_and_carry_over_to_the_next_commands(sonde):
    script_recording(sonde)
    managed = Summary(sonde, "--frames", "managed")
    assert managed.rows("Hottest managed")[0][:4] == (43, None, "loads", "__init__.py:346")
    named = Summary(sonde, "--own", "json/", "--tid", PID)
    assert named.rows()[0].name == "loads" and "The filters keep 88 of 100 samples" in named.heading
    assert named.words(0) == ["annotate", "loads", "--frames", "own", "--own", "json/", "--tid", str(PID)]
    assert "No sample is left after the filters" in Summary(sonde, "--comms", "none").heading


def test_namesakes_go_by_their_files_or_else_by_a_directory(sonde):
    recording = Managed()
    for count, file in enumerate(["/usr/x/cache.py", "/srv/y/disk.py", "/srv/pay/views.py", "/srv/shop/views.py"]):
        recording.add(9 - count, (f"py::load:{file}", 1))
    recording.write(sonde.directory / "perf.data")
    assert [row.name for row in Summary(sonde, "--frames", "managed").rows("Hottest managed")] == [
        "load [cache]", "load [disk]", "load [pay]", "load [shop]"]


def test_a_symbol_loses_its_version(sonde):
    stacks = NamedStacks(sonde.directory / "perf.data")
    stacks.add(["free@GLIBC_2.2.5"], 2)
    stacks.add(["open@@LIB_1"], 1)
    stacks.write()
    assert [row.name for row in Summary(sonde, "--frames", "all").rows("Hottest functions")] == ["free", "open"]


def test_a_stream_is_not_offered_for_reading_again(sonde):
    script_recording(sonde)
    with open(sonde.directory / "perf.data", "rb") as recording:
        summary = Summary(sonde, "-i", "-", stdin=recording)
    assert summary.rows()[0].name == "work" and summary.words(0) == ["report", "--help"]


def test_an_empty_recording_says_so(sonde):
    Recording().write(sonde.directory / "perf.data")
    summary = Summary(sonde)
    assert "There are no samples." in summary.heading and not summary.parts


@pytest.mark.parametrize("letter", ["x", "語", "\x1b"])
def test_the_screen_keeps_its_size_whatever_the_names_and_stacks(sonde, letter):
    stacks = NamedStacks(sonde.directory / "perf.data", [CPU_CLOCK, OFF_CPU], comm=letter * 5)
    deep = [f"{letter * 300}{level}{letter * 300}" for level in range(120)]
    for number in range(30):
        for event in 0, 1:
            stacks.add([*deep, f"Cache<{letter * 2000}, Key{number}>::find", f"Builtin:{letter * 500}{number}"],
                       50 + 400 * (not number), event=event, period=1000)
    stacks.write()
    summary = Summary(sonde)
    for title in "Hottest own", "Waits":
        names = [row.name for row in summary.rows(title)]
        assert names[0] == "Cache<>::find [Key0]" and len(set(names)) == len(names) > 3
    assert re.search(r"> \(1\d\d more\) > .*Cache<>::find \[Key0\] \d+% > Builtin:", summary.path)


def test_a_recording_with_every_topic_fits_too(sonde):
    names = ["heap-allocated", "heap-peak", "heap-live", "resident-growth", "resident-kept"]
    events = [CPU_CLOCK, OFF_CPU, *(Event(name, config=9, sample_type=WITH_STACKS) for name in names)]
    stacks = NamedStacks(sonde.directory / "perf.data", events)
    for event in range(len(events)):
        for stack in [*(f"a_long_name_of_a_caller_{level}" for level in range(40)), "Builtin:a"], ["Builtin:b"]:
            stacks.add(stack, event=event, period=1000)
    stacks.write()
    assert Summary(sonde).rows("Allocated")[0][:3] == (50, "1.00 kB", "a_long_name_of_a_caller_39")


def test_waits_lead_where_a_program_mostly_waits(sonde):
    wall_recordings.write(sonde.directory / "perf.data", [("app", [
        runs(100, "main;parse"), waits(600, "main;fetch", "network", "TCP 10.0.0.1:80"),
        waits(100, "main;fetch", "lock", "table_lock"), waits(200, "main;rest", "sleep")])])
    summary = Summary(sonde)
    assert "Elapsed time 1.00 s" in summary.heading and "CPU time 100 ms: 10% of one CPU" in summary.heading
    assert summary.parts[0].startswith("Waits: 900 ms")
    fetch, rest = summary.rows("Waits")
    assert (fetch.amount, fetch.name, rest.amount, rest.name) == ("700 ms", "fetch", "200 ms", "rest")
    assert fetch.detail == "600 ms in [network: TCP 10.0.0.1:80], 100 ms in [lock: table_lock]"
    assert summary.rows()[0][:3] == (100, None, "parse")
    assert "600.000 ms" in summary.paste("--waits")


def test_a_program_that_only_waited_for_a_cpu_is_said_to(sonde):
    wall_recordings.write(sonde.directory / "perf.data", [("app", [
        runs(100, "main;parse"), is_preempted(700, "main;parse"), runs(200, "main;parse")])])
    assert "30% of one CPU, so mostly waiting for a CPU.\n" in Summary(sonde).heading


def test_a_command_that_only_times_another_target_is_neither_the_title_nor_offered_again(sonde):
    with support.Runner(["/bin/sh"], sonde.directory, sonde.home).start("-c", "echo; while :; do :; done") as shell:
        shell.stdout.readline()
        sonde("record", "-sp", shell.pid, "--", "sleep", "0.2")
    summary = Summary(sonde)
    assert summary.text.startswith("Summary of sh\n") and "sleep" not in summary.advice


@pytest.mark.parametrize("words, message", [
    (["--format", "json"], "no place for --format"), (["--sort", "dso"], "no place for --sort"),
    (["-i", "perf.data", "perf.data"], "about one recording")])
def test_what_does_not_go_with_a_summary_is_refused(sonde, words, message):
    script_recording(sonde)
    assert message in sonde("report", "--summary", *words, status=2).stderr


@pytest.mark.once
def test_every_recording_of_the_corpus_has_a_summary_whose_commands_work(sonde, corpus):
    summarized = 0
    for path in sorted(corpus.glob("*.data")):
        if sonde("report", "--stats", "-i", path, status=None).returncode == 0:
            summary = Summary(sonde, "-i", path)
            summarized += bool(summary.parts)
            assert not summary.parts or sonde(*summary.words(0)).stdout
    assert summarized > 40


def line_of(program, text):
    """Its place, as a row has it."""
    return f"{program}:{[text in line for line in (PROGRAMS / program).read_text().splitlines()].index(True) + 1}"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2 -g"), *(pytest.param(*case, marks=pytest.mark.long) for case in [
        ("g++", "-O0 -g"), ("g++", "-O2 -g -static"), ("clang++", "-O2 -g")])])
def test_a_program_that_lives_in_std_map_has_its_own_line_first(sonde, compile, compiler, flags):
    summary = Summary(sonde, "--", compile("words.cpp", flags, compiler))
    first = summary.rows()[0]
    assert first[2:5] == ("count_words", line_of("words.cpp", "counts[word]++"), "counts[word]++;")
    assert re.match(r"[\d.]+% on that line; [\d.]+% in std::map<>::operator\[\]", first.detail)
    assert re.fullmatch(r"main \d+% > count_words( \d+%)? > std::map<>::operator\[\] \d+%", summary.path)
    assert summary.owners["libraries"] > 5 * summary.owners["own code"]
    # The program ends once it has used a third of a second.
    assert 330 <= float(re.search(r"CPU time (\d+) ms", summary.heading)[1]) < 600
    periods = Counter()
    for row in only_event(sonde("report", "--frames", "own", "--format", "json").stdout)["rows"]:
        periods[row["symbol"]] += row["self_period"]
    assert first.share == pytest.approx(100 * periods["count_words"] / periods.total(), abs=0.051)
    source = summary.paste("annotate").split("\n\n\n")[0]
    assert re.search(r"^\* +[5-9]\d\.\d+ +[\d.]+ : +\d+: +counts\[word\]\+\+;", source, re.M) and ".h" not in source


@pytest.mark.once
def test_allocations_name_who_allocates_most_and_who_holds_most(sonde, compile):
    summary = Summary(sonde, "--heap", "--", compile("words.cpp", "-O2 -g", "g++"))
    assert summary.parts[0].startswith("Allocated: ") and re.search(r"CPU time \d", summary.heading)
    assert "word_for" in [row.name for row in summary.rows("Allocated")[:2]]
    peak = summary.rows("Live at the heap's peak")[0]
    assert peak[2:4] == ("count_words", line_of("words.cpp", "counts[word]++")) and peak.amount.endswith("B")
    assert "Source lines" in summary.paste("annotate")


@pytest.mark.long
def test_a_static_program_has_its_page_faults_in_place_of_allocations(sonde, compile):
    summary = Summary(sonde, "--heap", "--", compile("words.cpp", "-O2 -g -static", "g++"))
    assert summary.parts[0].startswith("Made resident by page faults: ")
    assert summary.rows("Made resident")[0][2:4] == ("count_words", line_of("words.cpp", "counts[word]++"))


@pytest.mark.long
def test_a_stripped_program_without_stacks_is_told_how_to_get_them(sonde, compile):
    shutil.copy(compile("words.cpp", "-O2 -s", "g++"), sonde.directory / "app")
    sonde("record", "--", "./app")
    summary = Summary(sonde)
    assert "without stacks" in summary.heading and not any(part.startswith("Hottest path") for part in summary.parts)
    assert any(re.fullmatch(r"app\+0x\w+", row.name) for row in summary.rows())
    again = summary.paste("--summary")
    assert "without stacks" not in again and re.search(r"Hottest path\n  app\+0x", again)


@pytest.mark.once
def test_a_program_that_sleeps_to_its_end_has_its_elapsed_time_and_is_sent_to_wall(sonde):
    summary = Summary(sonde, "--", "sleep", "0.3")
    number, unit = re.search(r"Elapsed time ([\d.]+) (m?s), CPU time .*mostly off the CPU", summary.heading).groups()
    assert float(number) >= (300 if unit == "ms" else 0.3)
    assert "blocked, or waited for a CPU" in summary.heading
    assert re.search(r"Waits: .*\n(.*\n)*.* in \[sleep\]", summary.paste("--wall"))


def test_a_running_process_needs_no_further_flag(sonde):
    (sonde.directory / "spin.py").write_text("def spin():\n    while True: sorted(range(999, 0, -1))\n"
                                             "print(flush=True)\nspin()\n")
    with support.Runner(["/usr/bin/python3"], sonde.directory, sonde.home).start("spin.py") as target:
        target.stdout.readline()
        summary = Summary(sonde, "-p", target.pid, "--duration", "0.5")
    assert summary.rows()[0][2:4] == ("spin", "spin.py:2")


@pytest.mark.long
def test_a_script_that_holds_up_a_build_is_named_before_its_lines(sonde):
    (sonde.directory / "generate.py").write_text("import time\ntime.sleep(0.5)\nsum(range(3_000_000))\n")
    steps = "".join(f"\tsleep 0.0{number}\n" for number in range(1, 6))
    (sonde.directory / "Makefile").write_text(f"all:\n{steps}\t/usr/bin/python3 generate.py\n")
    summary = Summary(sonde, "--critical-path", "--", "make", "-s")
    assert summary.parts[0].startswith("Slowest commands on the critical path")
    assert "generate.py" in summary.rows("Slowest commands")[0].name


def test_a_build_names_its_slow_command(sonde):
    (sonde.directory / "slow.cpp").write_text(
        '#include <regex>\nbool f() { return std::regex_match("", std::regex("")); }')
    for number in range(20):
        (sonde.directory / f"quick{number}.cpp").write_text("#include <cstdio>\n")
    includes = " ".join(f"-I /usr/include/some/long/directory/{number}" for number in range(40))
    (sonde.directory / "Makefile").write_text(f"CXXFLAGS = {includes}\nall: $(patsubst %.cpp,%.o,$(wildcard *.cpp))\n")
    summary = Summary(sonde, "--", "make", "-sB")
    assert summary.parts[0].startswith("Slowest commands")
    assert re.match(r"cc1plus .*slow\.cpp", summary.rows("Slowest commands")[0].name)
    assert re.search(r"cc1plus .*slow\.cpp", summary.paste("cmdline"))
    assert re.search(r"on the critical path.*\n.*cc1plus .*slow\.cpp", summary.paste("--critical-path"))
