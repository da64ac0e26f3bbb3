"""Wide multi-quantile networks and their minibatch optimizer."""
