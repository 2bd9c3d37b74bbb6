import re

from tests.support import ROOT

LAYERS = "cli console pipelines report simulate config online metrics models splits sources store stats serving"


def test_imports_point_one_way():
    order = LAYERS.split()
    for path in (ROOT / "recevalspark").rglob("*.py"):
        own = path.relative_to(ROOT / "recevalspark").parts[0].removesuffix(".py")
        above = order[: order.index(own)] if own in order else order * (not own.startswith("__"))
        imported = re.findall(r"from recevalspark\.(\w+)", path.read_text())
        assert not set(imported) & set(above), path
        assert own not in ("stats", "serving") or "pyspark" not in path.read_text(), path
