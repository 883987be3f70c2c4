"""The release, in a module of its own so that any part of the package can import it."""

__version__ = "0.3.0"
"""The version of the library, and so of the command."""
