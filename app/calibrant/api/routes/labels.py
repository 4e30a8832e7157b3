"""Routes that label recorded decisions and pool answers."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from calibrant.api.bodies import build_file_spec
from calibrant.api.dependencies import (
    ContextDependency,
    DatasetNamePath,
    HeadersDependency,
    read_small_body,
)
from calibrant.api.openapi import document
from calibrant.errors import UnsupportedMediaTypeError
from calibrant.parsing.files import ColumnNames, is_plain_json
from calibrant.parsing.ground_truth import LabelList
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.tables.column_names import LabelColumnNames
from calibrant.runtime.settings import RevisionQuery
from calibrant.services.labels import files, removal, submission
from calibrant.views.labels import LabelsMatched

LABELS_PATH = "/v1/datasets/{name}/labels"

router = APIRouter(tags=["Labelling"])


class LabelFileQuery(LabelColumnNames, RevisionQuery):
    pass


@router.post(LABELS_PATH, openapi_extra=document.describe_file(LabelList))
def add_labels(
    name: DatasetNamePath,
    query: Annotated[LabelFileQuery, Query()],
    context: ContextDependency,
    headers: HeadersDependency,
    body: Annotated[bytes, Depends(read_small_body)],
) -> LabelsMatched:
    """Label recorded decisions and pool answers by id, in JSON or a file. Labels can be sent in any
    order, corrected and resent. If `revision` is omitted, a label applies in every revision.
    """
    columns = ColumnNames(**query.model_dump(exclude={"revision"}))
    spec, is_file = build_file_spec(headers, columns), False
    with suppress(UnsupportedMediaTypeError):  # JSON is accepted under any other Content-Type.
        is_file = not is_plain_json(spec)
    if is_file:
        return files.add_label_file(
            context.labelling_runner, context.snapshots, name, query.revision, body, spec
        )
    labels = decode_json(body, LabelList).labels
    return submission.add_labels(context.database, context.snapshots, name, query.revision, labels)


@router.delete(LABELS_PATH, status_code=204)
def delete_label(
    name: DatasetNamePath, query: Annotated[removal.LabelQuery, Query()], context: ContextDependency
) -> None:
    """Remove the label with this `id`, in every revision if `revision` is omitted. A label that a
    breach or a calibrator of the queue rests on can only be corrected.
    """
    removal.delete_label(context.database, context.snapshots, name, query)
