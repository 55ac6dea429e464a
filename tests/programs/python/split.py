"""For the seconds of CPU time in its argument, heavy() does three times the work of light()."""
import sys
import time


class Work:
    def heavy(self):
        for step in range(60000): step * 31  # noqa: E701; hot line of heavy

    def light(self):
        for step in range(20000): step * 31  # noqa: E701; hot line of light


def main(seconds):
    work = Work()
    print("running", flush=True)
    while time.process_time() < seconds:
        work.heavy()  # calls heavy
        work.light()  # calls light


main(float(sys.argv[1]))  # calls main
