"""From files to files: where each result goes, the work for one file, and who does it."""
