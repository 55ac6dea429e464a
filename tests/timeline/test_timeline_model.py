"""Random histories of tasks, mappings and JIT code, against a model that replays them in order as perf does.

SONDE_MODEL_SEEDS=FIRST:END runs other or more histories than the usual ones.
"""
import copy
import os
import random

import pytest

from devkit.jitdump import Jitdump
from devkit.perfdata import Recording
from helpers.profiles import places, self_samples

SEEDS = range(*map(int, os.environ.get("SONDE_MODEL_SEEDS", "0:6").split(":")))
PAGE, PAGES, CODE, SLOTS = 0x1000, 12, 0x7f0000000000, 24
UNKNOWN = "[unknown]"
FOUNDER = 5_000_000  # no real process has such a pid, or a map in /tmp


class History:
    """`threads` maps each living tid to [pid, name], and `pages` each living pid to its pages' paths.

    Process 7 lives throughout and runs a JIT. `code` holds its living functions as (start, end, name).
    """

    def __init__(self, chance, order):
        self.chance = chance
        self.recording = Recording(order=order)
        self.dump = Jitdump(7, order)
        self.threads, self.pages, self.code = {7: [7, "vm"]}, {7: {}}, []
        self.expected = []
        self.recording.comm(7, "vm", exec=True, time=1)
        self.recording.mmap2(7, CODE, PAGE, "//anon", prot="rwx", time=2)
        self.dump.announce(self.recording, "jit-7.dump", time=3)
        steps = [self.fork, self.clone, self.exec, self.rename, self.exit, self.load] + [self.map] * 3
        for time in range(10, 1500):
            tid = chance.choice(list(self.threads))
            chance.choice(steps + [self.sample] * 12)(self.threads[tid][0], tid, time)

    def free_id(self):
        """There are few, so they are soon used again."""
        free = [number for number in range(8, 16) if number not in self.threads and number not in self.pages]
        return free and self.chance.choice(free)

    def fork(self, pid, tid, time):
        if child := self.free_id():
            self.recording.fork(child, pid, parent_tid=tid, time=time)
            self.threads[child] = [child, self.threads[tid][1]]
            self.pages[child] = copy.copy(self.pages[pid])

    def clone(self, pid, tid, time):
        if child := self.free_id():
            self.recording.fork(pid, pid, tid=child, parent_tid=tid, time=time)
            self.threads[child] = list(self.threads[tid])

    def exec(self, pid, tid, time):
        if pid != 7 and [other for other, (owner, _) in self.threads.items() if owner == pid] == [pid]:
            self.rename(pid, tid, time, exec=True)
            self.pages[pid] = {}

    def rename(self, pid, tid, time, exec=False):
        self.threads[tid][1] = f"name{time}"
        self.recording.comm(pid, f"name{time}", tid=tid, exec=exec, time=time)

    def exit(self, pid, tid, time):
        if tid != 7:
            self.recording.exit(pid, tid=tid, time=time)
            del self.threads[tid]
            if all(owner != pid for owner, _ in self.threads.values()):
                del self.pages[pid]

    def map(self, pid, tid, time):
        first, count = self.chance.randrange(1, PAGES), self.chance.choice([1, 1, 2, 5])
        self.recording.mmap2(pid, first * PAGE, count * PAGE, f"/none/{time}", tid=tid, time=time)
        self.pages[pid].update(dict.fromkeys(range(first, first + count), f"/none/{time}"))

    def load(self, _pid, _tid, time):
        start = CODE + 16 * self.chance.randrange(SLOTS)
        end = start + self.chance.choice([1, 16, 40, 100])
        self.dump.load(f"code{time}", start, end - start, time)
        self.code = [old for old in self.code if old[1] <= start or end <= old[0]] + [(start, end, f"code{time}")]

    def sample(self, pid, tid, time):
        if pid == 7 and self.chance.random() < 0.5:
            ip = CODE + 8 * self.chance.randrange(2 * SLOTS)
            place = next((name for start, end, name in self.code if start <= ip < end), UNKNOWN)
        else:
            ip = self.chance.randrange(1, PAGES + 4) * PAGE + self.chance.choice([0, PAGE - 1])
            place = self.pages[pid].get(ip // PAGE, UNKNOWN)
        self.recording.sample(pid, ip, tid=tid, time=time)
        self.expected.append((self.threads[tid][1], place))

    def disorder(self):
        """As when several rings are drained in turn: a record may come a round late, and anywhere in it."""
        records, self.recording.records, late = self.recording.records, [], []
        while records or late:
            count = self.chance.randrange(1, 80)
            batch, late = late, []
            for record in records[:count]:
                (late if self.chance.random() < 0.3 else batch).append(record)
            records = records[count:]
            self.chance.shuffle(batch)
            self.recording.records += batch
            self.recording.round()


@pytest.mark.threads
@pytest.mark.parametrize("seed", SEEDS)
def test_every_sample_is_placed_as_the_model_says(sonde, seed):
    history = History(random.Random(seed), "<>"[seed % 2])
    history.disorder()
    if seed % 3 == 2:
        history.recording.compress(plain_size=1000)
    history.recording.write(sonde.directory / "perf.data", pipe=seed % 3 > 0)
    history.dump.write(sonde.directory)
    found = [(place.comm, place.dso if place.dso.startswith("/none/") else place.symbol)
             for place in places(sonde, "--jobs", 1 + seed % 4)]
    assert found == history.expected
    counts = self_samples(sonde("report", "--format", "json", "--sort", "comm,dso").stdout, "comm", "dso")
    mapped = [(comm, place[len("/none/"):]) for comm, place in history.expected if place.startswith("/none/")]
    assert sorted((comm, dso.split("/")[-1]) for comm, dso in counts.elements() if dso.split("/")[-1].isdigit()
                  ) == sorted(mapped)


@pytest.mark.parametrize("seed", range(2))
def test_long_lines_of_descent(sonde, seed):
    """Hundreds of generations without exec, with side branches. Ancestors go on changing after their forks."""
    chance, recording, dump, expected = random.Random(seed), Recording(), Jitdump(FOUNDER), []
    recording.comm(FOUNDER, "vm", exec=True, time=1)
    recording.mmap2(FOUNDER, CODE, 2 * PAGE, "//anon", prot="rwx", time=2)
    dump.announce(recording, f"jit-{FOUNDER}.dump", time=3)
    pages, slots = range(PAGE, 60 * PAGE, PAGE), range(CODE, CODE + 1024, 16)
    lines = range(CODE + PAGE, CODE + PAGE + 320, 16)
    names = {FOUNDER: {}}
    for time in range(10, 4000):
        pid = max(FOUNDER, FOUNDER + len(names) - 1 - int(chance.expovariate(chance.choice([1, 1, 1, 0.03]))))
        step = chance.choice(["fork", "fork", "map", "load", *["sample"] * 6])
        if step == "fork":
            child = FOUNDER + len(names)
            recording.fork(child, pid, time=time)
            names[child] = dict(names[pid])
            if chance.random() < 0.1:
                address = chance.choice(lines)
                (sonde.directory / f"perf-{child}.map").write_text(f"{address:x} 10 line{time}\n")
                names[child][address] = f"line{time}"
        elif step == "map":
            address = chance.choice(pages)
            recording.mmap2(pid, address, PAGE, f"/none/{time}", time=time)
            names[pid][address] = f"/none/{time}"
        elif step == "load":
            address = chance.choice(slots)
            dump.load(f"code{time}", address, 16, time, pid=pid)
            names[pid][address] = f"code{time}"
        else:
            address = chance.choice(chance.choice([pages, slots, lines]))
            recording.sample(pid, address, time=time)
            expected.append(names[pid].get(address, UNKNOWN))
    recording.write(sonde.directory / "perf.data")
    dump.write(sonde.directory)
    found = places(sonde, "--symfs", sonde.directory)
    assert [place.dso if place.dso.startswith("/none/") else place.symbol for place in found] == expected


def test_code_that_a_parent_first_makes_after_the_fork_is_not_the_childs(sonde):
    recording = Recording()
    recording.comm(FOUNDER, "vm", exec=True, time=1)
    recording.fork(FOUNDER + 1, FOUNDER, time=2)
    for pid in FOUNDER, FOUNDER + 1:
        recording.mmap2(pid, CODE, PAGE, "//anon", prot="rwx", time=3)
        recording.sample(pid, CODE, time=4)
    recording.write(sonde.directory / "perf.data")
    (sonde.directory / f"perf-{FOUNDER}.map").write_text(f"{CODE:x} 10 parents\n")
    assert [place.symbol for place in places(sonde)] == ["parents", UNKNOWN]
