"""The fabric's shape, for the checks that need it."""

from __future__ import annotations

from ibmad.audit.options import AuditOptions
from ibmad.audit.shared_work import shared, unread_parts
from ibmad.fabric.irregular import Irregularities, irregularities
from ibmad.fabric.model import Fabric
from ibmad.fabric.shape import Shape, shape_of


@shared
def audited_shape(fabric: Fabric, options: AuditOptions) -> Shape:
    return shape_of(fabric, options.roots)


@shared
def audited_irregularities(fabric: Fabric, options: AuditOptions) -> Irregularities:
    return irregularities(audited_shape(fabric, options), unread_parts(fabric))
