"""Users' names and labels as parts of a topic or a path, which they must not be able to alter."""

import hashlib
import re
from collections.abc import Iterable

_LONGEST = 48  # characters; at four bytes each, a folder's name still fits


def topic_word(text: str) -> str:
    """Only small letters, digits, _ and -. If more than case and spaces is lost, a digest keeps the word unique."""
    word = re.sub(r"[^a-z0-9_-]+", "_", text.lower())
    is_plain = re.fullmatch(r"[A-Za-z0-9 _-]+", text) and len(text) <= _LONGEST
    return word if is_plain else _with_digest(word, text)


def topic_words(texts: Iterable[str]) -> dict[str, str]:
    """A different word for each text."""
    words: dict[str, str] = {}
    for text in dict.fromkeys(texts):
        word = topic_word(text)
        while word in words.values():
            word = _with_digest(word, word + text)
        words[text] = word
    return words


def folder_name(label: str) -> str:
    """The label itself where that is safe, so that `edge-pad learn` can read the folders as classes."""
    if re.fullmatch(r"\w([\w ,'()+&.-]*[\w)])?", label) and len(label) <= _LONGEST:
        return label
    return _with_digest(re.sub(r"\W+", "_", label), label)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def _with_digest(word: str, text: str) -> str:
    return f"{word[:_LONGEST].strip('_')}_{digest(text)}".lstrip("_")
