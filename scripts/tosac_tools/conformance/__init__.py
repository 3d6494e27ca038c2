"""Runs Arm's TOSA 1.0 conformance suite, which the tosa-tools package generates and judges."""
