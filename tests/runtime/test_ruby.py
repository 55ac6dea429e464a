"""Ruby's frames, read from the outside. Debian's Ruby runs in CI; scripts/install-runtimes has the others."""
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, runtimes, support
from helpers.managed import managed_frames, symbols

pytestmark = pytest.mark.once

PROGRAMS = support.PROGRAMS / "ruby"
RATIO, SCENES, TINY_CALLS = (PROGRAMS / name for name in ("ratio.rb", "scenes.rb", "tiny_calls.rb"))
SCENE_NAMES = "names long_method fibers threads forks deep too_deep native churn ractors".split()
OTHERS = ["ruby32", "ruby33", "ruby34", "ruby40"]
OTHER_JITS = ["ruby33 --yjit", "ruby34 --yjit", "ruby40 --yjit", "ruby40 --zjit"]
SECONDS = 1.5  # of the ratio, whose tolerance is then over four standard errors


def long(cases):
    return [pytest.param(case, marks=pytest.mark.long) for case in cases]


def command(case):
    """A case is "debian" or a directory of SONDE_RUNTIMES, and then Ruby's options."""
    if case == "debian --yjit" and "+YJIT" not in subprocess.getoutput("/usr/bin/ruby --yjit --version"):
        pytest.skip("this Ruby was built without YJIT, as Debian 13's is")
    name, *options = case.split()
    path = (support.installed_program("/usr/bin/ruby") if name == "debian" else
            support.installed_runtime(f"{name}/bin/ruby"))
    return [path, "--disable-gems", *options]


def header_flags(ruby):
    script = 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")'
    return [f"-I{line}" for line in subprocess.check_output([ruby, "-rrbconfig", "-e", script], text=True).split()]


def name_of(frame):
    """The NAME of rb::NAME:FILE, or any other symbol whole."""
    return frame["symbol"].removeprefix("rb::").removesuffix(f":{frame.get('file')}")


def names(sample):
    """Of the functions in Ruby, without those that some versions have in C."""
    return [name_of(frame) for frame in own_frames(sample)]


def own_frames(sample):
    return [frame for frame in managed_frames(sample) if not frame["file"].startswith("<internal:")]


def places(sample):
    return [(name_of(frame), frame.get("line")) for frame in own_frames(sample)]


def line_of(source, text):
    [number] = [number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line]
    return number


def assert_nearly_all(samples, holds, share=0.98, least=30):
    wrong = Counter(tuple(map(name_of, sample["stack"][:30])) for sample in samples if not holds(sample))
    assert len(samples) >= least
    assert wrong.total() <= (1 - share) * len(samples), (len(samples), wrong.most_common(3))


def assert_ratio(samples, is_compiled=False):
    def marked(mark):
        return line_of(RATIO, f"# {mark}")

    expected = {}
    for kind, name in (("heavy", "Shop::Cart#heavy"), ("light", "Shop::Cart.light")):
        callers = (("block in Shop::Cart#fill", marked(f"calls {kind}")), ("Shop::Cart#fill", marked("each")),
                   ("<main>", marked("main")))
        for line in (marked(kind), None) if is_compiled else (marked(kind),):
            expected[((name, line), *callers)] = kind
    managed.assert_split(samples, lambda sample: expected.get(tuple(places(sample))))


@pytest.mark.parametrize("case", ["debian", *long(OTHERS)])
def test_a_launched_program_has_its_ratio_callers_and_lines(sonde, case):
    samples = managed.record(sonde, *command(case), RATIO, SECONDS)
    assert_ratio(samples)
    heavy = next(own_frames(sample)[0] for sample in samples if names(sample)[:1] == ["Shop::Cart#heavy"])
    assert (heavy["symbol"], heavy["language"]) == (f"rb::Shop::Cart#heavy:{RATIO}", "ruby")


@pytest.mark.statistical
@pytest.mark.parametrize("case", ["debian", *long(OTHERS)])
def test_an_ordinary_user_attaches_to_a_running_program(unprivileged, case):
    ruby, *options = command(case)
    with managed.running(unprivileged.runner(ruby), *options, unprivileged.adopt(RATIO), 30) as process:
        assert_ratio(managed.attach(unprivileged.sonde, process.pid, managed.ATTACHED_SECONDS))


@pytest.mark.long
def test_an_ordinary_user_launches_a_program(unprivileged):
    assert_ratio(managed.record(unprivileged.sonde, *command("debian"), unprivileged.adopt(RATIO), SECONDS))


