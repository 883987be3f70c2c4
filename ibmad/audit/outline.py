"""A fabric's shape with its hosts, its rails and what is irregular: all that `ibmad shape` shows."""

from __future__ import annotations

from typing import Any, NamedTuple

from ibmad.audit.checks.rails import rail_missing, rail_miswired
from ibmad.audit.checks.shape import absent_leaves, shape_missing, shape_stray
from ibmad.audit.findings import Finding
from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import rails_in, remembering
from ibmad.audit.standing import audited_shape
from ibmad.fabric.model import Fabric
from ibmad.fabric.names.hosts import Host, hosts_of
from ibmad.fabric.names.lookup import Roots
from ibmad.fabric.severity import SEVERITIES
from ibmad.fabric.shape.rails import Rails
from ibmad.fabric.shape.tree import Shape
from ibmad.text import guid_text, natural


class Outline(NamedTuple):
    """All that `ibmad shape` prints."""

    shape: Shape
    """The tiers and pods."""
    hosts: dict[str, Host]
    """Each host, by its name."""
    rails: Rails
    """The rails and units that the hosts' adapters form."""
    irregular: list[Finding]
    """Worst first, and not grouped."""

    def to_json(self) -> dict[str, Any]:
        """The outline as `ibmad shape --json` prints it."""
        shape = self.shape
        return {
            "kind": shape.kind,
            "tiers": [self._tier(tier) for tier in range(len(shape.tiers))],
            "pods": len(shape.pods) or None,
            "hosts": len(self.hosts) or None,
            "rails": self.rails.count,
            "units": len(self.rails.units) or None,
            "roots": [guid_text(root.guid) for root in shape.roots],
            "directors": [{"name": name, "chips": len(chips)} for name, chips, _ in shape.directors],
            "irregular": [finding.to_json() for finding in self.irregular],
        }

    def _tier(self, tier: int) -> dict[str, Any]:
        capacity = self.shape.capacity(tier)
        return {
            "name": self.shape.tier_name(tier),
            "switches": len(self.shape.tiers[tier]),
            "down_gbps": capacity.down_gbps,
            "up_gbps": capacity.up_gbps,
            "oversubscription": capacity.oversubscription,
        }


def outline_of(fabric: Fabric, roots: Roots = ()) -> Outline:
    """A whole fabric's shape, hosts and rails, and what is irregular. `roots` names the top tier's switches."""
    fabric.require_whole("given a shape")
    options = AuditOptions(roots=roots, skip=["link-state"])  # so that links in training count as missing
    with remembering({}):
        checks = (absent_leaves, shape_missing, shape_stray, rail_miswired, rail_missing)
        findings = [result for check in checks for result in check(fabric, options) if isinstance(result, Finding)]
        findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.check, natural(finding.where)))
        return Outline(audited_shape(fabric, options), hosts_of(fabric), rails_in(fabric), findings)
