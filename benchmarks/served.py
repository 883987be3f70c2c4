"""A lab whose fabric is `ibmad sim serve`, for what ibsim does not answer."""

from __future__ import annotations

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from benchmarks.measure import IBMAD
from tests.support.lab import Lab, shim


class Served(Lab):
    def __init__(self, topology: Path | None = None) -> None:
        super().__init__(topology or Path())
        self._file = [self.topology] if topology else []

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="lab")))
            plain = os.environ | {"IBSIM_SOCKNAME": self.folder.name}
            self.env = plain | {"LD_PRELOAD": shim() or ""}
            self.server = self.start("serve", [IBMAD, "sim", "serve", *self._file], plain)
            self.await_text("serve.log", "ready", self.server)
            self._stack = self._stack.pop_all()
        return self
