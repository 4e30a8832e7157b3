import pickle
import re

import pytest

from calibrant.parsing.files import ColumnNames

DISTRIBUTION_ANSWER = {"probabilities": {"A": 0.7, "B": 0.2}, "label": "A"}
CONFIDENCE_ANSWER = {"confidence": 0.7, "prediction": "A", "label": "B"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("confidence,correct\n0.7,1", {"confidence": 0.7, "correct": True}),
        ("prob,is_correct\n0.7,no", {"confidence": 0.7, "correct": False}),
        ("prediction,label,confidence\nA,B,0.7", CONFIDENCE_ANSWER),
        ("pred,gold,conf\nA,B,0.7", CONFIDENCE_ANSWER),
        ("Pred Label,True Label,Probability\nA,B,0.7", CONFIDENCE_ANSWER),
        ("y_pred,y_true,score\nA,B,0.7", CONFIDENCE_ANSWER),
        ("score,label\n0.7,yes", {"score": 0.7, "label": "1"}),
        ("prob,y_true\n0.7,0.0", {"score": 0.7, "label": "0"}),
        ("y_true,y_pred,y_prob\n1,0,0.2", {"score": 0.2, "prediction": "0", "label": "1"}),
        ("margin,label\n-2.5,-1", {"margin": -2.5, "label": "0"}),
        ("label,A,B\nA,0.7,0.2", DISTRIBUTION_ANSWER),
        ("label,A,B,C\nA,0.7,0.2,", DISTRIBUTION_ANSWER),
        (",label,A,B,tokens\n0,A,0.7,0.2,512", DISTRIBUTION_ANSWER),
        ("gold,A_prob,B_prob,max_prob\nA,0.7,0.2,0.7", DISTRIBUTION_ANSWER),
        ("label,prob_A,prob_B,prob_C\nB,0.7,0.2,", DISTRIBUTION_ANSWER | {"label": "B"}),
        ("label,P_prob,Y_prob\nZ,0.7,0.2", {"probabilities": {"P": 0.7, "Y": 0.2}, "label": "Z"}),
        ("gold,weight,B\nweight,1,0", {"probabilities": {"weight": 1, "B": 0}, "label": "weight"}),
        ("label,P(A),P(B)\nA,0.7,0.2", DISTRIBUTION_ANSWER),
        ("label,probabilities.A,probabilities.B\nA,0.7,0.2", DISTRIBUTION_ANSWER),
        ("label,prob_A,prob_B,logit_A,logit_B\nA,0.7,0.2,3,1", DISTRIBUTION_ANSWER),
        ("label,top1,p1,top2,p2,top3,p3\nA,A,0.7,B,0.2,NA,NA", DISTRIBUTION_ANSWER),
        ("label,Top 2,top2_prob,Top 1,top1_prob\nA,B,0.2,A,0.7", DISTRIBUTION_ANSWER),
        ("label,p0,p1\n1.0,0.7,0.2", {"probabilities": {"0": 0.7, "1": 0.2}, "label": "1"}),
        ("label,A_logit,B_logit\nA,3,1", {"logits": {"A": 3, "B": 1}, "label": "A"}),
        ("label,A_logprob,B_logprob\nA,0,-inf", {"logprobs": {"A": 0, "B": -9999}, "label": "A"}),
        ("pred,gold,conf,bleu_score,f1_score\nA,B,0.7,0.1,0.2", CONFIDENCE_ANSWER),
        (
            "id,conf,correct,weight\n7.0,1,1,2",
            {"id": "7", "confidence": 1, "correct": True, "weight": 2},
        ),
    ],
)
def test_common_headers_are_mapped_without_parameters(file_reader, table, expected):
    assert file_reader.read_rows(table) == [expected]


@pytest.mark.parametrize(
    ("table", "query", "expected"),
    [
        (
            "label,score,truth\nA,0.7,B",
            {"prediction_column": "label", "confidence_column": "score"},
            CONFIDENCE_ANSWER,
        ),
        (
            "human,A,B,C\nA,0.7,0.2,0.1",
            {"label_column": "HUMAN", "option_columns": "A, B"},
            DISTRIBUTION_ANSWER,
        ),
        ("label,x,px,y,py\nA,A,0.7,B,0.2", {"top_columns": "x,px,y,py"}, DISTRIBUTION_ANSWER),
        ("label,A,B,revision\nA,0.7,0.2,v1", {"ignore_columns": "revision"}, DISTRIBUTION_ANSWER),
        ("label,A,B\nA,3,-1", {"numbers": "logits"}, {"logits": {"A": 3, "B": -1}, "label": "A"}),
        ("label,a,b,cost\na,0.7,0.2,0.05", {"options": ["A", "B"]}, DISTRIBUTION_ANSWER),
    ],
)
def test_parameters_override_inference(file_reader, table, query, expected):
    assert file_reader.read_rows(table, **query) == [expected]


