"""The rounds, in order. Each starts from what the earlier ones found."""

from benchmarks.search.design import Round, changed


def vary(section, name, *values):
    """A factor whose levels are values of one setting."""
    return {name: {str(value): {section: {name: value}} for value in values}}


def method(name, **levels):
    """A factor whose levels are a method's settings. None leaves the method out."""
    return {name: {level: {"recipe": {name: settings}} for level, settings in levels.items()}}


def network(**settings):
    return {"network": settings}


def about(size):
    return (-size, size)


def stripes(count, time, frequency):
    counts = {"num_time_masks": count, "num_frequency_masks": count}
    return counts | {"time_fraction": (0, time), "frequency_fraction": (0, frequency)}


STEM = ((16, 5, 2, 2), (32, 3, 1, 2), (32, 3, 2, 1), (48, 3, 1, 2))
START = {
    "features": {"window_seconds": 0.04, "overlap": 2, "max_frames": 128, "num_mels": 40},
    "network": {
        "views": ("peak", "band"),
        "floor_db": 60,
        "stem": STEM,
        "fold": "flatten",
        "width": 96,
        "blocks": ((3, 1),),
        "pool": ("mean", "max"),
        "dropout": 0.2,
    },
    "training": {
        "steps": 400,
        "batch": 32,
        "learning_rate": 3e-3,
        "weight_decay": 0.05,
        "smoothing": 0.1,
    },
    "recipe": {
        "warp": {"alpha": about(0.15), "domain": "bands"},
        "tempo": {"rate": (0.75, 1.3), "wander": 0},
        "shift": {"fraction": (-0.1, 0.3), "rollover": True},
        "gain": {"gain_db": 0, "drift_db": about(6)},
        "equalizer": {"gain_db": about(8), "points": 5},
        "noise": {"snr_db": (10, 50), "tilt_db": about(25), "probability": 0.6},
        "specaugment": stripes(1, 0.1, 0.15),
    },
}

ROUNDS = {}

ROUNDS["shape"] = Round(
    START,
    vary("network", "views", ("peak",), ("mean",), ("band",), ("peak", "band"))
    | vary("network", "floor_db", 60, 45, 80)
    | vary("features", "num_mels", 40, 24, 64)
    | {
        "body": {
            "stem": {},
            "1-D": network(stem=(), blocks=((3, 2), (3, 2))),
            "short stem": network(stem=STEM[:2], blocks=((3, 2), (3, 1))),
            "stem, max": network(fold="max"),
        }
    }
    | vary("training", "learning_rate", 3e-3, 1e-2),
    {"fsdd_small": (range(2), 12), "esc10_small": (range(4), 12)},
)

SHAPED = changed(
    START,
    network(views=("peak", "mean"), floor_db=50, stem=STEM[:2], blocks=((3, 2), (3, 1)), width=64),
    {"training": {"learning_rate": 1e-2}},
)
HALF = {"probability": 0.5}

ROUNDS["methods"] = Round(
    SHAPED,
    method("warp", off=None, on={})
    | method("bend", off=None, on={"fraction": about(0.05), "points": 3})
    | method("tempo", off=None, on={}, wander={"wander": 0.6})
    | method("shift", on={}, roll={"fraction": about(0.5)})
    | method("contrast", off=None, on={"factor": (0.7, 1.4)})
    | method("echo", off=None, on={"level_db": (-20, -3), "decay_db": (1, 6), **HALF})
    | method("gain", off=None, on={})
    | method("ripple", off=None, on={"gain_db": about(8), "points": 6})
    | method("background", off=None, on=HALF)
    | method("mix_style", off=None, on={"share": (0, 0.8), **HALF})
    | method("equalizer", off=None, on={})
    | method("noise", off=None, on={})
    | method("mask", off=None, on={"alpha": (0, 0.1), "normalize": False, **HALF})
    | method("specaugment", off=None, on={})
    | {
        "mixing": {
            "off": {},
            "mixup": {"recipe": {"mixup": {"alpha": 0.4}}},
            "between_class": {"recipe": {"between_class": {"share": (0, 0.5), **HALF}}},
        }
    },
    {"fsdd_small": (range(2), 24), "esc10_small": (range(4), 24)},
)