@pytest.mark.long
@pytest.mark.parametrize("case", ["debian", "ruby40 --yjit"])
def test_the_tests_own_user_attaches_to_a_running_program(sonde, case):
    ruby, *options = command(case)
    with managed.running(managed.program_in(sonde, ruby), *options, RATIO, 30) as process:
        assert_ratio(managed.attach(sonde, process.pid), is_compiled="jit" in case)


@pytest.mark.long
@runtimes.as_root
def test_a_program_in_a_container_is_read(sonde):
    assert_ratio(managed.record(sonde, *runtimes.in_container(*command("debian"), RATIO, str(SECONDS))))


@pytest.mark.parametrize("case", ["debian --yjit", *long([*OTHER_JITS, "ruby34 --yjit-perf", "ruby40 --zjit-perf"])])
def test_generated_code_is_named_and_unwound(sonde, case):
    samples = managed.record(sonde, *command(case), RATIO, SECONDS)
    if "perf" in case:
        Path(f"/tmp/perf-{samples[-1]['pid']}.map").unlink()
    assert_ratio(samples, is_compiled=True)
    running = [sample for sample in samples if "Shop::Cart#fill" in names(sample)]
    assert sum("language" in sample["stack"][0] for sample in running) > len(running) / 4
    assert_nearly_all(running, lambda sample: symbols(sample["stack"])[-1] == "_start" and not any(
        frame["dso"].startswith("[JIT]") or frame["dso"].endswith(".map") for frame in sample["stack"]), share=0.99)
    assert "yjit-perf" not in sonde("report", "--stdio").stderr


@pytest.fixture(scope="module", params=["debian", *long([*OTHERS, "debian --yjit", *OTHER_JITS, "ruby34 M:N"])])
def scenes(request, tmp_path_factory, compile):
    """Returns the samples that have a function, from one recording of all scenes."""
    sonde = support.sonde_in(tmp_path_factory.mktemp("scenes"))
    ruby = command(request.param.removesuffix(" M:N"))
    extension = compile(PROGRAMS / "callback.c", ["-O2", "-shared", "-fPIC", *header_flags(ruby[0])])
    (sonde.directory / "callback.so").symlink_to(extension)
    samples = managed.record(sonde, *ruby, SCENES, 0.1, *SCENE_NAMES,
                             env={"RUBY_MN_THREADS": "1"} if "M:N" in request.param else None)
    named = [(set(names(sample)), sample) for sample in samples]
    return lambda name=None: [sample for found, sample in named if not name or name in found]


def spinning(samples):
    return [sample for sample in samples if "Object#spin" in names(sample)]


def callers_of_spin(sample):
    found = names(sample)
    return found[found.index("Object#spin") + 1:]


def test_nearly_every_sample_of_the_scenes_has_its_frames(scenes):
    samples = managed.between_first_and_last(scenes(), lambda sample: "Object#spin" in names(sample))
    assert_nearly_all(samples, lambda sample: sample.get("stack_end") != "managed-unverified")


def test_names_are_qualified_as_in_rubys_own_backtraces(scenes):
    expected = ["nameless", "alone", "rescue in Tools.helper", "Tools.helper", "Mixin#mixed_in", "Mixin#mixed_in",
                "block in <class:Größe>", "block (2 levels) in Outer::Größe#initialize",
                "block in Outer::Größe#initialize", "Outer::Größe#initialize", "Outer::Größe.build", "Object#names",
                "block in <main>", "<main>"]
    assert_nearly_all(spinning(scenes("Object#names")), lambda sample: callers_of_spin(sample) == expected, share=1)


def test_a_line_far_into_a_method_is_right(scenes):
    assert_nearly_all(spinning(scenes("Object#long_method")),
                      lambda sample: ("Object#long_method", 1001) in places(sample), share=1)


def test_fibers_and_enumerators_have_their_own_stacks(scenes):
    for name in ("Object#in_fiber", "Object#in_enumerator"):
        assert_nearly_all(spinning(scenes(name)), lambda sample: callers_of_spin(sample) == [
            name, "block (2 levels) in Object#fibers", "block in Object#fibers"], share=1)


@pytest.mark.parametrize("kind", ["thread", "ractor"])
def test_each_thread_and_ractor_has_its_own_stack(scenes, kind):
    for name, other in ((f"Object#first_{kind}", "second"), (f"Object#second_{kind}", "first")):
        assert_nearly_all(scenes(name), lambda sample: names(sample)[-1].startswith("block in ") and not any(
            other in caller for caller in names(sample)), share=1)


def test_a_forked_child_is_read(scenes):
    assert len(scenes("Object#in_child")) > 50
    assert {sample["pid"] for sample in scenes("Object#in_child")} != {scenes("Object#names")[0]["pid"]}


