"""Checks that a directory includes only itself and the directories before it.

The public headers come first; the directories of src/ follow in the order in which meson.build enters them.
"""
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
PUBLIC = "include/sonde"


def directory_order(root: Path) -> list[str]:
    return [PUBLIC, *re.findall(r"^subdir\('(src/\w+)'\)", (root / "meson.build").read_text(), re.MULTILINE)]


def directory_of(root: Path, path: Path) -> str:
    return "/".join(Path(os.path.relpath(path.parent, root)).parts[:2])


def included_files(root: Path, source: Path) -> Iterator[tuple[int, Path]]:
    """The line and target of each include that the compiler would find inside the project."""
    for number, line in enumerate(source.read_text(errors="replace").splitlines(), 1):
        if match := INCLUDE.match(line):
            candidates = (directory / match[1] for directory in (source.parent, root / "include", root / "src"))
            if target := next((path for path in candidates if path.is_file()), None):
                yield number, target


def violations(root: Path) -> Iterator[str]:
    order = directory_order(root)
    for source in sorted([*root.glob("include/**/*.h"), *root.glob("src/**/*.[ch]")]):
        name, directory = source.relative_to(root), directory_of(root, source)
        if directory not in order:
            yield f"{name}: {directory} has no place in the order of meson.build"
            continue
        allowed = order[:order.index(directory) + 1]
        for number, target in included_files(root, source):
            if directory_of(root, target) not in allowed:
                yield f"{name}:{number}: {directory} may not include {directory_of(root, target)}"
            elif target.name == "internal.h" and directory_of(root, target) != directory:
                yield f"{name}:{number}: only {directory_of(root, target)} may include its internal.h"


def main() -> int:
    if len(sys.argv) != 2:
        print("usage: check_includes.py CHECKOUT", file=sys.stderr)
        return 2
    found = list(violations(Path(sys.argv[1])))
    for violation in found:
        print(violation)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
