"""Constructs recordings of --wall, as docs/internals/formats.md lays them out. Times are in milliseconds."""
from dataclasses import dataclass

from devkit.perfdata import BASIC, CONTEXT_USER, Event, Recording, Sample
from helpers import jit_chunks

UNKNOWN, RUNNING, RUNNABLE, BLOCKED = range(4)
KINDS = ["unknown", "lock", "sleep", "disk", "network", "pipe", "child"]
PREEMPTED, CAUGHT, EXCLUSIVE = 1, 2, 0x10
FROM_BIRTH, TO_EXIT, HAVE_WAKERS = 1, 2, 4
OWN_STACK, NO_STACK = 0, 2
THREAD_STATES, CHUNK_STRETCHES = 64, 4000
PID, CODE, START, MILLISECOND = 7, 0x7f0000000000, 10**9, 10**6


@dataclass
class Stretch:
    state: int
    length: float
    stack: str  # from the root, with semicolons
    kind: str = "unknown"
    object: str = ""
    waker: int = 0
    flags: int = 0


def runs(length, stack):
    return Stretch(RUNNING, length, stack)


def is_preempted(length, stack):
    return Stretch(RUNNABLE, length, stack, flags=PREEMPTED)


def waits(length, stack, kind, object="", waker=0, flags=0):
    return Stretch(BLOCKED, length, stack, kind, object, waker, CAUGHT | flags)


def add_states(recording, pid, tid, parent, life, ends, flags):
    """`ends` begins with the start of the life. The thread that is numbered 1 has the id `pid`."""
    for first in range(0, len(life), CHUNK_STRETCHES):
        end = min(first + CHUNK_STRETCHES, len(life))
        own = flags & ~((first > 0) * FROM_BIRTH | (end < len(life)) * TO_EXIT)
        body = recording.pack("QQiiiHH", ends[first], ends[end], pid, tid, parent, own, end - first)
        for at, stretch in enumerate(life[first:end], first):
            waker = pid + stretch.waker - 1 if stretch.waker and flags & HAVE_WAKERS else 0
            body += recording.pack("QiBBBx", ends[at + 1] - ends[at], waker, stretch.state, KINDS.index(stretch.kind),
                                   stretch.flags)
        jit_chunks.add_chunk(recording, THREAD_STATES, body)


def raw_of(recording, stretch, start):
    """The raw data of a sample."""
    return recording.pack("4BQQI", stretch.state, KINDS.index(stretch.kind), stretch.flags & ~EXCLUSIVE,
                          OWN_STACK if stretch.stack else NO_STACK, start, 0, 0) + stretch.object.encode() + b"\0"


class Writer:
    def __init__(self, threads):
        self.recording = Recording([Event("wall-time", sample_type=BASIC | Sample.CALLCHAIN | Sample.RAW)])
        names = dict.fromkeys(name for _, life in threads for stretch in life for name in stretch.stack.split(";"))
        self.addresses = {name: CODE + 64 * number + 8 for number, name in enumerate(names)}
        for number, (name, _) in enumerate(threads):
            self.recording.comm(PID, name, tid=PID + number, exec=not number, time=1)
        self.recording.mmap2(PID, CODE, 1 << 20, "//anon", prot="rwx", time=2)
        chunks = jit_chunks.Chunks(self.recording)
        chunks.process(PID, jit_chunks.BEGUN, 1)
        source = chunks.source(jit_chunks.MAP, PID, "/tmp/perf-7.map", 1, 1)
        for name, address in self.addresses.items():
            chunks.line(source, name, address - 8, 64, 3, 3)

    def sample(self, tid, stretch, start, end, period):
        chain = [self.addresses[name] for name in reversed(stretch.stack.split(";"))]
        self.recording.sample(PID, chain[0], time=end, tid=tid, period=period, callchain=[CONTEXT_USER, *chain],
                              raw=raw_of(self.recording, stretch, start))

    def samples(self, tid, life, ends):
        """Running time has one each millisecond. Waits that were not caught share one, as does the time between."""
        shared = {}
        for stretch, start, end in zip(life, ends, ends[1:]):
            if stretch.length < 0.1 and not stretch.flags:
                _, first, _, period = shared.get(stretch.state, (None, start, None, 0))
                shared[stretch.state] = stretch, first, end, period + end - start
                continue
            step = MILLISECOND if stretch.state == RUNNING else end - start
            for at in range(start, end, step):
                self.sample(tid, stretch, at, min(at + step, end), min(step, end - at))
        for each in shared.values():
            self.sample(tid, *each)


def write(path, threads, has_wakers=True, has_ended=True):
    """A thread is (name, stretches), and all start together. A waker is a thread's place in the list, from 1."""
    writer = Writer(threads)
    for tid, (_, life) in enumerate(threads, PID):
        ends = [START]
        for stretch in life:
            ends.append(ends[-1] + round(stretch.length * MILLISECOND))
        add_states(writer.recording, PID, tid, (tid != PID) * PID, life, ends,
                   FROM_BIRTH | has_ended * TO_EXIT | has_wakers * HAVE_WAKERS)
        writer.samples(tid, life, ends)
    writer.recording.write(path)


def lock_and_pool(path, flush=400, parse=100, preempted=100, pool=2, lock="table_lock", holder="holder", **how):
    """`app` waits for a lock, whose holder waits for a helper that sleeps. By default it takes a second."""
    held = 100 + flush + 100
    whole = held + parse + preempted + 200
    write(path, [
        ("app", [runs(100, "main;start"), waits(held - 100, "main;update", "lock", lock, waker=2, flags=EXCLUSIVE),
                 runs(parse, "main;parse"), is_preempted(preempted, "main;parse"), runs(200, "main;render")]),
        (holder, [runs(100, "hold;prepare"), waits(flush, "hold;commit", "pipe", "pipe:[5]", waker=3),
                  runs(100, "hold;finish"), waits(whole - held, "hold;rest", "lock", "more")]),
        ("logger", [runs(100, "log;format"), waits(flush - 10, "log;flush", "sleep"), runs(10, "log;format"),
                    waits(whole - 100 - flush, "log;read", "pipe", "pipe:[4]")]),
        *[("pool", [waits(whole, "worker;idle", "lock", "work")])] * pool,
    ], **how)
