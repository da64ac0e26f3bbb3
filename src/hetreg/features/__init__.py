"""Encode a data frame as a numeric design matrix."""

from hetreg.features.encoder import Encoder, OutOfDomainMasks

__all__ = ["Encoder", "OutOfDomainMasks"]
