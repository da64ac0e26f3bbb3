"""The data sets, simulations and peers of the interval score benchmark of HetCQRNN."""
