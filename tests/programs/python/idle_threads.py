"""Starts as many idle threads as the argument says, and then runs a little between two SIGUSR1s for step_probe."""
import os
import signal
import sys
import threading

for _ in range(int(sys.argv[1])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Event().wait(0.1)
os.kill(os.getpid(), signal.SIGUSR1)
sum(range(100))
os.kill(os.getpid(), signal.SIGUSR1)
