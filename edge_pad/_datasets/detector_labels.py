"""A detector's class names. Unlike a classifier's, they may have gaps: COCO numbers its 80 classes from 1 to 90."""

from edge_pad._datasets.label_files import NO_CLASS, check_labels, listed_names

_COCO_USED = [place for place in range(90) if place + 1 not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def _as_coco(names: list[str], count: int) -> list[str]:
    """Lists and models of COCO each have its gaps or not, and a list may go on past the last class that is used."""
    keys = [name.casefold().replace(" ", "") for name in names]
    if "person" not in keys[:2] or "toothbrush" not in keys:
        return []
    names = names[keys.index("person") : keys.index("toothbrush") + 1]  # a background may have any name
    if (len(names), count) == (90, 80):
        return [names[place] for place in _COCO_USED]
    if (len(names), count) == (80, 90):
        return [names[_COCO_USED.index(place)] if place in _COCO_USED else "" for place in range(90)]
    return names


def parse_detector_labels(content: bytes, source: object, count: int) -> list[str]:
    """A number that has no class gets an empty name. Numbers that share a name are watched as one class."""
    listed = ["" if NO_CLASS.fullmatch(name) else name for name in listed_names(content, source, count, has_gaps=True)]
    named, after_background = [name for name in listed if name], listed if any(listed[:1]) else listed[1:]
    readings = (_as_coco(after_background, count), listed, after_background, named)
    names = next((reading for reading in readings if len(reading) == count and named), [])
    named = [name for name in names if name] or named
    check_labels(named, source, len(named) if names else count, may_share=True)
    return names
