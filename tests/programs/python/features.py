"""Runs the functions that the arguments name, or all of PHASES, each for a moment."""
import asyncio
import ctypes
import gc
import os
import sys
import threading
import time
import zlib

SECONDS = 0.06


def spin(seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for step in range(2000):
            step * 31


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


class Path(str):
    """Its instances are not compact strings."""


def names():
    for name, file in (("größe", "/é.py"), ("函数", "/文.py"), ("𠀀", "/😀.py"), ("plain", Path("/sub class ü.py")),
                       ("long", "/" + "x" * 5000)):
        scope = {"spin": spin}
        exec(compile(f"def {name}():\n spin(0.03)", file, "exec"), scope)
        scope[name]()


def far_lines():
    """The table is larger than a few blocks, and has steps that fit no byte, forwards and backwards."""
    body = " x = 1\n" * 3000 + "\n" * 700 + " spin(\n" + "\n" * 300 + "  SECONDS)"
    scope = {"spin": spin, "SECONDS": SECONDS}
    exec(compile(f"def far():\n{body}", "far.py", "exec"), scope)
    scope["far"]()


def straight_lines():
    """No call or jump between the lines makes the interpreter store its place."""
    end = time.thread_time() + 8 * SECONDS
    a = 1.5
    while time.thread_time() < end:
        for _ in range(2000):
            a * a * a * a; a * a * a * a; a * a * a * a; a * a * a * a; a * a * a * a; a * a * a * a  # noqa; six
            a * a * a * a; a * a * a * a  # noqa; two
            pass  # the jump back counts for the last line


def produce():
    yield spin()


def delegate():
    yield from produce()


def generators():
    for _ in delegate():
        pass


async def fetch():
    await asyncio.sleep(0)
    spin()


async def serve():
    await fetch()


def coroutines():
    asyncio.run(serve())


def compare(*_):
    spin()
    return 0


def callback():
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, ctypes.CFUNCTYPE(ctypes.c_int)(compare))


def descend(depth):
    return descend(depth - 1) if depth else spin(0.03)


def descend_through_c(depth):
    return max(map(descend_through_c, (depth - 1,))) if depth else spin(0.03) or 0


def deep():
    descend(2000)


def deep_through_c():
    descend_through_c(200)


def too_deep():
    descend(5000)


def compress():
    data = os.urandom(1 << 16)
    while time.thread_time() < SECONDS:
        zlib.compress(data)


def without_gil():
    in_thread(compress)


def worker():
    spin()


def fork():
    if not os.fork():
        in_thread(worker)
        spin()
        os._exit(0)
    os.wait()


def forks():
    in_thread(fork)


def reuse():
    """Each function has a name, file and line of its own, and the line that calls it tells which."""
    addresses, count = set(), 0
    end = time.thread_time() + 4 * SECONDS
    while time.thread_time() < end:
        kind, scope = count % 3, {}
        source = f"def made_{kind}_{count:06}():\n" + "\n" * kind + " for step in range(8000): step * 31"
        exec(compile(source, f"{count:06}.py", "exec"), scope)
        made = scope.pop(f"made_{kind}_{count:06}")
        addresses.add(id(made.__code__))
        count += 1
        if kind == 0:
            made()  # calls kind 0
        elif kind == 1:
            made()  # calls kind 1
        else:
            made()  # calls kind 2
        del made
        if sys.abiflags == "t" and count % 10 == 0:
            gc.collect()  # only that frees code there
    assert len(addresses) < count / 2


def greenlets():
    from greenlet import greenlet

    def ping():
        for _ in range(20):
            spin(SECONDS / 20)
            second.switch()

    def pong():
        while True:
            spin(SECONDS / 20)
            first.switch()

    first, second = greenlet(ping), greenlet(pong)
    first.switch()


def subinterpreters():
    module = __import__("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    interpreter = module.create()
    script = ("import time\ndef inside():\n end = time.thread_time() + 0.06\n while time.thread_time() < end:\n"
              "  for step in range(2000): step * 31\ninside()")

    def visit():
        module.run_string(interpreter, script)

    visit()
    if sys.version_info >= (3, 10):
        in_thread(visit)
    module.destroy(interpreter)


def contend():
    spin(2 * SECONDS)


def wait_for_lock(lock):
    with lock:
        pass


def gil():
    lock = threading.Lock()
    with lock:
        threading.Thread(target=wait_for_lock, args=(lock,)).start()
        sys.setswitchinterval(0.0002)
        threads = [threading.Thread(target=contend) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


# 3.13t never frees code once a thread has started.
PHASES = ("reuse names far_lines straight_lines generators coroutines callback deep deep_through_c too_deep "
          "without_gil forks subinterpreters")
sys.setrecursionlimit(10000)
for phase in sys.argv[1:] or PHASES.split():
    globals()[phase]()
