"""Dependencies run one way, in the order of the tables in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python/hastings"

REACHING_FORWARD = {("results/upward.py", "io"), ("results/upward.py", "run")}


def documented_order(heading):
    page = (ROOT / "docs/architecture.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)))


def part_of(path):
    return Path(Path(path).parts[0]).stem


def against_the_order(uses, order):
    """`uses` has the parts that each file depends on."""
    assert {part_of(file) for file in uses} == set(order), "Update docs/architecture.md."
    return {
        (file, part)
        for file, parts in uses.items()
        for part in parts
        if part in order[order.index(part_of(file)) + 1 :]
    }


def imported_parts(node):
    """Also from within functions, but not for annotations alone."""
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            return set()
        case ast.Import():
            names = [alias.name for alias in node.names]
        case ast.ImportFrom():
            assert node.level == 0, "A relative import would escape this test."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        case _:
            return set().union(*map(imported_parts, ast.iter_child_nodes(node)))
    return {name.split(".")[1] for name in names if name.startswith("hastings.")}


def test_cpp_folders_include_only_earlier_ones():
    include = re.compile(r'#include (?:["<]hastings/|")(\w+)')
    uses = {
        file.relative_to(folder).as_posix(): include.findall(file.read_text())
        for folder in (ROOT / "cpp/include/hastings", ROOT / "cpp/src")
        for file in folder.rglob("*.[ch]pp")
    }
    assert not against_the_order(uses, documented_order("The C++ core"))


def test_python_modules_import_only_earlier_ones():
    uses = {
        file.relative_to(PACKAGE).as_posix(): imported_parts(ast.parse(file.read_text()))
        for file in PACKAGE.rglob("*.py")
        if file != PACKAGE / "__init__.py"
    }
    assert against_the_order(uses, documented_order("The Python package")) == REACHING_FORWARD


def test_each_part_of_the_package_has_tests_of_its_name():
    parts = {part.lstrip("_") for part in documented_order("The Python package")}
    tests = (ROOT / "tests").rglob("test_*.py")
    tested = {part_of(file.relative_to(ROOT / "tests")).removeprefix("test_") for file in tests}
    assert tested - {"project"} == parts
