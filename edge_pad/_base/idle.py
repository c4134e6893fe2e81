"""Options that were given, but can change nothing."""

from collections.abc import Collection

from edge_pad._base.errors import log

# For each situation: the options that it leaves idle, and why. An option is named once, for the first that applies.
_IDLE = {
    "no_samples": (
        "max_disagreement confidence max_slowdown score seed",
        "without --data there are no exits. A stream takes its own --budget.",
    ),
    "placed_by_hand": ("max_slowdown effort", "--at places the exits, and makes no previews."),
    "not_pictures": ("resize channel_order", "this model's samples are not pictures."),
    "not_colour": ("model_order", "this model's samples are not colour pictures."),
    "whole_model_only": ("budget audit", "--no-early-exit, --scores and --ensand run the whole model."),
    "no_exits": ("budget audit", "no exit is certified within the budget. `edge-pad inspect` lists those with one."),
    "no_tables": ("false_alarms unknown_rule single_output", "the bundle was made without samples."),
    "replaced": ("reset", "--replace forgets too."),
    "untaught": ("reset holdout", "nothing is taught."),
    "nothing_to_certify": ("holdout", "the taught bundle has no exits to certify."),
    "no_broker": ("name", "it is for --mqtt, --notify and --on-event."),
}


def warn_of_idle(given: Collection[str], **situations: object) -> None:
    """`given` names the options that the user set. Each keyword says whether a situation of the table applies.

    A keyword may give a more exact reason in place of True.
    """
    reasons: dict[str, str] = {}
    for situation, applies in situations.items():
        options, reason = _IDLE[situation]
        if applies:
            reasons = dict.fromkeys(options.split(), applies if isinstance(applies, str) else reason) | reasons
    for option, reason in reasons.items():
        if option in given:
            log.warning(f"--{option.replace('_', '-')} has no effect: {reason}")
