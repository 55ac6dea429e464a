"""Machines that this one is not: a sysfs tree of PMUs, and a library that makes the kernel take their events."""
import os

CORE_FORMATS = {"format/event": "config:0-7,32-35", "format/umask": "config:8-15", "format/edge": "config:18",
                "format/cmask": "config:24-31", "format/ldlat": "config1:0-15",
                "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/needy": "event=0x5,umask=?"}
UNCORE = {"cpumask": "0", "format/event": "config:0-7", "events/reads": "event=4", "events/reads.scale": "0.5",
          "events/reads.unit": "MiB"}
CPUS = sorted(os.sched_getaffinity(0))

PLAIN = {"cpu": {"type": 4, **CORE_FORMATS}, "software": {"type": 1},
         "uncore_imc_0": {"type": 20, **UNCORE}, "uncore_imc_1": {"type": 21, **UNCORE}}
HYBRID = {"cpu_core": {"type": 4, "cpus": CPUS[0], **CORE_FORMATS},
          "cpu_atom": {"type": 10, "cpus": CPUS[-1], **CORE_FORMATS}}
ARM_EVENTS = {"format/event": "config:0-15", "events/cpu_cycles": "event=0x0011", "events/inst_retired": "event=0x0008"}
ARM = {"armv8_pmuv3_0": {"type": 8, "cpus": f"0-{CPUS[-1]}", **ARM_EVENTS}}
BIG_LITTLE = {"armv8_cortex_a55": {"type": 8, "cpus": CPUS[0], **ARM_EVENTS},
              "armv8_cortex_a76": {"type": 9, "cpus": CPUS[-1], **ARM_EVENTS}}
AMD = {"cpu": {"type": 4}, "ibs_op": {"type": 11, "format/cnt_ctl": "config:19", "format/swfilt": "config2:0"}}


def pretend(machine, directory, compile, driver=""):
    """The environment in which sonde and perf see `machine`. See fake_pmu.c for the drivers."""
    for pmu, files in machine.items():
        for name, text in files.items():
            path = directory / "sys/bus/event_source/devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    if not (directory / "sys/devices").exists():
        (directory / "sys/devices").symlink_to("/sys/devices")
    return {"SYSFS_PATH": str(directory / "sys"), "FAKE_PMU_LOG": str(directory / "opened"), "FAKE_PMU_DRIVER": driver,
            "LD_PRELOAD": str(compile("fake_pmu.c", "-O1 -shared -fPIC")),
            "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0"}


def opened(directory):
    """The (type, config, pid, cpu, leads) of each hardware event that was opened."""
    return [tuple(map(int, line.split())) for line in (directory / "opened").read_text().splitlines()]
