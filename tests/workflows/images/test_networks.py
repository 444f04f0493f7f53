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


def encoder(kind):
    """A network, its processor's settings, and how its own library embeds one processed picture."""
    square = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    if kind == "mae":
        network = transformers.ViTMAEModel(transformers.ViTMAEConfig(image_size=16, patch_size=4, **SMALL))
        return network, square, lambda output: output.last_hidden_state[0, 0]
    if kind == "siglip2":
        network = transformers.Siglip2VisionModel(
            transformers.Siglip2VisionConfig(patch_size=4, num_patches=16, **SMALL)
        )
        settings = {"image_processor_type": "Siglip2ImageProcessor", "patch_size": 4, "max_num_patches": 16}
    else:
        config = transformers.YolosConfig(image_size=[32, 32], patch_size=8, num_detection_tokens=2, **SMALL)
        network = transformers.YolosModel(config)
        settings = {"image_processor_type": "YolosImageProcessor", "size": {"shortest_edge": 32, "longest_edge": 64}}
    return network, settings, lambda output: output.pooler_output[0]


@pytest.mark.parametrize("kind", ["mae", "siglip2", "yolos"])
def test_each_picture_is_embedded_whole_whatever_the_shapes_beside_it(kind, tmp_path):
    torch.manual_seed(0)
    network, settings, vector = encoder(kind)
    network.eval().save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    shapes = [(32, 32), (32, 32), (64, 32)]
    pictures = [Image.fromarray(image).convert("RGB").resize(shapes[at % 3]) for at, image in enumerate(IMAGES)]
    processor, network.config.mask_ratio = transformers.AutoImageProcessor.from_pretrained(tmp_path), 0.0
    with torch.inference_mode():
        expected = [vector(network(**processor(picture, return_tensors="pt"))).numpy() for picture in pictures]
    model = ImageClassifier(tmp_path, C=1).fit(pictures, LABELS)
    assert_allclose(model.encode(pictures), normalize(expected), atol=1e-5)
    assert np.array_equal(model.encode(pictures), model.encode(pictures))


@pytest.mark.parametrize(
    ("pooled", "message"),
    [(lambda self, output: torch.rand(1, 4), "call to call"), (lambda self, output: output.missing, "picture alone")],
)
def test_a_network_that_gives_no_steady_vector_is_refused_by_name(pooled, message, tmp_path, monkeypatch):
    saved(tmp_path)
    monkeypatch.setattr("margrave.workflows.images.networks.Network._pooled", pooled)
    with pytest.raises(ValueError, match=rf"\(vit\) cannot be used.*{message}"):
        ImageClassifier(tmp_path).fit(IMAGES, LABELS)
