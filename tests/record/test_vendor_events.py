"""Vendors' event names, on CPUs that libpfm4 and sysfs pretend. The codes are those of Intel's and AMD's manuals."""
import json

import pytest

from helpers import perf_versions
from helpers.pmus import HYBRID, PLAIN, opened, pretend


@pytest.fixture
def on(sonde, compile, tmp_path):
    def run(model, *words, machine=PLAIN, **options):
        return sonde(*words, env=pretend(machine, tmp_path, compile) | {"LIBPFM_FORCE_PMU": model}, **options)
    return run


@pytest.mark.parametrize("model, flag, name, config", [
    ("skx", "-e", "mem_load_retired.l1_miss", 0x08d1),
    ("skx", "-e", "MEM_LOAD_RETIRED.L3_MISS:u", 0x20d1),
    ("skx", "-e", "cycle_activity.stalls_l3_miss", 0x060006a3),
    ("skx", "-e", "cpu/uops_issued.any,cmask=2/", 0x0200010e),
    ("skx", "-e", "uops_issued.any/cmask=3/", 0x0300010e),
    ("skx", "-e", "skx::UOPS_ISSUED:ANY:c=1:i", 0x0180010e),
    ("skx", "--pfm-events", "UOPS_ISSUED:ANY:c=1:e", 0x0104010e),
    ("amd64_fam19h_zen3", "-e", "retired_branch_instructions_mispredicted", 0xc3),
])
def test_name_gives_the_code_of_the_manual(on, tmp_path, model, flag, name, config):
    shown = json.loads(on(model, "stat", "--format", "json", flag, name, "true").stdout)
    assert [event["name"] for event in shown["events"]] == [name]
    assert [event[:2] for event in opened(tmp_path)] == [(4, config)]


def test_modifiers_and_groups_reach_the_recording(on, perf, tmp_path):
    on("skx", "record", "-e", "{inst_retired.any_p,br_misp_retired.all_branches}:k", "--pfm-events",
       "OFFCORE_RESPONSE_0:DMND_DATA_RD:ANY_RESPONSE:u:period=5000", "true")
    first, second, third = perf_versions.evlist(perf)
    assert "config: 0xc0," in first and "config: 0xc5," in second and "exclude_user: 1" in second
    assert "config: 0x1b7," in third and "config1 }: 0x10001" in third and "sample_freq }: 5000," in third
    assert "exclude_kernel: 1" in third and "exclude_user" not in third and "freq: 1" not in third


def test_event_of_one_kind_of_core_is_named_after_it(on, tmp_path):
    text = on("skx", "stat", "-x,", "-e", "mem_load_retired.l1_miss:u", "true", machine=HYBRID).stdout
    assert [line.split(",")[2] for line in text.splitlines()] == ["cpu_core/mem_load_retired.l1_miss/u"]


@pytest.mark.parametrize("name, complaint", [
    ("mem_load_retired", "`sonde list mem_load_retired` shows its forms"),
    ("mem_load_retired.l9_miss", "libpfm4 refuses the event"),
    ("no_such.event", "unknown event 'no_such.event'"),
    ("cpu/no_such.event/", "unknown term 'no_such.event'"),
])
def test_bad_name_is_explained(on, name, complaint):
    assert complaint in on("skx", "stat", "-e", name, "true", status=2).stderr


def test_listed_names_can_be_counted(on, tmp_path):
    events = json.loads(on("skx", "list", "--details", "--format", "json", "mem_load_retired").stdout)["events"]
    names = [event["name"] for event in events]
    assert "mem_load_retired.fb_hit" in names
    assert all(event["kind"] == "vendor" and event["details"] for event in events)
    (tmp_path / "opened").unlink()
    on("skx", "stat", "-e", ",".join(names), "true")
    assert [config & 0xff for _, config, *_ in opened(tmp_path)] == [0xd1] * len(names)


def test_none_is_listed_without_counters(on):
    assert not on("skx", "list", "vendor", machine={"software": {"type": 1}}).stdout


def test_missing_library_is_named(sonde, tmp_path):
    (tmp_path / "libpfm.so.4").write_text("no library")
    for flag in "-e", "--pfm-events":
        done = sonde("stat", flag, "uops_issued.any", "true", env={"LD_LIBRARY_PATH": str(tmp_path)}, status=None)
        assert done.returncode and "install libpfm4" in done.stderr
