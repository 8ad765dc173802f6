"""Security groups, as rules of nftables."""

from collections.abc import Iterator
from pathlib import Path

from aws_lab.runner import network
from aws_lab.runner.programs import run
from aws_lab.runner.view import Rule, View

_FRAME = """
table ip lab
delete table ip lab
table ip lab {{
chain leaving {{
{leaving}
}}
chain arriving {{
ip saddr {{ {operator}, {crowd} }} return
{arriving}
}}
chain both {{
ct state established,related accept
jump leaving
jump arriving
}}
chain forward {{ type filter hook forward priority 0; jump both; }}
chain output {{ type filter hook output priority 0; oif != lo jump both; }}
chain input {{ type filter hook input priority 0; ip daddr {metadata} accept; iif != lo jump both; }}
chain public {{ type nat hook output priority -100;
{public}
}}
}}
"""


def _traffic(rule: Rule) -> str:
    if rule.protocol == "-1":
        return ""
    if rule.protocol in ("tcp", "udp", "6", "17") and rule.ports:
        return f"ip protocol {rule.protocol} th dport {rule.ports[0]}-{rule.ports[1]}"
    if rule.protocol == "icmp" and rule.ports and rule.ports[0] >= 0:
        return f"icmp type {rule.ports[0]}"
    return f"ip protocol {rule.protocol}"


def _chain(view: View, rules: dict[str, list[Rule]], own: str, other: str) -> Iterator[str]:
    # A Network balancer may have no group, and then takes everything.
    for interface in (each for each in view.interfaces if each.groups):
        subject = f"ip {own} {{ {', '.join(filter(None, [interface.address, interface.public_address]))} }}"
        for rule in (rule for group in interface.groups for rule in rules.get(group, [])):
            members = [each.address for each in view.interfaces if rule.peer in each.groups]
            if peers := [rule.peer] if "/" in rule.peer else members:
                yield f"{subject} ip {other} {{ {', '.join(peers)} }} {_traffic(rule)} return"
        yield f"{subject} drop"


def ruleset(view: View) -> str:
    public = [each for each in view.instances.values() if each.public_address]
    return _FRAME.format(
        leaving="\n".join(_chain(view, view.egress, "saddr", "daddr")),
        arriving="\n".join(_chain(view, view.ingress, "daddr", "saddr")),
        public="\n".join(f"ip daddr {each.public_address} dnat to {each.address}" for each in public),
        operator=network.SERVICES,
        crowd=network.CROWD,
        metadata=network.METADATA,
    )


class Firewall:
    def __init__(self, root: Path) -> None:
        """The machines' root has nft, which the host may lack."""
        self._root, self._loaded = root, ""

    def follow(self, view: View) -> None:
        if (wanted := ruleset(view)) != self._loaded:
            # It reads no stdin where there is no /dev, and must not write to the shared root.
            script = 'mount -t tmpfs none "$1/run" && cat > "$1/run/rules" && exec chroot "$1" nft --file /run/rules'
            run("unshare", "--mount", "sh", "-c", script, "sh", self._root, text=wanted)
            self._loaded = wanted
