"""Modules and BPF programs, recorded system-wide in a guest and read here, on another kernel."""
import gzip
import json
import lzma
import shutil
from types import SimpleNamespace

import pytest

from devkit.perfdata import zstd
from helpers import guest, images, support
from helpers.profiles import self_samples

pytestmark = pytest.mark.long

RECORD = "sonde record -e cpu-clock"
STEPS = {
    "all": f"{RECORD} -a -g -F 500 -o all.data -- kernel_load wp512 700",
    "short": f"{RECORD} -F 100 -o short.data -- kernel_load wp512 500",
    "truth": "cp /proc/kallsyms /sys/kernel/notes .; uname -r",
    "maps": "sonde buildid-list -m; sonde archive -q short.data",
    "reads": "strace -f -o reads.trace -e trace=openat sonde report -i short.data --format json",
    "hidden": "cp short.data /tmp; chmod 644 /tmp/short.data; su nobody -c 'sonde report -i /tmp/short.data --stdio'",
    "turns": f"{RECORD} -a -F 500 -o turns.data -- sh -ec 'kernel_load wp512 500; rmmod wp512; "
             "insmod /modules/rmd160.ko; kernel_load rmd160 500; sleep 0.3'",
    "moved": "insmod /modules/wp512.ko; grep wp512 /proc/modules >&2; sonde report -i short.data --format json",
    "bpf": f"kernel_load bpf 0 {RECORD} -a -F 500 -o bpf.data -- sh -c 'sleep 0.3; grep spinner /proc/kallsyms'",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, compile):
    directory = tmp_path_factory.mktemp("modules")
    machine = guest.Guest(guest.X86_64).install(support.SONDE, "strace", compile("kernel_load.c"))
    machine.load("algif_hash", "wp512").bring("rmd160")
    done = machine.steps(STEPS, directory)
    assert not {name: step.stderr for name, step in done.items() if step.returncode}
    return SimpleNamespace(out=directory / "out", done=done, release=done["truth"].stdout.strip(), root=machine.root,
                           module=lambda name: machine.files[f"/modules/{name}.ko"])


def by_place(output):
    return self_samples(output, "dso", "symbol")


def report(sonde, path, *flags):
    return by_place(sonde("report", "-i", path, "--format", "json", *flags).stdout)


def in_module(counts, name):
    return {symbol: count for (dso, symbol), count in counts.items() if dso == f"[{name}]"}


def assert_named(counts, name="wp512", hot="wp512_process_buffer"):
    found = in_module(counts, name)
    assert "[unknown]" not in found and max(found, key=found.get) == hot, counts


def test_the_kernel_and_its_modules_have_their_true_ids(sonde, perf, run):
    expected = {f"{images.id_in_notes(run.out / 'notes')} [kernel.kallsyms]"}
    expected |= {f"{images.build_id(run.module(name))} [{name}]" for name in ("wp512", "af_alg", "virtio_blk")}
    for tool in (sonde, perf):
        assert expected <= set(tool("buildid-list", "-f", "-i", run.out / "all.data").stdout.splitlines())
    hits = sonde("buildid-list", "-H", "-i", run.out / "all.data").stdout
    assert "[wp512]" in hits and "[virtio_blk]" not in hits
    assert expected <= {" ".join(line.split()[::3]) for line in run.done["maps"].stdout.splitlines()}


def test_the_recording_alone_gives_the_names_that_perf_gets_from_kallsyms(sonde, perf, run):
    def kernel_frames(tool, *flags):
        lines = tool("script", "-f", "-i", run.out / "all.data", "-F", "ip,sym", *flags).stdout.splitlines()
        return sorted(line.split() for line in lines if line.strip().startswith("ffff"))

    counts = report(sonde, run.out / "all.data")
    assert_named(counts)
    assert sum(in_module(counts, "wp512").values()) > 30
    assert kernel_frames(sonde) == kernel_frames(perf, "--kallsyms", run.out / "kallsyms")


def test_a_short_recording_says_what_it_needs(sonde, run):
    assert b"wp512_process_buffer" not in (run.out / "short.data").read_bytes()
    result = sonde("report", "-i", run.out / "short.data", "--format", "json")
    assert list(in_module(by_place(result.stdout), "wp512")) == ["[unknown]"]
    assert "buildid-cache --add" in result.stderr


