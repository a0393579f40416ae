import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from stackweights.files.scores.ids import sort_keys
from stackweights.files.tables.table import Column


@settings(max_examples=100)
@given(
    st.sampled_from(["x", "customer_number_", "x" * 250]),
    st.lists(st.lists(st.text("abé", max_size=10) | st.none(), min_size=1), min_size=1, max_size=3),
)
def test_text_ids_are_ranked_by_length_then_bytes(prefix, files):
    files = [[None if end is None else prefix + end for end in ends] for ends in files]
    keys = np.concatenate(
        sort_keys([Column.of_arrow("id", pa.array(f, pa.string())) for f in files])
    )
    ids = [text for file in files for text in file]
    ordered = sorted(set(filter(None, ids)), key=lambda text: (len(text.encode()), text.encode()))
    assert np.isnan(keys).tolist() == [text is None for text in ids]
    ranks = np.unique(keys[~np.isnan(keys)], return_inverse=True)[1]
    assert ranks.tolist() == [ordered.index(text) for text in ids if text]
