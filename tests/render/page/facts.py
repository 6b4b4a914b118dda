"""Compares the text report with the page.

A line of the text is made of cells, with two spaces or more between them. The page has that line's fact if one of its
blocks, such as a list item, has all the cells. Nothing here knows what a report can hold, so a fact that is added to
the text alone is noticed.
"""
import html
import re

# Where the page words a line differently. Each pattern gives the lines that stand for it.
REWORDED = [(re.compile(pattern), replacement) for pattern, replacement in [
    (r"^pool +state +submitted = .*", ""),
    (r"(\d+) = +(\d+) \+ +(\d+) \+ +(\d+)  ", r"\1 submitted = \2 completed + \3 active + \4 queued  "),
    (r"^   └ (.*?)(  \[(\w+)\])?$", r"\1  \3"),
    (r"<- root cause$", "root cause"),
    (r"^Not known: ", ""),
    (r"^(The last events, in seconds):$", r"\1"),
    (r"^  (tasks|jobs)  ", ""),
    (r"^( *-?\d+\.\d{6} +\d+)  -  ", r"\1  "),
    (r", (off the CPU for )", r"  \1"),
]]


def squeezed(text):
    return " ".join(text.split())


def blocks_of(page):
    """The copy buttons' text is left out, because it is the text report itself."""
    page = re.sub(r"<(pre|script|style|title)>.*?</\1>", "", page, flags=re.S)
    articles = re.findall(r'<article class="pool">.*?</article>', page, flags=re.S)  # A pool is named once in each.
    parts = re.split(r'<(?=li\b|section\b|article\b|details class="group)', page)
    return {squeezed(html.unescape(re.sub(r"<[^>]*>", "", "<" + part.removeprefix("<")))) for part in parts + articles}


def facts_of(text):
    for line in text.splitlines():
        if group := re.match(r"(\d+ threads): (.*?)  (.*)", line):
            yield [group[1], group[3]]
            yield from ([name] for name in group[2].split(", "))
            continue
        for pattern, replacement in REWORDED:
            line = pattern.sub(replacement, line)
        if line.strip():
            yield re.split(r"  +", line.strip())


def missing_facts(text, page):
    blocks = blocks_of(page)
    facts = {tuple(cells) for cells in facts_of(text)}
    return sorted(cells for cells in facts if not any(all(cell in block for cell in cells) for block in blocks))
