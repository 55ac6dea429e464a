"""doctor: each verdict is checked against what then really happens."""
import errno
import json
import shutil
import subprocess

import pytest

from helpers import support


def checks(sonde, **options):
    found = json.loads(sonde("doctor", "--format", "json", **options).stdout)["checks"]
    return {check["name"]: check for check in found}


@pytest.mark.parametrize("name, flags", [
    ("sampling", ["-e", "cpu-clock:u"]),
    ("kernel_samples", ["-e", "cpu-clock:k"]),
    ("counters", ["-e", "cycles:u"]),
    ("precise", ["-e", "cycles:up"]),
    ("branches", ["-e", "cycles:u", "-j", "any,u"]),
    ("breakpoints", ["-e", "mem:0x1000:w:u"]),
    ("physical_addresses", ["-e", "minor-faults:u", "--phys-data"]),
    ("tracepoints", ["-e", "sched:sched_switch"]),
])
@pytest.mark.once
def test_perf_can_record_what_is_said_to_work(sonde, perf, unprivileged, name, flags):
    for doctor, judge in (sonde, perf), (unprivileged.sonde, unprivileged.runner("perf")):
        # stat does not fall back on another event as record does, but has no flags for the samples' contents.
        if len(flags) == 2:
            done = judge("stat", *flags, "true", status=None)
            works = done.returncode == 0 and "<not supported>" not in done.stderr
        else:
            works = judge("record", "--no-bpf-event", "-N", "-B", *flags, "true", status=None).returncode == 0
        assert (checks(doctor)[name]["state"] == "ok") == works


def test_kernel_symbols(sonde, unprivileged):
    for doctor, grep in (sonde, support.Runner(["grep"], sonde.directory, sonde.home)), \
                        (unprivileged.sonde, unprivileged.runner("grep")):
        shown = int(grep("-m1", " T _stext$", "/proc/kallsyms").stdout.split()[0], 16) != 0
        check = checks(doctor)["kernel_symbols"]
        assert (check["state"] == "ok") == shown
        assert shown or check["cure"].startswith("sudo sysctl kernel.")


def test_forbidden_sampling_fails_with_one_cure(sonde, compile):
    found = checks(sonde.under(compile("deny_perf_events.c"), str(errno.EPERM)), status=1)
    assert "--cap-add PERFMON" in found["sampling"]["cure"]
    assert found["counters"] == {"name": "counters", "state": "off", "detail": "needs sampling"}


def test_runtimes_on_the_path(sonde, tmp_path):
    (tmp_path / "julia").touch(0o755)
    for version, state in ("3.8", "off"), ("3.11", "ok"):
        (tmp_path / f"python{version}").touch(0o755)
        (tmp_path / "python3").unlink(missing_ok=True)
        (tmp_path / "python3").symlink_to(f"python{version}")
        found = checks(sonde, env={"PATH": f"/nowhere:{tmp_path}"})
        assert [found[name]["state"] for name in ("python", "julia", "java")] == [state, "ok", "absent"]


def test_a_missing_java_agent(sonde, unprivileged):
    assert shutil.which("java")
    assert checks(sonde)["java"]["state"] == "ok"
    assert "agent is missing" in checks(unprivileged.sonde)["java"]["detail"]


def test_debug_information_of_the_c_library(sonde):
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    symbols = subprocess.check_output(["nm", "-D", libc], text=True).splitlines()
    address = next(line.split()[0] for line in symbols if " getenv@" in line)
    place = subprocess.check_output(["addr2line", "-e", libc, address], text=True)
    assert (checks(sonde)["debug_info"]["state"] == "ok") == ("getenv.c" in place)


@pytest.mark.once
def test_it_changes_nothing_and_runs_nothing(sonde, tmp_path):
    sonde.under("strace", "-f", "-o", "calls", "-e", "trace=%file,%network")("doctor")
    calls = (tmp_path / "calls").read_text()
    assert "perf_event_paranoid" in calls and calls.count("execve(") == 1
    assert not [word for word in ("O_WRONLY", "O_RDWR", "O_CREAT", "mkdir", "connect(") if word in calls]


def test_text_has_each_check_and_cure(unprivileged):
    text = unprivileged.sonde("doctor").stdout
    for check in checks(unprivileged.sonde).values():
        assert check["detail"] in text and check.get("cure", "") in text
