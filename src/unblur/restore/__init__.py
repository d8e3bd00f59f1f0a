"""Non-blind restoration: the sharp picture, given its kernel."""
