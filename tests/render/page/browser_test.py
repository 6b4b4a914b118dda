"""The page in a real browser, at the widths of a desktop and of a phone, with a keyboard and by touch.

With POOLSTAT_SCREENSHOTS set to a folder, it also saves a picture of each page there.
"""
import contextlib
import datetime
import json
import os
import pathlib
import re
import tempfile
import unittest
import urllib.parse

import reports
from browser import DESKTOP, PHONE, Browser
from facts import missing_facts

MEASURES = (pathlib.Path(__file__).parent / "measures.js").read_text()
RECORDED = {
    "await_cycle": "await_cycle",
    "connections": "library_postgres_silent_server.exiting",
    "coroutines": "promise_not_kept.lifecycle.exiting",
    "cycle": "lock_cycle.three.exiting",
    "inferred": "own_pool.two.exiting",
    "lost": "tasks_abandoned",
    "python": "library_embedded_python.exiting",
    "tree": "child_deadlocked.six.exiting",
    "values": "condition_stays_false.untold.exiting",
}
pages = {}
browser = folder = None


def setUpModule():
    global browser, folder
    cleanup = contextlib.ExitStack()
    unittest.addModuleCleanup(cleanup.close)
    folder = pathlib.Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
    for report in (*reports.of_overrun(folder), *reports.of_demo(folder), reports.of_crowd(folder)):
        pages[report.name] = report
    pages.update({name: reports.from_corpus(folder, case) for name, case in RECORDED.items()})
    browser = cleanup.enter_context(contextlib.closing(Browser(folder)))


def measure(function, *arguments):
    return browser.value(f"measure.{function}(...{json.dumps(arguments)})")


def texts(selector):
    return measure("texts", selector)


def text(selector):
    return " ".join(texts(selector))


def is_on_screen(selector):
    return browser.value(f"measure.isOnScreen(measure.shown({json.dumps(selector)})[0])")


def search(query):
    browser.value("document.getElementById('search').select()")
    browser.insert(query) if query else browser.press("Backspace")


def go_to(fragment):
    browser.follow(lambda: browser.value(f"location.hash = {json.dumps(fragment)}"))


def clipboard():
    browser.wait_for("measure.texts('.copy [role=status]').includes('Copied.')")
    return browser.value("navigator.clipboard.readText()")


