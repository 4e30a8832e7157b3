import json
import re
import shutil
import subprocess

import pytest

from tests.support.server import REPOSITORY_ROOT, build_environment

README_PATH = REPOSITORY_ROOT / "README.md"
# Captures a curl command, and the leading fields of the response in the comment below it.
CURL_EXAMPLE_PATTERN = re.compile(r"^(curl .*?)\n# (\{.*?),\.\.\.\}$", re.MULTILINE | re.DOTALL)
# Captures the path and the anchor of a relative Markdown link. Either may be empty.
LINK_PATTERN = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of a Markdown file."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_curl_examples_return_the_documented_responses(server):
    decisions = []
    for example, expected_prefix in CURL_EXAMPLE_PATTERN.findall(README_PATH.read_text()):
        command = example.replace("localhost:8000", f"localhost:{server.port}")
        response = json.loads(subprocess.check_output(command, shell=True, env=build_environment()))
        assert response.items() >= json.loads(expected_prefix + "}").items()
        decisions.append(response["decision"])
    assert decisions == ["act", "defer"]


def test_relative_links_resolve_to_existing_files_and_headings():
    for page in [README_PATH, *REPOSITORY_ROOT.glob("docs/*.md")]:
        for path, anchor in LINK_PATTERN.findall(page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                assert anchor in list_anchors(target), (page.name, path, anchor)