ROUNDS["optimiser"] = Round(
    SHAPED,
    vary("training", "muon", None, True)
    | vary("training", "learning_rate", 1e-2, 3e-2)
    | vary("training", "weight_decay", 0.05, 0.5)
    | vary("training", "clean", None, 0.15)
    | vary("network", "dropout", 0.2, 0.0)
    | vary("network", "pool", ("mean", "max"), ("mean",), ("mean", "std"))
    | vary("network", "views", ("peak", "mean"), ("mean",), ("active",)),
    {"fsdd_small": (range(2), 12), "esc10_small": (range(4), 12)},
)

TUNED = changed(
    SHAPED,
    network(pool=("mean", "std"), dropout=0.1),
    {
        "training": {"muon": True, "clean": 0.1},
        "recipe": {
            "tempo": {"wander": 0.6},
            "gain": None,
            "ripple": {"gain_db": about(6), "points": 6},
            "mix_style": {"share": (0, 0.8), **HALF},
            "mixup": {"alpha": 0.4},
        },
    },
)
# One branch knows where each band is, as speech needs. The other finds patterns at any pitch.
TEMPORAL = {"stem": (), "blocks": ((3, 2), (3, 2))}
TEXTURE = {
    "stem": ((16, 5, 2, 2), (32, 3, 2, 2), (48, 3, 2, 1), (64, 3, 1, 2)),
    "fold": "mean",
    "blocks": (),
    "width": 128,
}

ROUNDS["branches"] = Round(
    TUNED,
    {
        "body": {
            "short stem": {},
            "temporal": network(**TEMPORAL),
            "texture": network(**TEXTURE),
            "texture, block": network(**TEXTURE | {"blocks": ((3, 1),), "width": 64}),
            "both": network(branches={"temporal": TEMPORAL, "texture": TEXTURE}),
            "both, joint": network(branches={"temporal": TEMPORAL, "texture": TEXTURE}, joint=True),
        }
    }
    | vary("features", "num_mels", 40, 64),
    {"esc10_small": (range(4), 6), "fsdd_small": (range(2), 6), "urban": (range(2), 6)},
)

ROUNDS["strengths"] = Round(
    TUNED,
    method(
        "warp",
        off=None,
        bands_15={},
        bands_30={"alpha": about(0.3)},
        bins_05={"alpha": about(0.05), "domain": "bins"},
        bins_20={"alpha": about(0.2), "domain": "bins"},
    )
    | method(
        "mask",
        off=None,
        plain_10={"alpha": (0, 0.1), "normalize": False, **HALF},
        plain_03={"alpha": (0, 0.03), "normalize": False, **HALF},
        normalized_10={"alpha": (0, 0.1), "normalize": True, **HALF},
        normalized_50={"alpha": (0, 0.5), "normalize": True, "probability": 0.25},
    )
    | method("mix_style", on={}, strong={"share": (0, 1), "probability": 0.9})
    | method("mixup", on={}, strong={"alpha": 1.0})
    | method("specaugment", on={}, strong=stripes(2, 0.1, 0.15))
    | method("ripple", off=None, on={})
    | method("equalizer", off=None, on={})
    | method("noise", on={}, mild={"snr_db": (20, 50), "probability": 0.3})
    | method("tempo", off=None, on={}),
    {"fsdd_small": (range(2, 4), 20), "esc10_small": (range(4, 8), 15)},
)

SPEECH = changed(
    TUNED,
    network(branches={"temporal": TEMPORAL, "texture": TEXTURE}),
    {"training": {"steps": 1200}, "recipe": {"warp": {"alpha": about(0.05), "domain": "bins"}}},
)
# The same, with the bands that a higher sample rate has room for.
SOUNDS = changed(SPEECH, {"features": {"num_mels": 64}})
RECIPE = {"recipe": {"none": {"recipe": dict.fromkeys(SPEECH["recipe"])}, "recommended": {}}}

# The small tasks take new seeds, and so clips that no choice was made on.
ROUNDS["speech"] = Round(SPEECH, RECIPE, {"fsdd": (range(1), 2), "fsdd_small": (range(4, 7), 2)})
ROUNDS["sounds"] = Round(
    SOUNDS,
    RECIPE,
    {"urban": (range(1), 2), "esc10": (range(1), 2), "esc10_small": (range(8, 11), 2)},
)

