"""The names that people give to the parts of a data set, and to its folds."""

import re
from collections.abc import Collection

from fracaug_tf.data.sources.entries import some_of

_ROLES = {
    **dict.fromkeys(("train", "training", "trn", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate"), "validation"),
    **dict.fromkeys(("dev", "devel", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst", "holdout", "heldout"), "test"),
    **dict.fromkeys(("eval", "evaluation", "evaluate"), "eval"),
}
# These are also the codes of languages.
_SHORT_ROLES = {"tr": "train", "va": "validation", "cv": "validation", "te": "test", "tt": "test"}
# Words that say nothing of what is heard.
PLAIN_WORDS = {
    *("audio", "audios", "wav", "wavs", "mp3", "flac", "ogg", "data", "dataset", "files"),
    *("clips", "recordings", "samples", "set", "split", "list"),
}


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{3})(?=set$|data$)", " ", name).casefold()
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=h[eo]ld)[\W_](?=out)", "", spaced))


def role(name: str, loosely: bool = False) -> str:
    """`train`, `validation`, `test` or `eval` for a name such as `Test_set`, and otherwise blank.

    `loosely` also takes `train-clean-100`, and with it `train horn`.
    """
    words = _words(name)
    roles = {_ROLES[word] for word in words if word in _ROLES}
    plain = loosely or all(word in _ROLES or word in PLAIN_WORDS for word in words)
    return roles.pop() if len(roles) == 1 and plain else ""


def roles_of(names: Collection[str], expected: bool = False) -> dict[str, str]:
    """Each name's role if all are names of parts, and otherwise nothing.

    `tr` and `te` alone count only where parts are `expected`.
    """
    short = {name: _SHORT_ROLES.get(name.casefold(), "") for name in names}
    if all(short.values()) and len(set(short.values())) >= 3 - expected:
        return short
    loose = {name: role(name, loosely=True) for name in names}
    several = all(loose.values()) and len(set(loose.values())) > 1
    return loose if several or all(map(role, names)) else {}


def fold_number(name: str) -> str:
    """`3` for `fold3` or `Split_03`, and otherwise blank."""
    found = re.fullmatch(r"(?i)(?:fold|split|cv)[\W_]?([0-9]{1,9})", name)
    return str(int(found[1])) if found else ""


def settled_folds(roles: list[str], folds: list[str]) -> list[str]:
    """One fold for each file, from its role and its numbered fold. Held-out roles come first."""
    present, meaning = set(roles) - {""}, {}
    if len(present) < 2 and all(roles):
        return folds
    if present >= {"eval", "test", "validation"}:
        raise ValueError(
            f"The data has the parts {some_of(sorted(present))}, so eval's purpose is unclear. "
            "Merge it into validation or test."
        )
    meaning["eval"] = "validation" if "test" in present else "test"
    if present == {"validation", "eval"} and all(roles):
        meaning["validation"] = "train"  # As in DCASE and FSD50K: development, then evaluation.
    roles = [meaning.get(name, name) for name in roles]
    return [
        fold or name if name in ("train", "") else name
        for name, fold in zip(roles, folds, strict=True)
    ]
