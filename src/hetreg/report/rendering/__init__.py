"""Conversion of blocks, numbers and figures to HTML, LaTeX, SVG and PDF."""
