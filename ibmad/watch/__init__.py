"""Watching a fabric over time: repeated sweeps, rates, link history and metrics."""
