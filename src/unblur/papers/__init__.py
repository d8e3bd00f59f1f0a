"""The published methods, and their one fitting loop."""
