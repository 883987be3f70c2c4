"""Runs procedures against a transport: windows, retries, deadlines and statistics."""
