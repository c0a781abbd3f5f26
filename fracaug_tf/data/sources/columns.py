"""Tells what each column of a table is for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_ID = "(id|idx|index|name|no|number|code|label)?"
_WHOLE = "(source|src|original|orig|parent)"
_TIME = "(time)?(s|sec|secs|seconds|ms|msec|samples?|frames?)?"
_OF = "(segment|clip|event|t|time)?"
_PEOPLE = (
    "spkr?|talker|client|subj|subject|participant|patient|actor|singer|artist|reader|user|person"
    "|individual"
)
# Each column's names as patterns, the preferred one first.
_COLUMNS = {
    "path": (
        *("path", "filepath", "filename", "file", "audio", "slicefilename", "fname"),
        "(audio|wav|clip|sound|rel|relative)(file)?(path|name|file)|wav",
    ),
    "label": (
        *("label", "class", "classname", "category", "labels", "(primary|scene|event|class)label"),
        *("labelname", "target", "classid"),
    ),
    "other_labels": ("(secondary|other)labels",),
    "fold": ("fold", "(k|cv|test)?fold(id|no|number)?", "cv(split)?|partition"),
    "split": ("split",),
    "speaker": (
        *("speaker", "speakerid", f"{_WHOLE}?speaker{_ID}", f"({_PEOPLE}){_ID}"),
        "(child|infant|animal|bird|voice)id",
    ),
    "recording": (
        *("recording", "fsid", "srcfile", f"{_WHOLE}?recording{_ID}", f"{_WHOLE}file{_ID}"),
        "(source|video|youtube|yt|track|song)id",
    ),
    "group": (f"(group|session){_ID}",),
    "start": (f"{_OF}(start|begin|onset|[tx]min|from){_TIME}", f"offset{_TIME}"),
    "end": (f"{_OF}(end|stop|offset|[tx]max|to){_TIME}",),
    "duration": (f"(duration|dur|length){_TIME}",),
    "source": ("source",),
    "copy": ("copy",),
    "class_number": ("classid", "target"),
}
_PATTERNS = {column: list(map(re.compile, names)) for column, names in _COLUMNS.items()}


class Asked(NamedTuple):
    """The columns that the user named, and whether a clip may have several labels."""

    label: str | None = None
    speaker: str | None = None
    multi_label: bool = False

    @property
    def columns(self) -> dict[str, str]:
        named = {"label": self.label, "speaker": self.speaker}
        return {column: name for column, name in named.items() if name is not None}


NOTHING_ASKED = Asked()


def plain_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def is_common_voice(header: Sequence[str]) -> bool:
    return {"client_id", "up_votes"} <= set(header)


def column_places(header: Sequence[str], asked: Asked = NOTHING_ASKED) -> dict[str, list[int]]:
    """For each purpose, where the columns of its best name are. None serves two purposes."""
    names, places = list(map(plain_name, header)), {}
    named = {
        column: [re.compile(plain_name(name) or "-")] for column, name in asked.columns.items()
    }
    # The named columns choose first, and nothing stands in for one that is missing.
    for column, patterns in (named | _PATTERNS | named).items():
        for pattern in patterns:
            if best := next((name for name in names if pattern.fullmatch(name)), None):
                places[column] = [index for index, name in enumerate(names) if name == best]
                names = ["" if name == best else name for name in names]
                break
    return places
