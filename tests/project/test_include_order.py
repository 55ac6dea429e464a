"""The check of the directories' include order, on small trees that keep it and break it."""
import sys

import pytest

from helpers import support

pytestmark = pytest.mark.once

SOUND_TREE = {
    "meson.build": "subdir('src/base')\nsubdir('src/engine')\nsubdir('tests')\n",
    "include/sonde/sonde.h": "#include <stdint.h>\n",
    "src/base/error.h": '#include <sonde/sonde.h>\n',
    "src/engine/engine.h": '#include "base/error.h"\n',
    "src/engine/engine.c": '#include "engine/engine.h"\n#include <linux/perf_event.h>\n',
}


def check(directory, files, status):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    checker = support.Runner([sys.executable, support.ROOT / "scripts" / "check_includes.py"], directory, directory)
    return checker(".", status=status).stdout


def test_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND_TREE, status=0) == ""


@pytest.mark.parametrize("target", ['"engine/engine.h"', "<engine/engine.h>", '"../engine/engine.h"'])
def test_include_of_a_later_directory_fails(tmp_path, target):
    files = SOUND_TREE | {"src/base/error.c": f'#include "base/error.h"\n#  include {target}\n'}
    assert check(tmp_path, files, status=1) == "src/base/error.c:2: src/base may not include src/engine\n"


def test_public_header_may_include_no_private_one(tmp_path):
    files = SOUND_TREE | {"include/sonde/extra.h": '#include "base/error.h"\n'}
    assert check(tmp_path, files, status=1) == "include/sonde/extra.h:1: include/sonde may not include src/base\n"


def test_directory_outside_the_order_fails(tmp_path):
    assert "src/util has no place" in check(tmp_path, SOUND_TREE | {"src/util/misc.c": ""}, status=1)
