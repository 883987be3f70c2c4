"""Recorded MADs: captures, and hex as people paste it."""
