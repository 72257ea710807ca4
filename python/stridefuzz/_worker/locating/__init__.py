"""From a difference to a line of the user's code, or of PyTorch's."""
