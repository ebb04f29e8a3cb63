"""The contract that every plug-in must keep."""
