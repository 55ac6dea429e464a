"""The check of what tests/, bench/ and devkit/ import, on small trees that keep the rules and break them."""
import sys

import pytest

from helpers import support

pytestmark = pytest.mark.once

SOUND_TREE = {
    "devkit/perfdata.py": "import struct\n",
    "bench/table.py": "",
    "bench/main.py": "import table\nfrom devkit import perfdata\n",
    "tests/helpers/support.py": "from devkit.perfdata import Recording\n",
    "tests/programs/workload.py": "import table\n",
    "tests/view/test_report.py": "import pytest\nfrom helpers import support\n",
}


def check(directory, files, status):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    checker = support.Runner([sys.executable, support.ROOT / "scripts" / "check_imports.py"], directory, directory)
    return checker(".", status=status).stdout


def test_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND_TREE, status=0) == ""


@pytest.mark.parametrize("name, line, complaint", [
    ("tests/view/test_top.py", "from test_report import a, b", "a test file may not be imported"),
    ("tests/view/test_top.py", "from . import test_report", "a test file may not be imported"),
    ("tests/helpers/pages.py", "import view.test_report", "a test file may not be imported"),
    ("tests/view/test_top.py", "import table", "tests/ may not import from bench/"),
    ("tests/view/test_top.py", "from bench import table", "tests/ may not import from bench/"),
    ("bench/scaling.py", "from helpers.support import ROOT", "bench/ may not import from tests/"),
    ("bench/scaling.py", "import support", "bench/ may not import from tests/"),
    ("devkit/jitdump.py", "import tests.helpers.support", "devkit/ may not import from tests/"),
])
def test_forbidden_import_fails(tmp_path, name, line, complaint):
    [found] = check(tmp_path, SOUND_TREE | {name: f"def late():\n    {line}\n"}, status=1).splitlines()
    assert found.startswith(f"{name}:2: {complaint}")
