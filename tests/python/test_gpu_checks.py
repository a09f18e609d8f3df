"""tools/gpu_checks.py, with the twin and the mock of a sanitizer in place of a GPU's."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import ROOT

QUICK = "tolerance/is_as_tight_as_stated"


class GpuChecks(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.log = self.folder / "log"

    def run_checks(self, device, check, tests, *more):
        command = [sys.executable, ROOT / "tools/gpu_checks.py", "run", device, "--checks", check, "--tests", tests]
        variables = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}
        return subprocess.run([*command, "--log", self.log, *more], env=variables, capture_output=True, text=True,
                              check=False)

    def verdicts(self):
        return [json.loads(line)["verdict"] for line in self.log.read_text().splitlines()]

    def sanitize(self, script):
        sanitizer = self.folder / "compute-sanitizer"
        sanitizer.write_text(f"#!/bin/sh\nshift 8\n{script}\n")
        sanitizer.chmod(0o755)
        return self.run_checks("cuda", "racecheck", QUICK).returncode

    def test_a_pass_counts_for_its_own_build_alone(self):
        for _ in range(2):
            self.assertEqual(self.run_checks("twin", "operators", QUICK).stdout, "operators on twin: 1 passed\n")
        self.assertEqual(self.verdicts(), ["passed"])
        self.log.write_text(json.dumps(json.loads(self.log.read_text()) | {"build": "another"}) + "\n")
        self.run_checks("twin", "operators", QUICK)
        self.assertEqual(self.verdicts(), ["passed", "passed"])

    def test_a_failure_is_shown_and_tried_again(self):
        for _ in range(2):
            result = self.run_checks("twin:99", "operators", "texels/are_read")
            self.assertEqual(result.returncode, 1)
            self.assertIn("failed: operators on twin:99: texels/are_read", result.stdout)
        self.assertEqual(self.verdicts(), ["failed", "failed"])

    def test_a_skip_is_no_pass(self):
        self.assertIn("only cuda and hip have graphs", self.run_checks("twin", "operators", "graphs/").stdout)
        self.assertEqual(self.verdicts(), ["skipped"])

    def test_what_the_time_cuts_short_is_left(self):
        result = self.run_checks("twin", "operators", "depthwise.*/f(16|32)$", "--stop-after", "0.5", "--jobs", "1")
        self.assertEqual(result.returncode, 3)
        self.assertRegex(result.stdout, r"operators on twin: \d left")

    def test_a_sanitizer_must_run_the_test_and_report_nothing(self):
        self.assertEqual(self.sanitize("true"), 1)
        self.assertEqual(self.sanitize('"$@"; echo "========= RACECHECK SUMMARY: 2 hazards displayed"'), 1)
        self.assertEqual(self.sanitize('"$@"; echo "========= RACECHECK SUMMARY: 0 hazards displayed"'), 0)

    def test_no_match_and_a_damaged_log_are_errors(self):
        self.assertEqual(self.run_checks("twin", "memcheck", QUICK).stderr, "no test matches\n")
        self.log.write_text("{\n")
        self.assertIn("log:1: this is not a line", self.run_checks("twin", "operators", QUICK).stderr)
        self.assertEqual(self.log.read_text(), "{\n")
