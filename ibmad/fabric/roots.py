"""The switches that a user names as the top of a tree."""

from __future__ import annotations

from collections.abc import Sequence

from ibmad.errors import InputError
from ibmad.fabric.model import Fabric, Node
from ibmad.fabric.targets import Target

Roots = Sequence[str | int | Node]


def find_roots(fabric: Fabric, roots: Roots) -> set[Node]:
    """A text is a name, a pattern, a list such as `core[1-8]`, a GUID or a LID, or several with commas between."""
    switches = fabric.switches
    found: set[Node] = set()
    for root in [roots] if isinstance(roots, str) else roots:
        for part in _parts(root):
            matches = _matches(part, switches)
            if not matches:
                raise InputError(f"no switch is {str(part)[:80]!r}, so it cannot be a root")
            found.update(switch.box for switch in matches)
    return found


def _parts(root: str | int | Node) -> Sequence[str | int | Node]:
    if not isinstance(root, str):
        return [root]
    parts = [""]
    for piece in root.split(","):
        if parts[-1].count("[") > parts[-1].count("]"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece.strip())
    return [part for part in parts if part] or [root]


def _matches(root: str | int | Node, switches: list[Node]) -> list[Node]:
    if isinstance(root, Node):
        return [switch for switch in switches if switch.guid == root.guid]
    target = Target.parse(root)
    if target.form == "guid":
        return [switch for switch in switches if switch.guid == target.number]
    if target.form == "lid":
        return [switch for switch in switches if target.number in switch.ports[0].lids]
    if exact := [switch for switch in switches if switch.name.strip() == target.name]:
        return exact
    from ibmad.fabric.hostlist import NameFilter  # ClusterShell stays off the start-up path

    return list(filter(NameFilter(str(root)).matches, switches))
