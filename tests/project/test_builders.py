"""The tests' builders of recordings and jitdumps, judged by perf, so that what they build can judge sonde.

In a big-endian recording perf 6.1 forgets to swap a mapping's protection, the mask of interrupt registers and, in a
pipe, the CPU and the features. So those are judged in little-endian ones only.
"""
import re

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import BASIC, CONTEXT_USER, Event, Feature, Read, Recording, Sample

pytestmark = pytest.mark.once
every_form = pytest.mark.parametrize("order, pipe", [("<", False), ("<", True), (">", False), (">", True)])


def script(perf, recording, pipe, *flags):
    """The lines that perf prints, with single spaces."""
    path = recording.write(perf.directory / "perf.data", pipe)
    with open(path, "rb") as stream:
        output = perf("script", "-i", "-" if pipe else path, *flags, stdin=stream).stdout
    return [" ".join(line.split()) for line in output.splitlines() if line.strip()]


@every_form
@pytest.mark.parametrize("attr_size", [96, 128])
def test_tasks_and_mappings(perf, order, pipe, attr_size):
    prot, cpu = ("r-x", 2) if order == "<" else ("---", 0)
    recording = Recording(order=order, attr_size=attr_size)
    recording.comm(7, "app", exec=True, time=1000)
    recording.mmap(7, 0x1000, 0x2000, "/none/old", offset=0x3000, time=2000)
    recording.mmap2(7, 0x8000, 0x1000, "/none/new", device=(8, 1), inode=42, generation=3, time=3000)
    recording.round()
    recording.fork(8, 7, time=4000)
    recording.sample(8, 0x8010, time=5000, cpu=cpu)
    recording.lost(5, pid=8, time=6000)
    recording.exit(8, 7, time=7000)
    lines = script(perf, recording, pipe, "-F", "comm,tid,cpu,time,ip,dso", "--show-task-events", "--show-mmap-events",
                   "--show-lost-events")
    assert lines == [
        "app 7 [000] 0.000001: PERF_RECORD_COMM exec: app:7/7",
        "app 7 [000] 0.000002: PERF_RECORD_MMAP 7/7: [0x1000(0x2000) @ 0x3000]: x /none/old",
        f"app 7 [000] 0.000003: PERF_RECORD_MMAP2 7/7: [0x8000(0x1000) @ 0 08:01 42 3]: {prot}p /none/new",
        "app 7 [000] 0.000004: PERF_RECORD_FORK(8:8):(7:7)",
        f"app 8 [00{cpu}] 0.000005: 8010 (/none/new)",
        "app 8 [000] 0.000006: PERF_RECORD_LOST lost 5",
        "app 8 [000] 0.000007: PERF_RECORD_EXIT(8:8):(7:7)",
    ]


@every_form
def test_events_with_different_layouts(perf, order, pipe):
    common = BASIC | Sample.IDENTIFIER
    recording = Recording([Event(sample_type=common),
                           Event("page-faults", config=2, sample_type=common | Sample.ADDR | Sample.CALLCHAIN)], order)
    recording.sample(7, 0x10, time=1000, period=3)
    recording.sample(7, 0x20, time=2000, period=4, event=1, callchain=[CONTEXT_USER, 0x20, 0x30])
    lines = script(perf, recording, pipe, "-F", "period,event,ip")
    if (order, pipe) == (">", True):
        lines = [line.replace(":HG", "") for line in lines]
    assert lines == ["3 cpu-clock: 10", "4 page-faults:", "20", "30"]


@pytest.mark.parametrize("order", "<>")
def test_every_sample_field(perf, order):
    everything = Sample((1 << 24) - 1)
    event = Event(sample_type=everything, read_format=Read.GROUP | Read.ID | Read.TIME_ENABLED, regs_user=0b11,
                  regs_intr=0b100, stack_user=16, branch_sample_type=8)
    recording = Recording([event], order)
    recording.sample(7, 0x10, time=1000, addr=0xa1, read=[77], callchain=[0x10], raw=b"abcde",
                     branches=[(0xb1, 0xb2, True, 9)], regs_user=[0xc1, 0xc2], stack=bytes(8), weight=55,
                     data_src=0xd1, transaction=0xe1, regs_intr=[0xc3], phys_addr=0xf1, data_page_size=4096,
                     code_page_size=2 << 20, aux=b"12345678")
    dump = "\n".join(script(perf, recording, False, "-D", "-F", "ip"))
    for text in ("addr: 0xa1", "value 000000000000004d", "00000000000000b1 -> 00000000000000b2 9 cycles M",
                 "BX 0x00000000000000c2", "ustack: size 8", "weight: 55", "data_src: 0xd1",
                 "transaction: e1", "phys_addr: 0xf1", "data page size: 4K", "code page size: 2M"):
        assert text in dump
    assert order == ">" or "CX 0x00000000000000c3" in dump


@pytest.mark.parametrize("order", "<>")
def test_features_and_build_ids(perf, order):
    recording = Recording(order=order)
    recording.features[Feature.HOSTNAME] = recording.string("box")
    recording.build_id("/none/app", bytes(range(20)))
    recording.build_id("/none/short", bytes(range(16)))
    recording.mmap2(7, 0x1000, 0x1000, "/none/lib", build_id=b"\xab" * 20)
    lines = script(perf, recording, False, "--header", "--show-mmap-events", "-F", "ip")
    assert {"# hostname : box", "# arch : x86_64"} <= set(lines)
    assert f"<{'ab' * 20}>]" in lines[-1]
    assert perf("buildid-list").stdout.split() == [bytes(range(20)).hex(), "/none/app",
                                                   bytes(range(16)).hex(), "/none/short"]


def test_jitdump(perf, tmp_path):
    dump = Jitdump(7)
    first = dump.load("first", 0x10000, 64, time=2000)
    dump.move(first, 0x20000, time=4000)
    dump.debug_info(0x10000, [(0x10000, "a.js", 3), (0x10020, "a.js", 4)], time=6000)
    dump.unwinding_info(bytes(20), 20, time=6000)
    dump.load("second", 0x10000, 64, time=6000)
    dump.close(time=9000)
    recording = Recording()
    dump.announce(recording, dump.write(tmp_path), time=1000)
    for ip, time in (0x10008, 3000), (0x20008, 5000), (0x10008, 7000):
        recording.sample(7, ip, time=time)
    recording.write(tmp_path / "perf.data")
    perf("inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    output = perf("script", "-i", "injected.data", "-F", "ip,dso").stdout
    assert re.findall(r"jitted-7-(\d)", output) == ["1", "1", "2"]
    assert b"second\0" in (tmp_path / "jitted-7-2.so").read_bytes()
