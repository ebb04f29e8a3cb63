"""What a Python program calls. The commands call the same code."""