def test_frames_go_on_past_the_copy_of_the_stack(scenes):
    assert_nearly_all(spinning(scenes("Object#deep")), lambda sample: callers_of_spin(sample) == [
        *["Object#deep", "block in Object#deep"] * 400, "Object#deep", "block in <main>", "<main>"], share=1)
    assert_nearly_all(spinning(scenes("Object#too_deep")), lambda sample: sample["stack_end"] == "too-deep" and
                      set(callers_of_spin(sample)) == {"Object#too_deep"}, share=1)


def test_a_callback_from_c_is_in_its_true_place(scenes):
    order = ["Object#called_back", "block in Object#native", "yield_once", "call_back",
             "Callback.call_back", "Object#native", "<main>", "ruby_run_node"]
    assert_nearly_all(scenes("Object#called_back"), lambda sample: [
        name for name in map(name_of, sample["stack"]) if name in order] == order)


def test_a_thread_without_the_gvl_is_read(scenes):
    order = ["burn", "spin_unlocked", "Callback.spin_unlocked", "Object#without_lock"]
    assert_nearly_all([sample for sample in scenes() if "burn" in symbols(sample["stack"])], lambda sample: [
        name for name in map(name_of, sample["stack"]) if name in [*order, "[GVL wait]"]] == order)


def test_code_that_is_freed_or_moved_never_lends_its_name(scenes):
    """Generations run in order, so a stale name would go back in time, or disagree with its neighbours."""
    generations = []
    for sample in spinning(scenes("Object#churn")):
        frames = [frame for frame in own_frames(sample) if frame["file"].startswith("gen")]
        number = int(re.search(r"\d+", frames[0]["file"])[0])
        method, first = f"Gen{number}#run{number}", number * 10
        assert {frame["file"] for frame in frames} == {f"gen{number}.rb"}
        assert [(name_of(frame), frame["line"] - first) for frame in frames] in (
            [(f"block in {method}", 2), (method, 2), ("<main>", 5)], [("block in <main>", 6), ("<main>", 6)])
        generations.append(number)
    assert generations == sorted(generations) and len(set(generations)) > 16


TINY_LINES = {name: line_of(TINY_CALLS, f"def {name}(") for name in ("a1", "a2", "a3", "b1", "b2", "b3", "c1", "c2")}
TINY_CHAINS = (["Object#a1", "Object#a2", "Object#a3"], ["Object#c1", "block in Object#c1", "Object#c2"],
               ["Object#b1", "Object#b2", "block in Object#b1", "Object#b3"])


def is_possible(sample):
    """Whether tiny_calls.rb can have this stack inside `work`."""
    (_, work_line), *calls = reversed(places(sample)[:names(sample).index("Object#work") + 1])
    called = [name for name, _ in calls]
    builtins = {name_of(frame) for frame in sample["stack"]} & {"Integer#gcd", "Array#sum"}
    if ("Integer#gcd" in builtins and called[-1:] != ["Object#b3"] or
            "Array#sum" in builtins and "Object#c1" not in called):
        return False
    return not calls or (any(called == chain[:len(called)] for chain in TINY_CHAINS) and
                         work_line == line_of(TINY_CALLS, f"    {called[0][-2:]}(") and
                         all(line == TINY_LINES[name[-2:]] for name, line in calls[:-1]) and
                         calls[-1][1] in (TINY_LINES[called[-1][-2:]], None))


@pytest.mark.parametrize("case", ["debian", *long([*OTHERS, "debian --yjit", *OTHER_JITS, "ruby34 M:N"])])
def test_tiny_calls_in_fifty_threads_give_only_stacks_that_the_program_had(sonde, case):
    samples = managed.record(sonde, *command(case.removesuffix(" M:N")), TINY_CALLS, 1.2, flags=("-g", "-F", 3000),
                             env={"RUBY_MN_THREADS": "1"} if "M:N" in case else None)
    samples = managed.between_first_and_last(samples, lambda sample: "Object#work" in names(sample))
    working = [sample for sample in samples if "Object#work" in names(sample)]
    assert len(working) >= 0.98 * len(samples), Counter(
        (sample.get("stack_end"), *symbols(sample["stack"][:6])) for sample in samples if not names(sample))
    wrong = [places(sample) for sample in working if not is_possible(sample)]
    assert len(wrong) < len(working) / 1000, wrong


