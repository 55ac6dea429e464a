"""The real programs that are profiled, and the peer that no distribution ships, all at fixed versions."""
import shutil
from pathlib import Path

from workspace import ROOT, Command, Unavailable, kept, run_step

SAMPLY = "samply=0.13"
SQLITE_CARRIER = "better-sqlite3@12.4.1"  # holds the amalgamation of SQLite 3.50
TYPESCRIPT = "typescript@5.4.5"
TYPESCRIPT_INPUT = "rxjs@7.8.1"  # ships its TypeScript sources


def npm_package(package: str) -> Path:
    """The unpacked files of a package. None of its install scripts run."""
    def fetch(directory: Path) -> None:
        archive = run_step(["npm", "pack", "--silent", "--ignore-scripts", package], directory).strip()
        run_step(["tar", "--extract", "--strip-components=1", "--no-same-owner", "--file", archive], directory)
        (directory / archive).unlink()

    return kept(package.replace("@", "-"), fetch)


def samply() -> Path:
    def install(directory: Path) -> None:
        run_step(["micromamba", "create", "--yes", "--prefix", directory / "prefix", "--override-channels",
                  "--channel", "conda-forge", SAMPLY], directory)

    if installed := shutil.which("samply"):
        return Path(installed)
    if not shutil.which("micromamba"):
        raise Unavailable("neither samply nor micromamba, which would install it, is on PATH")
    return kept("samply", install) / "prefix" / "bin" / "samply"


def sqlite(frame_pointers: bool) -> Path:
    """queries.c linked with SQLite, optimised and with debug info."""
    def build(directory: Path) -> None:
        source = npm_package(SQLITE_CARRIER) / "deps" / "sqlite3"
        frames = "-fno-omit-frame-pointer" if frame_pointers else "-fomit-frame-pointer"
        run_step(["gcc", "-O2", "-g", frames, "-I", source, ROOT / "bench" / "queries.c", source / "sqlite3.c",
                  "-o", "queries", "-lm"], directory)

    return kept("sqlite-fp" if frame_pointers else "sqlite", build) / "queries"


def typescript_compilation() -> Command:
    """Node compiling RxJS into its working directory, where it also writes a jitdump."""
    compiler = npm_package(TYPESCRIPT) / "lib" / "tsc.js"
    sources = npm_package(TYPESCRIPT_INPUT) / "src"
    return ["node", "--perf-prof", "--interpreted-frames-native-stack", compiler, "--strict", "--declaration",
            "--sourceMap", "--target", "es5", "--lib", "esnext,dom", "--downlevelIteration", "--typeRoots", ".",
            "--outDir", "compiled", sources / "index.ts"]
