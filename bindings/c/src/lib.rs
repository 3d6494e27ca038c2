//! The C interface to tosac's runtime.
