"""Properties of the table encoder, on generated tables."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from pcfs_nb.data._columns import USABLE
from pcfs_nb.data._encoding import Encoder
from pcfs_nb.data._fitting import encode_table

CELLS = [
    st.floats(allow_infinity=False),
    st.integers(-3, 3),
    st.booleans(),
    st.sampled_from(["a", "b", "None", "é", ""]),
    st.one_of(st.integers(0, 2), st.text(max_size=2)),
]


@st.composite
def tables(draw):
    n, kinds = (
        draw(st.integers(1, 30)),
        draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4)),
    )
    columns = [draw(st.lists(st.one_of(kind, st.none()), min_size=n, max_size=n)) for kind in kinds]
    return pd.DataFrame({f"c{j}": column for j, column in enumerate(columns)})


@given(tables())
def test_terms_are_finite_vary_and_treat_a_row_once(table):
    encoded = encode_table(table)
    assert [column.name for column in encoded.columns] == list(table)
    assert np.isfinite(encoded.values).all()
    for j, column in enumerate(encoded.columns):
        treated = encoded.values[:, encoded.owner == j] > 0
        assert bool(treated.shape[1]) == (column.kind in USABLE)
        assert treated.sum(axis=1).max() <= 1
        assert treated.any(axis=0).all() and not treated.all(axis=0).any()


@pytest.mark.parametrize("mark", ["", "NA"])
def test_a_rare_mark_for_no_value_is_a_gap_in_the_fit_as_in_new_rows(mark):
    table = pd.DataFrame({"plan": ["a"] * 8 + ["b"] * 6 + [mark] * 3 + ["c", "d"]})
    encoded = encode_table(table)
    assert encoded.values[:, encoded.terms.index("plan is missing")].sum() == 3
    assert np.array_equal(encoded.encoder.transform(table[:17]), encoded.values[:17])


@given(tables())
def test_new_rows_are_encoded_as_the_fitted_ones_were(table):
    encoded = encode_table(table, tame=False)
    assume(not any(0 < each.n_rare < 5 for each in encoded.encoder.recipes))  # too rare to be kept
    saved = json.dumps([asdict(recipe) for recipe in encoded.encoder.recipes])
    encoder = Encoder.from_json(json.loads(saved), [])
    for row in (0, len(table) - 1):
        assert np.array_equal(encoder.transform(table.iloc[[row]]), encoded.values[[row]])


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=3, max_size=4))
def test_weights_centre_and_scale_as_repeated_rows_would(rows):
    values, weights = np.array(rows).T
    weighted = encode_table(values[:, None], weights=weights.astype(float), tame=False).values
    repeated = encode_table(values.repeat(weights)[:, None], tame=False).values
    np.testing.assert_allclose(weighted.repeat(weights, axis=0), repeated, rtol=1e-6)


@given(tables())
def test_a_copied_column_adds_no_terms(table):
    plain, doubled = encode_table(table), encode_table(table.assign(copy=table["c0"]))
    assert np.array_equal(plain.values, doubled.values)


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 25), st.integers(1, 4)),
        elements=st.sampled_from([0, 0, 0, 1, 2.5, -4, np.nan]),
    )
)
def test_sparse_and_dense_encode_alike(values):
    dense, thin = encode_table(values), encode_table(sparse.csr_array(values))
    assert dense.columns == thin.columns
    np.testing.assert_allclose(sparse.csr_array(thin.values).toarray(), dense.values, rtol=1e-5)


@given(
    st.lists(st.integers(-1000, 1000), min_size=3, max_size=19), st.sampled_from([2.0**-40, 8.0])
)
def test_unit_and_origin_do_not_matter(values, unit):
    column = np.array(values, dtype=float)[:, None]
    plain, moved = encode_table(column), encode_table((column + 10**9) * unit)
    np.testing.assert_allclose(moved.values, plain.values, rtol=1e-5)


def test_many_levels_are_pooled_not_expanded():
    encoded = encode_table(pd.DataFrame({"town": [f"t{k % 400}" for k in range(4000)]}))
    assert encoded.values.shape == (4000, 50) and "350 pooled" in encoded.columns[0].note
