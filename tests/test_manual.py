"""The README, the manual and the model cards refer only to pages, headings and files that exist."""

import re
from collections import Counter

import pytest

import ami
from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("models/*/README.md"))]
PACKAGES = {folder.name: folder for folder in (*ROOT.glob("ros2_ws/src/*/ami_*"), *ROOT.glob("tools/ami*"))}
SOURCE_FOLDERS = (".ci", "calibration", "config", "docs", "examples", "launch", "models", "scripts", "tests", "tools")
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them: lower case, without punctuation, and numbered when a heading repeats."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{index}" if index else slug for slug, count in slugs.items() for index in range(count)}


def links(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def source_paths(text):
    """Paths from the repository's root, or from a package's name, such as ami_core/control/executor.py."""
    starts = "|".join(map(re.escape, (*SOURCE_FOLDERS, "ros2_ws/src", *PACKAGES.keys() - {"ami"})))
    for start, rest in re.findall(rf"(?<![\w./-])({starts})/((?:[a-z0-9_][\w.-]*/?)*)", text):
        yield PACKAGES.get(start, ROOT / start) / rest.rstrip(".")


@each_page
def test_links_lead_to_files_and_headings_that_exist(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@each_page
def test_source_paths_exist(page):
    assert not [str(path) for path in source_paths(page.read_text(encoding="utf-8")) if not path.exists()]


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def test_pages_that_messages_and_comments_cite_exist():
    files = [*ROOT.glob("config/*/*.yaml"), *(file for folder in PACKAGES.values() for file in folder.rglob("*.py"))]
    # A path in backticks is another project's.
    cited = {name for file in files for name in re.findall(r"(?<!`)docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert cited
    assert not [name for name in cited if not (ROOT / name).is_file()]


def test_the_api_page_names_everything_that_ami_exports():
    named = re.findall(r"`(?:ami\.)?(\w+)", prose(ROOT / "docs" / "python-api.md"))
    assert not set(ami.__all__) - set(named)
