"""Inference of a table's column mapping from its headers and its first rows."""

from collections.abc import Iterable, Sequence
from itertools import islice

from calibrant import limits
from calibrant.errors import InvalidInputError, build_input_error
from calibrant.parsing.schema import NESTED_FIELDS
from calibrant.parsing.settings import DEFAULT_PARSING, ParsingSettings
from calibrant.parsing.tables.ambiguity import check_option_columns
from calibrant.parsing.tables.cells import (
    UNDECODABLE_BYTE,
    is_binary_class,
    parse_decimal,
    parse_name_or_empty,
)
from calibrant.parsing.tables.column_mapping import (
    LABEL_ROLES,
    NON_OUTPUT_ROLES,
    SCALAR_FORMS,
    ColumnMapping,
)
from calibrant.parsing.tables.column_names import ColumnNames
from calibrant.parsing.tables.explicit_columns import map_explicit_columns
from calibrant.parsing.tables.grid import ColumnChunk
from calibrant.parsing.tables.headers import (
    get_role,
    get_vector_form,
    iter_affixes,
    normalize_name,
    parse_option_headers,
    parse_option_rank,
    parse_value_rank,
)
from calibrant.parsing.tables.vectors import has_vectors

# The normalized headers that pandas writes for an unnamed index.
_ROW_INDEX_HEADERS = ("", "index", "unnamed0", "level0", "indexlevel0")
_VECTOR_HEADERS = ("probabilities", "probability", "probs", "proba", "probas", "logits")
_MAX_SAMPLED_CELLS = 50
_MAX_SAMPLED_HEADERS, _MAX_AFFIXES = 1_000, 50
# `output.confidence` has one of these roles if the table is otherwise incomplete; `user.id` never.
_NESTED_ROLES = ("label", "correct", "prediction", "probability", *SCALAR_FORMS)


def infer_column_mapping(
    headers: Sequence[str],
    first_chunk: ColumnChunk,
    names: ColumnNames,
    parsing: ParsingSettings,
    *,
    labelled: bool,
) -> ColumnMapping:
    """Map columns by `names` first, then by header, then by the values in `first_chunk`."""
    for reads_nested_keys in (False, True):
        mapping = ColumnMapping([header.strip() for header in headers])
        unassigned = map_explicit_columns(
            mapping, names, parsing.answer_type.attribute_by_name, first_chunk
        )
        if reads_nested_keys:
            unassigned = {column: _get_nested_key(name) for column, name in unassigned.items()}
        inferrer = _ColumnInferrer(mapping, unassigned, first_chunk, names.numbers, parsing)
        inferrer.infer_non_output_columns(labelled=labelled)
        inferrer.infer_output_columns()
        roles = mapping.columns_by_role.keys()
        needs_prediction = labelled and mapping.form == "confidence" and "correct" not in roles
        has_truth = "correct" in roles or "label" in roles or not labelled
        if mapping.form and has_truth and ("prediction" in roles or not needs_prediction):
            break
    mapping.unassigned_columns = sorted(unassigned.keys() - mapping.describe_columns().keys())
    if not mapping.form:
        raise _build_missing_column_error(
            mapping,
            "the classifier's output",
            "'confidence' or 'score'",
            ("confidence_column", "score_column", "option_columns", "top_columns"),
        )
    if not labelled:
        _remove_label_roles(mapping)
    elif not mapping.get_role_columns("label", "correct"):
        raise _build_missing_column_error(
            mapping, "the ground truth", "'label' or 'correct'", ("label_column", "correct_column")
        )
    return mapping


def infer_record_mapping(
    headers: Sequence[str], names: ColumnNames, named_fields: Iterable[str], *, labelled: bool
) -> ColumnMapping:
    """Map a table whose output columns are named after the fields of a JSON answer."""
    mapping = ColumnMapping(list(headers))
    empty_chunk = [()] * len(headers)
    unassigned = map_explicit_columns(mapping, names, named_fields, empty_chunk)
    inferrer = _ColumnInferrer(mapping, unassigned, empty_chunk, None, DEFAULT_PARSING)
    inferrer.infer_non_output_columns(labelled=labelled)
    for column, header in unassigned.items():
        is_field = header in (*NESTED_FIELDS, "format")
        if is_field and mapping.columns_by_role.setdefault(header, column) != column:
            raise build_input_error(f"More than one column is named {header!r}. Remove one.")
    if not labelled:
        _remove_label_roles(mapping)
    return mapping


