#!/usr/bin/env python3
"""Fails if a link in the manual leads to no file or no heading, or if the README does not list a page."""
import pathlib
import re
import sys

root = pathlib.Path(__file__).resolve().parents[2]
pages = sorted(root.glob("docs/*.md"))


def prose_of(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


faults = [f"README.md does not list {page.name}" for page in pages if f"(docs/{page.name})" not in prose_of(root / "README.md")]
for page in [root / "README.md", *pages, *root.glob("samples/*/README.md"), *root.glob("tests/*/README.md")]:
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`\n]*`", "code", prose_of(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            faults.append(f"{page.relative_to(root)} links to {link}, which does not exist")
sys.exit("\n".join(faults) or None)
