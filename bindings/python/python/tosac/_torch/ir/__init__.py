"""MLIR as rules write it: their values, and the few operations that they all come down to."""
