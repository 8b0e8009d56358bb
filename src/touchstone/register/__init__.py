"""A register of runs, kept in a git repository that the other party hosts."""
