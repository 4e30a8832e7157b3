"""Creating, reading and deleting datasets and their revisions."""

from calibrant.runtime.policy_validation import check_policy_against_calibrators
from calibrant.runtime.settings import Settings
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.snapshots.loading import load_snapshot
from calibrant.services.snapshots.models import DatasetSnapshot, RevisionSnapshot
from calibrant.services.transactions import begin_dataset_write
from calibrant.storage import lookup
from calibrant.storage.database import Database
from calibrant.storage.queries import datasets, deletion
from calibrant.storage.rows import decode_timestamp
from calibrant.views.datasets import DatasetView, RevisionView
from calibrant.views.monitoring import Breach


def list_datasets(snapshots: SnapshotCache) -> list[DatasetView]:
    snapshots.refresh_if_available()
    return [_build_dataset_view(dataset) for _, dataset in sorted(snapshots.by_name.items())]


def get_dataset(snapshots: SnapshotCache, name: str) -> DatasetView:
    return _build_dataset_view(snapshots.get_fresh_snapshot(name))


def get_revision(dataset: DatasetView, name: str) -> RevisionView:
    for revision in dataset.revisions:
        if revision.revision == name:
            return revision
    raise lookup.build_unknown_revision_error(dataset.name, name)


def put_dataset(
    database: Database, snapshots: SnapshotCache, name: str, update: Settings
) -> DatasetView:
    """Create the dataset if it is missing, and apply the fields that `update` sets explicitly."""
    with database.begin_write() as connection:
        defaults = Settings().model_dump(mode="json")
        dataset = datasets.lock_or_create_dataset(connection, name, defaults)
        datasets.update_dataset(
            connection, dataset.id, settings=update.merge_into(dataset.settings)
        )
        updated = lookup.get_dataset(connection, name)
        snapshot = load_snapshot(connection, updated, snapshots.by_name.get(name))
        if update.names_options:
            calibrators = [active.calibrator for active in snapshot.active_calibrators.values()]
            check_policy_against_calibrators(
                [calibrator.evidence for calibrator in calibrators],
                [calibrator.options_by_step for calibrator in calibrators],
            )
    snapshots.refresh_if_available()
    return _build_dataset_view(snapshot)


def delete_dataset(database: Database, snapshots: SnapshotCache, name: str) -> None:
    with begin_dataset_write(database, snapshots, name, use_reserve=True) as (connection, dataset):
        deletion.delete_dataset(connection, dataset.id)


def delete_revision(
    database: Database, snapshots: SnapshotCache, name: str, revision_name: str
) -> None:
    with begin_dataset_write(database, snapshots, name, use_reserve=True) as (connection, dataset):
        revision = lookup.get_revision(connection, dataset, revision_name)
        deletion.delete_revision(connection, revision.id)
        datasets.invalidate_snapshots(connection, dataset.id)


def _build_dataset_view(dataset: DatasetSnapshot) -> DatasetView:
    return DatasetView.model_construct(
        **dict(dataset.settings),
        name=dataset.name,
        simulated=dataset.simulated,
        created_at=decode_timestamp(dataset.created_at),
        revisions=[_build_revision_view(revision) for revision in dataset.revisions.values()],
    )


def _build_revision_view(revision: RevisionSnapshot) -> RevisionView:
    active = revision.active
    return RevisionView(
        revision=revision.name,
        answers=revision.answer_count,
        pool=revision.pool_size,
        calibrator=active.calibrator.version if active else None,
        method=active.calibrator.method if active else None,
        threshold=active.threshold if active else None,
        breached=bool(active and active.is_breached),
        breach=Breach.from_guarantee(active.breach.guarantee) if active and active.breach else None,
        created_at=decode_timestamp(revision.created_at),
    )
