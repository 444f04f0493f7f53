"""The device path: on array-api-strict everywhere, and on CuPy and PyTorch where there is a GPU."""

import pickle
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import margrave
from margrave import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, verify
from margrave.matrices.design.on_device import DeviceDesign
from margrave.matrices.gram.on_device import DeviceGram
from margrave.matrices.kernels.kernel import Kernel
from margrave.runtime import device as devices
from margrave.runtime.device import Device, to_host

random = np.random.default_rng(0)
X = random.normal(size=(1900, 5))
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * random.normal(size=len(X))
TARGETS = {SVC: (SCORE > 0).astype(int), NuSVC: (SCORE > 0).astype(int), SVR: SCORE, NuSVR: SCORE}
KERNELS = ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "exponential", "tanimoto"]


@cache
def has_gpu():
    try:
        Device.cuda()
    except (ImportError, RuntimeError):
        return False
    return True


@pytest.fixture(params=["strict", "cupy", "torch"])
def device(request):
    if request.param == "strict":
        strict = pytest.importorskip("array_api_strict")
        return Device.of(strict.zeros(1, device=strict.Device("device1")))
    if not has_gpu():
        pytest.skip("no GPU")
    library = pytest.importorskip(request.param)
    return Device.of(library.zeros(1) if request.param == "cupy" else library.zeros(1, device="cuda"))


@pytest.fixture
def as_cuda(device, monkeypatch):
    """Makes `device="cuda"` mean the device under test."""
    monkeypatch.setattr(Device, "cuda", staticmethod(lambda: device))


def assert_same_fit(model, reference, rows, y):
    checked = verify(model, rows, y)
    assert model.certificate_.converged
    assert checked.converged
    assert model.certificate_.kkt_violation == pytest.approx(checked.kkt_violation, abs=1e-9)
    assert model.certificate_.objective == pytest.approx(checked.objective, rel=1e-9)
    assert model.certificate_.objective == pytest.approx(reference.certificate_.objective, rel=1e-3)


@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM, SVDD])
def test_every_formulation_reaches_the_cpu_s_optimum(kind, device):
    y = TARGETS.get(kind)
    model = kind().fit(device.put(X), None if y is None else device.put(y))
    assert_same_fit(model, kind().fit(X, y), X, y)


@pytest.mark.usefixtures("as_cuda")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", [SVC, NuSVR, SVDD])
def test_landmarks_reach_the_cpu_s_optimum(kind, form):
    rows, y = form(np.vstack([X, X + 0.1])), np.tile(TARGETS.get(kind, SCORE), 2)
    assert_same_fit(kind(n_landmarks=20, device="cuda").fit(rows, y), kind(n_landmarks=20).fit(rows, y), rows, y)


@pytest.mark.usefixtures("as_cuda")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_reaches_the_cpu_s_optimum(kernel, form):
    rows, y = form(np.maximum(X[:500], 0)), TARGETS[SVC][:500]
    settings = {"kernel": kernel, "gamma": 0.05 if kernel == "sigmoid" else 0.5}
    assert_same_fit(SVC(**settings, device="cuda").fit(rows, y), SVC(**settings).fit(rows, y), rows, y)


@pytest.mark.usefixtures("as_cuda")
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (X + 1e8, {"gamma": 0.2}),
        (sparse.csr_array(X + 1e8), {"gamma": 0.2}),
        (X + 1e8 * (X[:, 3:4] > 0), {"gamma": 0.2}),
        (X + 1e4, {"kernel": "linear"}),
        (X, {"cache_size": 1}),
        (X, {"shrinking": False}),
    ],
    ids=["offset", "sparse-offset", "two-clusters", "linear-offset", "small-tiles", "no-shrinking"],
)
def test_hard_inputs_are_certified(rows, settings):
    rows, y = rows[:700], TARGETS[SVC][:700]
    assert_same_fit(SVC(**settings, device="cuda").fit(rows, y), SVC(**settings).fit(rows, y), rows, y)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM, SVDD])
def test_results_come_back_in_the_kind_of_array_that_came_in(kind, device):
    y = np.digitize(SCORE, [-1, 0, 1])[:300]
    model = kind().fit(X[:300], y)
    for name in ("predict", "decision_function", "score_samples", "distance"):
        if hasattr(model, name):
            result = getattr(model, name)(device.put(X[300:400]))
            assert Device.of(result) == device
            np.testing.assert_allclose(to_host(result), getattr(model, name)(X[300:400]), atol=1e-10)


