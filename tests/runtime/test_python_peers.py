"""On real programs, sonde finds the same top Python functions as py-spy."""
import math
import os
from collections import Counter
from pathlib import Path

import pytest

from helpers import managed
from helpers.cpython import DEBIAN, PROGRAMS, evaluate, interpreter, name_of
from helpers.runtimes import find

pytestmark = pytest.mark.long


def flake8(python):
    library = Path(evaluate(python, "sysconfig.get_path('stdlib')"))
    return "-m", "flake8", "--isolated", "--jobs=1", "--exit-zero", "--output-file", os.devnull, library / "asyncio", \
        library / "email"


def numeric(python):
    return (PROGRAMS / "numeric.py",)


@pytest.mark.parametrize("program", [flake8, numeric])
def test_the_top_functions_agree_with_py_spy(sonde, program):
    """Both watch the same run, and may differ by four standard errors."""
    python = interpreter(DEBIAN)
    # py-spy would count the wait for cold files too.
    managed.program_in(sonde, python)("-c", "import flake8.main.application, numpy")
    spy = find("pyspy", "bin/py-spy"), "record", "--rate=200", "--format=raw", "--output=spy.txt", "--"
    sonde("record", "-g", "-F", 977, "--", *spy, python, *program(python), status=None,
          env={"OPENBLAS_NUM_THREADS": "1"})
    ours = Counter((name_of(frames[0]), Path(frames[0]["file"]).name)
                   for frames in map(managed.managed_frames, managed.samples_of(sonde)) if frames)
    theirs = Counter()
    for line in (sonde.directory / "spy.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if stack:
            name, place = stack.split(";")[-1].removesuffix(")").split(" (", 1)
            theirs[name, Path(place.rsplit(":", 1)[0]).name] += int(count)
    assert theirs.total() > 200 and ours.total() > 1000
    for function in {function for counts in (ours, theirs) for function, _ in counts.most_common(8)}:
        pooled = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        assert abs(ours[function] / ours.total() - theirs[function] / theirs.total()) <= 4 * error, function
