"""The demo's pool: simulated answers, each with a generated message that shows its true intent."""

from functools import cache
from typing import Any

from calibrant.services.demo.simulation import simulate_tickets

_OPENINGS = ("", "Hello. ", "Hi there. ", "Good morning. ", "Sorry to bother you. ")
_CLOSINGS = ("", " Thanks.", " Can you help?", " This is urgent.")
_REQUESTS_BY_INTENT = {
    "refund": (
        "I returned order {number}, and would like my money back.",
        "I no longer want order {number}. Please refund it.",
        "How do I get a refund for order {number}?",
    ),
    "double_charge": (
        "I was charged twice for order {number}.",
        "My statement shows two identical payments for order {number}.",
        "You billed my card a second time for order {number}.",
    ),
    "invoice": (
        "Please send me the invoice for order {number}.",
        "My accountant needs a VAT invoice for order {number}.",
        "Where can I download the invoice for order {number}?",
    ),
    "late": (
        "Order {number} was due last week, and still has not arrived.",
        "I have been waiting three weeks for order {number}.",
        "The delivery of order {number} is five days late.",
    ),
    "damaged": (
        "Order {number} arrived broken.",
        "The box of order {number} was crushed, and the lamp is cracked.",
        "The table in order {number} was damaged in transit.",
    ),
    "wrong_address": (
        "Order {number} was delivered to my old address.",
        "I typed the wrong street on order {number}.",
        "Order {number} is on its way to the wrong address.",
    ),
    "password": (
        "I have forgotten my password.",
        "The link to reset my password has expired.",
        "The site says that my password is incorrect.",
    ),
    "close_account": (
        "Please close my account.",
        "I want to delete my account permanently.",
        "I no longer use my account. How do I close it?",
    ),
    "change_email": (
        "I need to change the email address on my account.",
        "I have a new email address. Please update it.",
        "Please use my work email instead of my personal one.",
    ),
}


@cache
def simulate_pool() -> list[dict[str, Any]]:
    """Return labelled answers. Storing them as a pool discards the labels."""
    return simulate_tickets(3_000, seed=101, skill=2.3)


def get_message(answer_id: str) -> str | None:
    """Return the customer's message, or None if `answer_id` is not in the demo's pool."""
    return _generate_messages().get(answer_id)


@cache
def _generate_messages() -> dict[str, str]:
    messages = {}
    for number, ticket in enumerate(simulate_pool(), 10_000):
        parts = _OPENINGS, _REQUESTS_BY_INTENT[ticket["steps"][-1]["label"]], _CLOSINGS
        template = "".join(choices[number % len(choices)] for choices in parts)
        messages[ticket["id"]] = template.format(number=number)
    return messages
