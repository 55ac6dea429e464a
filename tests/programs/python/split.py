"""For the seconds of CPU time in its argument, heavy() does three times the work of light()."""
import sys
import time


class Work:
    size = 20000

    def heavy(self):
        for step in range(3 * self.size): step * 31  # noqa: E701; hot line of heavy

    def light(self):
        for step in range(self.size): step * 31  # noqa: E701; hot line of light


def main(seconds):
    work = Work()
    print("running", flush=True)
    while time.process_time() < seconds:
        work.heavy()  # calls heavy
        work.light()  # calls light
        work.size = 10000 + work.size * 7919 % 20011  # equal rounds could run in lockstep with the timer


main(float(sys.argv[1]))  # calls main
