import os


def keep():
    return [bytearray(5_000_000) for _ in range(4)]


def in_child():
    return bytearray(1_000_000)


def drop():
    for _ in range(100):
        bytearray(100_000)


kept = keep()
drop()
if not os.fork():
    more = in_child()
    os._exit(0)
os.wait()
os._exit(0)
