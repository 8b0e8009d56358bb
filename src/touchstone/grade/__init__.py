"""Holding estimates against a score card."""
