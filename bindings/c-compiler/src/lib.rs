//! The C interface to tosac's compiler and runtime.
