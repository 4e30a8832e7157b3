"""Static files: the style sheet, the scripts, and Chart.js."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles


class _RevalidatedStaticFiles(StaticFiles):
    """Browsers revalidate their cached copy on each use, so no stale script survives an upgrade."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def mount_static_files(api: FastAPI) -> None:
    static_files = _RevalidatedStaticFiles(packages=[("calibrant.web", "static")])
    api.mount("/static", static_files)
