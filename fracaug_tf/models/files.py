"""Opens stored Keras models."""

import zipfile
from pathlib import Path

import keras

from fracaug_tf.storage import PathLike


def open_keras(model: PathLike) -> keras.Model:
    """A `.keras` file, or a result folder's, without running code from it."""
    path = Path(model).expanduser()
    path = path / "model.keras" if path.is_dir() else path
    if not path.is_file():
        raise FileNotFoundError(f"There is no model at {path}.")
    # Keras would also open HDF5 files, for which safe mode is not assured.
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a whole .keras file.")
    try:
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (KeyError, TypeError, OSError, zipfile.BadZipFile) as cause:
        raise ValueError(f"{path} cannot be loaded: {str(cause).splitlines()[-1]}") from None
