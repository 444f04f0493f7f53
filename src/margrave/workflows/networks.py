"""Loads frozen pretrained networks, for images and for texts, from the Hugging Face Hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from margrave.runtime.extras import needs

with needs("networks", "A pretrained network"):
    import torch
    import transformers


def pretrained(name: str, preprocessor: Any, choices: str) -> tuple[Any, Any, bool]:
    """The network's preprocessor, the network, and whether its pooling layer was trained.

    `preprocessor` is an `Auto` class of Transformers, and `choices` tells the user what `features` may be. Only weights
    and settings are read: no pickle, no module of the network's and no attention kernel.
    """
    try:
        with _quietly():
            processor = preprocessor.from_pretrained(name, trust_remote_code=False)
            model, loading = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, attn_implementation="eager",
                dtype=torch.float32, output_loading_info=True,
            )  # fmt: skip
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The network {name!r} cannot be loaded: {str(error).strip().splitlines()[0]} features is {choices} "
            "of Transformers that has safetensors weights."
        ) from error
    # Weights that a file lacks are drawn at random. A classifier's file often has none for the pooling layer.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        raise ValueError(f"The network {name!r} has no weights for {missing[0]}. Choose another.")
    return processor, model.eval(), not loading["missing_keys"]


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers would report that a classifier's last layer goes unused, which is as meant."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
