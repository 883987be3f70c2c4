"""ibdiagnet2.db_csv: its nodes, ports, links and counters."""
