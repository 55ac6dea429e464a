"""What reading a runtime's frames costs the program: CPython beside py-spy, javac and eslint."""
import statistics
from collections.abc import Iterator

import programs
from answers import Verdict
from measure import Settings
from table import Row
from turns import CPU_TIMED, extra_costs
from workspace import ROOT, SONDE, Command

ROUNDS_PER_RUN = 3
# Each turn wakes every thread twice. py-spy stops the program itself, so it runs without a break.
LONG_TURN, WHOLE_RUN = 0.25, 600
DEFAULT_RATE = "233"
IDLE_THREADS = "500"
RECORD: Command = [SONDE, "record", "-g", "-o", "perf.data"]
PYTHON: Command = ["/usr/bin/python3", ROOT / "bench" / "parsing.py"]
# The shell starts the workload, waits until its threads exist, and puts its pid after the recorder's words.
ATTACHING = 'mkfifo ready; {} > ready & read -r _ < ready; "$@" $! > /dev/null; wait'


def spread(percents: list[float]) -> str:
    return f"{statistics.median(percents):+.1f}% ({min(percents):+.1f} to {max(percents):+.1f})"


def cost_row(measure: str, ours: list[float], limit: float, theirs: list[float] | None = None) -> Row:
    return Row(measure, spread(ours), "py-spy" if theirs else "", spread(theirs) if theirs else "",
               target=Verdict(statistics.median(ours) <= limit, f"at most +{limit}%"))


def py_spy(rate: str) -> Command:
    """It fails if the program ends before it is done, which is no concern of the program's time."""
    return ["sh", "-c", '"$@" || test -s span', "sh", programs.py_spy(), "record", "--rate", rate, "--output", "out"]


def attaching(recorder: Command) -> Command:
    return ["sh", "-c", ATTACHING.format(" ".join(f"'{word}'" for word in (*PYTHON, IDLE_THREADS))), "sh", *recorder]


def python(settings: Settings) -> Iterator[Row]:
    """CPython's own time while it is recorded, beside py-spy at the same rate"""
    rounds = ROUNDS_PER_RUN * settings.runs
    ours = extra_costs({"nothing": PYTHON, "nothing again": PYTHON, "default": [*RECORD, "--", *PYTHON],
                        "100": [*RECORD, "-F", "100", "--", *PYTHON]}, rounds)
    theirs = extra_costs({"nothing": PYTHON, "default": [*py_spy(DEFAULT_RATE), "--", *PYTHON],
                          "100": [*py_spy("100"), "--", *PYTHON]}, settings.runs, WHOLE_RUN)
    yield Row("unrecorded, against itself", spread(ours["nothing again"]))
    yield cost_row(f"at the default of {DEFAULT_RATE} Hz", ours["default"], 8, theirs["default"])
    yield cost_row("at 100 Hz", ours["100"], 1, theirs["100"])
    idle = attaching(["true"])
    ours = extra_costs({"nothing": idle, "sonde": attaching([*RECORD, "-p"])}, rounds, LONG_TURN)
    theirs = extra_costs({"nothing": idle, "py-spy": attaching([*py_spy(DEFAULT_RATE), "--pid"])}, settings.runs,
                         WHOLE_RUN)
    yield cost_row(f"attached, with {IDLE_THREADS} idle threads", ours["sonde"], 8, theirs["py-spy"])


def cpu_time_row(workload: Command, settings: Settings) -> Row:
    timed: Command = [*CPU_TIMED, *workload]
    costs = extra_costs({"nothing": timed, "sonde": [*RECORD, "--", *timed]}, ROUNDS_PER_RUN * settings.runs)
    return cost_row("its CPU time", costs["sonde"], 6)


def javac(settings: Settings) -> Iterator[Row]:
    """javac on java.util.concurrent while it is recorded"""
    yield cpu_time_row(programs.java_compilation(), settings)


def eslint(settings: Settings) -> Iterator[Row]:
    """eslint on RxJS while it is recorded"""
    yield cpu_time_row(programs.lint_run(), settings)
