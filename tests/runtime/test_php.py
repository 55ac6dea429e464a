"""PHP's frames. Debian's build runs in CI, and other versions in the long stage."""
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed, php, saved_images, support
from helpers.php import PROGRAMS, frames_of, lines_of

pytestmark = pytest.mark.once
long = pytest.mark.long
SPLIT, SCENES, CALLS = (PROGRAMS / name for name in ("split.php", "scenes.php", "calls.php"))
VERSIONS = ("debian", "80", "81", "84", "85")


def builds(*in_ci, modes=(None, "tracing", "function")):
    """Each version with each mode of the JIT. CI has only these modes of Debian's build."""
    return [pytest.param((version, jit), id=f"{version}-{jit}",
                         marks=[] if version == "debian" and jit in in_ci else long)
            for version in VERSIONS for jit in modes]


def is_whole(stack):
    """The native frames go on beyond PHP's."""
    return any(symbol.startswith("php_execute_script") for symbol in managed.symbols(stack)[-8:])


def assert_split(samples, jit=None):
    line = lines_of("split.php")
    stacks = {((f"Till::{name}", hot), ("run", line[f"run-{name}"]), ("{main}", line["main-run"])): name
              for name in ("heavy", "light") for hot in (line[name], *([0] if jit else []))}
    managed.assert_split(samples, lambda sample: stacks.get(tuple(frames_of(sample))))


@pytest.mark.parametrize("build", builds(None, "tracing", modes=(None, "off", "tracing", "function")))
def test_a_launched_script_splits_three_to_one(sonde, build):
    result = sonde("record", "-g", "-F", managed.RATE, "--", *php.command(*build), SPLIT, 0.8)
    samples = managed.samples_of(sonde)
    assert_split(samples, build[1] in ("tracing", "function"))
    assert re.search(r"runtimes seen: PHP 8\.\d\.\d+\n", result.stderr)
    assert "jitdump" not in result.stderr and "frame pointer" not in result.stderr

    # Also from the JIT's code, the native stack goes on to its end.
    hot = [sample["stack"] for sample in samples if len(frames_of(sample)) == 3]
    assert sum(is_whole(stack) for stack in hot) >= 0.99 * len(hot)
    frame = next(frame for stack in hot for frame in stack if "heavy" in frame["symbol"])
    assert (frame["symbol"], frame["file"], frame["language"]) == (f"php::Shop\\Till::heavy:{SPLIT}", str(SPLIT), "php")
    if build[1] in ("tracing", "function"):
        assert sum("language" in stack[0] for stack in hot) >= 0.9 * len(hot)


@pytest.mark.statistical
@pytest.mark.parametrize("jit, how", [("function", "attached"), *(pytest.param(*case, marks=long) for case in [
    (None, "attached"), (None, "launched"), ("tracing", "launched")])])
def test_an_ordinary_user_gets_the_split(unprivileged, jit, how):
    program, *words = *php.command("debian", jit), unprivileged.adopt(SPLIT)
    if how == "launched":
        return assert_split(managed.record(unprivileged.sonde, program, *words, 1), jit)
    with managed.running(unprivileged.runner(program), *words, 60) as process:
        assert_split(managed.attach(unprivileged.sonde, process.pid, managed.ATTACHED_SECONDS), jit)


@long
@pytest.mark.parametrize("jit", [None, "tracing"])
@pytest.mark.parametrize("flags", [["-g"], ["--call-graph", "fp"], ["--call-graph", "dwarf"], []], ids=str)
def test_a_running_script_splits_three_to_one_with_any_kind_of_stack(sonde, jit, flags):
    program, *words = php.command("debian", jit)
    with managed.running(managed.program_in(sonde, program), *words, SPLIT, 60) as process:
        assert_split(managed.attach(sonde, process.pid, 1.5, flags), jit)


@long
def test_a_perf_map_that_the_user_asked_for_repeats_no_frame(sonde):
    samples = managed.record(sonde, *php.command("debian", "function"), "-dopcache.jit_debug=0x10", SPLIT, 0.8)
    Path(f"/tmp/perf-{samples[0]['pid']}.map").unlink()
    assert_split(samples, "function")
    assert not [sample for sample in samples if sum("heavy" in name for name in managed.symbols(sample["stack"])) > 1]


