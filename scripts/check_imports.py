"""Checks what the Python files of tests/, bench/ and devkit/ import.

Nothing imports a test file. tests/ and bench/ share code only through devkit/, which imports neither.
"""
import ast
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_IMPORT = {"tests": ("tests", "devkit"), "bench": ("bench", "devkit"), "devkit": ("devkit",)}


def sources(root: Path, top: str) -> list[Path]:
    """The files of tests/programs/ are workloads, and no part of the tests' own code."""
    return sorted(path for path in (root / top).rglob("*.py") if root / "tests" / "programs" not in path.parents)


def imported_names(source: Path) -> Iterator[tuple[int, list[str]]]:
    """The line and the dotted name of each import. `from a import b` gives a.b, since b may be a module."""
    for node in ast.walk(ast.parse(source.read_text(), str(source))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = node.module.split(".") if isinstance(node, ast.ImportFrom) and node.module else []
            for alias in node.names:
                yield node.lineno, [*package, *alias.name.split(".")]


def violations(root: Path) -> Iterator[str]:
    # A module can be reached by its package, or by its bare name once its directory is on sys.path.
    names = {top: {top, *(path.stem for path in sources(root, top))} for top in MAY_IMPORT}
    names["tests"].add("helpers")
    for top, allowed in MAY_IMPORT.items():
        for source in sources(root, top):
            name = source.relative_to(root)
            for line, parts in imported_names(source):
                owners = [owner for owner in names if parts[0] in names[owner] - sys.stdlib_module_names]
                if any(part.startswith("test_") or part == "conftest" for part in parts):
                    yield f"{name}:{line}: a test file may not be imported; move what is shared to tests/helpers/"
                elif owners and not set(owners) & set(allowed):
                    yield f"{name}:{line}: {top}/ may not import from {owners[0]}/; move what is shared to devkit/"


def main() -> int:
    if len(sys.argv) != 2:
        print("usage: check_imports.py CHECKOUT", file=sys.stderr)
        return 2
    found = list(dict.fromkeys(violations(Path(sys.argv[1]))))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
