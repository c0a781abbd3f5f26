"""Tells what each column of a table is for."""

import re
from collections.abc import Sequence

_ID = "(id|name|no|number|code)?"
_TIME = "(time)?(s|sec|secs|seconds|ms|samples?|frames?)?"
_PEOPLE = (
    "spkr?|talker|client|subject|participant|patient|actor|singer|reader|user|person|individual"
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
    "fold": ("fold", "(k|cv)?fold(id|no|number)?"),
    "split": ("split",),
    "speaker": ("speaker", "speakerid", f"speaker{_ID}", f"({_PEOPLE}){_ID}"),
    "recording": (
        *("recording", "fsid", "srcfile", f"(source)?recording{_ID}"),
        *(f"(source|src|original)file{_ID}", "(source|video|youtube|yt)id"),
    ),
    "start": (f"(segment|clip|event)?(start|begin|onset|tmin){_TIME}", f"offset{_TIME}"),
    "end": (f"(segment|clip|event)?(end|stop|offset|tmax){_TIME}",),
    "duration": (f"(duration|length){_TIME}",),
    "source": ("source",),
    "copy": ("copy",),
    "class_number": ("classid", "target"),
}
_PATTERNS = {column: list(map(re.compile, names)) for column, names in _COLUMNS.items()}


def plain_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def column_places(header: Sequence[str]) -> dict[str, list[int]]:
    """For each purpose, where the columns of its best name are. None serves two purposes."""
    names, places = list(map(plain_name, header)), {}
    for column, patterns in _PATTERNS.items():
        for pattern in patterns:
            if best := next((name for name in names if pattern.fullmatch(name)), None):
                places[column] = [index for index, name in enumerate(names) if name == best]
                names = ["" if name == best else name for name in names]
                break
    return places
