#!/usr/bin/env python3
"""Writes the manual's example verdicts from the snapshot corpus. Usage: verdicts.py POOLSTAT [--check]

The block of text after a line `<!-- verdict: CASE -->` gets the report on that case of tests/corpus/cases. All that
follows the line `<!-- findings -->` gets a section for each finding. With --check no page is written, and the status is
1 if one is out of date.
"""
import difflib
import functools
import json
import pathlib
import re
import subprocess
import sys
import textwrap

WIDTH = 116
# Any other finding is shown by the shortest of its samples.
CLEAREST = {
    "deadlock": "lock_cycle.exiting",
    "lock-blocks-exit": "lock_held.exiting",
    "never-woken": "condition_stays_false.untold.exiting",
    "sleep-loop": "retry_loop.exiting",
    "promise-not-kept": "promise_not_kept.exiting",
    "shutdown-not-requested": "shutdown_not_requested.exiting",
    "delayed-task-pending": "delayed_task_pending.exiting",
    "blocked-in-io": "server_never_stopped.exiting",
}

root = pathlib.Path(__file__).resolve().parent.parent
cases = root / "tests/corpus/cases"


def poolstat(*arguments):
    result = subprocess.run([sys.argv[1], *arguments], capture_output=True, encoding="utf-8", check=False)
    if not result.stdout:
        sys.exit(result.stderr)
    return result.stdout


@functools.cache
def report_on(case):
    return json.loads(poolstat("report", cases / case / "alone.json", "--json"))


def source_of(case):
    """Gives the sample's path, which for a flight record is known only from the sites of its tasks."""
    path = pathlib.Path("samples/hangs", case.partition(".")[0] + ".cpp")
    if (root / path).exists():
        return path
    return re.search(r"samples/hangs/\w+\.cpp", (cases / case / "alone.json").read_text())[0]


def argument_of(case):
    variant = case.removesuffix(".exiting").partition(".")[2]
    return f", with the argument `{variant}`" if variant else ""


def fold(line):
    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def verdict_block(case):
    snapshot = cases / case / "alone.json"
    report = report_on(case)
    target = report["process"]["pid"] if report["look"]["source"] == "live" else "report FILE"
    command = f"$ poolstat {target}{' --exiting' if case.endswith('.exiting') else ''}"
    return "\n".join(["```text", command, *map(fold, poolstat("report", snapshot).splitlines()), "```"])


def example_of(finding):
    if finding in CLEAREST:
        return CLEAREST[finding]
    samples = [case.name for case in sorted(cases.iterdir()) if not case.name.startswith(("library_", "idle_"))]
    fitting = [case for case in samples if [one["id"] for one in report_on(case)["findings"][:1]] == [finding]]
    if not fitting:
        sys.exit(f"No sample in the corpus has {finding} as its first finding. Write one, and run ./dev corpus.")
    return min(fitting, key=lambda case: (case.removesuffix(".exiting").count("."), len(verdict_block(case))))


def prose(text):
    """Markdown would take a name in angle brackets for a tag."""
    return textwrap.fill(text.replace("<", r"\<"), 120, break_long_words=False, break_on_hyphens=False)


def catalogue():
    findings = json.loads(poolstat("explain", "--json"))["findings"]
    rows = [f"| [`{one['id']}`](#{one['id']}) | {one['title']} |" for one in findings]
    parts = ["\n".join(["| Finding | In short |", "|---|---|", *rows])]
    for one in findings:
        case = example_of(one["id"])
        parts += [f"## {one['id']}", prose(one["meaning"]), verdict_block(case),
                  f"The program is [{source_of(case)}](../{source_of(case)}){argument_of(case)}. The usual fixes are:",
                  "\n".join("- " + prose(fix).replace("\n", "\n  ") for fix in one["fixes"])]
    return "\n\n".join(parts) + "\n"


def refreshed(page):
    page = re.sub(r"(<!-- verdict: (\S+) -->\n)```text\n.*?```",
                  lambda found: found[1] + verdict_block(found[2]), page, flags=re.DOTALL)
    start, marker, _ = page.partition("<!-- findings -->\n")
    return start + marker + (catalogue() if marker else "")


is_stale = False
for path in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
    old = path.read_text(encoding="utf-8")
    new = refreshed(old)
    if new != old and "--check" in sys.argv:
        sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True), path.name, "today"))
        is_stale = True
    elif new != old:
        path.write_text(new, encoding="utf-8")
if is_stale:
    sys.exit("These examples are out of date. Run scripts/verdicts.py build/poolstat.")
