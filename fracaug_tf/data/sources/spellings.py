"""Decides which labels are one class, and which speakers one person."""

import collections
import re
import unicodedata
import warnings
from collections.abc import Iterable

from fracaug_tf.data.sources.entries import some_of


def plain_spelling(name: str) -> str:
    """What the spellings of one name have in common."""
    name = unicodedata.normalize("NFKC", name)
    if whole_number := re.fullmatch(r"([0-9]{1,15})([.,]0+)?", name):
        return str(int(whole_number[1]))
    # Single letters are told apart by case, as in a set of spoken or written characters.
    if len(name) == 1:
        return name
    between_words, full_stop = r"(?<=[^\W\d_])[_-](?=[^\W\d_])", r"(?<=[^\W\d_])\.$"
    return " ".join(re.sub(f"{between_words}|{full_stop}", " ", name.casefold()).split())


def case_may_matter(spellings: list[str]) -> bool:
    """True of the chords `CM7` and `Cm7`, and not of `Dog` and `DOG` or `no` and `No`."""
    is_word = re.search(r"[^\W\d_]{3}", spellings[0]) or any(map(str.islower, spellings))
    return not is_word and len({"".join(filter(str.isalpha, name)) for name in spellings}) > 1


def usual_spellings(names: Iterable[str], what: str) -> tuple[dict[str, str], list[list[str]]]:
    """Maps each name to its commonest spelling, and reports every merge as a warning.

    Also returns the sets of classes that were left apart because their case may matter.
    """
    counts = collections.Counter(names)
    groups = collections.defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        groups[plain_spelling(name)].append(name)
    usual, doubtful = {name: name for name in counts}, []
    for spellings in (group for group in groups.values() if len(group) > 1):
        if what == "class" and case_may_matter(spellings):
            doubtful.append(spellings)
            continue
        usual |= dict.fromkeys(spellings, spellings[0])
        warnings.warn(
            f"{some_of(map(repr, spellings))} are taken as one {what}, {spellings[0]!r}.",
            stacklevel=1,
        )
    if what == "class":
        _report_compounds(set(usual.values()))
    return usual, doubtful


def _report_compounds(labels: set[str]) -> None:
    for label in sorted(labels):
        if len(words := set(re.findall(r"[^\s/+&]+", label))) > 1 and words <= labels:
            warnings.warn(
                f"{label!r} is taken as a class of its own, not as several.", stacklevel=1
            )


def with_several_classes(labels: Iterable[str]) -> set[str]:
    """The labels that list other labels, unlike one name with a comma such as `Bee, wasp`."""

    def pieces(label: str) -> set[str]:
        return {plain_spelling(x.strip(" []'\"")) for x in re.split("[,;|]", label)} - {""}

    split = {label: pieces(label) for label in labels}
    alone = {piece for own in split.values() if len(own) == 1 for piece in own}
    uses = collections.Counter(piece for own in split.values() for piece in own)
    return {
        label
        for label, own in split.items()
        if len(own) > 1 and (own & alone or label[0] == "[" or min(uses[x] for x in own) > 1)
    }
