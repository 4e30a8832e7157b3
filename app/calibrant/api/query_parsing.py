"""Parse query strings, rejecting unknown parameters and conflicting values."""

from fastapi import Request
from pydantic import BaseModel, ConfigDict
from starlette.datastructures import QueryParams

from calibrant.errors import build_input_error
from calibrant.runtime.validation import MAX_FIELD_LENGTH, translate_validation_errors


class _EmptyQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


def parse_query[Model: BaseModel](model: type[Model], query_string: bytes) -> Model:
    with translate_validation_errors():
        return model.model_validate(_deduplicate_parameters(QueryParams(query_string)))


async def reject_all_parameters(request: Request) -> None:
    """Dependency for routes with no query model, where FastAPI would ignore any parameter."""
    if query_string := request.scope["query_string"]:
        parse_query(_EmptyQuery, query_string)


async def reject_conflicting_parameters(request: Request) -> None:
    """Dependency for every route: FastAPI would use the last value of a repeated parameter."""
    _deduplicate_parameters(request.query_params)


def _deduplicate_parameters(parameters: QueryParams) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in parameters.multi_items():
        if values.setdefault(name, value) != value:
            raise build_input_error(
                "This query parameter is repeated with different values.",
                field=name[:MAX_FIELD_LENGTH],
            )
    return values
