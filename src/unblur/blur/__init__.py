"""The blur model: the convolution operator, kernel geometry and simulation."""
