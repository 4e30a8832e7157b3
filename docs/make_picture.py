"""Capture the README's screenshot from the demo: `python -m docs.make_picture`. Needs Chromium."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.server import ServerProcess
from tests.web.browser import launch_chromium

OUTPUT_PATH = Path(__file__).with_name("dashboard.png")
VIEWPORT = {"width": 1200, "height": 900}
BOTTOM_MARGIN_PIXELS = 18


def main():
    with (
        TemporaryDirectory() as working_directory,
        ServerProcess(working_directory, "--demo") as server,
        launch_chromium() as browser,
    ):
        page = browser.new_page(viewport=VIEWPORT)
        page.goto(f"{server.url}/datasets/demo")
        panel_box = page.locator(".target-panel").bounding_box()
        height = panel_box["y"] + panel_box["height"] + BOTTOM_MARGIN_PIXELS
        clip = {"x": 0, "y": 0, "width": VIEWPORT["width"], "height": height}
        page.screenshot(path=OUTPUT_PATH, clip=clip)


if __name__ == "__main__":
    main()
