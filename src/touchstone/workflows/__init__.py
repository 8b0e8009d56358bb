"""The commands that join several packages, one to a module."""
