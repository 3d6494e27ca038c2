"""Measures what needs no GPU: the cost of compiling, launches and kernel quality."""
