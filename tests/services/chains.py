"""Two-step answers for tests."""


def build_chain_answer(group, intent):
    steps = [("group", group), ("intent", intent)]
    return {
        "steps": [{"name": name, "probabilities": {prediction: 0.9}} for name, prediction in steps]
    }
