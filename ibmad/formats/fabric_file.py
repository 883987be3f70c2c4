"""Opens a saved fabric, whichever format it is in."""

from __future__ import annotations

from ibmad.fabric.model import Fabric
from ibmad.formats.dump import parse_dump
from ibmad.formats.files import FilePath, read_text


def read_fabric(path: FilePath) -> Fabric:
    return parse_dump(read_text(path), path)
