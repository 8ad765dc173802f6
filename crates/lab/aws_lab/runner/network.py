"""The lab's network. Each machine has a link of its own to this namespace, which routes and filters everything."""

import socket
from pathlib import Path

from aws_lab.runner.programs import run

# From the range that is set aside for tests. The operator's commands come from the first.
SERVICES, METADATA, HTTP_PROXY = "198.18.0.1", "198.18.0.2", "198.18.0.3"
# Stands for workers that no machine runs. No security group holds it back.
CROWD = "198.19.0.0/16"
API_PORT, HTTP_PROXY_PORT = 5000, 3128


def _set(name: str, value: int) -> None:
    Path("/proc/sys/net/ipv4", name).write_text(str(value))


def prepare() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise OSError("the runner changes its network's routes and firewall, so it needs one that has only lo")
    for address in (SERVICES, METADATA, HTTP_PROXY):
        add_address(address)
    # No way out is an answer at once, and a machine cannot send in another's name.
    for name, value in (("ip_forward", 1), ("icmp_ratemask", 0), ("conf/default/rp_filter", 1)):
        _set(name, value)


def add_address(address: str) -> None:
    run("ip", "address", "replace", f"{address}/32", "dev", "lo")


def _port(instance_id: str) -> str:
    """A link's name has at most 15 characters."""
    return instance_id[:15]


def plug(instance_id: str, pid: int, address: str, public_address: str | None) -> None:
    port = _port(instance_id)
    outside = [f"link add {port} type veth peer name eth0 netns {pid}", f"link set {port} up"]
    outside += [f"route replace {each}/32 dev {port} src {SERVICES}" for each in (address, public_address) if each]
    run("ip", "-batch", "-", text="\n".join(outside) + "\n")
    inside = ["link set lo up", f"address add {address}/32 dev eth0", "link set eth0 up"]
    inside.append(f"route add default via {SERVICES} dev eth0 onlink")
    run("nsenter", f"--net=/proc/{pid}/ns/net", "ip", "-batch", "-", text="\n".join(inside) + "\n")
