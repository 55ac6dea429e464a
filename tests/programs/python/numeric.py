"""Time in numpy's native code under several functions, and some in plain Python."""
import numpy

VALUES = numpy.random.default_rng(1).random(200000)


def sort():
    VALUES.copy().sort()


def transcend():
    for _ in range(4):
        numpy.tan(VALUES)


def loop():
    total = 0
    for value in VALUES[:60000]:
        total += value


for _ in range(120):
    sort()
    transcend()
    loop()
