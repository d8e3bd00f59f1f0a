"""The kernel search: hypotheses, coarse to fine, ranked without ground truth."""
