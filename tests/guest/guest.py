"""Runs a shell script in a qemu guest: Debian's cloud kernel, busybox, and the files that a test brings.

    guest = Guest(AARCH64)
    guest.run("/bin/program > /out/result", {"/bin/program": program}, folder)

The packages come from the machine's own Debian sources, once, into build/guest/. The guest has no network. What
the script leaves in /out comes back as a tar archive on a virtual disk.
"""
import fcntl
import re
import shutil
import stat
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "guest"
DISK_SIZE = 1 << 30
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /out
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
PATH=/bin HOME=/tmp sh -ex /script
echo $? > /out/status
tar -C /out -cf /dev/vda . && sync
poweroff -f
"""


class Unavailable(Exception):
    """This machine cannot run the guest, so a test should skip."""


@dataclass(frozen=True)
class Machine:
    debian_name: str
    qemu: tuple
    console: str


# This processor really signs return addresses, with an algorithm that is quick to emulate.
AARCH64 = Machine("arm64", ("qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off"), "ttyAMA0")


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Unavailable(f"{program} is not installed; scripts/setup --test installs it")


def cpio(files):
    """An initramfs of {path: bytes}, all executable."""
    folders = sorted({str(parent) for path in files for parent in Path(path).parents} - {"/"})
    entries = [(path, stat.S_IFDIR, b"") for path in folders]
    entries += [(path, stat.S_IFREG, data) for path, data in files.items()] + [("/TRAILER!!!", 0, b"")]
    archive = bytearray()
    for inode, (path, kind, data) in enumerate(entries, 1):
        name = path[1:].encode() + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, data):
            archive += part + bytes(-len(part) % 4)
    return archive


def fetch(architecture, folder):
    """Unpacks the kernel and busybox into `folder`. apt keeps its state there too, so the system's is untouched."""
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "status").touch()
    settings = {"APT::Architecture": architecture, "APT::Architectures": architecture, "Dir::Cache": folder,
                "Dir::State::Lists": folder / "lists", "Dir::State::Status": folder / "status",
                "Acquire::Languages": "none", "APT::Sandbox::User": "root"}
    options = [f"-o{name}={value}" for name, value in settings.items()]

    def apt(program, *words, check=True):
        result = subprocess.run([program, *options, *words], cwd=folder, text=True, capture_output=True, timeout=600)
        if check and result.returncode:
            raise Unavailable(f"Debian's {architecture} packages cannot be had: {result.stderr.strip()}")
        return result.stdout

    # One unreachable source fails the update, though the others may serve all that is wanted.
    apt("apt-get", "update", check=False)
    kernel = re.search(r"Depends: (linux-image-\S+)", apt("apt-cache", "show", f"linux-image-cloud-{architecture}"))
    apt("apt-get", "download", kernel[1], "busybox-static")
    for package in folder.glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, folder / "root"], check=True)
    return folder / "root"


def with_dependencies(root, names):
    """The modules' files in an order in which they load. One that is built in has none."""
    ordered = []
    for name in names:
        for path in root.rglob(name.replace("_", "[-_]") + ".ko"):
            needed = re.search(rb"depends=([^\0]*)", path.read_bytes())[1].decode()
            ordered += [*with_dependencies(root, filter(None, needed.split(","))), path]
    return list(dict.fromkeys(ordered))


class Guest:
    def __init__(self, machine):
        require(machine.qemu[0], "apt-get", "dpkg-deb")
        self.machine = machine
        self.parts = CACHE / machine.debian_name
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.parts.exists():
                self.collect_parts()

    def collect_parts(self):
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            root, parts = fetch(self.machine.debian_name, Path(folder)), Path(folder) / "parts"
            (parts / "modules").mkdir(parents=True)
            shutil.copy(next(root.glob("boot/vmlinuz-*")), parts / "kernel")
            shutil.copy(next(root.glob("**/bin/busybox")), parts)
            for index, module in enumerate(with_dependencies(root, ["virtio_pci", "virtio_blk"])):
                shutil.copy(module, parts / "modules" / f"{index:02}-{module.name}")
            parts.rename(self.parts)

    def run(self, script, files, folder, timeout=400):
        """Runs `script` with {guest's path: host's path} in place. Returns `folder`/out, the copy of /out."""
        files = files | {"/bin/busybox": self.parts / "busybox"}
        files |= {f"/modules/{module.name}": module for module in (self.parts / "modules").iterdir()}
        contents = {name: Path(path).read_bytes() for name, path in files.items()}
        (folder / "initramfs").write_bytes(cpio(contents | {"/init": INIT.encode(), "/script": script.encode()}))
        with open(folder / "disk", "wb") as disk:
            disk.truncate(DISK_SIZE)
        console = subprocess.run(
            [*self.machine.qemu, "-accel", "tcg", "-nic", "none", "-m", "1024", "-nographic", "-no-reboot",
             "-kernel", self.parts / "kernel", "-initrd", "initramfs", "-drive", "file=disk,format=raw,if=virtio",
             "-append", f"console={self.machine.console} quiet panic=-1 cryptomgr.notests"],
            cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            errors="replace", timeout=timeout).stdout
        with tarfile.open(folder / "disk") as archive:
            archive.extractall(folder / "out")
        (folder / "disk").unlink()
        status = folder / "out" / "status"
        assert status.exists() and status.read_text() == "0\n", f"the guest's script failed:\n{console}"
        return folder / "out"
