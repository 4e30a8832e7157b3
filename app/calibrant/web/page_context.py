"""The dataset and revision that a page displays, resolved from its URL."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query

from calibrant import limits
from calibrant.api.dependencies import ContextDependency, DatasetNamePath
from calibrant.runtime.settings import DEFAULT_REVISION, RevisionName
from calibrant.services.datasets import management
from calibrant.views.datasets import DatasetView, RevisionView
from calibrant.web.urls import build_url

NameQuery = Annotated[str, Query(max_length=limits.MAX_NAME_LENGTH)]


@dataclass(frozen=True)
class PageContext:
    dataset: DatasetView
    revision: RevisionView | None  # None if the dataset has no revisions

    @property
    def revision_name(self) -> str:
        return self.revision.revision if self.revision else DEFAULT_REVISION

    @property
    def active_version(self) -> int | None:
        return self.revision.calibrator if self.revision else None

    @property
    def pool_size(self) -> int:
        return self.revision.pool if self.revision else 0

    @property
    def active_method(self) -> str | None:
        return self.revision.method if self.revision else None

    def build_page_url(self, path: str = "", **query: object) -> str:
        """Return the URL of a page of this dataset. `query` can override the revision."""
        query = {"revision": self.revision and self.revision_name} | query
        return build_url(f"/datasets/{self.dataset.name}{path}", **query)

    def build_upload_url(self, path: str = "", **query: object) -> str:
        query = {"dataset": self.dataset.name, "revision": self.revision_name} | query
        return build_url(f"/upload{path}", **query)

    def build_settings_url(self) -> str:
        return build_url(f"/v1/datasets/{self.dataset.name}")

    def build_revision_url(self, revision_name: str) -> str:
        return f"{self.build_settings_url()}/revisions/{quote(revision_name, safe='')}"

    def build_api_url(self, path: str, **query: object) -> str:
        api_path = f"/v1/datasets/{self.dataset.name}{path}"
        return build_url(api_path, revision=self.revision_name, **query)


def _load_page_context(
    name: DatasetNamePath, context: ContextDependency, revision: RevisionName | None = None
) -> PageContext:
    dataset = management.get_dataset(context.snapshots, name)
    if revision is None:
        return PageContext(dataset, max(dataset.revisions, key=_get_display_priority, default=None))
    return PageContext(dataset, management.get_revision(dataset, revision))


def _get_display_priority(revision: RevisionView) -> tuple[object, ...]:
    """Prefer a revision with an active calibrator, then the default one, then the newest."""
    has_calibrator = revision.calibrator is not None
    return has_calibrator, revision.revision == DEFAULT_REVISION, revision.created_at


PageContextDependency = Annotated[PageContext, Depends(_load_page_context)]
