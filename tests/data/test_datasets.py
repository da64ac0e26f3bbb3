"""Tests of the public data sets."""

import pytest

from hetreg.data.datasets import PUBLIC_DATASETS, load_public_dataset


@pytest.mark.parametrize("name", PUBLIC_DATASETS)
def test_public_dataset_columns(name):
    frame, entry = load_public_dataset(name, 3000), PUBLIC_DATASETS[name]
    assert 100 < len(frame) <= 3000
    assert frame[entry.target].dtype == float
    assert not {"rownames", *entry.drop} & set(frame)