def test_report_lists_mapped_and_ignored_columns(file_reader):
    file_reader.read_rows("Results\n\n,Gold,A_prob,B_prob,text,text\n0,A,0.7,0.2,Hello,x")
    assert file_reader.columns.read == {
        "Gold": "label",
        "A_prob": "probabilities[A]",
        "B_prob": "probabilities[B]",
    }
    assert file_reader.columns.ignored == ["(column 1)", "text (column 5)", "text (column 6)"]
    assert file_reader.columns.header_line == 3


def test_unlabelled_table_ignores_label_columns(file_reader):
    assert file_reader.read_rows("A;B\n0,7;0,2", labelled=False) == [
        {"probabilities": DISTRIBUTION_ANSWER["probabilities"]}
    ]
    assert file_reader.read_rows("confidence\n0.7", labelled=False) == [{"confidence": 0.7}]
    assert file_reader.read_rows("conf,correct\n0.7,maybe", labelled=False) == [{"confidence": 0.7}]
    assert file_reader.columns.ignored == ["correct"]


@pytest.mark.parametrize(
    ("table", "query", "expected_phrase"),
    [
        ("label,gold,pred,conf\nA,A,A,0.7", {}, "'label', 'gold' could be the label"),
        ("conf,score,correct\n0.7,0.7,1", {}, "'conf', 'score' could be"),
        ("score,correct\n0.7,1", {}, "'score' could be the prediction's confidence"),
        ("pred,label,prob\n1,1,0.9\n0,0,0.9", {}, "At line 3: The column 'prob' could be"),
        ("label,score\nPOSITIVE,0.9\nrefund,0.9", {}, "At line 3, column 'label'"),
        ("label,text\nA,Hello", {}, "No column contains the classifier's output"),
        ("confidence,text\n0.7,Hello", {}, "No column contains the ground truth"),
        ("0.7,1\n0.8,0", {}, "The header row has '0.7"),
        ("0.7,1", {}, "The header row has '0.7"),
        ("conf,correct\n0.7,1", {"label_column": "gold"}, "No unassigned column is named 'gold'"),
        ("conf,correct,revision\n0.7,1,v1", {}, "query string"),
        ("label,A,A\nA,0.7,0.2", {}, "unique, valid option name"),
        ("label,A,B\n" + "0,0.7,0.2\n" * 10, {}, "No label, such as '0'"),
        ("label,A_prob,B_prob\nA,3,1", {}, "between 0 and 1"),
    ],
)
def test_ambiguous_table_is_rejected_with_its_cause(file_reader, table, query, expected_phrase):
    error = file_reader.capture_error(table, **query)
    assert error.status == 422
    assert expected_phrase in error.detail


@pytest.mark.parametrize(
    ("table", "query", "expected_parameters"),
    [
        ("label,gold,pred,conf\nA,A,A,0.7", {}, "label_column"),
        ("id,uid,conf,correct\n1,2,0.7,1", {}, "id_column"),
        ("conf,score,correct\n0.7,0.7,1", {}, "confidence_column score_column margin_column"),
        ("score,correct\n0.7,1", {}, "confidence_column score_column"),
        ("label,A_prob,B_prob,A_score,B_score\nA,0.7,0.2,0.7,0.2", {}, "option_columns"),
        ("label,top1,option1,p1\nA,A,A,0.7", {}, "top_columns"),
        ("label,text\nA,Hello", {}, "confidence_column score_column option_columns top_columns"),
        ("confidence,text\n0.7,Hello", {}, "label_column correct_column"),
        ("conf,correct,revision\n0.7,1,v1", {}, "ignore_columns"),
        ("conf,correct\n0.7,1", {"label_column": "gold"}, "label_column"),
        ("label,x,y\nA,A,0.7", {"top_columns": "x"}, "top_columns"),
        (
            "label,x,y\nA,0.7,0.2",
            {"score_column": "x", "option_columns": "y"},
            "score_column option_columns",
        ),
        ("conf,correct\n0.7,1", {"encoding": "klingon"}, "encoding"),
        # These errors are relocated to a row, and then to a line and a column.
        ("pred,label,prob\n1,1,0.9\n0,0,0.9", {}, "confidence_column score_column"),
        ("label,score\nrefund,0.9", {}, "positive_option confidence_column"),
        ("conf,correct\n0.7,refund", {}, "label_column"),
        ("label,A_prob,B_prob\nA,3,1", {}, "numbers"),
        ("margin;label\n1.234;1", {}, "decimal"),
        ("conf,correct\nhigh,1", {}, ""),
    ],
)
def test_error_lists_the_parameters_that_its_message_names(
    file_reader, table, query, expected_parameters
):
    error = pickle.loads(pickle.dumps(file_reader.capture_error(table, **query)))  # as from a job
    assert error.status == 422
    assert error.parameters == tuple(expected_parameters.split())
    quoted_names = set(re.findall(r"`(\w+)`", error.detail))
    assert quoted_names & {*ColumnNames.model_fields, "positive_option"} == set(error.parameters)
    assert not re.search(r"\?\w+=", error.detail)
