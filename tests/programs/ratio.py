"""Spends three times as long in heavy() as in light(), by CPU time."""
import time


def heavy(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for step in range(10000):
            step * 31


def light(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for step in range(10000):
            step * 33


def main():
    for _ in range(10):
        heavy(0.06)
        light(0.02)


main()
