"""`PCFSClassifier`, `PCFSRegressor`, their model files and `compare`."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command import pcfs
from scipy import sparse, special
from sklearn.utils.estimator_checks import parametrize_with_checks

from pcfs_nb import PCFSClassifier, PCFSRegressor, compare
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.selection.predictors import load_model

FORMATS = Path(__file__).parent / "formats"


def clinic(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": np.arange(n),
            "age": rng.normal(50, 10, n).round(1),
            "ward": rng.choice(["1", "2", "2b"], n),
            "smokes": rng.random(n) < 0.4,
            "noise": rng.normal(size=n).round(2),
        }
    )
    score = (X.age - 50) / 10 + 1.5 * (X.ward == "2") - 1.5 * X.smokes
    return X, score, np.where(score + rng.logistic(size=n) > 0, "yes", "no")


@pytest.fixture(scope="module")
def model():
    X, _, y = clinic(1500)
    return PCFSClassifier(random_state=0).fit(X, y)


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@parametrize_with_checks([PCFSClassifier()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@parametrize_with_checks([PCFSRegressor()])
def test_scikit_learn_contract_of_the_regressor(estimator, check):
    check(estimator)


def test_probabilities_are_the_true_ones(model):
    X, score, _ = clinic(2000, seed=1)
    assert model.classes_.tolist() == ["no", "yes"]
    assert np.abs(model.predict_proba(X)[:, 1] - special.expit(score)).mean() < 0.03


def test_weak_columns_that_the_selector_drops_still_predict():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 40))
    y = 0.1 * X.sum(axis=1) + rng.normal(size=2400)
    model = PCFSRegressor(threshold="significant", random_state=0).fit(X[:400], y[:400])
    assert model.selector_.support_.sum() < 10 and model.support_.all() and not model.warnings_
    assert model.score(X[400:], y[400:]) > 0.19


def test_weights_restore_the_base_rate():
    X, score, y = clinic(6000)
    chance = np.where(y == "yes", 1, 0.2)
    rows = np.random.default_rng(2).random(6000) < chance
    model = PCFSClassifier(random_state=0).fit(X[rows], y[rows], 1 / chance[rows])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(
        special.expit(score).mean(), abs=0.02
    )


@pytest.mark.filterwarnings("ignore:Rows repeat")
@pytest.mark.parametrize("declared", [True, False])
def test_copies_of_a_subject_do_not_pass_for_a_signal(declared):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(80), 10)
    X, y = rng.normal(size=(80, 30))[person], rng.normal(size=80)[person]
    model = PCFSRegressor(random_state=0).fit(X, y, groups=person if declared else None)
    assert model.predict(rng.normal(size=(500, 30))).std() < 0.3


def test_an_unseen_level_or_gap_is_an_average_one(model):
    X = clinic(1500)[0]
    rows = X.iloc[[0] * 5].assign(ward=["1", "2", "2b", "new", None])
    with pytest.warns(
        PCFSWarning, match="'ward': 1 of 5 rows are of a level that training never saw"
    ):
        scores = special.logit(model.predict_proba(rows)[:, 1])
    average = scores[:3] @ X.ward.value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(scores[3:], average, atol=1e-5)
    assert np.isfinite(model.predict_proba(X.assign(age=None, smokes=pd.NA))).all()


def test_a_missing_or_mistyped_column_is_named(model):
    X = clinic(5)[0]
    with pytest.raises(InputError, match=r"lacks the column.* 'age'"):
        model.predict(X.drop(columns="age"))
    with pytest.raises(InputError, match=r"'age' holds numbers.*'old'"):
        model.predict(X.assign(age="old"))
    with pytest.raises(InputError, match="'age' holds infinity"):
        model.predict(X.assign(age=np.inf))


def test_sparse_and_dense_rows_are_interchangeable():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.3, (500, 6)) * [1, 1, 1, 1, -1, 2.5]
    y = X @ np.arange(6) + rng.normal(size=500)
    forms = [X, sparse.csr_array(X)]
    found = [PCFSRegressor(random_state=0).fit(a, y).predict(b) for a in forms for b in forms]
    np.testing.assert_allclose(found[1:], found[:1] * 3, atol=1e-4)


def test_a_pickle_holds_no_tensor_and_a_file_no_pickle(model, tmp_path):
    X = clinic(20)[0]
    path = model.save(tmp_path / "model")
    assert (
        b"torch" not in pickle.dumps(model) and json.loads(path.read_text())["format_version"] == 4
    )
    np.testing.assert_allclose(load_model(path).predict_proba(X), model.predict_proba(X), 1e-12)
    assert load_model(path).predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved | {"format_version": 99}, "Upgrade"),
        (lambda saved: saved | {"coefficients": saved["coefficients"][1:]}, "damaged"),
        (lambda saved: saved | {"intercept": [None]}, "damaged"),
        (lambda saved: [saved], "not a pcfs model"),
        (lambda saved: json.loads((FORMATS / "select-v1.json").read_text()), "not a pcfs model"),
    ],
)
def test_a_bad_model_file_is_named(model, tmp_path, damage, message):
    path = model.save(tmp_path / "model.json")
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(InputError, match=message):
        load_model(path)


@pytest.mark.parametrize(
    "name",
    [
        "classifier-v1",
        "regressor-v1",
        "regressor-v2",
        "classifier-v3",
        "regressor-v3",
        "regressor-v4",
    ],
)
def test_saved_predictors_predict_what_they_did(name):
    expected = json.loads((FORMATS / f"{name}-predictions.json").read_text())
    rows = pd.DataFrame(expected["rows"])
    for model in (
        load_model(FORMATS / f"{name}.json"),
        pickle.loads((FORMATS / f"{name}.pickle").read_bytes()),
    ):
        predict = getattr(model, "predict_proba", model.predict)
        np.testing.assert_allclose(predict(rows), expected["predictions"], rtol=1e-6)


def test_a_saved_selector_of_format_5_opens_whole():
    selector = pickle.loads((FORMATS / "pcfs-v5.pickle").read_bytes())
    assert selector.alternatives_ == {"years": ["age"]} and "logistic" in selector.methods_
    assert set(selector.coefficients("plain").event) == {"no"}


def test_a_saved_selector_of_format_3_opens_whole():
    selector = pickle.loads((FORMATS / "pcfs-v3.pickle").read_bytes())
    assert selector.pairs_ == [("a", "b")] and "9999" in selector.warnings_[0]
    assert 4 < selector.curve("dose").set_index("value").effect.idxmin() < 6


def test_a_saved_selector_of_format_2_opens_whole():
    selector = pickle.loads((FORMATS / "pcfs-v2.pickle").read_bytes())
    assert selector.get_feature_names_out().tolist() == ["age", "ward", "smokes"]
    assert (
        selector.coefficients().term[0] == "age" and selector.summary().verdict["id"] == "unusable"
    )
    assert set(selector.environment_effects().environment) == {0, 1}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, _, y = clinic(1500)
    X.assign(ill=y).to_csv("train.csv", index=False)
    assert pcfs("select", "train.csv", "-t", "ill", "--save", "model.json").code == 0
    return "model.json"


def predictions(*arguments):
    done = pcfs("predict", *arguments)
    assert done.code == 0, done.err
    return pd.read_csv(io.StringIO(done.out))


def test_the_commands_give_what_the_estimator_gives(saved, model):
    found, X = predictions(saved, "train.csv"), clinic(1500)[0]
    np.testing.assert_allclose(found.probability_yes, model.predict_proba(X)[:, 1], atol=1e-6)
    assert found.prediction.tolist() == model.predict(X).tolist() and found.row[0] == 1


@pytest.mark.filterwarnings("error")
def test_new_cells_are_read_as_the_fitted_ones_were(saved, model):
    Path("new.csv").write_text("Noise;Ward;smokes;age;extra\n0,5;2;TRUE;61,5;x\n0,1;?;FALSE;NA;y\n")
    rows = pd.DataFrame(
        {
            "id": 0,
            "age": [61.5, None],
            "ward": ["2", None],
            "smokes": [True, False],
            "noise": [0.5, 0.1],
        }
    )
    assert "Warning" not in pcfs("predict", saved, "new.csv").err
    np.testing.assert_allclose(
        predictions(saved, "new.csv").probability_yes, model.predict_proba(rows)[:, 1], atol=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.json train.csv --ignore age", "no column 'age'"),
        ("train.csv model.json", "not a pcfs model"),
        ("absent.json train.csv", "No such file"),
        ("model.json train.csv --out model.json", "is an input"),
    ],
)
def test_a_mistake_at_prediction_gets_a_message(saved, arguments, message):
    done = pcfs("predict", *arguments.split())
    assert (done.code, done.out) == (1, "") and message in done.err


def test_compare_scores_each_environment_without_seeing_it():
    X, score, _ = clinic(900)
    site = np.repeat(["a", "b", "mean"], 300)
    y = score + 5 * (site == "b") + np.random.default_rng(1).normal(0, 0.3, 900)
    scores = compare(X.drop(columns="id"), y, environments=site)
    assert list(scores.index) == ["PCFS", "kept columns", "all columns", "lasso", "boosting"]
    assert list(scores) == ["mean", "worst", "n_columns", "a", "b", "mean (environment)"]
    assert (
        scores.attrs["metric"] == "R²" and scores.worst.equals(scores.b) and (scores.b < -5).all()
    )
    assert scores.n_columns["all columns"] == 4 >= scores.n_columns["lasso"]


def test_scoring_fewer_folds_leaves_their_scores_alone():
    X, _, y = clinic(400)
    every, first = (compare(X, y, n_folds=3, n_scored=n, peers=False) for n in (None, 1))
    assert first.shape[1] == every.shape[1] - 2
    np.testing.assert_allclose(first["mean"], every.iloc[:, 3])


def test_compare_keeps_a_subject_on_one_side():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(80), 6)
    X, y = rng.normal(size=(80, 5))[person], (rng.random(80) < 0.5)[person]
    with pytest.warns(PCFSWarning, match="Rows repeat"):
        assert compare(X, y, n_folds=2)["mean"]["boosting"] > 0.9
    assert compare(X, y, groups=person, n_folds=2)["mean"].max() < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"environments": ["a"] * 200}, "one value"),
        ({"environments": ["a", "b"]}, "each of the 200 rows"),
        ({"environments": np.arange(200) % 2, "groups": np.arange(200) // 2}, "no rows to train"),
        ({"n_folds": 1}, "n_folds"),
        ({"n_scored": 0}, "n_scored"),
    ],
)
def test_compare_names_bad_input(options, message):
    X, _, y = clinic(200)
    with pytest.raises(InputError, match=message):
        compare(X, y, **options)


def test_compare_at_the_shell(saved):
    done = pcfs(
        "compare", "train.csv", "-t", "ill", "--environment", "smokes", "--out", "scores.json"
    )
    result = json.loads(Path("scores.json").read_text())
    assert done.code == 0 and "all columns" in done.out and result["metric"] == "AUC"
    assert all(0.65 < row["worst"] <= row["mean"] < 0.85 for row in result["scores"])


@pytest.mark.parametrize(
    ("name", "target", "flags", "kept"),
    [
        (
            "bike_hourly",
            "cnt",
            "--ignore casual,registered,busy,period --categorical hr",
            {"hr", "hum"},
        ),
        (
            "nhanes_diabetes",
            "Diabetes",
            "--ignore DiabetesAge --weight-column WTINT2YR",
            {"Age", "HealthGen"},
        ),
    ],
)
@pytest.mark.slow
def test_select_and_predict_on_real_tables(data_dir, tmp_path, name, target, flags, kept):
    file, model = data_dir / f"shift/{name}.csv.gz", tmp_path / "model.json"
    done = pcfs(
        "select",
        file,
        "-t",
        target,
        *flags.split(),
        "--save",
        model,
        "--json",
    )
    assert kept <= {row["column"] for row in json.loads(done.out)["coefficients"]}
    found, truth = predictions(model, file).iloc[:, -1], pd.read_csv(file)[target]
    assert found.corr(truth.replace({"Yes": 1, "No": 0}).astype(float)) > 0.4


def test_a_saved_selector_of_format_4_opens_whole_and_older_ones_ask_for_a_refit():
    selector = pickle.loads((FORMATS / "pcfs-v4.pickle").read_bytes())
    assert selector.population_mean().estimate[0] == pytest.approx(-0.0841, abs=1e-4)
    assert selector.sensitivity().term.tolist() == ["dose", "age", "weekend"]
    assert set(selector.corrections().effect_in) == {"sample", "population"}
    for version in (1, 2, 3):
        older = pickle.loads((FORMATS / f"pcfs-v{version}.pickle").read_bytes())
        assert older.population_note_ == ""
        with pytest.raises(InputError, match="Fit it again"):
            older.sensitivity()
