"""The time from an event to the page, in a real browser, on the demo's clip."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time

from playwright.sync_api import sync_playwright

from benchmarks import publish
from benchmarks.suite import Result, Suite

_SECONDS = 120  # the demo's two sensors give about 40 events in these
# Notes the time of each frame that is drawn after a change, with what each sensor's chip then says.
_OBSERVER = """
selector => {
  window.drawn = [];
  const texts = () => [...document.querySelectorAll(selector)].map((chip) => chip.textContent);
  const note = () => drawn.push([Date.now() / 1000, texts()]);
  new MutationObserver(() => requestAnimationFrame(note)).observe(document.body, { childList: true, subtree: true });
}
"""


def delays(seconds: float = _SECONDS) -> Result:
    """The service and the browser read one clock. An event that never shows is an error."""
    command = [sys.executable, "-m", "edge_pad", "demo", "--serve", "--json", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stderr and demo.stdout
            url = next(said[1] for line in demo.stderr if (said := re.search(r"The page is at (\S+)", line)))
            with sync_playwright() as driver:
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                page.goto(url)
                page.get_by_text("since").nth(1).wait_for(timeout=120_000)
                page.evaluate(_OBSERVER, "[role=group] .chip")
                start = time.time()
                page.wait_for_timeout(1000 * (seconds + 3))
                drawn = page.evaluate("drawn")
        finally:
            demo.terminate()
        events = [event for event in map(json.loads, demo.stdout) if start < event["at"] < start + seconds]
    found = []
    for event in events:
        row = ("left", "right").index(event["sensor"])
        found.append(next(at for at, says in drawn if at > event["at"] and says[row] == event["label"]) - event["at"])
    return {"delays": found}


def run(suite: Suite) -> None:
    found = suite.kept("page-delay", delays)["delays"]
    cells = [len(found), f"{statistics.median(found):.2f} s", f"{max(found):.2f} s"]
    publish.table("page-delay", ["Events", "To the page, median", "At most"], [cells])