def test_text_labels_and_scores_work_with_device_rows(device):
    y = np.array(["no", "yes"])[TARGETS[SVC][:200]]
    model = SVC().fit(device.put(X[:200]), y)
    np.testing.assert_array_equal(model.predict(device.put(X[:200])), model.predict(X[:200]))
    regressor = SVR().fit(X[:200], SCORE[:200])
    expected = regressor.score(X[:200], SCORE[:200])
    assert regressor.score(device.put(X[:200]), device.put(SCORE[:200])) == pytest.approx(expected)


@pytest.mark.usefixtures("as_cuda")
def test_a_model_fitted_on_a_device_needs_none_afterwards(device, monkeypatch):
    model = SVC(device="cuda").fit(device.put(X[:200]), TARGETS[SVC][:200])
    expected = to_host(model.predict(device.put(X)))
    saved = pickle.dumps(model)
    monkeypatch.setattr(Device, "cuda", None)
    assert not any(library in saved for library in (b"array_api", b"cupy", b"torch"))
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), expected)


@pytest.mark.usefixtures("as_cuda")
def test_a_search_runs_on_the_device_and_scores_as_on_the_cpu(monkeypatch):
    made, build = [], DeviceGram.of
    monkeypatch.setattr(DeviceGram, "of", lambda *arguments: made.append(1) or build(*arguments))
    grid, rows, y = {"C": [0.1, 10], "gamma": [0.1, 1]}, X[:700], TARGETS[SVC][:700]
    scores = [
        margrave.SVMSearchCV(SVC(device=where), grid, cv=3, refit=False).fit(rows, y).cv_results_["mean_test_score"]
        for where in ("cuda", "cpu")
    ]
    assert len(made) == 6  # One for each fold and γ.
    np.testing.assert_allclose(*scores, atol=0.003)


def test_a_round_moves_less_than_the_gradient(device, monkeypatch):
    rows = random.normal(size=(20_000, 2))
    sizes = []
    monkeypatch.setattr(
        margrave.solvers.kernel.resident, "to_host", lambda a: sizes.append(np.prod(a.shape)) or to_host(a)
    )
    SVC(shrinking=False, gamma=0.1).fit(device.put(rows + 3 * np.sign(rows)), rows[:, 0] > 0)
    assert len(sizes) > 5
    assert sum(size >= len(rows) for size in sizes) <= 2  # Only when a descent ends.


def test_coarse_float32_products_widen_the_error_bound(device, monkeypatch):
    exact = DeviceGram._paired
    plain = DeviceGram.of(Kernel("rbf", 0.2), X, device, 1 << 30).float32.rounding

    def coarse(self, columns, rows):
        return exact(self, columns, rows) * (1.0001 if self.dtype is np.float32 else 1.0)

    monkeypatch.setattr(DeviceGram, "_paired", coarse)
    assert (DeviceGram.of(Kernel("rbf", 0.2), X, device, 1 << 30).float32.rounding > 20 * plain).all()


@pytest.mark.usefixtures("as_cuda")
def test_too_little_device_memory_is_an_error(monkeypatch):
    monkeypatch.setattr(Device, "free_bytes", lambda self: 10_000)
    with pytest.raises(MemoryError, match=r"GB on the device.*device='cpu'"):
        SVC(device="cuda").fit(X, TARGETS[SVC])


def test_a_missing_library_is_an_error_not_a_fit_on_the_cpu(monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pip install 'margrave\[gpu\]' cupy"):
        SVC(device="cuda").fit(X, TARGETS[SVC])


def test_a_library_with_no_gpu_is_an_error(monkeypatch):
    def refuse(*shape, **place):
        raise RuntimeError("no driver")

    monkeypatch.setattr(devices, "find_spec", lambda name: True)
    monkeypatch.setattr(devices, "import_module", lambda name: SimpleNamespace(zeros=refuse))
    with pytest.raises(RuntimeError, match=r"no GPU can be used \(torch: no driver; cupy: no driver\)"):
        SVC(device="cuda").fit(X, TARGETS[SVC])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (margrave.LinearSVC(probability=True), SCORE > 0),
        (margrave.LinearSVC(loss="hinge"), np.digitize(SCORE, [-1, 1])),
        (margrave.LinearSVC(penalty="l1"), SCORE > 0),
        (margrave.LinearSVC(multi_class="crammer_singer"), np.digitize(SCORE, [-1, 1])),
        (margrave.LinearSVR(), SCORE),
        (margrave.LinearOneClassSVM(), None),
    ],
    ids=["squared", "hinge", "l1", "crammer-singer", "regression", "one-class"],
)
def test_a_linear_model_reaches_the_cpu_s_optimum(model, y, device, monkeypatch):
    rows, passes, scores = (X + 3).astype(np.float32), [], DeviceDesign.matvec
    monkeypatch.setattr(DeviceDesign, "matvec", lambda *arguments: passes.append(1) or scores(*arguments))
    expected = model.fit(rows, y).certificate_.objective
    assert not passes
    model.fit(device.put(rows), None if y is None else device.put(y))
    assert passes
    assert verify(model, rows, y).converged
    assert model.certificate_.objective == pytest.approx(expected, rel=1e-5)
    assert type(model.predict(device.put(rows))) is type(device.put(rows))


