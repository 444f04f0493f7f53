"""Small sets of texts and images that a model can learn."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

TOPICS = {"card": "card pin chip stolen", "refund": "refund return repay order", "loan": "loan rate borrow term"}


def messages(count, classes=3, seed=0):
    """Each has some filler, and two words that are mostly of its topic."""
    random, names = np.random.default_rng(seed), list(TOPICS)[:classes]
    labels, filler = np.resize(names, count), ["please", "my", "the", "help", "today", "why", "not", "was"]

    def word(label):
        return random.choice(TOPICS[label if random.random() < 0.9 else random.choice(names)].split())

    return [" ".join([word(label), *random.choice(filler, 3), word(label), word(label)]) for label in labels], labels


def digits(count, start=0):
    """8-bit images of 0, 1 and 2."""
    data = load_digits(n_class=3)
    return (data.images[start : start + count] * 15).astype(np.uint8), data.target[start : start + count]


def folder_of(root, count, start=0):
    """A subfolder for each digit, with files of several sizes, modes and formats."""
    for at, (image, label) in enumerate(zip(*digits(count, start), strict=True)):
        mode, suffix = [("L", "png"), ("RGB", "JPG"), ("RGBA", "png"), ("P", "gif")][at % 4]
        (root / f"digit {label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).resize((30 + at, 40)).convert(mode).save(root / f"digit {label}" / f"{at:02}.{suffix}")
    return root
