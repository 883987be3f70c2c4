"""Unicast forwarding tables as ibroute, dump_fts and OpenSM write them."""
