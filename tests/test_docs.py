import re
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"(?ms)^(`{3,}).*?^\1$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    parts = (target.partition("#") for target in targets)
    return [((page.parent / name).resolve() if name else page, anchor) for name, _, anchor in parts]


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_measurement():
    index = REPOSITORY / "docs/measurements/README.md"
    assert set(index.parent.glob("*.md")) - {target for target, _ in links(index)} == {index}
