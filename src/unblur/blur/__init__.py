"""The kinds of Blur on one FFT grid, with their tone curves; kernel geometry; simulation."""
