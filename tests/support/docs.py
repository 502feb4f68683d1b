"""The text of the README and of every page of the manual."""

from tests.support.processes import REPOSITORY_ROOT

DOC_PAGES = {
    path: path.read_text()
    for path in [REPOSITORY_ROOT / "README.md", *sorted(REPOSITORY_ROOT.glob("docs/**/*.md"))]
}


def get_doc_page(name):
    return DOC_PAGES[REPOSITORY_ROOT / f"docs/{name}.md"]
