"""Finished runs, stored under everything that decides their result."""

from pathlib import Path
from typing import Any

import keras

from fracaug_tf import storage
from fracaug_tf.data.corpus import Split
from fracaug_tf.experiments.networks import describe_model
from fracaug_tf.experiments.trainer import Schedule, Trainer
from fracaug_tf.recipes import Recipe


class Runs:
    """Trains and scores, unless `folder` already holds that very run."""

    def __init__(self, trainer: Trainer, folder: Path | None) -> None:
        self.trainer, self._folder = trainer, folder

    def score(
        self,
        recipe: Recipe,
        split: Split,
        schedule: Schedule,
        *,
        on: str,
        description: str,
        hp: Any = None,
    ) -> dict[str, Any]:
        """The scores on the split's `"validation"` or `"test"` clips, and the run's identity."""
        trainer, policy = self.trainer, keras.config.dtype_policy().name

        def prepare() -> tuple[Any, keras.Model]:
            keras.backend.clear_session()
            keras.config.set_dtype_policy(policy)
            pipeline = trainer.pipeline(recipe, split)
            return pipeline, trainer.network(pipeline, split, schedule, hp)

        # A user's model is known only by what it builds.
        prepared = None if isinstance(schedule.model, str) else prepare()
        identity = {
            "data": trainer.corpus.fingerprint,
            "recipe": recipe.fingerprint(),
            "model": describe_model(schedule.model, prepared and prepared[1]),
            "fold": split.test_fold,
            "scored_on": on,
            "steps": schedule.total_steps(len(split.train) * (recipe.copies or 1)),
            "batch_size": schedule.batch_size,
            "seed": schedule.seed,
        } | ({} if policy == "float32" else {"precision": policy})
        path = self._folder and self._folder / f"{storage.fingerprint(identity)}.json"
        if path and path.is_file():
            return storage.read_json(path)
        pipeline, network = prepared or prepare()
        trainer.fit(network, pipeline, split, schedule, validate=False, description=description)
        result = identity | trainer.score(network, pipeline, getattr(split, on))
        if path:
            storage.write_json(path, result | {"settings": recipe.to_data()})
        return result
