"""Discovery, sweeps, locating, counters, the SA, tracing and port changes. They await requests, and do no I/O."""
