"""Reads the machine code of PTX kernels, and estimates their time on an H100. Needs no GPU."""
