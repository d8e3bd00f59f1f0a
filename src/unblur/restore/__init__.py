"""The last step: the sharp picture, given an Observation, a Blur and a Prior."""
