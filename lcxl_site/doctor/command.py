"""Runs the checks side by side, within a time limit, and prints what they found."""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import NoReturn

import django
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from lcxl_site import environment
from lcxl_site.doctor import keys
from lcxl_site.doctor.findings import Finding, Verdict, cause, failed

LIMIT_S = 20
Check = Callable[[], Iterable[Finding]]
Report = dict[str, list[Finding]]


def run_checks(checks: dict[str, Check], limit_s: float = LIMIT_S) -> Report:
    report: Report = {name: [] for name in checks}

    def run(name: str) -> None:
        try:
            for finding in checks[name]():
                report[name].append(finding)
        except Exception as error:
            report[name].append(failed(f"The check broke off: {cause(error)}.", "Mend the rest, and run this again."))
        finally:
            connection.close()

    threads = {name: threading.Thread(target=run, args=[name], daemon=True) for name in checks}
    deadline = time.monotonic() + limit_s
    for thread in threads.values():
        thread.start()
    for thread in threads.values():
        thread.join(max(0, deadline - time.monotonic()))
    late = failed(
        f"No answer within {limit_s:g} s.", "Check that its server is running, and that no firewall drops it."
    )
    return {name: report[name] + [late] * thread.is_alive() for name, thread in threads.items()}


def _examine() -> Report:
    try:
        # Before the settings are loaded, which would make new keys in place of missing ones.
        if lost := keys.lost(environment.data_dir()):
            return {"keys": lost}
        django.setup()
    except ImproperlyConfigured as error:
        return {"settings": [failed(f"{cause(error)}.", "Correct that. The other checks need sound settings.")]}
    logging.disable()  # The findings say it all.
    from lcxl_site.doctor import background, mail, public_url, storage, turn

    return run_checks(
        {
            "database": storage.database,
            "redis": storage.redis,
            "workers": background.check,
            "public url": public_url.check,
            "turn": turn.check,
            "keys": keys.check,
            "mail": mail.check,
        }
    )


def as_text(report: Report) -> str:
    lines = []
    for name, findings in report.items():
        for finding in findings:
            verdict = finding.verdict.upper() if finding.mend else finding.verdict
            lines.append(f"{verdict:8} {name:11} {finding.found}")
            lines += [f"{'':20} To mend: {finding.mend}"] * bool(finding.mend)
    return "\n".join(lines)


def doctor(*, as_json: bool) -> NoReturn:
    report = _examine()
    found = [{"check": name, **asdict(finding)} for name, findings in report.items() for finding in findings]
    print(json.dumps(found, indent=2) if as_json else as_text(report))
    sys.stdout.flush()
    # Without waiting for a check that is stuck.
    os._exit(any(finding["verdict"] == Verdict.FAILED for finding in found))
