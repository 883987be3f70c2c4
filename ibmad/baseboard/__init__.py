"""Procedures for baseboard management: VPD, its backups and the B_Key."""
