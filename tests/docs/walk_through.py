#!/usr/bin/env python3
"""Follows a walk-through as its reader would. Usage: walk_through.py PAGE POOLSTAT FOLDER

It types each `sh` block into one shell, makes the change of each `diff` block, and waits until the shell has printed
the lines of each `text` block, whatever their numbers. A `c++` block must be a part of the program. The blocks before
the first one that sets PATH build poolstat, and those after the line `<!-- The test ends here. -->` are not steps.

FOLDER is made anew. It stands for a fresh clone in which ./dev demo has been run.
"""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time

root = pathlib.Path(__file__).resolve().parents[2]
page, tool, clone = (pathlib.Path(argument).resolve() for argument in sys.argv[1:])
output = clone / "output"


def without_numbers(text):
    text = re.sub(r"\d+(\.\d+)? (us|ms|s)\b|\d+", "N", text)
    return " ".join(text.split())


def printed():
    return output.read_text(encoding="utf-8", errors="replace")


def wait_for(lines, since):
    deadline = time.monotonic() + 600 * ("step done" in lines[0]) + 60
    while missing := [line for line in lines if without_numbers(line) not in without_numbers(printed()[since:])]:
        if time.monotonic() > deadline:
            sys.exit(f"{printed()}\nThe page promises this, and it was not printed:\n" + "\n".join(missing))
        time.sleep(0.05)


def program():
    name = re.search(r"samples/tutorial/(\w+\.cpp)", page.read_text(encoding="utf-8"))[1]
    return clone / "build-tutorial" / name


def change_program(diff):
    old = "".join(line[1:] + "\n" for line in diff if not line.startswith("+"))
    new = "".join(line[1:] + "\n" for line in diff if not line.startswith("-"))
    source = program().read_text()
    if source.count(old) != 1:
        sys.exit(f"{program().name} does not have these lines just once:\n{old}")
    program().write_text(source.replace(old, new))


def follow(blocks, shell):
    since = 0
    for number, (kind, text) in enumerate(blocks):
        if kind == "sh":
            since = len(printed())
            done = "step done" + "!" * number
            print(f"{text}echo '{done}'", file=shell.stdin, flush=True)
            wait_for([done], since)
        elif kind == "text":
            wait_for([line for line in text.splitlines() if line.strip() not in ("", "...")], since)
        elif kind == "diff":
            change_program(text.splitlines())
        elif kind == "c++" and without_numbers(text) not in without_numbers(program().read_text()):
            sys.exit(f"{program().name} does not have these lines:\n{text}")


shutil.rmtree(clone, ignore_errors=True)
(clone / "build-demo").mkdir(parents=True)
(clone / "build-demo/poolstat").symlink_to(tool)
for entry in root.iterdir():
    if not entry.name.startswith(("build", ".")):
        (clone / entry.name).symlink_to(entry)

steps = page.read_text(encoding="utf-8").partition("<!-- The test ends here. -->")[0]
blocks = re.findall(r"^```(\S+)\n(.*?)^```", steps, flags=re.DOTALL | re.MULTILINE)
first = next(number for number, (_, text) in enumerate(blocks) if "PATH=" in text)
with output.open("w") as log, subprocess.Popen(
        ["bash"], cwd=clone, stdin=subprocess.PIPE, stdout=log, stderr=log, text=True, start_new_session=True) as bash:
    try:
        follow(blocks[first:], bash)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)
print(printed())
