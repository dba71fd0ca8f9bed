"""Imports run one way, the products stay apart, and only the outer layer knows ROS."""

import ast
import xml.etree.ElementTree as ET
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRODUCTS = ("formerreckoning_ros", "vifit_ros")
# A part may import those of a lower rank. Whatever is not listed is of the outermost.
RANKS = {"core": 0, "recordings": 1, "evaluation": 2, "training": 3, "live": 4}
OUTERMOST = 5
MESSAGES = "formerreckoning_ros.msg"  # generated, and the one thing that ViFiT takes from there


def imports():
    """Yield (importing module, imported module), lazy imports included."""
    for package in (*PRODUCTS, "reckoning_common"):
        for path in (ROOT / package).rglob("*.py"):
            importer = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.Import):
                    yield from ((importer, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    assert not node.level, f"{importer} has a relative import"
                    yield from ((importer, f"{node.module}.{alias.name}") for alias in node.names)


def package_of(module):
    return module.partition(".")[0]


def rank(module):
    if package_of(module) == "reckoning_common":
        return RANKS["live"] if module.startswith("reckoning_common.ros") else -1
    return RANKS.get([*module.split("."), ""][1], OUTERMOST)


def ros_dependencies():
    manifest = ET.parse(ROOT / "package.xml").getroot()
    return {each.text for each in manifest if each.tag in ("depend", "exec_depend")}


def is_ros(module):
    package = package_of(module)
    marks = package.endswith(("_msgs", "_srvs", "_interfaces")) or module.startswith(MESSAGES)
    return marks or package.startswith(("rclpy", "launch", "ament_"))


def test_the_products_import_neither_each_other_nor_are_imported_by_the_common_code():
    assert not [
        (importer, imported)
        for importer, imported in imports()
        if package_of(imported) in PRODUCTS
        and package_of(imported) != package_of(importer)
        and not (package_of(importer) in PRODUCTS and imported.startswith(MESSAGES))
    ]


def test_no_layer_imports_one_above_it():
    assert not [
        (importer, imported)
        for importer, imported in imports()
        if package_of(imported) in (*PRODUCTS, "reckoning_common")
        and not is_ros(imported)
        and rank(imported) > rank(importer)
    ]


def test_only_the_outer_layers_import_ros_and_the_manifest_lists_what_they_import():
    users = [(importer, imported) for importer, imported in imports() if is_ros(imported)]
    assert not [pair for pair in users if rank(pair[0]) < RANKS["live"]]
    needed = {package_of(imported) for _, imported in users} - set(PRODUCTS)
    assert needed <= ros_dependencies()
