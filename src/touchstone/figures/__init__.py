"""Every figure of estimates.json, from the rows."""
