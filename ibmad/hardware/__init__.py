"""Procedures for vendor registers: their carriers, the inventory and cable modules."""