def test_a_method_in_c_is_shown_but_leaves_its_time_to_its_caller(sonde):
    script = "def power = 7.pow(10**300, 10**600 + 1); power while Process.times.utime < 0.2"
    samples = [sample for sample in managed.record(sonde, *command("debian"), "-e", script)
               if "Object#power" in names(sample)]
    assert_nearly_all(samples, lambda sample: "rb::Integer#pow" in symbols(sample["stack"]), share=0.9)
    own = Counter(sample["stack"][0]["symbol"] for sample in managed.samples_of(sonde, "--frames", "managed"))
    assert own["rb::Object#power:-e"] == len(samples)


@runtimes.as_root
@pytest.mark.parametrize("case", ["debian", *long(OTHERS)])
def test_a_wait_for_the_gvl_is_told_from_a_sleep(sonde, case):
    samples = managed.record(sonde, *command(case), SCENES, 0.1, "threads", "sleeper", flags=("-g", "--off-cpu"))
    waits = [sample for sample in samples if sample["event"] != "cpu-clock"]
    labelled = [sample for sample in waits if "[GVL wait]" in symbols(sample["stack"])]
    assert sum("rb::Thread.pass" in symbols(sample["stack"]) for sample in labelled) > 30
    sleep = max((sample for sample in waits if "Object#sleeper" in names(sample)), key=lambda wait: wait["period"])
    assert "rb::Kernel#sleep" in symbols(sleep["stack"]) and sleep not in labelled


def embedding(compile):
    [library] = Path("/usr/lib").glob("*/libruby-3.?.so")
    return compile(PROGRAMS / "embed.c", ["-O2", *header_flags(command("debian")[0]), library])


@pytest.mark.long
def test_ruby_inside_another_program_is_read(sonde, compile):
    assert_ratio(managed.record(sonde, embedding(compile), "--disable-gems", RATIO, SECONDS))


@pytest.mark.parametrize("version, problem", [("4.1", "only the releases from 3.1 to 4.0"), ("3.4", "not laid out")])
def test_an_unknown_version_or_a_wrong_layout_is_refused(sonde, tmp_path, version, problem):
    """A copy of Debian's library claims to be another version."""
    [library] = Path("/usr/lib").glob("*/libruby-?.?.so.?.?")
    listed = subprocess.check_output(["nm", "-D", library], text=True)
    offset = int(re.search(r"(\w+) R ruby_version", listed)[1], 16)
    content = bytearray(library.read_bytes())
    assert content[offset:offset + 4] == f"{library.name[-3:]}.".encode()
    content[offset:offset + 3] = version.encode()
    (tmp_path / library.name).write_bytes(content)
    result = sonde("record", "--", "env", f"LD_LIBRARY_PATH={tmp_path}", *command("debian"), RATIO, 0.3)
    said = " ".join((result.stderr + sonde("report", "--stdio").stderr).split())
    assert f"Ruby {version}." in said and problem in said
    assert not any(map(managed_frames, managed.samples_of(sonde)))


@pytest.mark.long
@pytest.mark.alone
def test_rdocs_top_functions_agree_with_rbspy(sonde):
    """rbspy has no owners for this Ruby, so functions go by label and file. It calls the built-in files unknown."""
    rbspy = managed.program_in(sonde, runtimes.find("rbspy", "bin/rbspy"))
    [library] = Path("/usr/lib/ruby").glob("3.*/rdoc")
    rdoc = [command("debian")[0], "/usr/bin/rdoc", "--quiet", "--ri", library, "--op"]
    managed.program_in(sonde, rdoc[0])(*rdoc[1:], "warm")  # rbspy would count the waits for the disk
    rbspy("record", "--silent", "--rate", 500, "--format", "collapsed", "--file", "spy.txt", "--raw-file", "spy.raw",
          "--", *rdoc, "first")
    theirs = Counter()
    for line in (sonde.directory / "spy.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if inner := [frame for frame in stack.split(";") if "[c function]" not in frame]:
            label, file = re.fullmatch(r"(.*) - (.*?)(?::\d+)?", inner[-1]).groups()
            theirs[re.sub(r"[\w:]+[#.]", "", label), Path(file).name] += int(count)
    ours = Counter((re.sub(r"[\w:]+[#.]", "", name_of(frames[0])),
                    "unknown" if frames[0]["file"].startswith("<internal:") else Path(frames[0]["file"]).name)
                   for frames in map(managed_frames, managed.record(sonde, *rdoc, "second")) if frames)
    assert min(ours.total(), theirs.total()) > 500
    for function in dict(ours.most_common(8) + theirs.most_common(8)):
        share = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        error = (share * (1 - share) * (1 / ours.total() + 1 / theirs.total())) ** 0.5
        assert ours[function] / ours.total() == pytest.approx(theirs[function] / theirs.total(), abs=4 * error), (
            function, ours.most_common(8), theirs.most_common(8))
