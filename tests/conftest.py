"""Fixtures for the whole-command tests. The program under test is $SONDE_BUILD/sonde, by default build/sonde."""
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from helpers import support

pytest.register_assert_rewrite("helpers.heaps", "helpers.recorders", "helpers.perf_results")
# Each process of each stage collects every test, which is slow without compiled files. They go into build/.
sys.pycache_prefix, sys.dont_write_bytecode = str(support.ROOT / "build/pycache"), False

CASES_SEEN = Counter()
MAX_STATISTICAL = 25  # of about a thousand test functions
# The slowest comes first. `scripts/test plain -- --durations=0` gives the times.
SLOWEST_FILES = (
    "record/test_jit_travel.py",
    "image/test_image_source.py",
    "cli/test_top.py",
    "record/test_runtimes.py",
    "unwind/test_unwind.py",
    "analysis/test_report_accuracy.py",
    "record/test_record.py",
    "record/test_record_auto.py",
    "analysis/test_values_entry.py",
    "analysis/test_diff.py",
    "format/test_formats.py",
    "analysis/test_sharing.py",
    "image/test_build_ids.py",
    "view/test_html.py",
)


def pytest_configure():
    """A background job or nohup ignores these signals. Programs inherit that, but do not inherit a handler."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_itemcollected(item):
    CASES_SEEN[item.function] += 1
    if item.get_closest_marker("many") and CASES_SEEN[item.function] > 3:
        item.add_marker("long")
    # Without root, a reader of managed frames is sure to preempt its thread only if no other waits for that CPU.
    if item.path.parent.name == "runtime" or item.path.name == "test_managed.py":
        case = item.callspec.params if hasattr(item, "callspec") else {}
        if os.geteuid() or "unprivileged" in item.fixturenames and case.get("user") != "own":
            item.add_marker("alone")
    if item.get_closest_marker("alone"):
        item.add_marker("once")


def pytest_collection_finish(session):
    marked = {item.function for item in session.items if item.get_closest_marker("statistical")}
    if len(marked) > MAX_STATISTICAL:
        raise pytest.UsageError(f"{len(marked)} tests are marked 'statistical', and at most {MAX_STATISTICAL} may be: "
                                "make some of them independent of chance")


@pytest.hookimpl(trylast=True)  # after -m and -k, so that the first cases are ones that will run
def pytest_collection_modifyitems(config, items):
    share_among_stages(config, items)
    start_slowest_first(items)


def start_slowest_first(items):
    """xdist hands out whole files in this order. A slow file that started last would keep one CPU busy alone."""
    ranks = {support.ROOT / "tests" / name: rank for rank, name in enumerate(SLOWEST_FILES)}
    if missing := [str(path) for path in ranks if not path.exists()]:
        raise pytest.UsageError(f"SLOWEST_FILES in {__file__} names files that are gone: {', '.join(missing)}")
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


def later_cases(items):
    """All but the first case of each parametrized test, unless it is marked 'damage'."""
    cases = {}
    for item in items:
        cases.setdefault(item.function, []).append(item)
    return {item for of_test in cases.values() for item in of_test[1:] if not item.get_closest_marker("damage")}


def share_among_stages(config, items):
    """$SONDE_CASES is 'first' under the sanitizers, and 'rest' for a plain stage that leaves those cases to asan."""
    left_out = set()
    if os.environ.get("SONDE_CASES") == "first":
        left_out = later_cases(items)
    elif os.environ.get("SONDE_CASES") == "rest":
        sanitized = [item for item in items if not any(map(item.get_closest_marker, ("once", "costly", "long")))]
        left_out = set(sanitized) - later_cases(sanitized)
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def sonde(tmp_path):
    """`sonde("report", "-i", path, status=0)`, run in `tmp_path`. See support.Runner."""
    return support.sonde_in(tmp_path)


@pytest.fixture
def perf(tmp_path):
    """The installed perf, run in the same directory as `sonde`."""
    return support.perf_in(tmp_path)


@pytest.fixture(scope="session")
def compile(tmp_path_factory):
    """`compile("spin.c", "-O2 -g", "clang")` gives the path of a program. See support.Compiler."""
    directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        directory = directory.parent
    return support.Compiler(directory / "programs")


@pytest.fixture(scope="session")
def corpus():
    """The directory of public recordings, which is not part of the repository."""
    if not support.CORPUS.is_dir():
        pytest.skip(f"no corpus of recordings at {support.CORPUS}")
    return support.CORPUS


@pytest.fixture
def unprivileged():
    """`unprivileged.sonde("record", unprivileged.adopt(program))`. See support.Unprivileged."""
    # pytest's own temporary directories are closed to other users.
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as directory:
        yield support.Unprivileged(Path(directory))
