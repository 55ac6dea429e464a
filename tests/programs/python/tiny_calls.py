"""50 threads make calls of under a microsecond and move between CPUs, for the seconds of CPU time in the argument."""
import os
import sys
import threading
import time


def a_leaf(value):
    return value


def b_leaf(value):
    return value


def a_middle():
    return a_leaf(1)  # a_middle calls a_leaf


def b_middle():
    return max((1, 2), key=b_leaf)  # b_middle calls b_leaf


def numbers():
    yield a_middle()  # numbers calls a_middle


def even():
    for _ in range(2000):
        a_middle()  # even calls a_middle
        b_middle()  # even calls b_middle


def odd():
    for _ in range(2000):
        sum(numbers())  # odd calls numbers
        b_leaf(1)  # odd calls b_leaf


def work(number):
    while time.process_time() < float(sys.argv[1]):
        os.sched_setaffinity(0, {CPUS[time.monotonic_ns() // 1000 % len(CPUS)]})
        os.sched_setaffinity(0, CPUS)
        if number % 2:
            odd()  # work calls odd
        else:
            even()  # work calls even


def start(number):
    ready.wait()
    os.write(1, f"{threading.get_native_id()} {number % 2}\n".encode())
    work(number)


CPUS = sorted(os.sched_getaffinity(0))
ready = threading.Barrier(50)
for index in range(50):
    threading.Thread(target=start, args=(index,)).start()
