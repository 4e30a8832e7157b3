import io

import pandas as pd
import pytest

from tests.parsing.helpers import PARQUET

NAMED = {"probabilities": {"cat": 0.25, "dog": 0.75}, "label": "dog"}
NUMBERED = {"probabilities": {"0": 0.25, "1": 0.75}, "label": "1"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (".pred_cat,.pred_dog,.pred_class,truth\n.25,.75,dog,dog", NAMED | {"prediction": "dog"}),
        ("predict,cat,dog,actual\ncat,.25,.75,dog", NAMED | {"prediction": "cat"}),
        ("label,prediction_score_cat,prediction_score_dog\ndog,.25,.75", NAMED),
        ("label,svm.cat,svm.dog,cost\ndog,.25,.75,.5", NAMED),
        ("label,cat (svm),dog (svm)\ndog,.25,.75", NAMED),
        ("label,P (Class=cat),P (Class=dog)\ndog,.25,.75", NAMED),
        ("label,pet_cat_PREDICTION,pet_dog_PREDICTION\ndog,.25,.75", NAMED),
        ("label,概率cat,概率dog\ndog,.25,.75", NAMED),
        ("# label cat dog\ndog .25 .75", NAMED),
        (
            "label;scores\ndog;[{'label': 'cat', 'score': 0.25}, {'label': 'dog', 'score': 0.75}]",
            NAMED,
        ),
        ("label,X0,X1\n1,.25,.75", NUMBERED),
        ('label,rawPrediction,probability\n1.0,"[-1.0,1.0]","[0.25,0.75]"', NUMBERED),
        ("label,probs\n1,[0.25 0.75]", NUMBERED),
        ('label,probs\n1,"c(0.25, 0.75)"', NUMBERED),
        ('label,probs\n1,"[np.float32(0.25), np.float32(0.75)]"', NUMBERED),
        ("label,scores\ndog,\"{'cat': 0.25, 'dog': 0.75}\"", NAMED),
        ("label,log_probs\n1,[-2 -1]", {"logprobs": {"0": -2, "1": -1}, "label": "1"}),
        (
            "target,prediction_label,prediction_score\n1,0,0.75",
            {"confidence": 0.75, "prediction": "0", "label": "1"},
        ),
    ],
)
def test_layout_of_another_tool_is_read(file_reader, table, expected):
    assert file_reader.read_rows(table) == [expected]


def test_common_prefix_is_kept_if_it_is_part_of_the_options(file_reader):
    (row,) = file_reader.read_rows("label,card_lost,card_late\ncard_late,.25,.75")
    assert list(row["probabilities"]) == ["card_lost", "card_late"]


def test_two_models_require_option_columns(file_reader):
    table = "label,svm_cat,svm_dog,knn_cat,knn_dog\ndog,.5,.5,.25,.75"
    assert file_reader.capture_error(table).parameters == ("option_columns",)
    assert file_reader.read_rows(table, option_columns="knn_cat,knn_dog") == [NAMED]


def test_spark_vector_in_parquet_is_read(file_reader):
    vector = {"type": 1, "size": None, "indices": None, "values": [0.25, 0.75]}
    pd.DataFrame({"label": [1.0], "probability": [vector]}).to_parquet(file := io.BytesIO())
    assert file_reader.read_rows(file.getvalue(), PARQUET) == [NUMBERED]


@pytest.mark.parametrize("cell", ["", "[0.5 nan]", "[0.5 ... 0.1]", "[[1]]", "{'a': 'b'}", "0.5"])
def test_invalid_vector_is_rejected_with_its_line(file_reader, cell):
    error = file_reader.capture_error(f"label,probs\n1,[0.5 0.5]\n1,{cell}")
    assert (error.faults[0].line, error.faults[0].column) == (3, "probs")


def test_error_lists_each_row_with_too_many_cells(file_reader):
    error = file_reader.capture_error("confidence,correct\n0,5,1\n1,1\n0,7,0")
    assert [fault.line for fault in error.faults] == [2, 4]


@pytest.mark.parametrize("cell", ["#VALEUR !", "Errore:502", "Erreur :502", "エラー:502"])
def test_localized_spreadsheet_error_is_rejected(file_reader, cell):
    error = file_reader.capture_error(f"confidence,prediction,label\n0.9,HTTP:502,{cell}")
    assert (error.field, "spreadsheet error" in error.detail) == ("label", True)


@pytest.mark.parametrize("template", ["prob_{}", "{}_prob"])
def test_option_name_may_contain_another_affix(file_reader, template):
    options = ["credit_score", "score_update", "loan"]
    (row,) = file_reader.read_rows(
        f"{','.join(map(template.format, options))},label\n.5,.3,.2,loan"
    )
    assert list(row["probabilities"]) == options
