"""Headless Chromium from the PATH, with background networking disabled."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP_VIEWPORT = {"width": 1280, "height": 800}
PHONE_VIEWPORT = {"width": 375, "height": 740}


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=OFFLINE_FLAGS)
        yield browser
        browser.close()


@contextmanager
def wait_for_next_page(page):
    """Wait until the page that the block opens or reloads has run its scripts.

    Locators wait only for elements, which exist before the scripts add their event listeners.
    """
    with page.expect_event("load"):
        yield


def select_file(page, label, filename, content):
    file = {"name": filename, "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label(label).set_input_files(file)


def upload_file(page, filename, content):
    select_file(page, "File of labelled answers", filename, content)
    page.get_by_role("button", name="Upload and fit").click()
