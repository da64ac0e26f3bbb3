"""The compiled network trainer: propagation, losses, objective and L-BFGS."""
