"""A real Chromium on the review page."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
LAPTOP = {"width": 1366, "height": 768}

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@contextmanager
def served(*arguments):
    """`slip review` in a process of its own, and the address that it printed."""
    command = [sys.executable, "-m", "slipcli", "review", *map(str, arguments)]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits a deaf ear
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            yield process, process.stdout.readline().split()[1]
        finally:
            process.kill()


def settle(page):
    """Until the grid is there and the server has every answer."""
    expect(page.locator("#grid[aria-busy=true]")).to_have_count(0)
    expect(page.locator("#saved")).to_have_text("All saved")


def rows(page):
    return page.eval_on_selector_all(".tile", "tiles => tiles.map(tile => Number(tile.dataset.row))")


def answers(page):
    """By position in the grid."""
    read = "tiles => tiles.map(tile => [Number(tile.dataset.index), tile.querySelector('.name').textContent])"
    return dict(page.eval_on_selector_all(".tile.answered", read))
