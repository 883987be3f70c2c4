"""The real transport: libibumad, through ctypes."""
