"""What reading a runtime's frames costs the program: CPython beside py-spy, javac and eslint."""
import statistics
from collections.abc import Iterator, Mapping

import programs
from answers import Verdict
from measure import Settings
from table import Row
from workspace import ROOT, SONDE, Command, progress, run_cacheless, scratch_directory

ROUNDS_PER_RUN = 5
DEFAULT_RATE = "487"
IDLE_THREADS = "500"
RECORD: Command = [SONDE, "record", "-g", "-o", "perf.data"]
PYTHON: Command = ["/usr/bin/python3", ROOT / "bench" / "parsing.py"]
# The shell starts the workload, waits until its threads exist, and puts its pid after the recorder's words.
ATTACHING = 'mkfifo ready; {} > ready & read -r _ < ready; "$@" $! > /dev/null; wait'


def extra_costs(commands: Mapping[str, Command], rounds: int) -> dict[str, list[float]]:
    """Each command leaves seconds in the file `seconds`. In each round they are set against those of the first."""
    percents: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds):
        progress(f"round {number + 1} of {rounds}: {', '.join(commands)}")
        seconds = []
        for command in commands.values():
            with scratch_directory() as directory:
                run_cacheless(command, directory)
                seconds.append(sum(map(float, (directory / "seconds").read_text().split())))
        for name, taken in zip(commands, seconds):
            percents[name].append(100 * (taken / seconds[0] - 1))
    return percents


def spread(percents: list[float]) -> str:
    return f"{statistics.median(percents):+.1f}% ({min(percents):+.1f} to {max(percents):+.1f})"


def cost_row(measure: str, ours: list[float], limit: float, theirs: list[float] | None = None) -> Row:
    return Row(measure, spread(ours), "py-spy" if theirs else "", spread(theirs) if theirs else "",
               target=Verdict(statistics.median(ours) <= limit, f"at most +{limit}%"))


def py_spy(rate: str) -> Command:
    """It fails if the program ends before it is done, which is no concern of the program's time."""
    return ["sh", "-c", '"$@" || test -s seconds', "sh", programs.py_spy(), "record", "--rate", rate, "--output", "out"]


def attaching(recorder: Command) -> Command:
    return ["sh", "-c", ATTACHING.format(" ".join(f"'{word}'" for word in (*PYTHON, IDLE_THREADS))), "sh", *recorder]


def python(settings: Settings) -> Iterator[Row]:
    """CPython's own time while it is recorded, beside py-spy at the same rate"""
    rounds = ROUNDS_PER_RUN * settings.runs
    costs = extra_costs({"nothing": PYTHON,
                         "sonde": [*RECORD, "--", *PYTHON], "py-spy": [*py_spy(DEFAULT_RATE), "--", *PYTHON],
                         "sonde at 100": [*RECORD, "-F", "100", "--", *PYTHON],
                         "py-spy at 100": [*py_spy("100"), "--", *PYTHON]}, rounds)
    yield cost_row(f"at the default of {DEFAULT_RATE} Hz", costs["sonde"], 8, costs["py-spy"])
    yield cost_row("at 100 Hz", costs["sonde at 100"], 1, costs["py-spy at 100"])
    costs = extra_costs({"nothing": attaching(["true"]), "sonde": attaching([*RECORD, "-p"]),
                         "py-spy": attaching([*py_spy(DEFAULT_RATE), "--pid"])}, rounds)
    yield cost_row(f"attached, with {IDLE_THREADS} idle threads", costs["sonde"], 8, costs["py-spy"])


def cpu_time_row(workload: Command, settings: Settings) -> Row:
    timed: Command = ["/usr/bin/time", "--format=%U %S", "--output=seconds", *workload]
    costs = extra_costs({"nothing": timed, "sonde": [*RECORD, "--", *timed]}, ROUNDS_PER_RUN * settings.runs)
    return cost_row("its CPU time", costs["sonde"], 6)


def javac(settings: Settings) -> Iterator[Row]:
    """javac on java.util.concurrent while it is recorded"""
    yield cpu_time_row(programs.java_compilation(), settings)


def eslint(settings: Settings) -> Iterator[Row]:
    """eslint on RxJS while it is recorded"""
    yield cpu_time_row(programs.lint_run(), settings)
