"""Swagger UI at /docs, served from an installed package so that it needs no CDN."""

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles


def register_swagger_ui(api: FastAPI) -> None:
    @api.get("/docs", include_in_schema=False)
    async def render_swagger_ui(request: Request) -> HTMLResponse:
        root_path = request.scope.get("root_path", "")
        return get_swagger_ui_html(
            openapi_url=f"{root_path}/openapi.json",
            title="Calibrant API",
            swagger_js_url=f"{root_path}/docs/swagger-ui-bundle.js",
            swagger_css_url=f"{root_path}/docs/swagger-ui.css",
            swagger_favicon_url=f"{root_path}/docs/favicon-32x32.png",
            swagger_ui_parameters={"validatorUrl": None},
        )

    api.mount("/docs", StaticFiles(packages=[("fastapi_swagger", "resources")]))