class Scenes:
    def __init__(self, sonde, version, jit):
        self.sonde, self.version = sonde, version
        self.samples = managed.record(sonde, *php.command(version, jit), SCENES, flags=("-g", "--off-cpu"))

    def within(self, name, innermost="spin"):
        """The samples of a scene."""
        found = [sample for sample in self.samples
                 if (names := [name for name, _ in frames_of(sample)])[:1] == [innermost] and name in names]
        assert len(found) >= 5, Counter(tuple(frames_of(sample)[:4]) for sample in self.samples).most_common(20)
        return found

    def callers(self, name):
        """Those of spin(), which all samples of a scene have in common."""
        [callers] = {tuple(frames_of(sample)[1:]) for sample in self.within(name)}
        return list(callers)


@pytest.fixture(scope="module", params=builds(None))
def scenes(request, tmp_path_factory):
    return Scenes(support.sonde_in(tmp_path_factory.mktemp("scenes")), *request.param)


def at(*places):
    """Each place is NAME@LINE with the name of a line in scenes.php, or an internal function."""
    return [(name, lines_of("scenes.php")[line] if line else 0)
            for name, _, line in (place.partition("@") for place in places)]


def test_a_callback_stands_above_the_c_function_that_made_it(scenes):
    closure = f"{{closure:{lines_of('scenes.php')['closure']}}}"
    assert scenes.callers("sorting") == at(f"{closure}@compare", "usort", "sorting@usort", "{main}@main-sorting")
    for sample in scenes.within("sorting"):
        names = [php.short(symbol) for symbol in managed.symbols(sample["stack"])]
        order = [closure, "zend_insert_sort", "usort", "sorting", "{main}"]
        assert [name for name in names if name in order] == order, names
        assert "execute_ex" not in names[names.index("spin"):], names
        assert is_whole(sample["stack"])


def test_an_internal_function_is_named_and_leaves_its_time_to_its_caller(scenes):
    inside = scenes.within("matching", "preg_match")
    assert {tuple(frames_of(sample)) for sample in inside} == {
        tuple(at("preg_match", "matching@preg_match", "{main}@main-matching"))}
    # Most of the time goes to the code that PCRE has generated.
    assert sum(sample["stack"][0]["symbol"] == "php::preg_match" for sample in inside) >= 0.8 * len(inside)
    assert all(is_whole(sample["stack"]) for sample in inside)
    times = {sample["time"] for sample in inside}
    kept = managed.samples_of(scenes.sonde, "--frames", "managed")
    assert {php.short(sample["stack"][0]["symbol"]) for sample in kept if sample["time"] in times} == {"matching"}


def test_generators_that_delegate_are_callers_also_after_a_backtrace(scenes):
    waiting = at("branch@branch", "trunk@trunk", "generating@foreach", "{main}@main-generating")
    found = {tuple(frames_of(sample)[1:]) for sample in scenes.within("leaf")}
    assert {callers[-5:] for callers in found} == {(leaf, *waiting) for leaf in at("leaf@leaf", "leaf@leaf-traced")}
    assert all(is_whole(sample["stack"]) for sample in scenes.within("leaf"))


def test_a_fiber_has_a_stack_of_its_own(scenes):
    if scenes.version == "80":
        pytest.skip("fibers came with 8.1")
    assert scenes.callers("in_fiber") == at("in_fiber@in_fiber")


def test_deep_recursion_is_whole_up_to_the_limit(scenes):
    assert scenes.callers("deep") == at(*["deep@deep"] * 3001, "{main}@main-deep")
    assert scenes.callers("mapping") == at(*["mapping@array_map", "array_map"] * 300, "mapping@array_map",
                                           "{main}@main-mapping")
    assert [name for name, _ in scenes.callers("too_deep")] == ["too_deep"] * 3799


def test_traits_anonymous_classes_and_evaluated_code_have_names(scenes):
    assert [name for name, _ in scenes.callers("Shelf::count")] == ["Shelf::count", "{main}"]
    assert [name for name, _ in scenes.callers("class@anonymous::größe")] == ["class@anonymous::größe", "{main}"]
    assert scenes.callers("evaluated") == [("evaluated", 1), ("{main}", 1), *at("{main}@main-eval")]
    assert managed.managed_frames(scenes.within("evaluated")[0])[1]["file"].endswith(": eval()'d code")


def test_a_wait_has_its_frames(scenes):
    wanted = at("usleep", "waiting@usleep", "{main}@main-waiting")
    assert sum(sample["period"] for sample in scenes.samples if frames_of(sample) == wanted) >= 75e6


@pytest.mark.parametrize("build", builds(None, "tracing"))
def test_every_instruction_gives_a_stack_that_the_program_had_or_none(tmp_path, build):
    count = 14000 if build[0] == "debian" else 24000
    steps = saved_images.probe_in(tmp_path)("step", count, *php.command(*build), CALLS)
    php.assert_steps_of_calls(steps.stdout, build[1])


