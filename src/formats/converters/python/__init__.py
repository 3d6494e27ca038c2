"""The glue around other projects' converters. The compiler writes it to a folder and runs it."""
