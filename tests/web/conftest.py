from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.timeouts import TIMEOUT_SECONDS
from tests.web.browser import CHROMIUM_PATH, LAPTOP_VIEWPORT, launch_chromium

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM_PATH is None:
        pytest.skip("Chromium is not on the PATH")
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture
def expected_statuses():
    """The HTTP error statuses that a test causes on purpose. Chromium logs each to the console."""
    return []


@pytest.fixture
def page(browser, expected_statuses):
    """Fails the test on a script error, a CSP violation or a request to another host."""
    browser_context = browser.new_context(viewport=LAPTOP_VIEWPORT)
    browser_context.set_default_timeout(1000 * TIMEOUT_SECONDS)
    page = browser_context.new_page()
    messages, hosts = [], set()
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    yield page
    browser_context.close()
    unexpected_messages = [
        message
        for message in messages
        if not any(f"status of {status}" in message for status in expected_statuses)
    ]
    assert unexpected_messages == []
    assert len(hosts) == 1
