"""The networks here are tiny and untrained, and are read from folders."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.preprocessing import normalize

import margrave
from margrave import ImageClassifier
from tests.media_cases import digits

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from margrave.workflows.images.networks import network_named  # noqa: E402

IMAGES, LABELS = digits(15)
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def saved(folder, kind="vit", seed=0):
    torch.manual_seed(seed)
    if kind == "vit":
        config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL)
        network = transformers.ViTForImageClassification(config)
    else:
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[32], depths=[1])
        network = transformers.ResNetForImageClassification(config)
    network.eval().save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    network_named.cache_clear()
    return network


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_embeddings_are_what_the_network_s_own_classifier_sees(kind, tmp_path):
    network, seen = saved(tmp_path, kind), []
    network.classifier.register_forward_hook(lambda layer, inputs, output: seen.append(inputs[0].detach().flatten(1)))
    pictures = [Image.fromarray(image).convert("RGB") for image in IMAGES]
    network(**transformers.AutoImageProcessor.from_pretrained(tmp_path)(pictures, return_tensors="pt"))
    model = ImageClassifier(tmp_path, C=1).fit(IMAGES, LABELS)
    assert_allclose(model.encode(IMAGES), normalize(seen[0].numpy()), atol=1e-5)
    assert model.best_params_["kernel"] == "linear"


def test_a_saved_model_names_its_network_and_notices_another(tmp_path):
    saved(folder := tmp_path / "network")
    margrave.save(model := ImageClassifier(folder, C=1).fit(IMAGES, LABELS), tmp_path / "model")
    expected, loaded = model.predict_proba(IMAGES), margrave.load(tmp_path / "model")
    network_named.cache_clear()
    assert np.array_equal(loaded.predict_proba(IMAGES), expected)
    saved(folder, seed=1)
    with pytest.raises(ValueError, match="does not give the features"):
        loaded.predict(IMAGES)


def test_pickled_weights_are_refused(tmp_path):
    torch.save(saved(tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="cannot be loaded"):
        ImageClassifier(tmp_path).fit(IMAGES, LABELS)


def test_a_network_s_own_code_is_not_run(tmp_path):
    saved(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(own))
    with pytest.raises(ValueError, match="cannot be loaded"):
        ImageClassifier(tmp_path).fit(IMAGES, LABELS)
    assert not (tmp_path / "ran").exists()