@long
@pytest.mark.parametrize("build", [build for build in builds() if build.values[0][0] != "80"])
def test_every_instruction_of_a_switch_a_throw_and_an_eval_gives_a_stack_that_the_program_had(tmp_path, build):
    line = lines_of("switches.php")
    walks = saved_images.probe_in(tmp_path)("step", 16000, *php.command(*build), PROGRAMS / "switches.php").stdout
    stacks = php.stacks_of(walks)

    def in_run(place, *callers):
        return (*callers, ("run", line[f"run-{place}"]), ("{main}", line["main-run"]))

    assert {(stack[0][0], stack[1:]) for stack in stacks} == {
        ("worker", ()), ("Fiber::suspend", (("worker", line["suspend"]),)), ("run", (("{main}", line["main-run"]),)),
        ("thrower", in_run("throw")), ("{main}", in_run("eval")), *((name, in_run(name)) for name in ("one", "two")),
        *(("Fiber::resume", in_run(name, (name, line[name]))) for name in ("one", "two"))}
    assert stacks.total() >= 0.99 * 16000
    if not build[1]:
        assert sum(count for stack, count in stacks.items() if stack[0] in (("thrower", 0), ("run", 0))) < 0.01 * 16000


@pytest.mark.parametrize("build", builds())
def test_short_calls_give_no_stack_that_the_program_never_had(sonde, build):
    program, *words = php.command(*build)
    with managed.running(managed.program_in(sonde, program), *words, CALLS) as process:
        samples = managed.attach(sonde, process.pid, 1, ("-g", "-F", "4000"))
    stacks = [frames for frames in map(frames_of, managed.between_first_and_last(samples, frames_of)) if frames]
    assert len(stacks) >= max(1000, 0.98 * len(managed.between_first_and_last(samples, frames_of)))
    wrong = [frames for frames in stacks if not php.is_possible(frames)]
    assert len(wrong) < len(stacks) / 1000, wrong[:5]
    assert sum(is_whole(sample["stack"]) for sample in samples) >= 0.98 * len(samples)


