"""The scikit-learn estimators and their shared base classes."""
