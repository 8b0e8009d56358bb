"""What a bundle shows, and what it does not. verifier.py tells the whole check."""
