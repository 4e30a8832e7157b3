"""Build the OpenAPI document.

Routes read their own bodies, so FastAPI cannot infer those schemas. Each `describe_*` function
returns a route's `openapi_extra` and registers the types that it references as components.
"""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter

from calibrant.api.error_handlers import PROBLEM_MEDIA_TYPE, Problem
from calibrant.api.openapi import examples
from calibrant.parsing.files import MEDIA_TYPES
from calibrant.parsing.schema import AnswerList

type JsonObject = dict[str, Any]

_REFERENCE_TEMPLATE = "#/components/schemas/{}"
# Matches no value. It marks the fields that a struct declares only in order to reject them.
_REJECTED_FIELD_SCHEMA: JsonObject = {"not": {}}
_PROBLEM_CONTENT = {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": _REFERENCE_TEMPLATE.format("Problem")}}}
_FILE_CONTENT: JsonObject = {
    media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in MEDIA_TYPES
}

ERROR_RESPONSES: dict[int | str, JsonObject] = {
    "4XX": {
        "description": "The request was rejected and nothing was stored. `detail` explains why.",
        "content": _PROBLEM_CONTENT,
    },
    "5XX": {
        "description": "The database is unreachable (503), or the disk is full (507).",
        "content": _PROBLEM_CONTENT,
    },
    400: {
        "description": "Malformed HTTP, such as a URL longer than 64 KiB.",
        "content": {"text/plain": {}, **_PROBLEM_CONTENT},
    },
}

_registered_structs: set[type] = set()
_registered_models: set[type] = {Problem}


def describe_structs(*, request: type | None = None, response: type | None = None) -> JsonObject:
    """Describe request and response bodies that are msgspec structs."""
    operation: JsonObject = {}
    _registered_structs.update(struct for struct in (request, response) if struct)
    if request:
        operation["requestBody"] = {"required": True, "content": _build_json_content(request)}
    if response:
        operation["responses"] = {"200": {"content": _build_json_content(response)}}
    return operation


def describe_model_body(model: type[BaseModel]) -> JsonObject:
    """Describe an optional request body that is a pydantic model."""
    _registered_models.add(model)
    return {"requestBody": {"content": _build_json_content(model)}}


def describe_answer_file(*, labelled: bool, response: type | None = None) -> JsonObject:
    """Describe a request body of answers in any supported file format."""
    operation = describe_structs(request=AnswerList, response=response)
    answer_lists = examples.LABELLED_ANSWERS if labelled else {"Demo": [examples.DEMO_TICKET]}
    bodies = {title: {"answers": answers} for title, answers in answer_lists.items()}
    operation["requestBody"]["content"] = _FILE_CONTENT | _build_json_content(AnswerList, bodies)
    return operation


def describe_file(request: type) -> JsonObject:
    """Describe a request body that is the struct `request`, or a file of its rows."""
    operation = describe_structs(request=request)
    operation["requestBody"]["content"] = _FILE_CONTENT | _build_json_content(request)
    return operation


def build_document(api: FastAPI) -> JsonObject:
    document = get_openapi(
        title=api.title, version=api.version, description=api.description, routes=api.routes
    )
    components = document.setdefault("components", {})
    components["schemas"] |= _build_struct_schemas() | _build_model_schemas()
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}]
    return document


def _build_struct_schemas() -> JsonObject:
    _, schemas = msgspec.json.schema_components(
        sorted(_registered_structs, key=str),
        ref_template=_REFERENCE_TEMPLATE.format("{name}"),
        schema_hook=lambda _: _REJECTED_FIELD_SCHEMA,
    )
    for schema in schemas.values():
        schema["properties"] = {
            field: field_schema
            for field, field_schema in schema["properties"].items()
            if _REJECTED_FIELD_SCHEMA not in field_schema.get("anyOf", ())
        }
    return schemas


def _build_model_schemas() -> JsonObject:
    models = sorted(_registered_models, key=str)
    _, root_schema = TypeAdapter.json_schemas(
        [(model, "validation", TypeAdapter(model)) for model in models],
        ref_template=_REFERENCE_TEMPLATE.format("{model}"),
    )
    schemas: JsonObject = root_schema["$defs"]
    return schemas


def _build_json_content(body_type: type, example_bodies: JsonObject | None = None) -> JsonObject:
    example_bodies = example_bodies or examples.BODIES_BY_COMPONENT.get(body_type.__name__, {})
    return {
        "application/json": {
            "schema": {"$ref": _REFERENCE_TEMPLATE.format(body_type.__name__)},
            "examples": {
                title: {"summary": title, "value": body} for title, body in example_bodies.items()
            },
        }
    }
