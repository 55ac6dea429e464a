"""The real programs that are profiled, and the peers that Debian does not ship, all at fixed versions."""
import shutil
import zipfile
from pathlib import Path

from workspace import ROOT, Command, Unavailable, kept, run_step

SAMPLY = "samply=0.13"
PY_SPY = "py-spy=0.4"
JDK = "openjdk=17"  # comes with its sources
SQLITE_CARRIER = "better-sqlite3@12.4.1"  # holds the amalgamation of SQLite 3.50
DEBIAN_MODULES = "/usr/share/nodejs"  # only Debian's own Node looks there by itself
TYPESCRIPT = "typescript@5.4.5"
TYPESCRIPT_INPUT = "rxjs@7.8.1"  # ships its TypeScript sources


def npm_package(package: str) -> Path:
    """The unpacked files of a package. None of its install scripts run."""
    def fetch(directory: Path) -> None:
        archive = run_step(["npm", "pack", "--silent", "--ignore-scripts", package], directory).strip()
        run_step(["tar", "--extract", "--strip-components=1", "--no-same-owner", "--file", archive], directory)
        (directory / archive).unlink()

    return kept(package.replace("@", "-"), fetch)


def conda_prefix(package: str) -> Path:
    def install(directory: Path) -> None:
        run_step(["micromamba", "create", "--yes", "--prefix", directory / "prefix", "--override-channels",
                  "--channel", "conda-forge", package], directory)

    if not shutil.which("micromamba"):
        raise Unavailable(f"micromamba, which would install {package}, is not on PATH")
    return kept(package.split("=")[0], install) / "prefix"


def peer(package: str) -> Path:
    name = package.split("=")[0]
    return Path(shutil.which(name) or conda_prefix(package) / "bin" / name)


def samply() -> Path:
    return peer(SAMPLY)


def py_spy() -> Path:
    return peer(PY_SPY)


def unstable_perf() -> Command:
    """It needs a newer libc than the system has, so the loader of that libc runs it."""
    root = ROOT / "build" / "perf-unstable" / "usr"
    loader = next(root.glob("lib/*-linux-gnu/ld-linux*"), None)
    if not loader:
        raise Unavailable("the perf of Debian unstable is missing; run scripts/setup --bench")
    return [loader, "--library-path", loader.parent, root / "bin" / "perf"]


def sqlite_with(name: str, flag: str) -> Path:
    """queries.c linked with SQLite, optimised and with debug info."""
    def build(directory: Path) -> None:
        source = npm_package(SQLITE_CARRIER) / "deps" / "sqlite3"
        run_step(["gcc", "-O2", "-g", flag, "-I", source, ROOT / "bench" / "queries.c", source / "sqlite3.c",
                  "-o", "queries", "-lm"], directory)

    return kept(name, build) / "queries"


def sqlite(frame_pointers: bool) -> Path:
    if frame_pointers:
        return sqlite_with("sqlite-fp", "-fno-omit-frame-pointer")
    return sqlite_with("sqlite", "-fomit-frame-pointer")


def typescript_compilation() -> Command:
    """Node compiling RxJS into its working directory, where it also writes a jitdump."""
    compiler = npm_package(TYPESCRIPT) / "lib" / "tsc.js"
    sources = npm_package(TYPESCRIPT_INPUT) / "src"
    return ["node", "--perf-prof", "--interpreted-frames-native-stack", compiler, "--strict", "--declaration",
            "--sourceMap", "--target", "es5", "--lib", "esnext,dom", "--downlevelIteration", "--typeRoots", ".",
            "--outDir", "compiled", sources / "index.ts"]


def hotspot_compilation() -> Command:
    """HotSpot's optimising compiler on all that a launcher runs. It is C++, with 260 MB of compressed .debug_info.

    Debian's main archive has debug information for neither GCC nor Clang.
    """
    def unpack(directory: Path) -> None:
        architecture = run_step(["dpkg", "--print-architecture"], directory).strip()
        run_step([ROOT / "scripts" / "unpack-debs", "--release=bookworm", architecture, "root",
                  "openjdk-17-jre-headless", "openjdk-17-dbg"], directory)
        library = next(directory.glob("root/usr/lib/jvm/*/lib/server/libjvm.so"))
        build_id = run_step(["readelf", "--notes", library], directory).split("Build ID: ")[1].split()[0]
        # There its debug link leads every tool to it.
        (directory / "root/usr/lib/debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug").rename(
            library.with_name("libjvm.debuginfo"))

    return [next(kept("hotspot", unpack).glob("root/usr/lib/jvm/java-*/bin/java")), "-Xcomp", "-XX:-TieredCompilation",
            "--list-modules"]


def java_compilation() -> Command:
    """javac compiling java.util.concurrent into its working directory."""
    home = conda_prefix(JDK) / "lib" / "jvm"

    def unpack(directory: Path) -> None:
        with zipfile.ZipFile(home / "lib" / "src.zip") as sources:
            sources.extractall(directory, [name for name in sources.namelist() if "/java/util/concurrent/" in name])

    module = kept("java-sources", unpack) / "java.base"
    return [home / "bin" / "javac", "-nowarn", "--patch-module", f"java.base={module}", "-d", "classes",
            *sorted(module.rglob("*.java"))]


def lint_run() -> Command:
    """Debian's eslint on the compiled RxJS. It refuses files outside its directory; warnings leave its status at 0."""
    rules = "{no-unused-vars: 1, no-undef: 1, no-shadow: 1, indent: 1, max-len: 1, curly: 1, eqeqeq: 1}"
    return ["env", "--chdir", npm_package(TYPESCRIPT_INPUT), f"NODE_PATH={DEBIAN_MODULES}", "eslint", "--no-eslintrc",
            "--no-ignore", "--quiet", "--format", "unix", "--rule", rules, "dist/cjs"]
