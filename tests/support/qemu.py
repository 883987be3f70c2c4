"""Boots Debian's kernel with Soft-RoCE, and runs a script in it on this machine's own files, read-only."""

import json
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.support.outside import ROOT, need, require

KERNEL = ROOT / ".cache/kernel"
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "dummy", "crc32_generic", "ib_umad", "rdma_rxe")
ADDRESS = "fd00::1"
MARK = "RESULT "

# Replies to an IPv4 GID are dropped by the kernel, so the address is IPv6.
INIT = """#!/busybox sh
/busybox --install -s /bin
for module in {modules}; do insmod /$module; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs dev /host/dev
mount -t tmpfs run /host/run
chroot /host /bin/sh -c {script}
poweroff -f
"""
SCRIPT = """export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd /run
ip link add net0 type dummy && ip addr add {address}/64 dev net0 nodad && ip link set net0 up
rdma link add rxe0 type rxe netdev net0
{command}
"""


def tool(name):
    return require(shutil.which(name, path="/usr/sbin:/usr/bin:/sbin:/bin"), name)


def console_of(command, folder):
    """What the guest prints, with the shell command run in it."""
    need("qemu-system-x86_64", "cpio")
    tool("rdma")
    image = require(next(KERNEL.glob("boot/vmlinuz-*"), None), "Debian's kernel")
    version, stage = image.name.removeprefix("vmlinuz-"), folder / "initramfs"
    base = next(KERNEL.glob(f"**/lib/modules/{version}")).parents[2]
    for name in ("bin", "host"):
        (stage / name).mkdir(parents=True)
    subprocess.run([tool("depmod"), "-b", base, version], check=True, capture_output=True)
    order = subprocess.check_output([tool("modprobe"), "-d", base, "-S", version, "-aD", *MODULES], text=True)
    files = dict.fromkeys(Path(line.split()[1]) for line in order.splitlines() if line.startswith("insmod"))
    for file in (*files, Path(tool("busybox"))):
        shutil.copy(file, stage)
    script = SCRIPT.format(address=ADDRESS, command=command)
    (stage / "init").write_text(INIT.format(modules=" ".join(f.name for f in files), script=shlex.quote(script)))
    (stage / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=stage, check=True)
    machine = "-accel tcg -nic none -m 768 -smp 1 -nodefaults -display none -serial stdio -no-reboot"
    share = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
    boot = ["-kernel", image, "-initrd", folder / "initrd", "-append", "console=ttyS0 quiet panic=-1"]
    console = subprocess.run(
        ["qemu-system-x86_64", *machine.split(), *boot, "-virtfs", share],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=900,
    )
    return console.stdout + console.stderr


def run_in_guest(module, folder):
    """Returns the JSON objects that the module printed after MARK, merged."""
    path = ":".join([str(ROOT), str(ROOT / "cli"), sysconfig.get_path("purelib")])
    console = console_of(f"PYTHONPATH={shlex.quote(path)} /usr/bin/python3 -m {module}", folder)
    results = {}
    for line in console.splitlines():
        if MARK in line:
            results |= json.loads(line.partition(MARK)[2])
    # QEMU exits 0 whatever happened inside.
    assert results.get("finished"), console[-4000:]
    return results
