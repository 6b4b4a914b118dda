"""Makes reports with the real tool: of live processes, of a core, and of recorded snapshots."""
import contextlib
import json
import os
import pathlib
import subprocess
import time

BUILD = pathlib.Path(os.environ["POOLSTAT_BUILD"])
TESTS = pathlib.Path(__file__).resolve().parents[2]
CORPUS = TESTS / "corpus/cases"
PATIENT = ("--deadline", "300s")  # For a loaded machine.


def run_tool(*arguments):
    result = subprocess.run([BUILD / "poolstat", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode not in (0, 1, 3) or not result.stdout:
        raise RuntimeError(f"poolstat {arguments} gave status {result.returncode}: {result.stderr}")
    return result.stdout.decode()


class Report:
    """One report as a page, as JSON and as the text of --all. `arguments` tell the tool what to look at."""

    def __init__(self, folder, name, *arguments):
        self.name, self.page, self.saved = name, folder / f"{name}.html", folder / f"{name}.json"
        self.whole_text = run_tool(*arguments, "--all", "--html", self.page, "--save", self.saved)
        self.address = self.page.as_uri()

    def data(self):
        return json.loads(self.saved.read_text())

    def text(self):
        return run_tool("report", self.saved)

    def tid_of(self, name):
        return next(thread["tid"] for thread in self.data()["threads"] if thread["name"] == name)


def from_json(folder, name, data):
    source = folder / f"{name}.source.json"
    source.write_text(json.dumps(data))
    return Report(folder, name, "report", source)


def from_corpus(folder, case):
    return Report(folder, case, "report", CORPUS / case / "alone.json")


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(0.05)


@contextlib.contextmanager
def running(folder, *command, environment=None):
    """Gives the id of a process that has said "ready" and whose threads have gone to sleep."""
    log = folder / "target.log"
    with open(log, "w") as output:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                   start_new_session=True, env={**os.environ, **(environment or {})})

    def is_asleep():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # A thread has just ended.
            return all(") S " in stat.read_text() for stat in pathlib.Path(f"/proc/{process.pid}/task").glob("*/stat"))

    try:
        wait_until(lambda: "ready\n" in log.read_text() and is_asleep(), f"{command} to settle")
        yield str(process.pid)
    finally:
        process.kill()
        process.wait()


def of_overrun(folder):
    """The live report, and that of the flight record which is left when the process is killed."""
    records = folder / "records"
    records.mkdir()
    with running(folder, BUILD / "tests/page_scenes", "overrun", environment={"POOLSTAT_DIR": str(records)}) as pid:
        def waits_in_last_drain():
            report = json.loads(run_tool(pid, "--window", "1ms", "--json", *PATIENT))
            return any(thread.get("waits_for") == 'waits for pool "books"' for thread in report["threads"])

        wait_until(waits_in_last_drain, "the last drain")
        live = Report(folder, "overrun", pid, "--exiting", *PATIENT)
    [record] = records.glob(f"{pid}-*.poolstat")
    return live, Report(folder, "killed", "report", record)


def of_demo(folder):
    """The live report, and that of a core."""
    with running(folder, BUILD / "samples/hangs/task_waits_for_lock") as pid:
        live = Report(folder, "demo", pid, "--exiting", *PATIENT)
        subprocess.run(["gdb", "-nx", "-batch", "--readnever", "-p", pid, "-ex", f"gcore {folder}/core"], check=True,
                       stdin=subprocess.DEVNULL, capture_output=True, env={**os.environ, "DEBUGINFOD_URLS": ""})
    return live, Report(folder, "core", "report", folder / "core", "--exiting", *PATIENT)


def of_crowd(folder):
    with running(folder, BUILD / "tests/page_scenes", "crowd") as pid:
        return Report(folder, "crowd", "stacks", pid, *PATIENT)