@pytest.mark.parametrize("model", [margrave.LinearSVC(device="cuda"), SVC(n_landmarks=20, device="cuda")], ids=str)
def test_the_device_path_also_runs_on_cpu_tensors(model, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(Device, "cuda", staticmethod(lambda: Device.of(torch.zeros(1))))
    rows, y = np.tile(X, (2, 30)) + random.normal(size=(3800, 150)), np.tile(TARGETS[SVC], 2)
    assert verify(model.fit(torch.asarray(rows), torch.asarray(y)), rows, y).converged


@pytest.mark.usefixtures("as_cuda")
def test_a_linear_model_refuses_sparse_rows_on_a_device():
    with pytest.raises(ValueError, match="needs dense rows"):
        margrave.LinearSVC(device="cuda").fit(sparse.csr_array(X), TARGETS[SVC])


def test_a_kernel_that_the_device_cannot_compute_is_refused():
    with pytest.raises(ValueError, match="leave device unset"):
        SVC(kernel="precomputed", device="cuda").fit(X[:20] @ X[:20].T, TARGETS[SVC][:20])


@pytest.mark.parametrize(("kind", "y"), [(margrave.AutoSVC, SCORE > 0), (margrave.AutoSVR, SCORE)])
@pytest.mark.usefixtures("as_cuda")
def test_an_auto_model_searches_and_fits_on_the_device(kind, y, monkeypatch):
    sizes, block = set(), DeviceGram.block
    monkeypatch.setattr(
        DeviceGram, "block", lambda self, *given: sizes.add(len(self.diagonal())) or block(self, *given)
    )
    model, reference = (kind(C=1, gamma=0.2, cv=2, device=device).fit(X[:60], y[:60]) for device in ("cuda", "cpu"))
    assert {30, 60} <= sizes
    assert model.best_score_ == pytest.approx(reference.best_score_, abs=0.02)
    assert model.estimator_.certificate_.objective == pytest.approx(
        reference.estimator_.certificate_.objective, rel=1e-3
    )


@pytest.mark.parametrize("model", [SVC(), margrave.LinearSVC()], ids=repr)
def test_a_device_without_float64_is_fitted_on_the_cpu(model):
    strict = pytest.importorskip("array_api_strict")
    rows, y = X[:300].astype(np.float32), TARGETS[SVC][:300]
    given = strict.asarray(rows, device=strict.Device("no_x64"))
    expected = model.fit(rows, y).decision_function(rows)
    np.testing.assert_array_equal(to_host(model.fit(given, y).decision_function(given)), expected.astype(np.float32))
    assert model.predict(given).device == given.device


def test_jax_arrays_get_the_cpu_s_certificate():
    jnp = pytest.importorskip("jax.numpy")
    rows, y = X[:300].astype(np.float32), TARGETS[SVC][:300]
    model = SVC().fit(jnp.asarray(rows), jnp.asarray(y))
    assert model.certificate_ == SVC().fit(rows, y).certificate_
    assert isinstance(model.decision_function(jnp.asarray(rows)), jnp.ndarray)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16"])
def test_cpu_tensors_need_no_extra(dtype, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setitem(sys.modules, "array_api_compat", None)
    rows, y = torch.asarray(X[:300]).to(getattr(torch, dtype)), TARGETS[SVC][:300]
    values = rows.double().numpy()
    assert SVC().fit(rows, torch.asarray(y)).predict(rows).tolist() == SVC().fit(values, y).predict(values).tolist()


def test_an_array_that_only_may_hold_a_dask_graph_is_read_as_an_array():
    class InMemory:  # As xarray's DataArray.
        shape = X.shape

        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return X

    model = SVC().fit(InMemory(), TARGETS[SVC])
    np.testing.assert_array_equal(model.predict(InMemory()), model.predict(X))
