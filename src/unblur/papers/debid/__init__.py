"""DEBID: an ensemble of untrained image and kernel generators (Chen, Quan, Xu and Ji)."""
