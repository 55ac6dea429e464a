"""The linker takes a name from the first archive that has it, and says nothing of a second."""
import subprocess
from collections import Counter

import pytest

from helpers import support


@pytest.mark.once
def test_no_function_is_defined_twice():
    archives = [support.SONDE.with_name(name) for name in ("libcore.a", "libtool.a")]
    listed = subprocess.check_output(["nm", "--extern-only", "--defined-only", *archives], text=True)
    names = Counter(fields[2] for fields in map(str.split, listed.splitlines()) if len(fields) == 3)
    assert len(names) > 1000 and [name for name, count in names.items() if count > 1] == []
