"""A thread that needs the GIL after each short sleep, and one that keeps it. The argument is the switch interval."""
import sys
import threading
import time

is_over = False


def hogging():
    count = 0
    while not is_over:
        count += 1


def serving():
    for _ in range(80):
        time.sleep(0.0005)


sys.setswitchinterval(0.005 * int(sys.argv[1]) / 100)
hog = threading.Thread(target=hogging)
hog.start()
serving()
is_over = True
hog.join()