BUDGET = {
    "budget": {
        "1200": {},
        "400": {"training": {"steps": 400}},
        "3600": {"training": {"steps": 3600}},
    }
}
ROUNDS["speech_budget"] = Round(
    SPEECH, BUDGET, {"fsdd": (range(1), 3), "fsdd_small": (range(4, 6), 3)}
)
ROUNDS["sounds_budget"] = Round(
    SOUNDS,
    BUDGET,
    {"urban": (range(1), 3), "esc10": (range(1), 3), "esc10_small": (range(8, 10), 3)},
)

# A roll over the whole clip, against the loss on sounds that are moved in time.
ROLL = method("shift", on={}, roll={"fraction": about(0.5)})
ROUNDS["speech_roll"] = Round(SPEECH, ROLL, {"fsdd": (range(1), 2), "fsdd_small": (range(4, 6), 2)})
ROUNDS["sounds_roll"] = Round(SOUNDS, ROLL, {"esc10": (range(1), 2), "urban": (range(1), 2)})

WIDE_STEM = ((24, 5, 2, 2), (48, 3, 2, 2), (96, 3, 2, 1), (128, 3, 1, 2))
DEEP_STEM = (*TEXTURE["stem"], (96, 3, 2, 1))
CROP = method("crop", off=None, on={"fraction": (0.3, 1), **HALF})
ROUNDS["urban"] = Round(
    changed(SOUNDS, {"training": {"steps": 600}}),
    {
        "texture": {
            "plain": {},
            "wide": network(branches={"texture": {"stem": WIDE_STEM}}),
            "deep": network(branches={"texture": {"stem": DEEP_STEM}}),
        }
    }
    | vary("features", "max_frames", 128, 256)
    | vary("network", "floor_db", 50, 70)
    | vary("network", "joint", None, True)
    | vary("training", "even_sources", None, True)
    | method("warp", mild={}, strong={"alpha": about(0.15)})
    | method("bend", off=None, on={"fraction": about(0.06), "points": 2})
    | method("mix_style", on={}, strong={"share": (0, 1), "probability": 0.9})
    | method("equalizer", on={}, strong={"gain_db": about(15), "points": 8})
    | method("background", off=None, on=HALF)
    | method("ripple", on={}, off=None)
    | CROP,
    {"urban": (range(2), 18)},
)
ROUNDS["digits"] = Round(
    changed(SPEECH, {"training": {"steps": 800}}),
    vary("features", "window_seconds", 0.04, 0.02)
    | vary("features", "num_mels", 40, 32)
    | vary("network", "floor_db", 50, 70)
    | vary("network", "joint", None, True)
    | vary("training", "clean", 0.1, 0.3)
    | method("warp", mild={}, strong={"alpha": about(0.1)})
    | method("mixup", on={}, off=None)
    | method("ripple", on={}, off=None)
    | method("noise", on={}, mild={"snr_db": (25, 50)})
    | method("tempo", wander={}, even={"wander": 0})
    | method("mask", off=None, on={"alpha": (0, 0.03), "normalize": False, **HALF})
    | method("crop", off=None, on={"fraction": (0.3, 1), "probability": 0.25}),
    {"fsdd_small": (range(7, 9), 12), "fsdd": (range(1, 3), 12)},
)

FINE = {"features": {"max_frames": 256}, "recipe": {"ripple": None}}
SHARED = (
    {"texture": {"plain": {}, "wide": network(branches={"texture": {"stem": WIDE_STEM}})}}
    | vary("network", "floor_db", 50, 40)
    | vary("network", "joint", None, True)
    | vary("training", "clean", 0.1, 0.25)
    | method("mixup", labels={}, audio={"keep_labels": True})
    | method("shift", on={}, roll={"fraction": about(0.5)})
    | CROP
)
# Whether digits gain by the shorter window or by its shorter hop.
FRAMING = {
    "framing": {
        "short window": {"features": {"window_seconds": 0.02}},
        "short hop": {"features": {"overlap": 4}},
    }
}
ROUNDS["fine_speech"] = Round(
    changed(SPEECH, FINE, {"training": {"steps": 600}}),
    FRAMING | SHARED,
    {"fsdd_small": (range(9, 11), 12)},
)
ROUNDS["fine_sounds"] = Round(
    changed(SOUNDS, FINE, {"training": {"steps": 300}}),
    vary("features", "window_seconds", 0.04, 0.02) | SHARED,
    {"esc10_small": (range(11, 15), 12), "urban": (range(2, 3), 12)},
)

