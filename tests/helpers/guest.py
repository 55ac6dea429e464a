"""Runs shell commands in a qemu guest: Debian's cloud kernel, busybox, and the programs that a test brings.

    guest = Guest(X86_64).install(SONDE, "perf", program).load("wp512")
    done = guest.steps({"record": "sonde record -a -- sleep 1", "denied": "su nobody -c 'sonde stat -a true'"},
                       directory)
    done["denied"].returncode, done["denied"].stderr, directory / "out" / "perf.data"

A boot costs seconds, so a test module boots once, in a fixture, and its tests look at what came back. Commands run
as root in /out, which comes back as a tar archive on a virtual disk. The guest has no network, and has cgroup2,
tracefs, terminals and the user nobody. Its packages come from the machine's own Debian sources, once, into
$SONDE_GUEST_CACHE, by default build/guest/.
"""
import fcntl
import lzma
import os
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("SONDE_GUEST_CACHE", ROOT / "build" / "guest"))
DISK_SIZE = 1 << 30
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /out /root
chmod 1777 /tmp /out
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm; mount -t devpts pts /dev/pts; mount -t tmpfs shm /dev/shm
mount -t cgroup2 cgroup /sys/fs/cgroup; mount -t tracefs trace /sys/kernel/tracing
while read -r module; do insmod "$module"; done < /etc/modules
cd /out
PATH=/usr/local/bin:/bin HOME=/root sh -ex /script
echo $? > /out/status
tar -C /out -cf /dev/vda . && sync
poweroff -f
"""
ACCOUNTS = {"/etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n",
            "/etc/group": b"root:x:0:\nnogroup:x:65534:\n"}


@dataclass(frozen=True)
class Machine:
    debian_name: str
    qemu: tuple
    console: str
    kernel: str  # the package that depends on the newest of a series
    packages: tuple = ()  # besides the kernel and busybox


# This CPU really signs return addresses, with an algorithm that is quick to emulate.
AARCH64 = Machine("arm64", ("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"), "ttyAMA0",
                  "linux-image-cloud-arm64",
                  ("libdeflate-dev", "libiberty-dev", "liblzma-dev", "libtraceevent-dev", "libyajl-dev",
                   "libzstd-dev"))
# The two kernels lie on either side of Linux 6.4, since which a module's code and data are allocated apart.
X86_64 = Machine("amd64", ("qemu-system-x86_64", "-cpu", "qemu64", "-vga", "none"), "ttyS0",
                 "linux-image-6.12-cloud-amd64")


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed; scripts/setup --test installs it")


def cpio(files):
    """An initramfs of {path: bytes}, all executable."""
    directories = sorted({str(parent) for path in files for parent in Path(path).parents} - {"/"})
    entries = [(path, stat.S_IFDIR, b"") for path in directories]
    entries += [(path, stat.S_IFREG, data) for path, data in files.items()] + [("/TRAILER!!!", 0, b"")]
    archive = bytearray()
    for inode, (path, kind, data) in enumerate(entries, 1):
        name = path[1:].encode() + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, data):
            archive += part + bytes(-len(part) % 4)
    return archive


def fetch(machine, root):
    """A guest is Debian 12 on every host, so the tests may name its kernels and packages."""
    result = subprocess.run([ROOT / "scripts" / "unpack-debs", "--release=bookworm", machine.debian_name, root,
                             f"{machine.kernel}+", "busybox-static", *machine.packages],
                            text=True, capture_output=True, timeout=1200)
    if result.returncode:
        pytest.skip(f"Debian's {machine.debian_name} packages cannot be had: {result.stderr.strip()}")


def unpacked_module(root, name):
    """A list of the module's .ko file, which is empty if it is built in. Debian's own .ko.xz stays where it is."""
    pattern = name.replace("_", "[-_]") + ".ko"
    for packed in root.glob(f"lib/modules/**/{pattern}.xz"):
        if not (root / packed.stem).exists():
            with tempfile.NamedTemporaryFile(dir=root, delete=False) as file:
                file.write(lzma.decompress(packed.read_bytes()))
            os.rename(file.name, root / packed.stem)
    return list(root.rglob(pattern))


def with_dependencies(root, names):
    """The modules' files in an order in which they load."""
    ordered = []
    for name in names:
        for path in unpacked_module(root, name):
            needed = re.search(rb"depends=([^\0]*)", path.read_bytes())[1].decode()
            ordered += [*with_dependencies(root, filter(None, needed.split(","))), path]
    return list(dict.fromkeys(ordered))


def libraries_of(program):
    listing = subprocess.run(["ldd", program], text=True, capture_output=True).stdout
    return re.findall(r"(/\S+) \(0x", listing)


