"""Holds our answers against those of the installed tools, and keeps both in a bundle that can be replayed."""
