"""Generates the reference from the code: the Python API by pdoc, and man pages by click-man. `make docs` runs it."""
