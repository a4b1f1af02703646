import runpy

from support import ROOT


def test_the_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()
    assert len(pages) == 3
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is out of date. Run: make docs"
