"""Topologies that are listed a port to a line: iblinkinfo's output and OpenSM's subnet.lst."""
