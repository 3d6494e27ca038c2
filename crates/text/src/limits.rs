//! The limits on a program. docs/programs.md lists them.

/// Bytes of a file.
pub const MAX_FILE: u64 = 64 << 30;

/// Bytes of text that are not hexadecimal weights.
pub const MAX_TEXT: usize = 1 << 30;

/// Bytes that all uses of aliases stand for. They can double with each line.
pub const MAX_EXPANSION: usize = 256 << 20;

/// MLIR's parser and printer recurse on brackets, and on the operators of an affine expression.
pub const MAX_NESTING: usize = 200;

/// In the file, and in any function once its calls are inlined.
pub const MAX_OPERATIONS: usize = 250_000;

/// Strings, lists and messages in an ONNX file.
pub const MAX_FIELDS: usize = 4_000_000;

/// Of one operation, under one name.
pub const MAX_RESULTS: u64 = 10_000;

/// Of one operation.
pub const MAX_OPERANDS: usize = 10_000;

/// Of a function. Some exporters make an argument of each weight.
pub const MAX_ARGUMENTS: usize = 100_000;

pub const MAX_CALL_DEPTH: usize = 100;

/// Loops and branches within each other. A manifest holds no more.
pub const MAX_CONTROL_FLOW: usize = 32;

pub const MAX_RANK: usize = 32;

/// Of a tensor. It keeps the arithmetic on sizes far from overflowing, and allows the scores of a
/// long attention, which are never stored.
pub const MAX_ELEMENTS: i64 = 1 << 42;

/// Characters of a bare name or a number. MLIR takes quadratic time for some.
pub const MAX_TOKEN: usize = 4096;

/// Bits of an integer type. MLIR would spend megabytes on each element of the widest.
pub const MAX_INTEGER_WIDTH: u64 = 1024;
