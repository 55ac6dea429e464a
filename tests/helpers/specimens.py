"""Constructed recordings that the tests of the reader and of the library share."""
from devkit.perfdata import (BASIC, BRANCH_HW_INDEX, CONTEXT_KERNEL, CONTEXT_USER, KERNEL, Event, Feature, Read,
                             Recording, Sample)

APP, DATA, KERNEL_TEXT = 0x400000, 0x7f0000000000, 0xffffffff81000000
BUILD_ID = bytes(range(1, 21))
AX, BX, DI, SP, IP = 1 << 0, 1 << 1, 1 << 5, 1 << 7, 1 << 8
EVERY_FIELD = sum(Sample) & ~Sample.WEIGHT

# L1 hit of a load, by the fields of union perf_mem_data_src.
LOAD_FROM_L1 = 0x02 | (0x08 | 0x02) << 5


def started(events=None, **layout):
    """Process 7 runs /opt/app, which does not exist."""
    recording = Recording(events, **layout)
    recording.comm(7, "app", time=1, exec=True)
    recording.mmap2(7, APP, 0x1000, "/opt/app", device=(8, 1), inode=42, generation=3, time=2)
    return recording


def plain(samples=30, **layout):
    """Sample N has time 100 + N and a stack of varying depth; a round ends after every tenth."""
    recording = started([Event(sample_type=BASIC | Sample.CALLCHAIN)], **layout)
    for number in range(samples):
        ip = APP + 16 * (number % 7)
        recording.sample(7, ip, time=100 + number, cpu=number % 4, period=1000 + number,
                         callchain=[CONTEXT_USER, ip, *range(APP + 0x100, APP + 0x100 + number % 5)])
        if number % 10 == 9:
            recording.round()
    return recording


def rich(**layout):
    """A group whose leader samples every field, each with a value of its own, and one record of most other kinds."""
    leader = Event("leader", sample_type=EVERY_FIELD, branch_sample_type=BRANCH_HW_INDEX | 8, regs_user=AX | DI,
                   regs_intr=BX, stack_user=16, read_format=sum(Read))
    member = Event("member", config=2, sample_type=EVERY_FIELD, read_format=sum(Read))
    recording = started([leader, member], **layout)
    recording.group(0, 2)
    recording.features[Feature.OSRELEASE] = recording.string("6.1-test")
    recording.features[Feature.TOTAL_MEM] = recording.words([2048])
    recording.features[Feature.CMDLINE] = recording.pack("I", 2) + recording.string("perf") + recording.string("record")
    recording.build_id("/opt/app", BUILD_ID)
    recording.mmap(-1, KERNEL_TEXT, 0x100000, "[kernel.kallsyms]_text", offset=KERNEL_TEXT, tid=0, misc=KERNEL, time=2)
    recording.mmap2(7, DATA, 0x2000, "/dev/shm/q", offset=0x1000, prot="rw-", shared=True, device=(0, 25), inode=9,
                    time=3)
    recording.fork(7, 7, tid=8, time=4)
    for time, counts in ((10, (100, 5)), (20, (250, 5)), (30, (300, 12))):
        recording.sample(
            7, APP + 0x10, time=time, tid=8, cpu=3, period=77, addr=DATA + 0x40, read=counts,
            callchain=[CONTEXT_USER, APP + 0x10, APP + 0x200], raw=b"payload-1234",
            branches=[(APP + 0x20, APP + 0x30, True, 513), (APP + 0x40, KERNEL_TEXT + 8, False, 2)],
            regs_user=(0x1122334455667788, 7), regs_intr=(0xabc,), stack=b"stack-01", weight=3 << 48 | 2 << 32 | 150,
            data_src=LOAD_FROM_L1, transaction=0x12, phys_addr=0x11c591040, cgroup=21, data_page_size=4096,
            code_page_size=2 << 20, aux=b"auxbytes")
        recording.round()
    recording.sample(7, KERNEL_TEXT + 0x10, time=40, tid=8, read=(301, 12),
                     callchain=[CONTEXT_KERNEL, KERNEL_TEXT + 0x10])
    recording.switch(7, out=True, time=41)
    recording.lost(6, pid=7, time=42)
    recording.exit(7, 7, tid=8, time=43)
    return recording
