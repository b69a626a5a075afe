"""Each phase against an independent statement of what it should compute."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from pcfs_nb import PCFS
from pcfs_nb.core._matrix import as_matrix
from pcfs_nb.data.synthetic import make_biased_sample
from pcfs_nb.model.problem import _as_problem
from pcfs_nb.selection.autoencoder import _layers, _loss, fit_autoencoder
from pcfs_nb.selection.balancing import _Imbalance, _objective, balance_weights


@pytest.fixture(scope="module")
def sample():
    return make_biased_sample("many", n_samples=300, n_features=10, random_state=0)


@pytest.fixture(scope="module")
def encoder(sample):
    return fit_autoencoder(sample.X, sample.y, device="cpu", random_state=0)


def literal_imbalance(x, encoder, w, moment=1, owner=None):
    """The first term of Eq. 6, a column at a time, in float64."""

    def statistic(code, weights):
        shares = weights / weights.sum()
        centred = code - shares @ code
        return {1: shares @ code, 2: centred.T * shares @ centred, 4: shares @ centred**4}[moment]

    owner, total = torch.arange(x.shape[1]) if owner is None else owner, 0
    for j in range(x.shape[1]):
        code = encoder(x * (owner != owner[j])).double()
        control = 1 - x[:, owner == owner[j]].sum(1)
        total = total + ((statistic(code, w * x[:, j]) - statistic(code, w * control)) ** 2).sum()
    return total


def assert_same(ours, literal, w):
    (gradient,) = torch.autograd.grad(literal, w)
    assert literal > 0 and float(ours[0]) == pytest.approx(literal.item(), rel=2e-3)
    np.testing.assert_allclose(ours[1], gradient, atol=2e-3 * gradient.abs().max())


def problem(x, owner=None):
    return _as_problem(x, np.arange(300) % 2, "cpu", owner=owner)


def uneven(n):
    return torch.tensor(np.random.default_rng(0).uniform(0.2, 3, n), requires_grad=True)


@pytest.mark.parametrize("moment", [1, 2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("workspace", [2**28, 2**15], ids=["kept", "chunked"])
@pytest.mark.parametrize("opaque", [False, True], ids=["sequential", "any function"])
def test_imbalance_and_gradient_equal_a_loop_over_columns(
    sample, encoder, moment, form, workspace, opaque
):
    x, w = as_matrix(form(sample.X), "cpu", workspace), uneven(300)
    imbalance = _Imbalance(problem(x), encoder.forward if opaque else encoder, moment)
    assert bool(imbalance.groups.kept) == (workspace > 2**15)
    literal = literal_imbalance(torch.tensor(sample.X).float(), encoder, w, moment)
    assert_same(imbalance(w.detach().float()), literal, w)


def test_levels_of_a_category_are_compared_with_its_reference(sample, encoder):
    x, w = torch.tensor(sample.X).float(), uneven(300)
    x[:, 1] *= 1 - x[:, 0]
    owner = torch.tensor([0, 0, *range(1, 9)])
    ours = _Imbalance(problem(x, owner), encoder, 1)(w.detach().float())
    assert_same(ours, literal_imbalance(x, encoder, w, owner=owner), w)


def test_survey_weights_multiply_the_learned_ones(sample, encoder):
    x, w = torch.tensor(sample.X).float(), uneven(300)
    surveyed = _as_problem(x, sample.y, "cpu", sample_weight=np.resize([1, 4, 2], 300))
    ours = _Imbalance(surveyed, encoder, 1)(w.detach().float())
    assert_same(ours, literal_imbalance(x, encoder, w * torch.tensor(surveyed.weights)), w)


def test_objective_is_equation_6_at_the_best_scale(sample, encoder):
    x, w = torch.tensor(sample.X).float(), uneven(300)
    scaled = torch.linspace(0.3, 0.8, 20_001)[:, None] * w
    penalties = 1e-4 * (scaled.sum(1) - 300) ** 2 + 1e-2 * ((scaled - 1) ** 2).sum(1)
    imbalance = _Imbalance(problem(x), encoder, 1)
    ours = _objective(imbalance, w.detach().float(), 1e-4, 1e-2)
    assert_same(ours, literal_imbalance(x, encoder, w) + penalties.min(), w)


@pytest.mark.parametrize("n", [300, 3000, 30_000])
def test_default_weights_balance_alike_at_any_size(encoder, sample, n):
    X = sample.environment(0.15, n).X
    balance = balance_weights(X, encoder, device="cpu", random_state=0)
    x, w = torch.tensor(X).float(), balance.weights.double()
    assert w.min() >= 0 and 0.25 < w.sum() ** 2 / (w @ w) / n < 0.95
    assert literal_imbalance(x, encoder, w) < 0.1 * literal_imbalance(
        x, encoder, torch.ones_like(w)
    )


def extended_and_whole(X, encoder, monkeypatch):
    extended = balance_weights(X, encoder, device="cpu", random_state=0)
    monkeypatch.setattr("pcfs_nb.selection.balancing._SAMPLE_ROWS", 20_000)
    return extended, balance_weights(X, encoder, device="cpu")


def test_weights_extended_from_a_sample_match_solving_on_all_rows(encoder, sample, monkeypatch):
    # At this price the minimum is sharp. At the default, many weights balance equally well.
    monkeypatch.setattr("pcfs_nb.selection.balancing._FIRST_PRICE", 1.0)
    extended, whole = extended_and_whole(sample.environment(0.15, 25_000).X, encoder, monkeypatch)
    assert (extended.weights - whole.weights).std() < 0.15 * whole.weights.std()


def test_weights_extended_from_a_sample_balance_the_other_rows(monkeypatch):
    sample = make_biased_sample("many", random_state=0)
    encoder = fit_autoencoder(sample.X, sample.y, device="cpu", random_state=0)
    extended, whole = extended_and_whole(sample.environment(0.15, 25_000).X, encoder, monkeypatch)
    assert extended.after < 2 * whole.after < 0.02 * whole.before


def test_default_weights_keep_a_quarter_of_the_rows_among_near_copies():
    rng = np.random.default_rng(0)
    X = (rng.random((1000, 1)) < 0.5) ^ (rng.random((1000, 6)) < 0.02)
    w = balance_weights(X, lambda rows: rows, device="cpu").weights
    assert w.sum() ** 2 / (w @ w) >= 250


def test_one_class_against_the_rest_is_a_lasso_for_each_class():
    rng = np.random.default_rng(0)
    X = rng.random((400, 30)) < 0.5
    y = (X[:, :4] * 2 + rng.gumbel(size=(400, 4))).argmax(1)
    settings = {"balancing": None, "n_rounds": 1, "penalty": 6.0}
    each = [PCFS.paper("real", **settings).fit(X, y == k).effects_ for k in range(4)]
    together = PCFS.paper("real", **settings).fit(X, y).effects_
    np.testing.assert_allclose(abs(together), np.abs(each).max(0), atol=0.01)


def test_a_samples_own_noise_is_not_corrected_on_the_other_rows(encoder, sample):
    X = sample.environment(0.5, 40_000).X
    w = balance_weights(X, encoder, device="cpu", random_state=0).weights.double()
    x = torch.tensor(X).float()
    assert literal_imbalance(x, encoder, w) <= 1.2 * literal_imbalance(
        x, encoder, torch.ones_like(w)
    )


def test_no_class_is_weighted_away():
    sample = make_biased_sample("many", n_features=40, class_shares=(0.3, 0.7), random_state=0)
    encoder = fit_autoencoder(sample.X, sample.y, device="cpu", random_state=0)
    free, guarded = (
        balance_weights(sample.X, encoder, y=y, weight_variance_penalty=1e-5, device="cpu").weights
        for y in (None, sample.y)
    )
    assert free[sample.y == 0].mean() < 0.25 and guarded[sample.y == 0].mean() > 0.4


def test_autoencoder_loss_is_equation_3():
    generator, shapes = torch.Generator().manual_seed(0), [(5, 3), (3, 3), (3, 3), (3, 5), (3, 2)]
    flat, x = torch.randn(70, generator=generator), torch.rand(8, 5, generator=generator)
    y = torch.arange(8) % 2
    *layers, (head, bias) = _layers(flat, shapes)
    state = x
    for k, (U, b) in enumerate(layers):
        state = 1 / (1 + torch.exp(-(state @ U + b)))
        if k == 1:
            likelihood = (state @ head + bias).softmax(1)[range(8), y]
    decay = sum((U**2).sum() + (b**2).sum() for U, b in layers)
    expected = ((x - state) ** 2).sum() / 8 + 0.1 * decay - 3 * likelihood.log().mean()
    assert float(_loss(flat, shapes, x, y, 0.1, 3.0)) == pytest.approx(float(expected), rel=1e-5)


@pytest.mark.parametrize("n_layers", [1, 3])
def test_encoder_has_the_depth_asked_for(sample, n_layers):
    encoder = fit_autoencoder(sample.X, sample.y, n_layers=n_layers, hidden_size=4, n_steps=2)
    assert [m.out_features for m in encoder if isinstance(m, nn.Linear)] == [4] * n_layers


class HostReads(TorchDispatchMode):
    """Counts the operations for which a GPU's host would have to wait."""

    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += any(word in str(func) for word in ("_local_scalar_dense", "nonzero", "item"))
        return func(*args, **(kwargs or {}))


def test_steps_do_not_wait_for_the_device(sample, encoder):
    x, labels = as_matrix(sample.X, "cpu"), torch.tensor(sample.y)
    phases = [
        lambda steps: fit_autoencoder(x, labels, n_steps=steps),
        lambda steps: balance_weights(x, encoder, weight_variance_penalty=0.0, max_iter=steps),
    ]
    for phase in phases:
        with HostReads() as short:
            phase(2)
        with HostReads() as long:
            phase(9)
        assert short.count == long.count
    assert short.count > 0
