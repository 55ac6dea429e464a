"""Recordings name the code that ran, whatever becomes of its files; buildid-list and buildid-cache."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import images
from helpers.images import build_id
from helpers.profiles import names_in, self_samples
from helpers.support import shell

REPLACEMENTS = ["cp two app", "cp -p two app", "rm app; cp two app", "mv two app", "rm app"]
# Without DWARF, GNU ld gives both builds one id, since they differ only in a name.
WITH_ID, ONE_ID, WITHOUT_ID = "-g -Wl,--build-id", "-Wl,--build-id", "-Wl,--build-id=none"


@pytest.fixture
def build(compile, tmp_path):
    """Puts two builds of one program at ./one and ./two, and the first at ./app as well."""
    def build(flags=WITH_ID):
        programs = [Path(shutil.copy(compile("busy.c", f"-O2 -DBURN={name} {flags}"), tmp_path / name))
                    for name in ("one", "two")]
        shutil.copy(programs[0], tmp_path / "app")
        return programs
    return build


@pytest.mark.parametrize("flags", [WITH_ID, ONE_ID, WITHOUT_ID])
@pytest.mark.parametrize("replace", REPLACEMENTS)
def test_a_binary_replaced_afterwards_is_named_from_the_cache_or_not_at_all(sonde, build, tmp_path, replace, flags):
    build(flags)
    sonde("record", "./app", 30)
    shell(tmp_path, replace)
    assert names_in(sonde) == {"one"}
    shutil.rmtree(sonde.home / ".debug")
    assert names_in(sonde) == {"[unknown]"}


@pytest.mark.parametrize("flags", [WITH_ID, WITHOUT_ID])
@pytest.mark.parametrize("replace", ["rm app", "mv two app"])
def test_a_binary_replaced_while_it_runs_keeps_its_names(unprivileged, build, replace, flags):
    one, two = map(unprivileged.adopt, build(flags))
    one.rename(one.with_name("app"))
    unprivileged.sonde("record", "sh", "-c", f"./app 200 | (read ready; {replace}; cat)")
    assert names_in(unprivileged.sonde) == {"one"}


@pytest.mark.parametrize("replace", ["cp two app", "mv two app"])
@pytest.mark.parametrize("flags", [WITH_ID, ONE_ID])
def test_a_short_run_after_a_quiet_time_is_secured_before_its_rebuild(sonde, build, replace, flags):
    build(flags)
    sonde("record", "sh", "-c", f"sleep 0.4; ./app 50; {replace}; ./app 50")
    assert names_in(sonde) == {"one", "two"}
    sonde("archive", "-o", "packed")
    shell(sonde.directory, "rm -r app home/.debug")
    assert names_in(sonde, "app", "-i", "packed") == {"one", "two"}


def test_few_descriptors_cost_no_names(sonde, build):
    build()
    script = "for i in $(seq 60); do cp two idle$i; ./idle$i 0; done; ./app 100"
    sonde.under("prlimit", "--nofile=48")("record", "-e", "cpu-clock", "-c", 10_000_000, "sh", "-c", script)
    assert names_in(sonde) == {"one"}


def test_top_names_a_binary_that_was_deleted_while_it_runs(sonde, build):
    build()
    assert "[.] one" in sonde("top", "--stdio", "--", "sh", "-c", "./app 400 | (read ready; rm app; cat)").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_binary_in_a_container_that_ended_keeps_its_names(sonde, perf, build, tmp_path):
    build()
    setup = "mkdir -p inside; mount -t tmpfs none inside; cp one inside/app"
    if subprocess.run(["unshare", "-m", "sh", "-ec", setup], cwd=tmp_path, capture_output=True).returncode:
        pytest.skip("cannot mount here")
    sonde("record", "unshare", "-m", "sh", "-ec", f"{setup}; inside/app 100 child")
    assert not (tmp_path / "inside/app").exists()
    assert names_in(sonde) == {"one"}
    assert "[.] one" in perf("report", "--stdio", env={"HOME": str(sonde.home)}).stdout


def test_only_sampled_processes_are_cached_and_nothing_with_the_flag(sonde, build):
    one, two = build()
    sonde("record", "-N", "./one", 20)
    assert not (sonde.home / ".debug").exists()
    assert f"{build_id(one)} {one}" in sonde("buildid-cache", "--missing", "perf.data").stdout
    sonde("record", "-e", "cpu-clock", "-c", 50_000_000, "sh", "-c", "./one 120; ./two 0")
    listed = sonde("buildid-cache", "--list").stdout
    assert f"{build_id(one)} {one}\n" in listed and str(two) not in listed
    assert str(one) not in sonde("buildid-cache", "--missing", "perf.data").stdout


def test_a_cache_entry_of_another_build_is_not_used_and_is_mended(sonde, build, tmp_path):
    one, two = build()
    sonde("record", "./app", 30)
    shutil.copy(two, images.by_build_id(sonde.home / ".debug", build_id(one)) / "elf")
    (tmp_path / "app").unlink()
    assert names_in(sonde) == {"[unknown]"}
    sonde("buildid-cache", "--add", one)
    assert names_in(sonde) == {"one"}


def test_lists_agree_with_perf_and_readelf(sonde, perf, build, tmp_path):
    one, two = build()
    sonde("record", "-e", "cpu-clock", "-c", 50_000_000, "sh", "-c", "./one 120; ./two 0")
    for flags in ([], ["-k"], ["-i", one]):
        assert sorted(sonde("buildid-list", *flags).stdout.splitlines()) == sorted(
            perf("buildid-list", *flags).stdout.splitlines())
    assert sonde("buildid-list", one).stdout == build_id(one) + "\n"
    assert f"{build_id(two)} {two}" in sonde("buildid-list").stdout
    piped = sonde("buildid-list", "-H", "-i", "-", input=(tmp_path / "perf.data").read_bytes(), text=False).stdout
    assert f"{build_id(one)} {one}".encode() in piped and bytes(two) not in piped
    binaries = json.loads(sonde("buildid-list", "--format", "json").stdout)["binaries"]
    listed = {entry["path"]: entry for entry in binaries}
    assert listed[str(one)]["samples"] > 0 and not listed[str(two)]["hit"]
    assert "-Wl,--build-id" in sonde("buildid-list", "-i", build(WITHOUT_ID)[0], status=1).stderr


def test_both_builds_of_one_path_are_listed(sonde, build, tmp_path):
    expected = {f"{build_id(program)} {tmp_path}/app" for program in build()}
    sonde("record", "sh", "-c", "./app 100; cp two app; ./app 100")
    assert expected <= set(sonde("buildid-list", "--with-hits").stdout.splitlines())


def test_perf_and_sonde_share_one_cache(sonde, perf, build):
    one, two = build()
    shared = {"env": {"HOME": str(sonde.home)}}
    sonde("buildid-cache", "--add", one)
    perf("buildid-cache", "--add", two, **shared)
    expected = [f"{build_id(program)} {program}" for program in (one, two)]
    assert sonde("buildid-cache", "--list").stdout.splitlines() == expected
    assert sorted(perf("buildid-cache", "--list", **shared).stdout.splitlines()) == sorted(expected)
    perf("buildid-cache", "--remove", one, **shared)
    sonde("buildid-cache", "--remove", build_id(two))
    assert sonde("buildid-cache", "--list").stdout == ""
    assert "not in the cache" in sonde("buildid-cache", "--remove", two, status=1).stderr


def test_a_stripped_binary_takes_its_names_from_an_added_debug_file(sonde, build, tmp_path):
    build()
    shell(tmp_path, "objcopy --only-keep-debug app symbols; strip app")
    sonde("record", "./app", 30)
    assert names_in(sonde) == {"[unknown]"}
    assert "absent" in sonde("buildid-cache", "--add", "absent,symbols", status=1).stderr
    assert names_in(sonde) == {"one"}


def test_the_cache_can_be_named(sonde, perf, build, tmp_path):
    build()
    sonde("--buildid-dir", "kept", "record", "./app", 30)
    (tmp_path / "app").unlink()
    assert not (sonde.home / ".debug").exists() and names_in(sonde) == {"[unknown]"}
    assert names_in(sonde.under("env", "PERF_BUILDID_DIR=kept")) == {"one"}
    assert "/app" in sonde("--buildid-dir=kept", "buildid-cache", "--list").stdout
    assert "[.] one" in perf("--buildid-dir", tmp_path / "kept", "report", "--stdio").stdout
    assert "takes a directory" in sonde("--buildid-dir", status=2).stderr


def test_pruning_and_purging(sonde, build, tmp_path):
    one, two = build()
    sonde("buildid-cache", "--add", f"{one},{two}")
    for age, program in enumerate((one, two)):
        os.utime(images.by_build_id(sonde.home / ".debug", build_id(program)), (age, age))
    sonde("buildid-cache", "--add", one)
    assert sonde("buildid-cache", "--prune", one.stat().st_size, "--list").stdout == f"{build_id(one)} {one}\n"
    sonde("buildid-cache", "--prune", "much", status=2)
    one.unlink()
    sonde("buildid-cache", "--purge", "one")
    assert not list((sonde.home / ".debug").iterdir())


def test_removing_follows_no_link_out_of_the_cache(sonde, tmp_path):
    cache, identifiers = sonde.home / ".debug", ["ab" * 20, "abcd" * 10, "abef" * 10]
    (cache / ".build-id/ab").mkdir(parents=True)
    (cache / "door").symlink_to(tmp_path / "outside")
    for identifier, way in zip(identifiers, ("../../../../outside", tmp_path / "outside", "../../door")):
        (tmp_path / "outside" / identifier).mkdir(parents=True)
        (tmp_path / "outside" / identifier / "elf").touch()
        images.by_build_id(cache, identifier).symlink_to(Path(way, identifier))
    sonde("buildid-cache", "--purge-all")
    assert len(list((tmp_path / "outside").glob("*/elf"))) == 3 and not (cache / ".build-id").exists()


def kernel_report(sonde, *flags):
    """The samples by kernel symbol, whether kallsyms was opened, and the warnings."""
    traced = sonde.under("strace", "-f", "-o", "trace", "-e", "trace=%file", "-E", "ASAN_OPTIONS=detect_leaks=0")
    result = traced("report", "--format", "json", *flags)
    counts = self_samples(result.stdout, "dso", "symbol")
    return ({symbol: count for (dso, symbol), count in counts.items() if dso == "[kernel.kallsyms]"},
            "/proc/kallsyms" in (sonde.directory / "trace").read_text(), result.stderr)


needs_kernel = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to see the kernel")


@needs_kernel
@pytest.mark.threads
@pytest.mark.parametrize("flags", [[], ["-z"], ["--call-graph", "auto"]])
def test_the_recording_keeps_the_kernel_symbols_that_it_sampled(sonde, compile, tmp_path, flags):
    sonde("record", "-e", "cpu-clock", *flags, compile("kernel_load.c"), "zero", 150)
    kept, opened, _ = kernel_report(sonde)
    assert not opened and sum(kept.values()) > 100
    assert kept == kernel_report(sonde, "--kallsyms", "/proc/kallsyms")[0]


@needs_kernel
def test_a_short_recording_keeps_the_boot_and_refuses_other_lists(sonde, compile, tmp_path):
    sonde("record", "-e", "cpu-clock", "-F", 500, compile("kernel_load.c"), "zero", 60)
    named, opened, _ = kernel_report(sonde)
    data = (tmp_path / "perf.data").read_bytes()
    assert opened and "[unknown]" not in named and max(named, key=named.get).encode() not in data
    assert Path("/proc/sys/kernel/random/boot_id").read_bytes().strip() in data
    rows = [(int(line[:16], 16), line[16:]) for line in Path("/proc/kallsyms").read_text().splitlines(True)]
    text = next(address for address, rest in rows if rest == " T _text\n")
    for move, reason in ((lambda at: at + 0x200000, None), (lambda at: 0, "shows no addresses"),
                         (lambda at: at + 0x40 * (at > text), "is from another kernel")):
        (tmp_path / "list").write_text("".join(f"{move(address):016x}{rest}" for address, rest in rows))
        found, _, warnings = kernel_report(sonde, "--kallsyms", "list")
        assert found == named if not reason else list(found) == ["[unknown]"] and reason in warnings


def test_a_report_without_kernel_samples_never_opens_kallsyms(sonde, compile):
    sonde("record", "-e", "cpu-clock:u", "-g", compile("busy.c"), 30)
    assert kernel_report(sonde)[:2] == ({}, False)
