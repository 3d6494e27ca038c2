"""Imports between the compiler's folders point one way."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter

from tosac_tools import ROOT


def imports():
    """For each module at the top of src/, the others that it uses, apart from in tests."""
    source, used = ROOT / "src", defaultdict(set)
    for file in source.rglob("*.rs"):
        owner = file.relative_to(source).parts[0].removesuffix(".rs")
        if not file.stem.endswith("tests") and file.parent.name != "tests":
            code = file.read_text().split("#[cfg(test)]\nmod tests {")[0]
            groups = re.findall(r"crate::(\w+|\{[^;]*\})", re.sub(r"//.*", "", code))
            used[owner].update(set(re.findall(r"\w+", " ".join(groups))) - {owner})
    return used


def test_no_two_folders_import_each_other():
    order = list(TopologicalSorter(imports()).static_order())
    assert order.index("graph") < order.index("mlir") < order.index("pipeline")


def test_plain_data_knows_no_mlir():
    used = imports()
    assert [each for each in ("graph", "layout", "plan") if "mlir" in used[each]] == []
