"""Input and resource limits. docs/production.md lists them, and a test compares the two."""

MIB = 1024 * 1024

MAX_SMALL_BODY_BYTES = 4 * MIB  # one decision, settings, a fit request, labels
MAX_BATCH_BODY_BYTES = 64 * MIB
MAX_FILE_BODY_BYTES = 512 * MIB  # uploads and evaluations
MAX_DECOMPRESSED_BYTES = 1024 * MIB
MAX_WORKBOOK_BYTES = 128 * MIB  # xlsx, decompressed
MAX_ANSWER_BYTES = 4 * MIB  # one answer in a file

MAX_ANSWERS_PER_BATCH = 100_000
MAX_LABELS_PER_REQUEST = 10_000
MAX_PENDING_LABELS = 1_000_000  # per dataset
MAX_ANSWERS_PER_REVISION = 2_000_000
MAX_OPTIONS_PER_STEP = 10_000
MAX_TABLE_COLUMNS = 16_384
MAX_STEPS = 8
MAX_FEATURES = 32
MAX_GROUPS = 100
MAX_SEGMENTS = 1_000  # distinct values in one sample
MAX_JSON_DEPTH = 1_000  # nested arrays and objects
MAX_TEXT_LENGTH = 256  # ids, options, labels and step names
MAX_NAME_LENGTH = 100  # datasets and revisions

MAX_REVISIONS = 1_000
MAX_EMPTY_REVISIONS = 100  # created by decisions, with neither answers nor a calibrator
MAX_CACHED_QUERIES = 256

MAX_RUNNING_JOBS = 2  # per job queue
MAX_QUEUED_JOBS = 32

MAX_STALL_SECONDS = 20  # while a request is received
MIN_BYTES_PER_SECOND = 1_000
