"""The model of a fabric, and what follows from it. Nothing here sends a MAD."""
