"""The selectors that PCFS is measured against. Each maps (X, y, seed) to a mask of columns."""

import warnings
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from boruta import BorutaPy
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy


def lasso(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """scikit-learn's cross-validated L1 logistic regression, with its default grid and folds."""
    model = LogisticRegressionCV(l1_ratios=(1,), solver="liblinear", random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # coming changes of default, and its weakest penalties
        return model.fit(X, y).coef_[0] != 0


def skglm(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The same search by skglm's faster solver: five folds, and ten penalties from warm starts."""
    from skglm import SparseLogisticRegression

    X, signs = np.asarray(X, dtype=float), np.where(y, 1, -1)
    penalties = np.abs(X.T @ (signs - signs.mean())).max() / len(y) / 2 * np.geomspace(1, 0.01, 10)
    losses = np.zeros(len(penalties))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
        model, rows = SparseLogisticRegression(warm_start=True), np.asfortranarray(X[train])
        for k, penalty in enumerate(penalties):
            model.set_params(alpha=penalty).fit(rows, signs[train])
            losses[k] += np.logaddexp(0, -signs[test] * model.decision_function(X[test])).sum()
    return SparseLogisticRegression(penalties[losses.argmin()]).fit(X, signs).coef_[0] != 0


def glum(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The same search by glum: five folds and ten penalties."""
    from glum import GeneralizedLinearRegressorCV

    model = GeneralizedLinearRegressorCV(
        family="binomial", l1_ratio=1, n_alphas=10, cv=5, random_state=seed
    )
    return model.fit(np.asarray(X, dtype=float), y).coef_ != 0


def boruta(
    X: np.ndarray, y: np.ndarray, seed: int, *, classes: bool = True, max_iter: int = 100
) -> np.ndarray:
    """BorutaPy with the forest that its documentation recommends, on one core."""
    forest = RandomForestClassifier(class_weight="balanced") if classes else RandomForestRegressor()
    forest.set_params(max_depth=5, max_features="sqrt")
    search = BorutaPy(forest, n_estimators="auto", max_iter=max_iter, random_state=seed)
    return search.fit(X, y).support_


def mrmr(X: np.ndarray, y: np.ndarray, *, classes: bool) -> np.ndarray:
    """The order of the columns under minimum redundancy and maximum relevance.

    This is the FCQ form (Zhao, Anand and Wang, 2019): the next column has the highest F statistic
    over its mean absolute correlation with those before it.
    """
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # constant columns
        relevance = np.nan_to_num((f_classif if classes else f_regression)(X, y)[0])
        correlation = np.nan_to_num(np.abs(np.corrcoef(X.T)), nan=1).clip(1e-3)
    order = [int(relevance.argmax())]
    while len(order) < len(relevance):
        scores = relevance / correlation[order].mean(0)
        scores[order] = -np.inf
        order.append(int(scores.argmax()))
    return np.array(order)


def transcription(X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The paper, literally: a loop over j, autograd, and FedCIFL's sizes and RMSProp steps."""
    torch.manual_seed(seed)
    labels, columns = torch.tensor(y).float(), np.arange(X.shape[1])
    for last in (False, False, True):
        x = torch.tensor(X[:, columns]).float()
        size = _effects(x, labels, _weights(x, _encoder(x, labels))).abs().numpy()
        columns = columns[size >= 0.1] if last else columns[np.argsort(size)[len(size) // 10 :]]
    return np.isin(np.arange(X.shape[1]), columns)


def _descend(parameters: list[Tensor], loss: Callable[[], Tensor], n_steps: int) -> None:
    optimiser = torch.optim.RMSprop(parameters, lr=0.005)
    for _ in range(n_steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def _encoder(x: Tensor, y: Tensor) -> nn.Module:
    p, h = x.shape[1], x.shape[1] // 2
    layers = [m for shape in pairwise([p, h, h, h, p]) for m in (nn.Linear(*shape), nn.Sigmoid())]
    network, head = nn.Sequential(*layers), nn.Linear(h, 1)
    encoder, decoder = network[:4], network[4:]

    def loss() -> Tensor:
        code, decay = encoder(x), sum((each**2).sum() for each in network.parameters())
        reconstruction = ((x - decoder(code)) ** 2).sum() / len(x)
        return reconstruction + 1e-4 * decay + 10 * cross_entropy(head(code)[:, 0], y)

    _descend([*network.parameters(), *head.parameters()], loss, 2000)
    return encoder.requires_grad_(False)


def _weights(x: Tensor, encoder: nn.Module) -> Tensor:
    n, p = x.shape
    codes = [encoder(x * (torch.arange(p) != j)) for j in range(p)]  # once, to be fair to it
    root = torch.ones(n, requires_grad=True)

    def loss() -> Tensor:
        w = root**2
        total = 1e-4 * (w.sum() - n) ** 2 + 1e-6 * ((w - 1) ** 2).sum()
        for j, code in enumerate(codes):
            treated, control = w * x[:, j], w * (1 - x[:, j])
            gap = treated @ code / treated.sum() - control @ code / control.sum()
            total = total + (gap**2).sum()
        return total

    _descend([root], loss, 4000)
    return root.detach() ** 2


def _effects(x: Tensor, y: Tensor, w: Tensor) -> Tensor:
    beta, intercept = (
        torch.zeros(x.shape[1], requires_grad=True),
        torch.zeros(1, requires_grad=True),
    )

    def loss() -> Tensor:
        return cross_entropy(x @ beta + intercept, y, w / w.mean()) + 0.01 * beta.abs().sum()

    _descend([beta, intercept], loss, 4000)
    return beta.detach()