def _get_nested_key(header: str) -> str:
    key = header.rpartition(".")[2]
    return key if get_role(key) in _NESTED_ROLES else header


def _remove_label_roles(mapping: ColumnMapping) -> None:
    for role in LABEL_ROLES:
        mapping.columns_by_role.pop(role, None)


class _ColumnInferrer:
    """Adds columns of `unassigned` (headers by column) to `mapping`."""

    def __init__(
        self,
        mapping: ColumnMapping,
        unassigned: dict[int, str],
        first_chunk: ColumnChunk,
        explicit_form: str | None,
        parsing: ParsingSettings,
    ) -> None:
        self._mapping, self._unassigned, self._first_chunk = mapping, unassigned, first_chunk
        self._explicit_form, self._positive_option = explicit_form, parsing.positive_option
        self._dataset_option_keys = set(map(normalize_name, parsing.options or ()))

    def infer_non_output_columns(self, *, labelled: bool) -> None:
        for role in NON_OUTPUT_ROLES:
            if role not in self._mapping.columns_by_role:
                self._infer_role_column(role, is_read=labelled or role not in LABEL_ROLES)
        self._reject_query_parameter_columns()

    def _infer_role_column(self, role: str, *, is_read: bool) -> None:
        """Several matching columns are an error only if the role `is_read`."""
        columns = self._find_columns(role)
        if columns and role == "weight" and role in self._collect_known_option_keys():
            return  # The column belongs to an option named "weight".
        if len(columns) > 1 and is_read:
            raise self._build_ambiguity_error(columns, f"the {role}", f"{role}_column")
        for column in columns:
            self._mapping.columns_by_role[role] = column
            del self._unassigned[column]

    def _reject_query_parameter_columns(self) -> None:
        if columns := self._find_columns("query_parameter"):
            raise build_input_error(
                f"The column {self._mapping.format_header(columns[0])!r} belongs in the query "
                "string. Send one file per value, and set the `ignore_columns` parameter to the "
                "column's name.",
                parameters=("ignore_columns",),
            )

    def infer_output_columns(self) -> None:
        """Apply the first rule that matches. The mapping's `form` stays empty if none does."""
        mapping, is_explicit = self._mapping, bool(self._mapping.form)
        for apply_rule in (
            self._infer_ranked_columns,
            self._infer_dataset_option_columns,
            self._infer_affixed_option_columns,
            self._infer_vector_column,
            self._infer_scalar_column,
            self._infer_option_columns_from_values,
        ):
            if not mapping.form:
                apply_rule()
        if not mapping.options_by_column:
            return
        self._reject_undecodable_option_headers()
        option_keys = self._collect_known_option_keys()
        if option_keys.isdisjoint(map(normalize_name, mapping.options_by_column.values())):
            has_affix = self._strip_common_affix(option_keys, is_explicit=is_explicit)
            if not (has_affix or is_explicit) and mapping.form == "probabilities":
                check_option_columns(mapping, self._first_chunk)

    def _reject_undecodable_option_headers(self) -> None:
        """Such a header matches no option, so its column could be ignored without an error."""
        for column in {*self._mapping.options_by_column, *self._unassigned}:
            is_undecodable = UNDECODABLE_BYTE.search(self._mapping.headers[column])
            if is_undecodable and self._has_option_values(column):
                header = self._mapping.format_header(column)
                raise build_input_error(f"The header {header!r} is not a valid option name.")

    def _strip_common_affix(self, option_keys: set[str], *, is_explicit: bool) -> bool:
        """Read `class_a, class_b` as options a and b, if known options match. Return if so."""
        mapping = self._mapping
        headers = {
            column: mapping.headers[column][: limits.MAX_TEXT_LENGTH]
            for column in mapping.options_by_column
        }
        affixes = dict.fromkeys(
            affix
            for header in islice(headers.values(), _MAX_SAMPLED_HEADERS)
            for affix in iter_affixes(header, option_keys)
        )
        matches = []
        # Of equal matches the last is used: the longest affix, which includes any punctuation.
        for prefix, suffix in sorted(islice(affixes, _MAX_AFFIXES), key=lambda a: len("".join(a))):
            group = {
                column: parse_name_or_empty(header.removeprefix(prefix).removesuffix(suffix))
                for column, header in headers.items()
                if header.startswith(prefix) and header.endswith(suffix)
            }
            if len(group) >= (len(headers) if is_explicit else 2):
                matches.append((len(option_keys & set(map(normalize_name, group.values()))), group))
        if not (best_count := max((count for count, _ in matches), default=0)):
            return False
        best = {tuple(group): group for count, group in matches if count == best_count}
        if len(best) > 1:
            first_columns = [columns[0] for columns in best]
            raise self._build_ambiguity_error(first_columns, "an option column", "option_columns")
        (mapping.options_by_column,) = best.values()
        return True

    def _infer_vector_column(self) -> None:
        """Match a column, such as `probs`, whose cells are lists or objects."""
        forms_by_column = {
            column: form
            for column, header in self._unassigned.items()
            if (form := get_vector_form(header)) and has_vectors(self._first_chunk[column])
        }
        preferred_form = self._explicit_form or "probabilities"
        columns = [column for column, form in forms_by_column.items() if form == preferred_form]
        columns = columns or list(forms_by_column)
        scalar_columns = set(self._find_columns(*SCALAR_FORMS, "probability")) - set(columns)
        if scalar_columns:  # `token_logprobs` beside `confidence` is not the distribution.
            headers = self._unassigned
            columns = [
                column for column in columns if normalize_name(headers[column]) in _VECTOR_HEADERS
            ]
        if len(columns) > 1:
            raise self._build_ambiguity_error(columns, "the options' values", "option_columns")
        if columns:
            self._mapping.set_vector_column(columns[0], self._explicit_form)

    def _infer_ranked_columns(self) -> None:
        """Match a top-k list, such as `top1, p1, top2, p2`."""
        option_columns: dict[int, int] = {}  # by rank
        value_columns: dict[int, int] = {}
        for column, header in self._unassigned.items():
            for rank, columns_by_rank in (
                (parse_option_rank(header), option_columns),
                (parse_value_rank(header), value_columns),
            ):
                if rank is None:
                    continue
                first_column = columns_by_rank.setdefault(rank, column)
                if first_column != column and option_columns:
                    raise self._build_ambiguity_error(
                        [first_column, column], f"the column of rank {rank}", "top_columns"
                    )
        if ranks := sorted(option_columns.keys() & value_columns.keys()):
            pairs = [(option_columns[rank], value_columns[rank]) for rank in ranks]
            self._mapping.set_ranked_columns(pairs, self._explicit_form)

    def _infer_dataset_option_columns(self) -> None:
        """Match headers that equal the dataset's options."""
        columns = [
            column
            for column, header in self._unassigned.items()
            if _normalize_option(header) in self._dataset_option_keys
        ]
        if len(columns) > 1:
            self._mapping.set_option_columns(columns, self._explicit_form, strip_affixes=False)

    def _infer_affixed_option_columns(self) -> None:
        """Match headers with a common affix, such as `refund_prob, delivery_prob`."""
        mapping, option_keys = self._mapping, self._collect_known_option_keys()
        columns_by_affix: dict[str, list[int]] = {}
        matches = zip(
            self._unassigned, parse_option_headers(self._unassigned.values()), strict=True
        )
        option_headers = {column: match for column, match in matches if match}
        for column, option_header in option_headers.items():
            # A role's alias such as `max_prob` is excluded, but `Y_prob` may accompany `N_prob`.
            header, option = self._unassigned[column], option_header.option
            if not get_role(header) or len(option) == 1 or normalize_name(option) in option_keys:
                columns_by_affix.setdefault(option_header.affix, []).append(column)

        scalar_columns = set(self._find_columns(*SCALAR_FORMS, "probability"))

        def is_distribution(columns: list[int]) -> bool:
            # With a separate confidence column, `bleu_score, f1_score` are unrelated metrics,
            # unless one of them names a known option.
            keys = (_normalize_option(option_headers[column].option) for column in columns)
            return len(columns) > 1 and (
                scalar_columns.issubset(columns) or not option_keys.isdisjoint(keys)
            )

        groups = list(filter(is_distribution, columns_by_affix.values()))
        form = self._explicit_form or "probabilities"
        groups = [group for group in groups if option_headers[group[0]].form == form] or groups
        if len(groups) > 1:
            first_columns = [group[0] for group in groups]
            raise self._build_ambiguity_error(first_columns, "an option column", "option_columns")
        if groups:
            mapping.set_option_columns(groups[0], self._explicit_form)

    def _infer_scalar_column(self) -> None:
        """Match a single confidence, score or margin."""
        columns = self._find_columns(*SCALAR_FORMS, "probability")
        if len(columns) > 1:
            parameters = (f"{form}_column" for form in SCALAR_FORMS)
            raise self._build_ambiguity_error(columns, "the classifier's output", *parameters)
        if not columns:
            return
        mapping, column = self._mapping, columns[0]
        role = get_role(self._unassigned[column]) or ""
        if role in ("score", "probability"):
            # If `label_column` names another column, `label, score` is the classifier's output.
            for label_column in self._find_columns("label")[:1]:
                if normalize_name(self._unassigned[label_column]) == "label":
                    mapping.columns_by_role.setdefault("prediction", label_column)
            role, mapping.has_ambiguous_form = self._resolve_ambiguous_form(column, role), True
        mapping.form, mapping.columns_by_role[role] = role, column

    def _resolve_ambiguous_form(self, column: int, header_role: str) -> str:
        """Return "score" or "confidence", according to the other columns."""
        columns_by_role = self._mapping.columns_by_role
        if self._positive_option and "correct" not in columns_by_role:
            return "score"
        if "prediction" in columns_by_role:
            predictions = filter(None, self._first_chunk[columns_by_role["prediction"]])
            return "score" if all(map(is_binary_class, predictions)) else "confidence"
        if "label" in columns_by_role:
            return "score"
        if header_role == "probability":
            return "confidence"
        if "correct" in columns_by_role:
            raise self._mapping.build_ambiguous_form_error(column)
        return "score"

    def _infer_option_columns_from_values(self) -> None:
        """Match columns of probabilities, and headers that occur as labels or predictions."""
        nested_roles = {get_role(_get_nested_key(header)) for header in self._unassigned.values()}
        if not nested_roles.isdisjoint(("probability", *SCALAR_FORMS)):
            return  # `output.confidence` is no option.
        option_keys = self._collect_observed_option_keys()
        columns = [
            column
            for column, header in self._unassigned.items()
            if normalize_name(header) not in _ROW_INDEX_HEADERS
            and (_normalize_option(header) in option_keys or self._has_option_values(column))
        ]
        if len(columns) > 1 and any(map(self._has_option_values, columns)):
            self._mapping.set_option_columns(columns, self._explicit_form, strip_affixes=False)

    def _has_option_values(self, column: int) -> bool:
        """Decide by majority, so that an invalid cell is reported and its column is not ignored."""
        cells = islice(filter(str.strip, self._first_chunk[column]), _MAX_SAMPLED_CELLS)
        values = list(map(parse_decimal, cells))
        is_unbounded = self._explicit_form not in (None, "probabilities")
        valid_count = sum(
            value is not None and (is_unbounded or 0 <= value <= 1) for value in values
        )
        return 2 * valid_count > len(values)

    def _find_columns(self, *roles: str) -> list[int]:
        return [column for column, header in self._unassigned.items() if get_role(header) in roles]

    def _collect_observed_option_keys(self) -> set[str]:
        """Return the normalized labels and predictions of the first chunk."""
        return {
            _normalize_option(cell)
            for column in self._mapping.get_role_columns("label", "prediction")
            for cell in set(self._first_chunk[column])
        } - {""}

    def _collect_known_option_keys(self) -> set[str]:
        return self._dataset_option_keys | self._collect_observed_option_keys()

    def _build_ambiguity_error(
        self, columns: Iterable[int], description: str, *parameters: str
    ) -> InvalidInputError:
        return build_input_error(
            f"Each of {self._mapping.format_header_list(columns)} could be {description}. "
            f"Set the {_format_alternatives(parameters)} parameter to choose.",
            parameters=parameters,
        )


def _build_missing_column_error(
    mapping: ColumnMapping, description: str, standard_headers: str, parameters: tuple[str, ...]
) -> InvalidInputError:
    return build_input_error(
        f"No column contains {description}. The header row has {mapping.format_header_list()}. "
        f"Name a column {standard_headers}, or set the {_format_alternatives(parameters)} "
        "parameter.",
        parameters=parameters,
    )


def _format_alternatives(parameters: Sequence[str]) -> str:
    *leading, last = (f"`{parameter}`" for parameter in parameters)
    return f"{', '.join(leading)} or {last}" if leading else last


def _normalize_option(text: str) -> str:
    return normalize_name(parse_name_or_empty(text))
