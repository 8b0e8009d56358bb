"""A candidate against a base, item by item."""
