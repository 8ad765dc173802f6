"""One instance as a container that boots systemd, and shields the host as the `local` provider's machines do."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from aws_lab.runner import network, seed
from aws_lab.runner.programs import PATH, run
from aws_lab.runner.view import Instance

# Folders that need a real file system: containerd cannot stack its overlays on the machine's.
_ON_DISK = ("var/lib", "var/log", "opt")
# In the order of their bits. Those with a dash act on the host's clock, kernel, audit settings and profiles.
_CAPABILITIES = """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER -SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
SYS_PACCT SYS_ADMIN -SYS_BOOT SYS_NICE SYS_RESOURCE -SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE -AUDIT_CONTROL
SETFCAP MAC_OVERRIDE -MAC_ADMIN SYSLOG -WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE"""
_VIRTUAL = (
    ("proc", "/proc", "nosuid,noexec,nodev"),
    ("tmpfs", "/dev", "nosuid,mode=755,size=65536k"),
    ("devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    ("tmpfs", "/dev/shm", "nosuid,nodev,mode=1777"),
    ("mqueue", "/dev/mqueue", "nosuid,noexec,nodev"),
    ("sysfs", "/sys", "nosuid,noexec,nodev,ro"),
    ("cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev,rw"),
    ("tmpfs", "/run", "nosuid,nodev,mode=755"),
)


class Host:
    """What all machines share."""

    def __init__(self, folder: Path, roots: Path, archive: Path, runc: Path) -> None:
        self.folder, self.runc = folder, [runc, Path("--root"), folder / "runc"]
        self.root = roots / f"aws-{Path(f'{archive}.sha256').read_text()[:64]}"
        for name in ("machines", "consoles", "volumes"):
            (folder / name).mkdir(parents=True)
        if not self.root.exists():
            with tempfile.TemporaryDirectory(dir=roots) as staging:
                (tree := Path(staging, "tree")).mkdir()
                run("tar", "--extract", "--numeric-owner", "--exclude=./dev/*", "--file", archive, "-C", tree)
                try:
                    tree.rename(self.root)
                except OSError:
                    # Another sandbox may have been faster.
                    if not self.root.exists():
                        raise

    def console_of(self, instance_id: str) -> Path:
        """It outlasts the machine."""
        path = self.folder / "consoles" / f"{instance_id}.log"
        if not path.exists():
            path.touch()
        return path


def _capabilities() -> list[str]:
    """runc refuses to start when it is asked for one that its caller lacks."""
    held = int(Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0], 16)
    return [f"CAP_{name}" for bit, name in enumerate(_CAPABILITIES.split()) if held >> bit & 1 and name[0] != "-"]


class Machine:
    def __init__(self, host: Host, instance: Instance) -> None:
        self._host, self.instance = host, instance
        self._folder = host.folder / "machines" / instance.id
        self.pid = 0
        self._exit: int | None = None

    def boot(self, stand_ins: bytes) -> None:
        folder, instance = self._folder, self.instance
        seed.write(folder / "upper", folder / "seed", instance, stand_ins)
        for name in _ON_DISK:
            (folder / "disk" / name).parent.mkdir(parents=True, exist_ok=True)
            run("cp", "-a", self._host.root / name, folder / "disk" / name)
        for name in ("rootfs", "work"):
            (folder / name).mkdir()
        (folder / "lower").symlink_to(self._host.root)
        (folder / "config.json").write_text(json.dumps(self._bundle()))
        # The overlay is mounted in a namespace that lasts exactly as long as the machine.
        mount = 'mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work rootfs && exec "$@"'
        create = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            mount,
            "sh",
            *map(str, self._host.runc),
            "create",
            "--pid-file",
            "pid",
            instance.id,
        ]
        with self._host.console_of(instance.id).open("ab") as console:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": console, "stderr": console}
            subprocess.run(create, cwd=folder, env={"PATH": PATH}, check=True, timeout=120, **streams)
        self.pid = int((folder / "pid").read_text())
        self._exit = os.pidfd_open(self.pid)
        network.plug(instance.id, self.pid, instance.address, instance.public_address)
        run(*self._host.runc, "start", instance.id)
        (folder / "machine.json").write_text(json.dumps({"init": {"pid": self.pid}}))

    def runs(self, patience: float = 0) -> bool:
        """One whose launch has failed counts as running, so that its group does not launch for ever."""
        return self._exit is None or not select.select([self._exit], [], [], patience)[0]

    def end(self) -> None:
        run(*self._host.runc, "delete", "--force", self.instance.id)
        if self._exit is not None:
            if self.runs(60):
                raise OSError(f"{self.instance.id} does not end")
            os.close(self._exit)
        shutil.rmtree(self._folder)

    def _bundle(self) -> dict[str, Any]:
        binds = [
            (self._host.console_of(self.instance.id), "/dev/console", "rw"),
            (self._folder / "seed", seed.FOLDER, "ro"),
        ]
        binds += [(self._folder / "disk" / name, f"/{name}", "rw") for name in _ON_DISK]
        mounts = [(kind, kind, place, options.split(",")) for kind, place, options in _VIRTUAL]
        mounts += [("bind", str(source), place, ["bind", access]) for source, place, access in binds]
        return {
            "ociVersion": "1.0.2",
            "hostname": seed.hostname(self.instance),
            "root": {"path": "rootfs"},
            "process": {
                "user": {"uid": 0, "gid": 0},
                "cwd": "/",
                "args": ["/bin/sh", f"{seed.FOLDER}/boot.sh"],
                "env": [f"PATH={PATH}", "container=oci"],
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), _capabilities()),
            },
            "mounts": [dict(zip(("type", "source", "destination", "options"), each, strict=True)) for each in mounts],
            "linux": {
                "cgroupsPath": f"kedger-lab-{self.instance.id}",
                "resources": {"devices": [{"allow": True, "access": "rwm"}]},
                "readonlyPaths": ["/proc/sysrq-trigger", "/proc/irq", "/proc/bus"],
                "namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount", "cgroup", "network")],
            },
        }
