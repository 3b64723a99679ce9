"""Time the dashboard in Chromium, on a million reports while 200 more arrive each second.

    python -m benchmarks.dashboard [--database-url URL | --reports N] [--rate N] [--runs N]

It exits with 1 if a median misses its target, or the reports could not be sent at that rate.
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from playwright.sync_api import expect, sync_playwright
from rich.console import Console
from rich.table import Table

from benchmarks.service.dataset import COMMON, PROJECT, RARE, RETIRED, prepare
from benchmarks.service.reports import TOOLS, submissions
from db.embedded import embedded_postgres
from domain.common.jsontext import dumps
from tests.support import programs
from tests.support.browsers import headlines, wait_until_live
from tests.support.projects import Project
from tests.support.servers import Server

SENDERS = 128
MAX_LOAD_SECONDS = 600
WATCH_SECONDS = 15
PAGE_TARGET_MS, INPUT_TARGET_MS, LAG_TARGET_MS = 1000, 200, 2000

LOAD_TIME = "performance.getEntriesByType('navigation')[0].domContentLoadedEventEnd"
# Samples the age of the report at the top of the list, ten times a second.
WATCH_LAG = """seconds => new Promise(resolve => {
  const lags = [];
  const newest = () => Date.parse(document.querySelector("#list time").dateTime);
  const timer = setInterval(() => lags.push(Date.now() - newest()), 100);
  setTimeout(() => { clearInterval(timer); resolve(lags); }, seconds * 1000);
})"""
# A task queued from an animation frame runs once that frame has been drawn.
WATCH_KEYS = """() => {
  window.delays = [];
  addEventListener("keydown", ({ timeStamp }) =>
    requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp))));
}"""


@contextmanager
def background_load(project, rate):
    """Submit reports over REST at a fixed rate. Yield a function that returns the rate achieved so far."""
    reports = enumerate(submissions(int(time.time()), rate * MAX_LOAD_SECONDS))
    lock, stopped, accepted, began = threading.Lock(), threading.Event(), [], time.monotonic()

    def send():
        with closing(HTTPConnection("127.0.0.1", project.server.port, timeout=60)) as connection:
            while True:
                with lock:
                    number, report = next(reports, (0, None))
                if report is None or stopped.wait(began + number / rate - time.monotonic()):
                    return
                connection.request(
                    "POST", "/api/feedback", dumps(report | {"environment": COMMON}), project.auth("submit")
                )
                response = connection.getresponse()
                receipt = response.read()
                assert response.status == 202, receipt
                accepted.append(number)

    with ThreadPoolExecutor(SENDERS) as threads:
        senders = [threads.submit(send) for _ in range(SENDERS)]
        try:
            yield lambda: len(accepted) / (time.monotonic() - began)
        finally:
            stopped.set()
    for sender in senders:
        sender.result()


def pages(page):
    def first_link(path, links):
        page.goto(path)
        return page.locator(links).first.get_attribute("href")

    lists = {
        "Overview": "/",
        "Issues": "/issues",
        "Issues, searched": "/issues?search=dividend",
        "The largest issue": first_link("/issues?sort=count_desc", ".headline"),
        "Reports": "/feedback",
        "Reports, unresolved and high": "/feedback?status=new,acknowledged&severity=high",
        "Reports of one tool": f"/feedback?tool_name={TOOLS[0]}",
        "Reports, searched": "/feedback?search=dividend",
    }
    narrowed = {
        f"{name}, in {environment}": f"{path}{'&' if '?' in path else '?'}environment={environment}"
        for environment in (COMMON, RARE, RETIRED)
        for name, path in lists.items()
    }
    return (
        lists
        | {"A report": first_link("/feedback", ".headline"), "A session": first_link("/feedback", ".origin a")}
        | narrowed
    )


def load_time(page, path):
    assert page.goto(path).ok, path
    expect(headlines(page).or_(page.locator(".lead")).first).to_be_visible()
    return page.evaluate(LOAD_TIME)


def resolve_time(page):
    page.keyboard.press("j")
    began = time.perf_counter()
    with page.expect_response("**/graphql?*") as answer:
        page.keyboard.press("r")
    elapsed = (time.perf_counter() - began) * 1000
    assert answer.value.json()["data"]["bulkUpdateFeedback"]["updated"] == 1
    return elapsed


def measure(page, paths, runs):
    """Yield each measure's name, target and times."""
    for name, path in paths.items():
        yield name, PAGE_TARGET_MS, [load_time(page, path) for _ in range(runs)]

    page.goto("/feedback")
    wait_until_live(page)
    yield "Age of the newest row shown", LAG_TARGET_MS, page.evaluate(WATCH_LAG, WATCH_SECONDS)
    page.goto(f"/feedback?environment={COMMON}")
    wait_until_live(page)
    yield f"Age of the newest row shown, in {COMMON}", LAG_TARGET_MS, page.evaluate(WATCH_LAG, WATCH_SECONDS)
    page.evaluate(WATCH_KEYS)
    for _ in range(30):
        page.keyboard.press("j")
        page.wait_for_timeout(150)
    yield "From a key to the next frame", INPUT_TARGET_MS, page.evaluate("delays")
    yield "From a key to a stored status", PAGE_TARGET_MS, [resolve_time(page) for _ in range(runs)]


def run(project, rate, runs):
    """Print the times, and return whether all met their targets."""
    table, is_met = Table("Measure", "Target, ms", "Median", "Slowest", "Met"), True
    stored = project.get("/summary")["total"]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=programs.chromium())
        page = browser.new_page(base_url=project.server.url, viewport={"width": 1280, "height": 900})
        page.request.post("/login", form={"key": project.keys["triage"]})
        paths = pages(page)
        with background_load(project, rate) as rate_so_far:
            for name, target, times in measure(page, paths, runs):
                is_met &= (meets := median(times) < target)
                table.add_row(name, str(target), f"{median(times):.0f}", f"{max(times):.0f}", "yes" if meets else "NO")
            achieved = rate_so_far()
    table.title = f"{stored:,} reports stored, and {achieved:.0f} more a second"
    Console(width=120).print(table)
    return is_met and achieved >= 0.98 * rate


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--database-url",
        help=f"a scratch database whose project `{PROJECT}` is filled; by default, one is built in a private Postgres",
    )
    parser.add_argument("--reports", type=int, default=1_000_000, help="how many to store, if the database is built")
    parser.add_argument("--rate", type=int, default=200, help="reports a second")
    parser.add_argument("--runs", type=int, default=5, help="loads of each page")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = options.database_url or prepare(stack.enter_context(embedded_postgres(folder)), options.reports)[1]
        server = Server(folder / "server", database_url=url).start()
        stack.callback(server.stop)
        project = Project(server, PROJECT)
        stack.callback(project.http.close)
        return 0 if run(project, options.rate, options.runs) else 1


if __name__ == "__main__":
    raise SystemExit(main())
