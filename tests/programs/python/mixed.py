"""For the tests of the recorder: `mixed.py SECONDS [IDLE_THREADS [COMMAND...]]` works, and then becomes the command."""
import os
import sys
import threading
import time


def key(value):
    total = 0
    for step in range(2000):
        total += step
    return value


def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sorted(range(20), key=key)


def rest():
    time.sleep(1000)


def main(seconds, idle="0", *command):
    for _ in range(int(idle)):
        threading.Thread(target=rest, daemon=True).start()
    print("ready", flush=True)
    work(float(seconds))
    if command:
        os.execv(command[0], command)


main(*sys.argv[1:])
