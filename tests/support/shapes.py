"""Topologies other than the fat tree, in ibsim's format."""

from benchmarks.fattree import HOST_GUIDS, SWITCH_GUIDS, Node, describe


def ring(size):
    """Each switch has a host on port 1, and its port 2 leads to the next one's port 3."""
    hosts = [Node(f"host{n} HCA-1", HOST_GUIDS + 4 * n, 100 + n, False) for n in range(size)]
    switches = [Node(f"ring{n}", SWITCH_GUIDS + 4 * n, 1 + n, True) for n in range(size)]
    for host, switch, following in zip(hosts, switches, switches[1:] + switches[:1], strict=True):
        switch.peers[1], host.peers[1] = (host, 1), (switch, 1)
        switch.peers[2], following.peers[3] = (following, 3), (switch, 2)
    return "\n".join(describe(node, 4) for node in hosts + switches)
