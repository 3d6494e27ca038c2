//! Prepares a program's text for MLIR's parser, without linking MLIR.
