"""The Compare page."""

from fastapi import APIRouter, Request, Response

from calibrant.api.dependencies import ContextDependency
from calibrant.errors import ConflictError
from calibrant.runtime.settings import DEFAULT_REVISION, RevisionName
from calibrant.services.calibrators.comparison import ComparisonQuery, compare_revisions
from calibrant.web.page_context import PageContext, PageContextDependency
from calibrant.web.rendering import render_page

router = APIRouter(include_in_schema=False)


@router.get("/datasets/{name}/comparison")
def show_comparison(
    request: Request,
    page_context: PageContextDependency,
    context: ContextDependency,
    before: RevisionName | None = None,
    after: RevisionName | None = None,
) -> Response:
    comparison = error_message = None
    if not (before and after):
        before, after = _select_revisions(page_context)
    elif before == after:
        error_message = "Choose two different revisions."
    else:
        query = ComparisonQuery(before=before, after=after)
        try:
            comparison = compare_revisions(context.runner, page_context.dataset.name, query)
        except ConflictError as error:
            error_message = str(error)
    return render_page(
        request,
        "comparison.html",
        page_context=page_context,
        before_name=before,
        after_name=after,
        comparison=comparison,
        error_message=error_message,
    )


def _select_revisions(page_context: PageContext) -> tuple[str, str]:
    """Return the revision in use and the candidate.

    The candidate is the page's revision or, if that is the first, the newest. The default revision
    comes first and is taken to be in use; without it, the candidate's predecessor is.
    """
    revisions = sorted(
        page_context.dataset.revisions,
        key=lambda revision: (revision.revision != DEFAULT_REVISION, revision.created_at),
    )
    names = [revision.revision for revision in revisions] or [DEFAULT_REVISION]
    index = names.index(page_context.revision_name) or len(names) - 1
    return names[0 if DEFAULT_REVISION in names else index - 1], names[index]
