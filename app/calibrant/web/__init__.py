"""The dashboard: HTML pages over the services, with no business logic of their own."""

from fastapi import FastAPI

from calibrant.web import auth, comparison, labelling, pages, uploads
from calibrant.web.assets import mount_static_files
from calibrant.web.error_pages import register_error_pages


def register_dashboard(api: FastAPI) -> None:
    """Call this after registering the API's error handlers, which the error pages wrap."""
    api.include_router(pages.router)
    api.include_router(comparison.router)
    api.include_router(labelling.router)
    api.include_router(uploads.router)
    api.include_router(auth.router)
    mount_static_files(api)
    register_error_pages(api)
