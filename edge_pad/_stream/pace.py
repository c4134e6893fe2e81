"""How often to check a shortcut. Any rule would keep the bound; this one spends the budget where it buys most."""

_BOLDNESS = 5.0  # at the usual balance, a shortcut is taken up to a risk of this many budgets
_USUAL_BALANCE, _CUSHION, _THRIFT = 25.0, 6.0, 0.7
_BOLDEST = 0.5
_CAUTION, _STEEPNESS = 1.2, 0.6


def wanted_chance(risk: float, balance: float, budget: float) -> float:
    """The chance of an audit for an answer with this risk of being changed.

    Above a limit, which rises with the balance, the whole model always runs. Below it the chance falls smoothly and not
    at once, because a change that is found at a small chance takes much of the balance.
    """
    limit = _BOLDNESS * budget * ((balance + _CUSHION) / _USUAL_BALANCE) ** _THRIFT
    if limit > _BOLDEST:
        limit = _BOLDEST
    if risk >= limit:
        return 1.0
    caution = _CAUTION * risk / (balance + 1)
    return float((caution / (limit - risk + caution)) ** _STEEPNESS)
