"""Template rendering, with a content security policy that restricts pages to this origin."""

from typing import Any, get_args

import msgspec
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from calibrant.core.calibration.methods import Method
from calibrant.core.risk_control.forecast import ASSURANCES
from calibrant.views.queue import FORECAST_LABEL_COUNT
from calibrant.web.filters import FILTERS
from calibrant.web.urls import bind_base_path, build_url

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    # `no-referrer` would make browsers send `Origin: null`, which fails the cross-site check.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


_environment = Environment(
    loader=PackageLoader("calibrant.web"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
)
_environment.filters |= FILTERS
_environment.globals |= {
    "build_url": build_url,
    "METHODS": get_args(Method),
    "ASSURANCES": ASSURANCES,
    "FORECAST_LABEL_COUNT": FORECAST_LABEL_COUNT,
}
# The `tojson` filter has to encode dataclasses and datetimes, which the `json` module cannot.
_environment.policies |= {
    "json.dumps_function": lambda value: msgspec.json.encode(value).decode(),
    "json.dumps_kwargs": {},
}


def render_page(
    request: Request, template_name: str, *, status_code: int = 200, **variables: Any
) -> HTMLResponse:
    access_control = request.app.state.access_control
    # A revoked session's cookie is still authentic.
    is_client_session = status_code != 401 and access_control.is_client_session(
        dict(request.scope["headers"])
    )
    with bind_base_path(request):
        html = _environment.get_template(template_name).render(
            variables,
            request=request,
            requires_key=access_control.requires_key,
            is_client_session=is_client_session,
        )
    return HTMLResponse(html, status_code, _SECURITY_HEADERS)
