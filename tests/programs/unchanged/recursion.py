"""Recurses deeply, also in a thread with a small stack, and prints what a profiler's switch would change."""
import sys
import threading
import time


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def report(depth):
    try:
        print(descend(depth))
    except RecursionError:
        print("RecursionError at", depth)


sys.setrecursionlimit(20000)
while time.process_time() < 0.15:
    descend(200)
for depth in 750, 5000, 30000:
    report(depth)
threading.stack_size(256 << 10)
thread = threading.Thread(target=report, args=(900,))
thread.start()
thread.join()
print("trampolines", getattr(sys, "is_stack_trampoline_active", bool)())
print("jit", hasattr(sys, "_jit") and sys._jit.is_enabled(), flush=True)
