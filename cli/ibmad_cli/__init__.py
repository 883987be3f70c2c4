"""The ibmad command: parse, call the library, print."""
