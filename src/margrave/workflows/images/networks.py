"""Frozen pretrained networks, from the Hugging Face Hub or a folder. Only their weights and settings are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from margrave.arrays import Array
from margrave.runtime.extras import needs

with needs("networks", "A pretrained network"):
    import torch
    import transformers

# The pictures that go through a network at once.
BATCH = 16


@dataclass(frozen=True)
class Network:
    """`pools` says that the model's own pooling layer was trained."""

    processor: Any
    model: Any
    pools: bool

    def prepare(self, picture: Image.Image) -> Array:
        """The picture resized and scaled as the network was trained to see it."""
        return np.asarray(self.processor(picture.convert("RGB"), return_tensors="pt")["pixel_values"][0])

    def embed(self, prepared: list[Array]) -> Array:
        with torch.inference_mode():
            parts = torch.from_numpy(np.stack(prepared)).split(BATCH)
            return np.vstack([self._pooled(self.model(pixel_values=part)).flatten(1).numpy() for part in parts])

    def _pooled(self, output: Any) -> Any:
        if self.pools and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state  # A transformer's first token, or a mean over the picture.
        return states[:, 0] if states.ndim == 3 else states.mean((2, 3))

    @cached_property
    def mark(self) -> Array:
        """The embedding of a fixed picture. A name may come to mean other weights, and this tells."""
        return self.embed([self.prepare(Image.radial_gradient("L"))])[0].astype(np.float64)


@lru_cache(maxsize=1)
def network_named(name: str) -> Network:
    """No code comes with the weights: not in a pickle, nor a module of the network's, nor an attention kernel."""
    try:
        with _quietly():
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model, loading = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, attn_implementation="eager",
                dtype=torch.float32, output_loading_info=True,
            )  # fmt: skip
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The network {name!r} cannot be loaded: {str(error).strip().splitlines()[0]} features is 'hog', a "
            "function, or the name or folder of an image model of Transformers that has safetensors weights."
        ) from error
    # Weights that a file lacks are drawn at random. A classifier's file often has none for the pooling layer.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        raise ValueError(f"The network {name!r} has no weights for {missing[0]}. Choose another.")
    return Network(processor, getattr(model, "vision_model", model).eval(), not loading["missing_keys"])


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers would report that a classifier's last layer goes unused, which is as meant."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
