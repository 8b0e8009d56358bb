"""How often a grade or a gate is falsely awarded, by exact sums and seeded simulation."""
