"""The files that ibmad reads and writes."""
