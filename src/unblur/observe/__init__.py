"""The first step: all that can be known of a picture before its blur is."""
