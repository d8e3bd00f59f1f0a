"""The third step: one Blur out of the candidates, no blur included, and the verdict on it."""