# `compact_cnn` and `recommended` as the rounds above left them, but for the quicker, plain texture.
VOICES = changed(
    SPEECH,
    FINE,
    network(joint=True),
    {"features": {"window_seconds": 0.02}, "recipe": {"mixup": {"keep_labels": True}}},
)
SCENES = changed(VOICES, {"features": {"window_seconds": 0.04, "num_mels": 64}})
# Stages that need the audio. Each clip goes through them 16 times, ahead of training.
AHEAD = method(
    "ahead",
    off=None,
    fractional_mel={"fractional_mel": {"alpha": about(0.03)}},
    segment_removal={"segment_removal": {"full_clip_seconds": 10, **HALF}},
    **{name: {name: HALF} for name in ("pitch_shift", "speed", "frequency_mask")},
)
LATE = (
    AHEAD
    | method("splice", off=None, on={"share": (0.2, 0.8), **HALF})
    | method("morph", off=None, on={"share": (0, 0.5), **HALF})
    | method("trim", off=None, on={"share": (-0.3, 0.2)})
    | method("gate", off=None, on={"depth_db": (15, 45), **HALF})
    | method("wide_warp", off=None, on={"alpha": about(0.15), "probability": 0.25})
    | method("specaugment", on={}, off=None)
    | vary("network", "views", ("peak", "mean"), ("peak", "mean", "frame"))
    | vary("training", "weight_decay", 0.05, 0.5)
    | vary("training", "smoothing", 0.1, 0.3)
    | {"temporal": {"64": {}, "128": network(branches={"temporal": {"width": 128}})}}
)
ROUNDS["voices"] = Round(
    changed(VOICES, {"training": {"steps": 400}}), LATE, {"fsdd_small": (range(11, 14), 18)}
)
ROUNDS["scenes"] = Round(
    changed(SCENES, {"training": {"steps": 300}, "features": {"max_frames": 128}}),
    LATE,
    {"esc10_small": (range(15, 22), 18)},
)


def branch(name, **levels):
    """A factor whose levels are changes to one branch. None leaves the branch out."""
    return {name: {level: network(branches={name: own}) for level, own in levels.items()}}


# A wider temporal branch did worse, so these ask what each branch is needed for.
BODIES = (
    branch("temporal", plain={}, narrow={"width": 24}, dropout={"dropout": 0.6}, off=None)
    | branch(
        "texture",
        plain={},
        flatten={"fold": "flatten"},
        max={"fold": "max"},
        block={"blocks": ((3, 1),)},
    )
    | vary("network", "joint", True, None)
    | vary("training", "learning_rate", 0.01, 0.025)
    | vary("training", "smoothing", 0.1, 0.3)
    | vary("training", "clean", 0.1, 0.03)
    | method("mixup", audio={}, strong={"alpha": 1.0})
    | method("equalizer", on={}, off=None)
)
for name, own in (("voices", range(14, 17)), ("scenes", range(22, 29))):
    plan = ROUNDS[name]
    ROUNDS[f"{name}_bodies"] = Round(plan.base, BODIES, dict.fromkeys(plan.sizes, (own, 16)))

# The highest value over frequency suited speech, and the mean suited sounds.
FOLDING = branch("texture", mean={}, max={"fold": "max"}, both={"fold": "mean+max"})
for name, own in (("voices", range(19, 25)), ("scenes", range(32, 42))):
    plan = ROUNDS[name]
    ROUNDS[f"{name}_folding"] = Round(plan.base, FOLDING, dict.fromkeys(plan.sizes, (own, 3)))

# Single folds of the small tasks move by several points with the seed. These ask whether the time
# that is left is better spent on more networks or on more steps.
SPENDING = {
    "one network": {},
    "three short ones": {"training": {"members": 3, "steps": 400}},
    "a higher rate": {"training": {"learning_rate": 0.025}},
}
ROUNDS["scenes_spending"] = Round(
    SCENES, {"spending": SPENDING}, {"esc10_small": (range(29, 32), 3)}
)
# Only short clips leave the time for three whole networks.
ROUNDS["voices_spending"] = Round(
    VOICES,
    {"spending": SPENDING | {"three networks": {"training": {"members": 3}}}},
    {"fsdd_small": (range(17, 19), 4)},
)
