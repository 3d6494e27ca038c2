"""Compares two builds of tosac."""
