"""A reader sees its process only through runtime/memory.h, so a saved image gives the same frames."""
import pytest

from helpers import saved_images

# A function of each specimen that is always among the callers.
CALLERS = {"CPython": "py::serve:", "Ruby": "specimen.rb", "PHP": "php::Shop\\run:", "HotSpot": "Specimen.main",
           "Node.js": "specimen.js"}


def test_every_runtime_has_a_specimen(tmp_path):
    assert set(saved_images.readable_runtimes(tmp_path)) <= set(saved_images.RUNTIMES)


@pytest.mark.once
@pytest.mark.parametrize("runtime", [name if name == "PHP" else pytest.param(name, marks=pytest.mark.long)
                                     for name in CALLERS])
def test_an_image_gives_the_frames_of_its_process(tmp_path, runtime):
    for command in saved_images.commands(tmp_path, runtime):
        paths, live = saved_images.save(tmp_path, command, 4)
        assert len(live) == 4 and all(CALLERS[runtime] in line for line in live), live
        assert saved_images.probe_in(tmp_path)("replay", *paths).stdout.splitlines() == live
