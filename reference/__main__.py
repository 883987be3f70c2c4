"""Writes the reference into the folder that is given."""

import sys
from pathlib import Path

from reference import api, man

(folder,) = map(Path, sys.argv[1:])
for name, text in (api.pages() | man.pages()).items():
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
print(f"Open {folder}/api/index.html, or run: man -M {folder} ibmad")
