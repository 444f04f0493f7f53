"""Sentence embeddings from a frozen pretrained network."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.runtime.extras import needs
from margrave.runtime.threads import checkpoint
from margrave.workflows.networks import pretrained

with needs("networks", "A pretrained network"):
    import torch
    import transformers

BATCH_TOKENS = 1024  # The most tokens, with padding, that go through a network at once.
MAX_TOKENS = 512  # A text is cut after this number of tokens, or sooner if the network says so.
CHARACTERS_EACH = (
    32  # A text is first cut at this number of characters for each token, which bounds the tokeniser's work.
)
TOKENISED_TEXTS = 2048  # Texts are sorted by length in groups of this size, so that little padding is needed.


@dataclass(frozen=True)
class SentenceNetwork:
    """`pooling` says how the tokens' vectors become the text's: "mean", "cls_token" or "lasttoken"."""

    tokenizer: Any
    model: Any
    pooling: str
    max_tokens: int

    def embed(self, texts: Sequence[str]) -> Iterator[Array]:
        """A vector for each text, a group of texts at a time."""
        for first in range(0, len(texts), TOKENISED_TEXTS):
            group = [text[: CHARACTERS_EACH * self.max_tokens] for text in texts[first : first + TOKENISED_TEXTS]]
            group = [text.encode(errors="replace").decode() for text in group]  # Lone surrogates cannot be tokenised.
            tokens = self.tokenizer(group, truncation=True, max_length=self.max_tokens)["input_ids"]
            order, vectors = np.argsort([-len(one) for one in tokens], kind="stable"), list[Array]()
            while len(vectors) < len(order):
                count = max(BATCH_TOKENS // max(len(tokens[order[len(vectors)]]), 1), 1)
                vectors.extend(self._pooled([tokens[at] for at in order[len(vectors) : len(vectors) + count]]))
            yield np.array(vectors)[order.argsort()]

    def _pooled(self, tokens: list[list[int]]) -> Array:
        checkpoint()
        lengths = np.maximum([len(one) for one in tokens], 1)
        present = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(present.shape, self.tokenizer.pad_token_id or 0, np.int64)
        for row, one in zip(padded, tokens, strict=True):
            row[: len(one)] = one
        with torch.inference_mode():
            output = self.model(input_ids=torch.from_numpy(padded), attention_mask=torch.from_numpy(present).long())
        states = output.last_hidden_state.numpy()
        if self.pooling == "mean":
            return states.mean(axis=1, where=present[:, :, None])
        return states[np.arange(len(states)), lengths - 1 if self.pooling == "lasttoken" else 0]

    @cached_property
    def fingerprint(self) -> Array:
        """The embedding of a fixed text, which shows whether a name has come to mean other weights."""
        return next(self.embed(["The quick brown fox jumps over the lazy dog."]))[0].astype(np.float64)


@lru_cache(maxsize=1)
def network_named(name: str) -> SentenceNetwork:
    """The network, with the pooling and the length limit that Sentence Transformers saved beside it, if any."""
    tokenizer, model, _ = pretrained(
        name, transformers.AutoTokenizer, "None, a function, or the name or folder of a text model"
    )
    if model.main_input_name != "input_ids":
        raise ValueError(f"The network {name!r} does not read text. Use one such as all-MiniLM-L6-v2 as features.")
    modes = _settings(name, "1_Pooling/config.json")
    chosen = (mode for mode in ("cls_token", "lasttoken") if modes.get(f"pooling_mode_{mode}"))
    pooling = {"cls": "cls_token", "lasttoken": "lasttoken"}.get(str(modes.get("pooling_mode")), next(chosen, "mean"))
    limits = (
        _settings(name, "sentence_bert_config.json").get("max_seq_length"),
        tokenizer.model_max_length,
        getattr(model.config, "max_position_embeddings", None),
    )
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    return SentenceNetwork(tokenizer, encoder, pooling, min([MAX_TOKENS, *filter(None, limits)]))


def _settings(name: str, file: str) -> dict[str, Any]:
    try:
        path = transformers.utils.cached_file(name, file)
    except OSError:
        return {}
    return json.loads(Path(path).read_bytes()) if path else {}
