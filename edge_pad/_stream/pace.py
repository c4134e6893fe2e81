"""How often to check a shortcut. Any rule would keep the bound; this one spends the budget where it buys most."""

_BOLDNESS = 4.7  # at the usual balance, a shortcut is taken up to a risk of this many budgets
_USUAL_BALANCE, _CUSHION, _THRIFT = 25.0, 10.0, 0.75
_BOLDEST = 0.6
_CAUTION, _STEEPNESS = 0.85, 0.55


def wanted_chance(risk: float, balance: float, budget: float, busy: float = 0.2) -> float:
    """The chance of an audit for an answer with this risk of being changed.

    Above a limit, which rises with the balance, the whole model always runs. Below it the chance falls smoothly and not
    at once, because a change that is found at a small chance takes much of the balance. `busy` is the share
    of frames that are computed for their risk: the higher it is, the less a large balance and its rare audits can save.
    """
    limit = _BOLDNESS * budget * ((balance + _CUSHION) / _USUAL_BALANCE) ** _THRIFT * (5 * busy + 0.25) ** 0.25
    if limit > _BOLDEST:
        limit = _BOLDEST
    if risk >= limit:
        return 1.0
    caution = _CAUTION * risk / (balance + 1)
    return float((caution / (limit - risk + caution)) ** _STEEPNESS)
