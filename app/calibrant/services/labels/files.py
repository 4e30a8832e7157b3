"""Storing the labels of a file."""

from pathlib import Path

from calibrant import limits
from calibrant.parsing.files import FileSpec
from calibrant.parsing.files.label_reader import LabelFile
from calibrant.services.background.process_runner import ProcessRunner
from calibrant.services.labels.submission import add_labels
from calibrant.services.snapshots.cache import SnapshotCache
from calibrant.services.spooling import create_temporary_file
from calibrant.storage.database import Database
from calibrant.views.labels import LabelsMatched


def add_label_file(
    runner: ProcessRunner,
    snapshots: SnapshotCache,
    name: str,
    revision_name: str | None,
    body: bytes,
    spec: FileSpec,
) -> LabelsMatched:
    with create_temporary_file() as path:
        path.write_bytes(body)
        file = runner.run(_read_label_file, path, spec)
    with file.locate_errors():
        return add_labels(runner.database, snapshots, name, revision_name, file.labels)


def _read_label_file(_database: Database, path: Path, spec: FileSpec) -> LabelFile:
    return LabelFile(path, spec, limits.MAX_LABELS_PER_REQUEST)
