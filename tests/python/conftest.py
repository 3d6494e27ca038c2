"""These tests import the package as laid out from cargo's build. No wheel is needed."""

from tosac_tools.python_package import make_importable

make_importable()
