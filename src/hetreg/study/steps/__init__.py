"""The implementation of each workflow rule, and the code that they share."""
