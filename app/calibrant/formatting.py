"""Number formats shared by messages, the command line and the dashboard."""


def format_percent(proportion: float, decimals: int = 1) -> str:
    """Format an estimate. Only exactly 0 shows as 0%, and only exactly 1 as 100%."""
    resolution = 10.0**-decimals
    rounded = round(100 * proportion, decimals)
    if rounded == 0 < proportion:
        return f"<{resolution:.{decimals}f}%"
    if rounded == 100 and proportion < 1:
        return f">{100 - resolution:.{decimals}f}%"
    return f"{rounded:.{decimals}f}%"


def format_exact_percent(proportion: float) -> str:
    """Format a setting, such as a target, with all of its digits."""
    return f"{100 * proportion:.12g}%"


def format_count(count: int, noun: str = "") -> str:
    """Format `count` with thousands separators, followed by the singular or plural of `noun`."""
    return f"{count:,} {noun}{'s' * (count != 1)}" if noun else f"{count:,}"
