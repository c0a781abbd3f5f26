"""Writes docs/api.md from the docstrings."""

import inspect
import re
import textwrap
from pathlib import Path

import fracaug_tf as fa
from fracaug_tf.layers.bands import BandLayer
from fracaug_tf.layers.core.intervals import IntervalLayer
from fracaug_tf.layers.settings import Number

PAGE = Path(__file__).with_name("api.md")
BASES = [fa.AudioLayer, fa.RandomLayer, fa.SpectrogramLayer, IntervalLayer, BandLayer]
METHODS = {
    "AudioLayer": ["augment", "augment_and_report", "infer"],
    "Corpus": [
        "from_arrays",
        "describe",
        "split",
        "dataset",
        "waveforms",
        "in_folds",
        "subset",
        "with_classes",
        "at_rate",
    ],
    "HyperModel": ["recipe"],
    "Recipe": ["build", "save"],
}


def signature(name, target):
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(
            target.__init__ if target in fa.LAYERS.values() else target
        ).parameters.values()
        if parameter.name != "self"
    ]
    text = f"{name}{inspect.Signature(parameters)}"
    return "```text\n" + textwrap.fill(text, 96, subsequent_indent="    ") + "\n```"


def prose(target):
    """A docstring as Markdown."""
    blocks = []
    for block in (inspect.getdoc(target) or "").split("\n\n"):
        title, _, body = block.partition("\n")
        body = textwrap.dedent(body)
        if title in ("Args:", "Attributes:"):
            blocks.append(
                re.sub(r"^(\w+):", r"- `\1`:", body, flags=re.M).replace("\n    ", "\n  ")
            )
        elif title == "Example:":
            blocks.append(f"```pycon\n{body}\n```")
        else:
            blocks.append(f"Returns: {body}" if title == "Returns:" else block)
    return "\n\n".join(blocks)


def layer_facts(layer):
    facts = [f"Recipe name: `{layer.recipe_name}`."]
    if base := next((base for base in reversed(BASES[1:]) if issubclass(layer, base)), None):
        facts.append(f"More arguments: [{base.__name__}](#{base.__name__.lower()}).")
    if layer.follows:
        facts.append("`targets` {}; `frame_labels` {}.".format(*layer.follows.value))
    searched = [
        f"`{name}` from {rule.search[0]:g} to {rule.search[1]:g}"
        for name, rule in layer.all_rules().items()
        if isinstance(rule, Number) and rule.search and name not in fa.RandomLayer.rules
    ]
    return " ".join(facts + [f"The tuner tries {', '.join(searched)}."] * bool(searched))


def entry(name, target):
    parts = [f"### {name}", prose(target)]
    if target not in BASES and target is not fa.Corpus:
        parts.insert(1, signature(name, target))
    if target in fa.LAYERS.values():
        parts.append(layer_facts(target))
    for method in METHODS.get(name, []):
        parts += [
            signature(f"{name}.{method}", getattr(target, method)),
            prose(getattr(target, method)),
        ]
    return "\n\n".join(parts)


def render():
    public = {name: getattr(fa, name) for name in fa.__all__ if callable(getattr(fa, name))}
    layers = {name: x for name, x in public.items() if x in fa.LAYERS.values()}
    sections = {
        "Functions and data": {
            n: x for n, x in public.items() if n not in layers and x not in BASES
        },
        "Layers": layers,
        "Base classes": {base.__name__: base for base in BASES},
        "Ops": {f"ops.{name}": getattr(fa.ops, name) for name in fa.ops.__all__},
    }
    parts = [
        "# API reference",
        "`make docs` writes this page from the docstrings. `import fracaug_tf as fa` gives every "
        "name.\nThe tuner tries every layer's `probability` from 0.1 to 1.",
    ]
    for title, members in sections.items():
        parts += [f"## {title}", *(entry(name, target) for name, target in members.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
