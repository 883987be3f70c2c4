"""The codec: one module per management class. Nothing here does I/O."""
