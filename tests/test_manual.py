"""The manual's links lead somewhere, and so do the source's mentions of its pages."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\(([^)\s:]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    folders = [path.parent for path in ROOT.glob("*/__init__.py")] + [ROOT / "benchmarks"]
    files = [path for folder in folders for path in folder.rglob("*.*")]
    texts = [
        path.read_text("utf-8") for path in files if path.suffix in {".py", ".yaml", ".sbatch"}
    ]
    named = set(re.findall(r"docs/[\w/-]+\.md", "\n".join(texts)))
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
