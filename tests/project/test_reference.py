"""The API reference lists every public name as the code has it, and the manual can be navigated."""

import inspect
import re
from pathlib import Path

import pytest

import hastings as hs

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
MODULES = {"hs": hs} | {
    f"hs.{name}": getattr(hs, name) for name in ("targets", "diagnostics", "selection", "theory")
}
CLASSES = ("Result", "Summary", "Plan", "Model")

# Users get these, or catch them, and never construct one. They are listed without a signature.
RECEIVED = {
    *("Result", "Summary", "Plan", "Estimate", "Mixing", "History", "Kernel", "Distribution"),
    *("Builtin", "ConvergenceWarning", "FileError", "VacuousBoundWarning", "Analysis", "Scaling"),
    *("CouplingBound", "DiffusionComparison", "InvarianceCheck", "StairwayCoupling", "Walk"),
    *("StairwayLaw", "UnbiasedEstimate"),
}


def spelled(name, value):
    if name in RECEIVED or not callable(value):
        return name
    signature = inspect.signature(value)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return name + str(inspect.Signature(bare)).replace("'", '"')


def entries(owner, names):
    return {spelled(name, getattr(owner, name)) for name in names if not name.startswith("_")}


def listed_under(heading):
    """The code in the first column of the tables in one section."""
    section = (DOCS / "api.md").read_text().split(f"\n## `{heading}`\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    return {code for cell in cells for code in re.findall(r"`(.*?)`", cell)}


@pytest.mark.parametrize("heading", MODULES)
def test_reference_matches_the_module(heading):
    module = MODULES[heading]
    own = {k for k, v in vars(module).items() if getattr(v, "__module__", None) == module.__name__}
    assert listed_under(heading) == entries(module, getattr(module, "__all__", own))


@pytest.mark.parametrize("heading", CLASSES)
def test_reference_matches_the_class(heading):
    result = hs.sample(hs.targets.Gaussian(0), rng=1)
    instances = result, result.summary(), result.plan, hs.Model()
    instance = instances[CLASSES.index(heading)]
    assert listed_under(heading) == entries(instance, dir(instance))


def test_every_page_is_in_the_readme():
    linked = set(re.findall(r"\]\((docs/[\w/-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.relative_to(ROOT).as_posix() for page in DOCS.rglob("*.md")}


def test_links_to_sections_find_their_headings():
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text()):
            text = (page.parent / path if path else page).read_text().lower()
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (page.name, path, anchor)
