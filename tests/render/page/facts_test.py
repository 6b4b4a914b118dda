"""The page has every fact of the text report, for each case of the corpus and for the files of the first release."""
import pathlib
import re
import tempfile
import unittest

import reports
from facts import missing_facts


class FactsTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def test_the_corpus(self):
        cases = sorted(path.name for path in reports.CORPUS.iterdir())
        self.assertGreater(len(cases), 100)
        for case in cases:
            with self.subTest(case):
                report = reports.from_corpus(self.folder, case)
                page = report.page.read_text()
                self.assertEqual(missing_facts(report.whole_text, page), [])
                self.assertEqual(page.count('<ol class="chain with-cycle">'),
                                 report.whole_text.count("which closes the cycle"),
                                 "a cycle does not say where it closes")
                self.assertLessEqual(set(re.findall(r'href="#([^"]*)"', page)), set(re.findall(r' id="([^"]*)"', page)))

    def test_the_files_of_the_first_release(self):
        for name in ("report-1.json", "snapshot-1.json", "record-1.poolstat", "record-2.poolstat"):
            with self.subTest(name):
                report = reports.Report(self.folder, name, "report", reports.TESTS / "fixtures" / name)
                self.assertEqual(missing_facts(report.whole_text, report.page.read_text()), [])

    def test_a_fact_that_the_page_lacks_is_noticed(self):
        report = reports.from_corpus(self.folder, "task_waits_for_lock")
        page = report.page.read_text()
        for fact in ("never checked", "1041 completed", ">root cause<", "start_thread", "Change:"):
            with self.subTest(fact):
                self.assertNotEqual(missing_facts(report.whole_text, page.replace(fact, "><")), [])


if __name__ == "__main__":
    unittest.main()
