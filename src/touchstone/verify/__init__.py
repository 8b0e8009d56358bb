"""What a bundle does and does not show."""