@pytest.mark.parametrize("suffix, pack", [("", bytes), (".xz", lzma.compress), (".gz", gzip.compress), (".zst", zstd)])
def test_a_ko_file_gives_the_names_that_kallsyms_does(sonde, run, tmp_path, suffix, pack):
    expected = in_module(report(sonde, run.out / "short.data", "--kallsyms", run.out / "kallsyms"), "wp512")
    module = tmp_path / "root/lib/modules" / run.release / "kernel/crypto" / f"wp512.ko{suffix}"
    module.parent.mkdir(parents=True)
    module.write_bytes(pack(run.module("wp512").read_bytes()))
    assert in_module(report(sonde, run.out / "short.data", "--symfs", "root"), "wp512") == expected
    sonde("buildid-cache", "--add", module)
    assert in_module(report(sonde, run.out / "short.data"), "wp512") == expected
    assert "wp512_process_buffer" in expected


def test_another_module_under_its_name_is_not_used(sonde, run, tmp_path):
    shutil.copy(run.module("rmd160"), tmp_path / "wp512.ko")
    assert list(in_module(report(sonde, run.out / "short.data"), "wp512")) == ["[unknown]"]


def test_every_function_of_a_ko_file_lands_where_the_kernel_put_it(run):
    for name in ("wp512", "af_alg", "algif_hash", "virtio_blk"):
        images.assert_module_is_placed(run.root, name, run.out / "kallsyms")


def test_a_module_can_be_annotated(sonde, run):
    text = sonde("annotate", "wp512_process_buffer", "-i", run.out / "all.data", "--symfs", run.root, "--stdio").stdout
    assert "xor" in text


def test_an_archive_brings_the_names_of_a_short_recording(sonde, run):
    here, there = report(sonde, run.out / "short.data.tar.zst"), by_place(run.done["reads"].stdout)
    for name in ("wp512", "kernel.kallsyms"):
        assert in_module(here, name) == in_module(there, name)
    assert_named(here)


def test_this_machines_kallsyms_is_refused(sonde, run):
    result = sonde("report", "-i", run.out / "all.data", "--format", "json", "--kallsyms", "/proc/kallsyms")
    assert {symbol for (dso, symbol) in by_place(result.stdout) if dso in ("[kernel.kallsyms]", "[wp512]")} == {
        "[unknown]"}
    assert "/proc/kallsyms" in result.stderr


def test_the_kernel_and_its_modules_share_one_reading_of_kallsyms(run):
    assert_named(by_place(run.done["reads"].stdout))
    assert (run.out / "reads.trace").read_text().count("/proc/kallsyms") == 1


def test_hidden_addresses_are_explained(run):
    hidden = run.done["hidden"]
    assert "shows no addresses" in hidden.stderr and "kernel.perf_event_paranoid=1" in hidden.stderr
    assert "wp512_process" not in hidden.stdout


def test_modules_that_come_and_go_keep_their_own_names(sonde, perf, run):
    counts = report(sonde, run.out / "turns.data", "--symfs", run.root)
    assert_named(counts)
    assert_named(counts, "rmd160", "rmd160_transform")
    assert_named(report(sonde, run.out / "turns.data"), "rmd160", "rmd160_transform")
    records = map(json.loads, sonde("script", "-i", run.out / "turns.data", "--format", "jsonl").stdout.splitlines())
    order = [record["dso"] for record in records if record.get("dso") in ("[wp512]", "[rmd160]")]
    assert order == sorted(order, reverse=True) and min(map(order.count, set(order))) > 20
    assert f"{images.build_id(run.module('rmd160'))} [rmd160]" in sonde(
        "buildid-list", "-i", run.out / "turns.data").stdout
    assert "[rmd160]" in perf("report", "-f", "-i", run.out / "turns.data", "--stdio", "--sort", "dso").stdout


def test_a_module_that_was_loaded_again_elsewhere_still_serves(run):
    first, = (line.split()[1] for line in run.done["maps"].stdout.splitlines() if "[wp512]" in line)
    assert first not in run.done["moved"].stderr
    assert by_place(run.done["moved"].stdout) == by_place(run.done["reads"].stdout)


def test_a_bpf_program_that_was_loaded_before_has_the_kernels_name(sonde, run):
    counts = report(sonde, run.out / "bpf.data")
    name = run.done["bpf"].stdout.split()[2]
    assert sum(count for (_, symbol), count in counts.items() if symbol == name) >= 10, counts.most_common(5)
