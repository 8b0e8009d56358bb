"""Each result worded once, and rendered for a terminal, a notebook, HTML, PDF and Markdown."""
