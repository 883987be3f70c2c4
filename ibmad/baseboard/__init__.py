"""Procedures for what a device says of its own hardware."""
