"""An audit's report as a self-contained page, or as lines that accept its findings."""
