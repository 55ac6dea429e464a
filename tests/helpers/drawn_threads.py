"""Recordings of threads that are drawn as text, with a character for each millisecond.

`#` runs, `.` is runnable and `?` is lost. A wait is a row of one letter: Mutex, Sleep, Pipe or Join, or `u` if its
stack was not read. If it ends in a digit, that thread woke it. `!` after the last tick is an exit. Threads are numbered
from 1, and are called by the keywords.
"""
import re

from devkit.perfdata import BASIC, Event, Flag, Record, Recording, Sample, c_string, padded
from helpers.wall_recordings import BLOCKED, CAUGHT, EXCLUSIVE, FROM_BIRTH, HAVE_WAKERS, THREAD_STATES, TO_EXIT

ORIGIN, TICK, PID, CODE = 10**9, 10**6, 1, 0x400000
STATES = {"?": 0, "#": 1, ".": 2}
KINDS = {"m": 1, "s": 2, "p": 5, "j": 6}
OWN_STACK, NO_STACK = 0, 2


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


def add_wall_sample(made, tid, state, kind, flags, start, end, period):
    origin = NO_STACK if state == 0 or (state == BLOCKED and not kind) else OWN_STACK
    raw = made.pack("4BQQI", state, kind, flags, origin, start, 0, 0) + c_string("", 4)
    made.sample(PID, 0 if origin == NO_STACK else CODE, tid=tid, time=end, period=period, raw=raw)


def wall(has_wakers=True, **threads):
    """As --wall writes it: one sample stands for all the waits of a thread whose stacks were not read."""
    made = named(Recording([Event("wall-time", sample_type=BASIC | Sample.RAW)]), threads)
    for tid, ticks in enumerate(threads.values(), 1):
        parts = [(STATES.get(letter, BLOCKED), KINDS.get(letter, 0), start, end, waker if has_wakers else 0)
                 for letter, start, end, waker in stretches(ticks)]
        is_born = ticks.startswith(" ")
        body = made.pack("QQiiiHH", parts[0][2], parts[-1][3], PID, tid, int(is_born),
                         is_born * FROM_BIRTH | ticks.endswith("!") * TO_EXIT | has_wakers * HAVE_WAKERS, len(parts))
        for state, kind, start, end, waker in parts:
            body += made.pack("Qi4B", end - start, waker, state, kind, bool(kind) * CAUGHT | (kind == 1) * EXCLUSIVE, 0)
        made.tool_record(Record.FINISHED_INIT,
                         padded(b"sonde\0\0\0" + made.pack("HHI", THREAD_STATES, 1, len(body)) + body))
        unread = [(start, end) for state, kind, start, end, _ in parts if state == BLOCKED and not kind]
        for state, kind, start, end, _ in parts:
            if (start, end) not in unread:
                add_wall_sample(made, tid, state, kind, bool(kind) * CAUGHT, start, end, end - start)
        if unread:
            add_wall_sample(made, tid, BLOCKED, 0, 0, unread[0][0], unread[-1][1], sum(b - a for a, b in unread))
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
