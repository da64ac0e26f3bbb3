"""The neural network estimators, with their architecture, training and model selection."""
