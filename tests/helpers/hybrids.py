"""Constructed recordings from a CPU with two kinds of core, with the events that perf gives them."""
from devkit.perfdata import BASIC, Event, Sample
from helpers.ten_functions import App

FIELDS = BASIC | Sample.CALLCHAIN | Sample.IDENTIFIER
ATOM, CORE = 0, 1

# (kind of core, function, samples)
SPLIT = [(ATOM, 1, 2), (CORE, 1, 6), (CORE, 2, 4)]


def events(**attributes):
    attributes = {"sample_type": FIELDS} | attributes
    return [Event("cpu_atom/cycles/P", 0, 10 << 32, **attributes), Event("cpu_core/cycles/P", 0, 4 << 32, **attributes),
            Event("dummy:u", config=9, **attributes)]


def app(compile, counts, recorded=None):
    made = App(compile("ten_functions.c", "-O1 -g -no-pie -fno-asynchronous-unwind-tables"), recorded or events())
    for turn in range(max(count for *_, count in counts)):
        for event, function, count in counts:
            if turn < count:
                made.sample([function, 0], event=event, cpu=event)
    return made