class Guest:
    """`root` is where its packages are unpacked here, and `files` is {guest's path: host's path or bytes}."""

    def __init__(self, machine, cpus=1):
        require(machine.qemu[0], "apt-get", "dpkg-deb")
        self.machine, self.cpus = machine, cpus
        self.root = CACHE / "-".join([machine.kernel, *machine.packages])
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.root.exists():
                fetch(machine, self.root)
        self.kernel = next(self.root.glob("boot/vmlinuz-*"))
        self.files = ACCOUNTS | {"/bin/busybox": next(self.root.glob("**/bin/busybox"))}
        self.loaded = []
        self.load("virtio_pci", "virtio_blk")

    def install(self, *programs):
        """Puts programs of this machine, given by path or by name, on the guest's PATH, with their libraries."""
        require(*programs)
        for program in map(shutil.which, programs):
            self.files |= {library: library for library in libraries_of(program)}
            self.files[f"/usr/local/bin/{Path(program).name}"] = program
        return self

    def bring(self, *names):
        """Puts modules, and those that they need, at /modules/NAME.ko. Returns those paths, in an order that loads."""
        modules = {f"/modules/{path.name}": path for path in with_dependencies(self.root, names)}
        self.files |= modules
        return list(modules)

    def load(self, *names):
        """Has modules loaded at boot."""
        self.loaded = list(dict.fromkeys(self.loaded + self.bring(*names)))
        return self

    def boot(self, directory, timeout):
        """Returns what the console showed."""
        with open(directory / "disk", "wb") as disk:
            disk.truncate(DISK_SIZE)
        accelerator, options = "tcg", "quiet panic=-1 cryptomgr.notests mitigations=off"
        # A CPU that spins on one whose thread the host does not run wastes a time slice. So many take turns in one
        # thread, where they cannot time their delay loops or keep a watchdog content.
        if self.cpus > 8:
            accelerator += ",thread=single"
            options += " lpj=1000000 cpu_init_udelay=0 tsc=reliable nowatchdog"
        return subprocess.run(
            [*self.machine.qemu, "-accel", accelerator, "-nic", "none", "-m", str(1024 + self.cpus // 64 * 512),
             "-smp", str(self.cpus), "-nographic", "-no-reboot", "-kernel", self.kernel, "-initrd", "initramfs",
             "-drive", "file=disk,format=raw,if=virtio", "-append", f"console={self.machine.console} {options}"],
            cwd=directory, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            errors="replace", timeout=timeout).stdout

    def run(self, script, files, directory, timeout=400):
        """Runs `script`, which must not fail, with more `files` in place. Returns `directory`/out, the copy of /out."""
        files = self.files | files | {"/init": INIT.encode(), "/script": script.encode(),
                                      "/etc/modules": "".join(f"{path}\n" for path in self.loaded).encode()}
        contents = {name: data if isinstance(data, bytes) else Path(data).read_bytes() for name, data in files.items()}
        (directory / "initramfs").write_bytes(cpio(contents))
        console = self.boot(directory, timeout)
        # On a busy host, qemu can run a stale translation of code that the guest's kernel has just patched.
        if "Oops: int3" in console:
            console = self.boot(directory, timeout)
        with tarfile.open(directory / "disk") as archive:
            archive.extractall(directory / "out")
        (directory / "disk").unlink()
        (directory / "initramfs").unlink()
        status = directory / "out" / "status"
        assert status.exists() and status.read_text() == "0\n", f"the guest's script failed:\n{console}"
        return directory / "out"

    def steps(self, scripts, directory, timeout=120):
        """Runs {name: script} in order, in one boot. Returns {name: CompletedProcess}.

        A script ends at its first failing command or after `timeout` seconds, and the next one runs all the same.
        out/steps/times has the guest's uptime after each.
        """
        lines = [f"status=0; timeout -s KILL {timeout} sh -e /steps/{name} </dev/null >steps/{name}.out "
                 f"2>steps/{name}.err || status=$?; echo $status >steps/{name}.status; "
                 f"echo {name} $(cat /proc/uptime) >>steps/times" for name in scripts]
        files = {f"/steps/{name}": script.encode() for name, script in scripts.items()}
        out = self.run("\n".join(["mkdir steps", *lines]), files, directory, 400 + timeout * len(scripts))

        def text(name, suffix):
            return (out / "steps" / f"{name}.{suffix}").read_text(errors="replace")

        return {name: subprocess.CompletedProcess(script, int(text(name, "status")), text(name, "out"),
                                                  text(name, "err")) for name, script in scripts.items()}
