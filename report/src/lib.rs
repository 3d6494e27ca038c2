//! Writes what tosac did with a program as one HTML page.
