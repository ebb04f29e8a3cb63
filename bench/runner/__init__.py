"""Carrying out a plan on worker processes."""