@pytest.fixture
def site():
    """A directory with a short name, since that of a socket is limited, and open to a server's user."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@contextlib.contextmanager
def recorded_server(sonde, command, is_ready):
    """Launches a server under sonde, and has it end afterwards."""
    with sonde.start("record", "-g", "-F", 977, "-k", "CLOCK_MONOTONIC", "--", *command) as process:
        server = support.wait_until(is_ready)
        try:
            yield
        finally:
            os.kill(server, signal.SIGTERM)
        sonde.finish(process, status=None)


def pid_in(path):
    return path.exists() and int(path.read_text() or 0)


def fpm(sonde, site, jit):
    """Each of the two workers is replaced after 25 requests."""
    (site / "fpm.conf").write_text(f"[global]\nerror_log={site}/log\npid={site}/pid\n[www]\nlisten={site}/socket\n"
                                   "pm=static\npm.max_children=2\npm.max_requests=25\n")
    program = min(Path("/usr/sbin").glob("php-fpm*"))
    return recorded_server(sonde, [program, "-nFR", "-y", site / "fpm.conf", *(php.opcache(jit) if jit else [])],
                           lambda: (site / "socket").exists() and pid_in(site / "pid"))


@pytest.mark.parametrize("jit", [None, pytest.param("tracing", marks=long)])
def test_fpm_workers_never_show_the_names_of_an_earlier_request(sonde, site, jit):
    """All pages have one shape, so each gets the addresses of the last."""
    requests = []
    with fpm(sonde, site, jit):
        for number in range(100, 180):
            page = site / f"page{number}.php"
            page.write_text(f"<?php\nclass Page{number} {{\n  function show{number}() {{\n"
                            "    for ($end = hrtime(true) + 8e6; hrtime(true) < $end;) for ($i = 0; $i < 999; $i++);\n"
                            f"  }}\n}}\n(new Page{number})->show{number}();\necho 'served';\n")
            start = time.monotonic_ns()
            assert b"served" in php.fastcgi(site / "socket", page)
            requests.append((start, time.monotonic_ns(), number))
    samples = [sample for sample in managed.samples_of(sonde) if managed.managed_frames(sample)]
    seen = set()
    for sample in samples:
        [number] = [number for start, end, number in requests if start <= sample["time"] <= end]
        wanted = [f"php::Page{number}::show{number}:{site}/page{number}.php", f"php::{{main}}:{site}/page{number}.php"]
        assert managed.symbols(managed.managed_frames(sample)) in (wanted, wanted[1:])
        seen.add(number)
    assert len(seen) >= 72 and len({sample["pid"] for sample in samples}) >= 4


@long
@pytest.mark.parametrize("jit", [None, "tracing"])
def test_an_fpm_worker_splits_three_to_one(sonde, site, jit):
    with fpm(sonde, site, jit):
        assert b"started" in php.fastcgi(site / "socket", SPLIT, 1)
    assert_split(managed.samples_of(sonde), jit)


@long
def test_a_worker_of_apache_splits_three_to_one(sonde, site):
    modules = Path("/usr/lib/apache2/modules")
    if not (module := min(modules.glob("libphp*.so"), default=None)):
        pytest.skip("needs libapache2-mod-php: run scripts/install-runtimes")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    shutil.copy(SPLIT, site)
    (site / "conf").write_text(
        f"LoadModule mpm_prefork_module {modules}/mod_mpm_prefork.so\nLoadModule php_module {module}\n"
        f"LoadModule authz_core_module {modules}/mod_authz_core.so\nServerName localhost\nListen 127.0.0.1:{port}\n"
        f"PidFile {site}/pid\nErrorLog {site}/log\nDocumentRoot {site}\nSetHandler application/x-httpd-php\n"
        f"User #{os.geteuid() or support.NOBODY}\nGroup #{os.getegid() or support.NOBODY}\n")
    command = ["/usr/sbin/apache2", "-f", site / "conf", "-DNO_DETACH"]
    with recorded_server(sonde, command, lambda: pid_in(site / "pid")):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"started" in opener.open(f"http://127.0.0.1:{port}/split.php?1", timeout=support.TIMEOUT).read()
    assert_split(managed.samples_of(sonde))


@long
def test_a_program_that_embeds_php_splits_three_to_one(sonde, compile):
    if not Path("/usr/lib/libphp.so").exists():
        pytest.skip("needs libphp-embed: run scripts/install-runtimes")
    includes = subprocess.check_output(["php-config", "--includes"], text=True).split()
    program = compile("php/embed.c", ["-O2", *includes, "-lphp"])
    assert re.search(r"_COPY .* executor_globals", subprocess.check_output(["readelf", "-rW", program], text=True))
    assert_split(managed.record(sonde, program, SPLIT, 1))


@long
def test_an_unknown_version_is_named_and_not_read(sonde):
    result = sonde("record", "-g", "--", *php.command("74"), SPLIT, 0.3)
    assert re.search(r"cannot read the frames of PHP 7\.4\.\d+: sonde knows the releases of PHP 8.0 to", result.stderr)
    assert not any(map(frames_of, managed.samples_of(sonde)))


@long
def test_a_build_that_claims_another_layout_is_refused(sonde):
    """This copy of 8.2 has the API number of 8.4."""
    binary = Path("/usr/bin/php").read_bytes()
    [api] = set(re.findall(rb"API(20\d{6}),NTS", binary))
    own, other = (number.to_bytes(4, "little") for number in (int(api), 20240924))
    (sonde.directory / "php").write_bytes(binary.replace(own, other))
    (sonde.directory / "php").chmod(0o755)
    result = sonde("record", "-g", "--", "./php", "-n", SPLIT, 0.3)
    assert "its structures are not those of that release" in result.stderr
    assert not any(map(frames_of, managed.samples_of(sonde)))


@long
def test_phpcs_has_the_profile_that_excimer_sees(sonde):
    """Excimer samples only at calls and loops, so functions are compared together with their callees."""
    if not shutil.which("phpcs") or "excimer" not in subprocess.check_output(["php", "-m"], text=True):
        pytest.skip("needs php-codesniffer and php-excimer: run scripts/install-runtimes")
    sonde("record", "-g", "-F", 977, "--", "php", f"-dauto_prepend_file={PROGRAMS}/excimer.php", shutil.which("phpcs"),
          "-q", "--standard=PSR12", "--report=summary", "/usr/share/php/PHP/CodeSniffer/src/Standards", status=None)
    samples = managed.samples_of(sonde)
    ours = [(1, [name for name, _ in frames_of(sample)]) for sample in samples if frames_of(sample)]
    assert len(ours) >= max(1000, 0.98 * len(managed.between_first_and_last(samples, frames_of)))

    def shares(stacks):
        totals = Counter()
        for count, names in stacks:
            totals.update(dict.fromkeys(names, count))
        return Counter({name: count / sum(count for count, _ in stacks) for name, count in totals.items()})

    found, wanted = shares(ours), shares(json.loads((sonde.directory / "excimer.json").read_text()))
    for name, share in wanted.most_common(25):
        assert found[name] == pytest.approx(share, abs=0.04), name
