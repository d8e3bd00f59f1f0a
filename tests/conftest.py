import torch

# The tests' pictures are small, where a second thread only adds waiting.
torch.set_num_threads(1)
