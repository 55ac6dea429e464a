"""Compares the inlined calls and source lines that src/image finds with those of llvm-addr2line."""
import os

from helpers import images


def essence(chain):
    """LLVM names the outermost frame from the symbol table, and makes up a frame from it where DWARF has none."""
    if len(chain) == 1 and not chain[0].line:
        return []
    return [(frame.function if frame is not chain[-1] else None, os.path.normpath(frame.file if frame.line else ""),
             frame.line) for frame in chain]


def assert_agreement(path, judged=None, count=3000, essence=essence, **settings):
    """`judged` is a file with the same code, whose debug information LLVM can read."""
    addresses = images.code_addresses(images.debug_file(judged or path), count)
    ours = images.frames(addresses, path=path, **settings)
    theirs = images.llvm_frames(judged or path, addresses)
    wrong = [(hex(at), mine, other) for at, mine, other in zip(addresses, ours, theirs, strict=True)
             if essence(mine) != essence(other)]
    assert not wrong, f"{len(wrong)} of {len(addresses)} differ, such as {wrong[0]}"
    assert sum(len(chain) > 1 for chain in ours) > len(addresses) / 10

    cheap = images.frames(addresses, "inlines", path=path, **settings)
    assert [[frame.function for frame in chain] or ["??"] for chain in cheap] == [
        [frame.function for frame in chain] or ["??"] for chain in ours]
    return ours
