"""
Enters and leaves frames in every way, between two SIGUSR1s for step_probe. With the argument 'trace' it prints
instead each stack that Python's own tracing sees there.
"""
import json
import os
import signal
import sys


def leaf(value):
    return value + 1


def closure(value):
    def inner():
        return value
    return inner()


def numbers():
    yield leaf(1)
    yield 2


def catcher():
    try:
        yield 1
    except KeyError:
        yield leaf(2)


def delegator():
    yield from catcher()


async def awaited():
    return leaf(3)


async def awaiter():
    return await awaited()


def raiser():
    raise KeyError


class Thing:
    def __init__(self):
        self.value = leaf(0)

    def __del__(self):
        leaf(4)

    def __lt__(self, other):
        return max(map(closure, (1,))) > 0

    @property
    def size(self):
        return self.value


def holder():
    thing = Thing()
    return thing.size


def scenario():
    leaf(1)
    closure(2)
    sorted((2, 1), key=leaf)
    for _ in numbers():
        leaf(5)
    sum(numbers())
    thrown_into = delegator()
    next(thrown_into)
    thrown_into.throw(KeyError)
    next(thrown_into, None)
    try:
        awaiter().send(None)
    except StopIteration:
        pass
    try:
        list(map(lambda _: raiser(), (1,)))
    except KeyError:
        pass
    holder()
    min(Thing(), Thing())


def main(number):
    os.kill(os.getpid(), number)
    scenario()
    os.kill(os.getpid(), number)


def trace(frame, event, argument):
    frame.f_trace_opcodes = True
    stack = []
    while frame:
        stack.append((getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_lineno))
        frame = frame.f_back
    SEEN.add(tuple(stack))
    return trace


SEEN = set()
TRACES = sys.argv[1:] == ["trace"]
for turn in range(100):  # the first turn runs code as it was compiled, and the last as it was specialized
    sys.settrace(trace if TRACES and turn < 2 else None)
    main(signal.SIGUSR1 if turn in (0, 99) and not TRACES else 0)
if TRACES:
    print(json.dumps(list(SEEN)))
