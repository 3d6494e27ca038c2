//! The extension module of tosac's Python package.
