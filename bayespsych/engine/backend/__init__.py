"""Every use of an API that PyTensor, numba or nutpie does not document."""
