"""The model of a fabric, and the procedures that fill it. They do no I/O: they await requests."""
