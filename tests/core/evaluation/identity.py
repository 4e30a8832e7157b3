from calibrant.core.answers import CalibratedAnswers


def apply_identity_calibration(answers):
    return CalibratedAnswers(answers.confidence, answers.steps[-1].predicted)
