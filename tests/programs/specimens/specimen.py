"""Runs for ever in frames of several kinds, and writes a line once it does."""
import asyncio
import threading


class Prices:
    def each(self, count):
        for number in range(count):
            yield sorted([3, 1, 2], key=lambda item: weigh(item + number))[0]

    @property
    def total(self):
        return sum(self.each(50))


def weigh(größe):
    return [größe * step for step in range(20)][-1]


async def serve():
    print("ready", flush=True)
    while Prices().total:
        pass


threading.Thread(target=threading.Event().wait, daemon=True).start()
asyncio.run(serve())
