"""HetCQRNN and its location, scale and residual distribution models."""
