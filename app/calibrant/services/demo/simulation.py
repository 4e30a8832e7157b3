"""A seeded simulation of a two-step ticket classifier. It uses no real ticket or model."""

from typing import Any

import numpy as np

_LOGIT_SCALE = 3.2  # About 2.3 would give calibrated probabilities.
_INTENTS_BY_TEAM = {
    "billing": ["refund", "double_charge", "invoice"],
    "shipping": ["late", "damaged", "wrong_address"],
    "account": ["password", "close_account", "change_email"],
}


def simulate_tickets(count: int, *, seed: int, skill: float = 2.9) -> list[dict[str, Any]]:
    """Return labelled answers from an overconfident classifier of teams, then intents.

    `skill` is the mean margin of the true option's logit. A `seed` gives the same tickets at every
    `skill`, which simulates two prompts on one set of inputs.
    """
    rng = np.random.default_rng(seed)
    teams, intents = rng.integers(3, size=(2, count))
    margins = rng.gamma(12, skill / 12, size=(2, count, 1))
    logits = rng.normal(size=(2, count, 3)) + margins * np.eye(3)[[teams, intents]]
    odds = np.exp(_LOGIT_SCALE * (logits - logits.max(axis=2, keepdims=True)))
    probabilities = (odds / odds.sum(axis=2, keepdims=True)).tolist()

    team_names, tickets = list(_INTENTS_BY_TEAM), []
    for index, (team, intent) in enumerate(zip(teams.tolist(), intents.tolist(), strict=True)):
        team_probabilities, intent_probabilities = probabilities[0][index], probabilities[1][index]
        predicted_team = team_names[team_probabilities.index(max(team_probabilities))]
        true_intent = _INTENTS_BY_TEAM[team_names[team]][intent]
        steps = [
            _build_step("team", team_names, team_probabilities, team_names[team]),
            _build_step(
                "intent", _INTENTS_BY_TEAM[predicted_team], intent_probabilities, true_intent
            ),
        ]
        tickets.append({"id": f"ticket-{seed}-{index}", "steps": steps})
    return tickets


def _build_step(
    name: str, options: list[str], probabilities: list[float], label: str
) -> dict[str, Any]:
    return {
        "name": name,
        "probabilities": dict(zip(options, probabilities, strict=True)),
        "label": label,
    }
