"""Recordings of threads that are drawn as text, with a character for each millisecond.

`#` runs, `.` is runnable and `?` is lost. A wait is a row of one letter: Mutex, Sleep, Pipe or Join, or `u` if its
stack was not read. If it ends in a digit, that thread woke it. `!` after the last tick is an exit. Threads are numbered
from 1, and are called by the keywords.
"""
import re

from devkit.perfdata import BASIC, Event, Flag, Recording, Sample
from helpers.wall_recordings import (BLOCKED, EXCLUSIVE, FROM_BIRTH, HAVE_WAKERS, TO_EXIT, UNKNOWN, Stretch, add_states,
                                     raw_of, waits)

ORIGIN, TICK, PID, CODE = 10**9, 10**6, 1, 0x400000
STATES = {"?": 0, "#": 1, ".": 2}
KINDS = {"m": "lock", "s": "sleep", "p": "pipe", "j": "child"}


def at(tick):
    return ORIGIN + round(tick * TICK)


def window(first, last):
    """For --time."""
    return f"{at(first) / 1e9:.9f},{at(last) / 1e9:.9f}"


def stretches(ticks):
    """(letter, start, end, waker)"""
    return [(found[1], at(found.start()), at(found.end()), int(found[2] or 0))
            for found in re.finditer(r"([#.?a-z])\1*(\d?)", ticks)]


def named(recording, threads):
    for tid, name in enumerate(threads, 1):
        recording.comm(PID, name, tid=tid, time=0)
    recording.mmap2(PID, CODE, 0x1000, "/opt/app", time=0)
    return recording


def stretch_of(letter, start, end, waker):
    length = (end - start) / TICK
    if letter in KINDS:
        return waits(length, "app", KINDS[letter], waker=waker, flags=(letter == "m") * EXCLUSIVE)
    state = STATES.get(letter, BLOCKED)
    return Stretch(state, length, "" if state in (UNKNOWN, BLOCKED) else "app", waker=waker)


def wall(has_wakers=True, **threads):
    """As --wall writes it: one sample stands for all the waits of a thread whose stacks were not read."""
    made = named(Recording([Event("wall-time", sample_type=BASIC | Sample.RAW)]), threads)
    for tid, ticks in enumerate(threads.values(), 1):
        parts = stretches(ticks)
        is_born = ticks.startswith(" ")
        add_states(made, PID, tid, int(is_born), [stretch_of(*part) for part in parts],
                   [parts[0][1], *(end for _, _, end, _ in parts)],
                   is_born * FROM_BIRTH | ticks.endswith("!") * TO_EXIT | has_wakers * HAVE_WAKERS)
        unread = [part for part in parts if part[0] == "u"]
        for group in filter(None, [*([part] for part in parts if part not in unread), unread]):
            stretch = stretch_of(*group[0])
            made.sample(PID, CODE if stretch.stack else 0, tid=tid, time=group[-1][2],
                        period=sum(end - start for _, start, end, _ in group), raw=raw_of(made, stretch, group[0][1]))
    return made


def switching(period=TICK, **threads):
    """As --switch-events writes it, with a sample in each tick that runs. A thread runs from before a leading `#`."""
    made = named(Recording([Event(flags=Event.flags | Flag.CONTEXT_SWITCH)]), threads)
    for tid, ticks in enumerate(threads.values(), 1):
        parts = stretches(ticks)
        for index, (letter, start, end, _) in enumerate(parts):
            after = parts[index + 1][0] if index + 1 < len(parts) else None
            if letter == "?":
                made.lost(9, time=end)
            if letter != "#":
                continue
            if start > ORIGIN:
                made.switch(PID, False, tid=tid, time=start)
            for time in range(start + TICK // 2, end, TICK):
                made.sample(PID, CODE, tid=tid, time=time, period=period)
            if after not in (None, "?"):
                made.switch(PID, True, tid=tid, time=end)
        if ticks.endswith("!"):
            made.exit(PID, tid=tid, time=parts[-1][2])
    return made
