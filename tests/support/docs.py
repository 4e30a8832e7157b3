"""The examples in docs/."""

import re

from tests.support.server import REPOSITORY_ROOT


def extract_code_blocks(page, language):
    text = (REPOSITORY_ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
