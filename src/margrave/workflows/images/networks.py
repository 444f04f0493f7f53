"""Embeddings of images from a frozen pretrained network."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from inspect import signature
from itertools import groupby, islice
from math import prod
from typing import Any

import numpy as np
from PIL import Image

from margrave.arrays import Array
from margrave.runtime.extras import needs
from margrave.workflows.networks import pretrained

with needs("networks", "A pretrained network"):
    import torch
    import transformers

# The most input values that go through a network at once: 16 pictures of the usual size.
BATCH_VALUES = 16 * 3 * 224 * 224
# Two embeddings of one picture may differ by this share of their length.
ROUNDING = 1e-4

# The arguments of a network's `forward` for one picture.
Inputs = dict[str, Array]


@dataclass(frozen=True)
class Network:
    """`pools` says that the model's own pooling layer was trained."""

    processor: Any
    model: Any
    pools: bool

    @cached_property
    def _parameters(self) -> set[str]:
        return {"pixel_values", *signature(self.model.forward).parameters}

    def prepare(self, picture: Image.Image) -> Inputs:
        """The picture resized and scaled as the network was trained to see it, with any masks and sizes."""
        made = self.processor(picture.convert("RGB"), return_tensors="pt")
        inputs = {name: np.asarray(value[0]) for name, value in made.items() if name in self._parameters}
        if self.model.config.model_type == "vit_mae":  # It orders the patches by this, which is otherwise random.
            inputs["noise"] = np.arange(self.model.embeddings.patch_embeddings.num_patches)
        return inputs

    def embed(self, prepared: list[Inputs]) -> list[Array]:
        """A vector for each picture. Only pictures of one size share a batch, since padding would change them."""
        vectors: list[Array] = []
        for shape, same in groupby(prepared, lambda inputs: inputs["pixel_values"].shape):
            while batch := list(islice(same, max(BATCH_VALUES // prod(shape), 1))):
                stacked = {name: torch.from_numpy(np.stack([one[name] for one in batch])) for name in batch[0]}
                with torch.inference_mode():
                    vectors.extend(self._pooled(self.model(**stacked)).flatten(1).numpy().copy())
        return vectors

    def _pooled(self, output: Any) -> Any:
        if self.pools and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output
        states = output.last_hidden_state  # A transformer's first token, or a mean over the picture.
        return states[:, 0] if states.ndim == 3 else states.mean((2, 3))

    @cached_property
    def fingerprint(self) -> Array:
        """The embedding of a fixed picture, which shows whether a name has come to mean other weights."""
        return self.embed([self.prepare(Image.radial_gradient("L"))])[0].astype(np.float64)


@lru_cache(maxsize=1)
def network_named(name: str) -> Network:
    """The image encoder of this name or in this folder."""
    processor, model, pools = pretrained(
        name, transformers.AutoImageProcessor, "'hog', a function, or the name or folder of an image model"
    )
    model = getattr(model, "vision_model", model)
    if hasattr(model.config, "mask_ratio"):  # A masked autoencoder would hide most of the picture, as in training.
        model.config.mask_ratio = 0.0
    return _checked(Network(processor, model, pools), name)


def _checked(network: Network, name: str) -> Network:
    """Refuse a network that does not turn a picture of any shape into the same vector every time."""
    refusal = f"The network {name!r} ({network.model.config.model_type}) cannot be used for features:"
    remedy = "Choose an image encoder such as DINOv2, or pass a function as features."
    square = Image.radial_gradient("L")
    try:
        first = network.fingerprint
        again, oblong = (network.embed([network.prepare(one)])[0] for one in (square, square.crop((0, 0, 256, 160))))
    except MemoryError:
        raise
    except Exception as error:  # Each architecture has its own ways to fail.
        raise ValueError(f"{refusal} it fails on a picture alone, with {error!r:.200}. {remedy}") from error
    if oblong.shape != first.shape:
        raise ValueError(f"{refusal} the length of its output depends on the picture's shape. {remedy}")
    if not np.linalg.norm(again - first) <= ROUNDING * np.linalg.norm(first):
        raise ValueError(f"{refusal} its output for one picture changes from call to call. {remedy}")
    return network