class PageTest(unittest.TestCase):
    maxDiff = None

    def open(self, report, fragment="", **emulation):
        report = pages.get(report, report)
        browser.open(report.address + fragment, **emulation)
        browser.value(MEASURES)
        return report

    def tab_to(self, selector):
        for _ in range(60):
            browser.press("Tab")
            if browser.value(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        self.fail(f"the Tab key does not reach {selector}")

    def tearDown(self):
        faults, browser.faults = browser.faults, []
        self.assertEqual(faults, [])


class Search(PageTest):
    def assert_found(self, report, name, function):
        self.assertEqual(text("#count"), "1 of 1001 threads matches.")
        self.assertEqual(texts(".group > summary b"), [f"{name} ({report.tid_of(name)})"])
        self.assertIn(function, text(".frame.own"))
        for selector in ("#search", ".group > summary", "mark", ".frame.own"):
            self.assertTrue(is_on_screen(selector), selector)

    def test_among_a_thousand_threads_by_keyboard(self):
        crowd = self.open("crowd")
        self.assertEqual(text("#count"), "1001 threads with 1001 distinct stacks.")
        browser.press("/")
        tid = str(crowd.tid_of("client-941"))
        browser.insert(tid[:-1])
        browser.press(tid[-1])
        self.assert_found(crowd, "client-941", "parse_9")
        self.assertEqual(texts("mark"), [tid])
        search("  Store_7 route_1  parse_4 ")
        self.assert_found(crowd, "client-417", "store_7")
        self.assertEqual(texts(".frame mark"), ["store_7", "route_1", "parse_4"])

        search("route_3 ")
        self.assertEqual(text("#count"), "100 of 1001 threads match.")
        self.assertTrue(is_on_screen(".frame mark"))
        search("no_such_thing")
        self.assertEqual((text("#count"), texts(".group")), ("No thread matches.", []))
        self.assertTrue(is_on_screen("#count"))
        search("")
        self.assertEqual(browser.value("measure.shown('.group').length"), 1001)
        self.assertEqual(texts("mark"), [])

        browser.emulate(screen=PHONE)
        browser.tap("#search")
        browser.insert("client-058")
        self.assert_found(crowd, "client-058", "route_5")

    def test_a_thread_among_many_with_one_stack(self):
        data = pages["demo"].data()
        sleeper = next(thread for thread in data["threads"] if thread["name"] == "refresher")
        data["threads"] += [{**sleeper, "tid": 9000000 + n, "who": f"copy ({9000000 + n})"} for n in range(1000)]
        self.open(reports.from_json(folder, "alike", data), "#search=9000800")
        self.assertEqual(texts(".thread b"), ["copy (9000800)"])
        self.assertTrue(is_on_screen(".thread.found mark") and is_on_screen(".frame.own"))
        go_to("#thread-9000700")
        self.assertTrue(is_on_screen(":target b") and is_on_screen(".group:has(:target) .frame.own"))

    def test_paths_lines_tasks_and_hidden_frames(self):
        self.open("demo")
        hidden_call = browser.value("measure.all('.minor > :first-child')[0].textContent").split()[0]
        for query, count in (("samples/hangs/task_waits_for_lock.cpp", 3), ("hangs/task_waits_for_lock.cpp:20", 1),
                             ("task_waits_for_lock.cpp:26", 1), ("charge-card", 1), (hidden_call, r"\d")):
            with self.subTest(query):
                search(query)
                self.assertRegex(text("#count"), f"^{count} of ")
                self.assertIn(query, "".join(texts("mark")))
                self.assertTrue(is_on_screen("mark"))

    def test_the_address_holds_the_search(self):
        self.open("demo")
        search("libstdc++ refresh_prices")
        address, view = browser.value("location.hash"), texts("#count, .group > summary, mark")
        self.assertRegex(view[0], "^1 of ")
        self.open("demo", address)
        self.assertEqual(texts("#count, .group > summary, mark"), view)
        self.assertEqual(browser.value("document.getElementById('search').value"), "libstdc++ refresh_prices")
        self.assertTrue(is_on_screen("mark"))

        # The first two are as the first release read them.
        for fragment, found in (("CHARGE_CARD", "blocked in charge_card"),
                                ("sleeping+in", "sleeping in refresh_prices"),
                                ("libstdc++", "sleeping in refresh_prices"), ("%E0%A4%A", "")):
            with self.subTest(fragment):
                go_to("#search=" + fragment)
                self.assertIn(found, text(".group > summary"))
                self.assertNotIn("waiting in main", text(".group > summary"))
        browser.follow(lambda: browser.value("history.back()"))
        self.assertIn("libstdc++", texts("mark"))


class Chain(PageTest):
    def test_a_cycle_names_its_last_holder_and_links_each_step(self):
        chain = self.open("cycle").data()["findings"][0]["chain"]
        self.assertEqual(texts(".node b a"), [link["who"] for link in chain])
        self.assertIn(f"It is held by {chain[1]['who']}.", text(".edge.closing"))
        self.assertEqual(texts(".cycle-start .node b a"), [chain[1]["who"]])
        for edge, node in zip(measure("boxes", ".edge:not(.closing)"), measure("boxes", ".node")[1:], strict=True):
            self.assertAlmostEqual(edge["bottom"], node["top"], delta=3, msg="an arrow does not reach the next step")

        self.tab_to(".closing a")
        browser.follow(lambda: browser.press("Enter"))
        self.assertEqual(browser.value("document.activeElement.querySelector('b').innerText"), chain[1]["who"])
        self.assertTrue(is_on_screen(".group:has(:target) .frame.own"))

        self.open("cycle", "#search=no_such_thing", screen=PHONE)
        for step, link in enumerate(chain, 1):
            browser.follow(lambda: browser.tap(f".step:nth-child({step}) .node a"))
            self.assertEqual(browser.value("document.querySelector(':target').id"), f"thread-{link['tid']}")
            self.assertTrue(is_on_screen(".group:has(:target) .frame.own"))

    def test_a_cycle_of_coroutines(self):
        self.open("await_cycle")
        self.assertIn('That leads back to task "reserve".', text(".edge.closing"))

    def test_an_inferred_edge_is_dashed_and_explained(self):
        link = next(link for link in self.open("inferred").data()["findings"][0]["chain"] if link["alternatives"])
        self.assertIn(link["evidence"], text(".edge.inferred"))
        self.assertEqual(browser.value("getComputedStyle(measure.all('.edge.inferred')[0]).borderLeftStyle"), "dashed")
        self.assertRegex(text("#findings .legend"), "seen: the kernel.* inferred: stacks")
        self.assertIn(str(link["alternatives"][0]), text(".neighbour.out a"))

    def test_several_findings_and_the_threads_around_the_chain(self):
        findings = self.open("overrun").data()["findings"]
        self.assertGreater(len(findings), 1)
        self.assertEqual(texts(".finding h3"), [f"{finding['severity']} {finding['id']}" for finding in findings])
        self.assertRegex(text(".step:has(.root) .neighbour.in"), r"^auditor \(\d+\) wants mutex .*books_lock")

    def test_a_core(self):
        self.open("core")
        self.assertIn("Read from the core", text("header"))
        self.assertRegex(text(".node.root"), "sleeping in refresh_prices .* root cause")
        self.assertIn('Running "charge-card"', text("#timeline"))
        self.assertEqual(texts(".moments"), [])

    def test_the_verdict_is_copied_as_the_text_report_has_it(self):
        report = self.open("cycle")
        self.tab_to("header button")
        browser.press("Enter")
        whole = report.text()
        self.assertEqual(clipboard(), whole[:whole.index("\n", whole.index("  Now: ")) + 1])

        report = self.open("tree", screen=PHONE)
        browser.tap(".finding button")
        whole = report.text()
        end = whole.index("\n", whole.rindex("  Now: ")) + 1
        self.assertEqual(clipboard(), whole[whole.index("error never-woken"):end])

    def test_without_a_clipboard_the_text_is_selected(self):
        report = self.open("cycle")
        browser.value("delete Navigator.prototype.clipboard")
        self.tab_to("header button")
        browser.press("Enter")
        browser.wait_for("getSelection().toString()")
        self.assertIn("closes the cycle", selected := browser.value("getSelection().toString()"))
        self.assertTrue(report.text().startswith(selected))


class Contents(PageTest):
    def test_work_at_risk_comes_in_words_between_the_verdict_and_the_chain(self):
        for name, sentences in {
                "overrun": ["4 tasks are at risk: 3 running, 1 queued.",
                            "3 tasks were lost: 3 abandoned at a shutdown.",
                            "2 tasks did not succeed: 1 failed, 1 interrupted."],
                "killed": ["No task is at risk.", "7 tasks were lost: 3 running when the process ended, "
                           "1 queued when the process ended, 3 abandoned at a shutdown."],
                "lost": ["No task is at risk.", "3 tasks were lost: 3 abandoned at a shutdown."]}.items():
            with self.subTest(name):
                self.open(name, screen=PHONE)
                self.assertEqual(texts("#work .sums p")[:len(sentences)], sentences)
                self.assertTrue(is_on_screen("#work .sums .error"))
                self.assertEqual(texts("h2")[:2], ["Work at risk", "Findings"])
        self.open("connections")
        self.assertIn("A SIGKILL would lose 2 open connections", text("#work"))

    def test_the_timeline(self):
        data = self.open("overrun").data()
        began = data["lifecycle"]["began_seconds_ago"]
        clock = datetime.datetime.strptime(data["look"]["taken_at"], "%Y-%m-%dT%H:%M:%SZ")
        clock += datetime.timedelta(seconds=0.5 - began)
        self.assertIn(f"The shutdown began at about {clock:%H:%M:%S} UTC", text("#timeline > p"))
        self.assertIn("of a budget of 10 min 0 s", measure("lane", "shutdown")["caption"])
        self.assertEqual(measure("lane", "phase close database"), {"caption": "pending"})

        # The ticks give the scale, and the overrun phase must be drawn to it.
        seconds = [float(label[0]) * {"ms": 0.001, "s": 1, "min": 60}[label[1]] if label[0] != "0" else 0
                   for label in map(str.split, texts(".tick"))]
        middles = [box["x"] + box["width"] / 2 for box in measure("boxes", ".tick")]
        scale = (middles[-1] - middles[0]) / (seconds[-1] - seconds[0])
        phase, lane = data["lifecycle"]["phases"][1], measure("lane", "phase drain mail")
        self.assertRegex(lane["caption"], r"^overran, .* Its limit: \d+ ")
        for shape, ago in (("bar overran", phase["ended_seconds_ago"]), ("limit", -phase["left_seconds"])):
            self.assertAlmostEqual(lane[shape]["right"], middles[seconds.index(0)] + (began - ago) * scale, delta=7)

        captions = text(".caption")
        self.assertIn('Idle. Last ran "warm-cache"', captions)
        self.assertRegex(captions, r'Running "send-survey" for [^"]* Stop requested [^"]* Stop seen')
        self.assertEqual(len(measure("boxes", ".track .stop-seen")), 3)
        self.assertEqual(measure("overlaps", ".track :is(.stop-requested, .stop-seen)"), [])

    def test_a_worker_with_no_history_has_a_lane(self):
        self.open(reports.from_json(folder, "no_history", {**pages["overrun"].data(), "events": []}))
        self.assertIn("Idle. None of its tasks is in the recorded history.", texts(".caption"))
        self.assertEqual(len(measure("boxes", ".track .stop-seen")), 1)

    def test_every_fact_of_a_live_report(self):
        data = pages["overrun"].data()  # The corpus has no events, and none of these.
        data["lifecycle"]["stored"] = 12
        data["pools"][0]["thread_start_failures"] = 2
        data["threads"][0]["daemon"] = True
        data["stacks"][data["threads"][0]["stack"]]["complete"] = False
        rare = self.open(reports.from_json(folder, "rare", data))
        for fact in ("1 failed: \"send-invoice\"", "1 interrupted: \"send-digest\"", "3 left over: \"send-receipt\"",
                     "1 delayed: \"send-reminder\"", "12 stored for the next start", "holds lock index", "/checkout",
                     "(the rest could not be unwound)"):
            self.assertIn(fact, text("main"))
        for report in (rare, pages["killed"], pages["demo"], pages["core"]):
            self.assertEqual(missing_facts(report.whole_text, report.page.read_text()), [], report.name)

    def test_stacks(self):
        self.open("overrun")
        self.assertRegex(text(".recursion"),
                         r"^Recursion: 40 rounds, 80 frames in all( visit_\w+ scenes.cpp:\d+){2,3}$")
        self.open("python")
        self.assertIn("close_feed python <string>:3", texts(".frame"))
        self.assertIn("std::thread::join libstdc++.so.6", text(".frame"))
        folded = len(texts(".frame"))
        browser.emulate(screen=PHONE)
        browser.tap("#every-frame")
        self.assertGreater(len(texts(".frame")), folded)
        self.assertIn("/embedded_python.cpp:21 in /", text(".path"))

    def test_a_task_and_a_stack_of_different_moments_are_not_shown_as_one(self):
        data = pages["demo"].data()
        worker = next(thread for thread in data["threads"] if thread.get("task"))
        worker["off_cpu_seconds"] = 5
        for wakeups, notes in ((0, 0), (3, 2)):  # One note is on the chain, and one is above the stack.
            worker["activity"].update(wakeups=wakeups, runnable_seconds=0)
            self.open(reports.from_json(folder, "moments", data))
            self.assertEqual(len(texts(".moments")), notes)

    def test_values_processes_connections_and_coroutines(self):
        self.open("values")
        self.assertRegex(text(".root .state"),
                         r"condition Mailer::changed_.*phase_ == closing \(false now\).*phase_ = open")
        self.open("tree")
        children = texts(".tree > li > ul > li")
        self.assertEqual([child.split()[0] for child in children], ["standby"] * 5 + ["bank"])
        self.assertIn("root cause", children[-1])
        self.open("connections")
        self.assertRegex(text(".connections"), r"1 outbound TCP connection to 127\.0\.0\.1:\d+")
        self.open("coroutines")
        self.assertEqual(texts(".root .awaiter"), ["in charge", "awaited by checkout (promise_not_kept.cpp:25)"])
        self.assertIn("bar suspended", measure("lane", "on no thread: payment"))

    def test_without_script(self):
        browser.open(pages["demo"].address, script=False)
        browser.call("Emulation.setScriptExecutionDisabled", value=False)  # Too late for the page's own.
        browser.value(MEASURES)
        self.assertEqual(texts("button, #search"), [], "these would do nothing")
        for part in ("1 task is at risk", "wants mutex price_lock", 'Running "charge-card"', "refresh_prices"):
            self.assertIn(part, text("main"))
        browser.emulate(media="print")
        self.assertIn("stop-requested", text(".events"))


class Looks(PageTest):
    def save_picture(self, name):
        if pictures := os.environ.get("POOLSTAT_SCREENSHOTS"):
            (pathlib.Path(pictures) / f"{name}.png").write_bytes(browser.screenshot(height=3000))

    def test_each_page_fits_and_has_contrast(self):
        for name in sorted(set(pages) - {"crowd"}):
            self.open(name, "#search=in")  # So that marked text is measured too.
            for screen, scheme in ((DESKTOP, "light"), (PHONE, "dark")):
                with self.subTest(name, scheme=scheme):
                    browser.emulate(screen=screen, scheme=scheme)
                    self.save_picture(f"{name}-{scheme}")
                    measure("unfold")
                    self.assertEqual(measure("badlyLaidOutText", screen["width"])[:5], [])
                    for labels in (".tick", ".tick small", ".node, .neighbours, .edge"):
                        self.assertEqual(measure("overlaps", labels), [], labels)
                    ratio, where = min(measure("contrasts"))
                    self.assertGreaterEqual(ratio, 4.5, where)
        self.assertEqual(browser.value("getComputedStyle(document.body).backgroundColor"), "rgb(20, 23, 27)")

    def test_print_and_forced_colours_keep_the_information(self):
        self.open("overrun")
        on_screen, bars = texts(".caption, .node, .edge, .sums, .frame.own"), len(measure("boxes", ".bar"))
        self.assertGreater(bars, 8)
        for name, emulation in (("forced", {"forced_colours": True}), ("print", {"media": "print"})):
            with self.subTest(name):
                browser.emulate(scheme="dark", **emulation)
                self.save_picture(f"overrun-{name}")
                self.assertEqual(measure("shapesWithoutOutline"), [])
                self.assertEqual(len(measure("boxes", ".bar")), bars)
                shown = text(".caption, .node, .edge, .sums, .frame.own")
                self.assertEqual([part for part in on_screen if part.partition(" Objects and")[0] not in shown], [])
        self.assertEqual(browser.value("getComputedStyle(document.body).backgroundColor"), "rgb(255, 255, 255)")
        self.assertEqual(browser.value("measure.shown('.frame').length"), browser.value("measure.all('.frame').length"))

        folded = "measure.all('details:not([open])').length"
        before = browser.value(f"addEventListener('beforeprint', () => {{ window.inPrint = {folded}; }}); {folded}")
        browser.call("Page.printToPDF", pageRanges="1")
        self.assertGreater(before, 0)
        self.assertEqual(browser.value(f"[inPrint, {folded}]"), [0, before])


class TextStaysText(PageTest):
    MARKUP = "\"'></title></pre></script><marquee onstart=alert(1)>{}{0}&lt;\x1b[31m\n\u202e"
    SHOWN = "\"'></title></pre></script><marquee onstart=alert(1)>{}{0}&lt;\\x1b[31m\\x0a\\u202e"
    NOT_FREE_TEXT = {"schema", "view", "source", "status", "id", "severity", "certainty", "kind", "state", "outcome",
                     "awaits", "if_woken", "relation", "direction", "contexts"}

    def with_markup(self, value, key=""):
        if isinstance(value, dict):
            return {name: self.with_markup(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.with_markup(item, key) for item in value]
        is_text = isinstance(value, str) and key not in self.NOT_FREE_TEXT and not key.endswith("_id")
        return value + self.MARKUP if is_text else value

    def test_in_every_field_of_a_report(self):
        for name in ("overrun", "values", "tree", "connections", "coroutines"):
            with self.subTest(name):
                report = reports.from_json(folder, "markup", self.with_markup(pages[name].data()))
                self.open(report, screen=PHONE)
                self.assertEqual(browser.value("measure.all('marquee, [onstart], script, title').length"), 2)
                self.assertIn(self.SHOWN, browser.value("document.title"))
                self.assertNotRegex(report.page.read_text(), "[\x1b\u202e]")
                self.assertEqual(measure("badlyLaidOutText", PHONE["width"]), [])
                browser.tap("header button")
                self.assertIn(self.SHOWN, copied := clipboard())
                self.assertTrue(report.text().startswith(copied))

        go_to("#search=" + urllib.parse.quote("<marquee onstart=alert(1)>{}"))
        self.assertIn("<marquee", texts("mark"))
        search("<img/src=x> (\u202e&#")
        self.assertRegex(browser.value("location.hash"), re.compile(r"^#search=[\w%]+$", re.ASCII))
        self.assertEqual(browser.value("measure.all('marquee, img').length"), 0)


if __name__ == "__main__":
    unittest.main()
