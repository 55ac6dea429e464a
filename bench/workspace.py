"""Where the benchmark keeps what it fetches and makes, and how it runs the steps that it does not time."""
import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SONDE = ROOT / "build" / "sonde"
STORE = ROOT / "build" / "bench"

Command = Sequence[str | Path]


class Unavailable(Exception):
    """Something that a case needs could not be had or done. The message says what."""


def progress(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def spell(command: Command) -> str:
    return shlex.join(str(word) for word in command)


def run_step(command: Command, directory: Path, environment: dict[str, str] | None = None) -> str:
    """Runs a command to its end and returns its standard output."""
    try:
        result = subprocess.run(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, capture_output=True,
                                text=True, errors="replace")
    except FileNotFoundError as error:
        raise Unavailable(f"{command[0]} is not installed") from error
    if result.returncode:
        raise Unavailable(f"`{spell(command)}` failed: {(result.stderr or result.stdout).strip()[-500:]}")
    return result.stdout


def kept(name: str, make: Callable[[Path], object]) -> Path:
    """A directory that `make` fills once. It is made in place, since binaries and recordings remember their paths."""
    directory = STORE / name
    finished = STORE / f"{name}.finished"
    if not (finished.exists() and directory.is_dir()):
        progress(f"making {directory.relative_to(ROOT)}")
        finished.unlink(missing_ok=True)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        make(directory)
        finished.touch()
    return directory


@contextlib.contextmanager
def scratch_directory() -> Iterator[Path]:
    STORE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=STORE) as directory:
        yield Path(directory)


def cacheless_environment(home: Path) -> dict[str, str]:
    """With an empty `home`, a tool finds no cache, configuration or symbol server."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8"}


def run_cacheless(command: Command, directory: Path | None = None) -> str:
    """Like run_step, with an empty HOME, which is also the working directory unless one is given."""
    with scratch_directory() as home:
        return run_step(command, directory or home, cacheless_environment(home))
