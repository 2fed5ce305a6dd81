import datasets
import numpy as np
import pytest

datasets.disable_progress_bars()


@pytest.fixture
def reviews():
    features = {
        "n": datasets.Value("int64"),
        "text": datasets.Value("string"),
        "patch": datasets.Array2D((2, 3), "float32"),
        "tokens": datasets.List(datasets.Value("int32")),
        "mood": datasets.ClassLabel(names=["sad", "unused", "glad"]),
    }
    columns = {
        "n": range(12),
        "text": [f"é{n}" for n in range(12)],
        "patch": np.arange(72, dtype="f4").reshape(12, 2, 3),
        "tokens": [[n] * (n % 3) for n in range(12)],
        "mood": [0, 2] * 6,
    }
    info = datasets.DatasetInfo(
        description="Made up.", license="mit", version="1.2.0", features=datasets.Features(features)
    )
    return datasets.Dataset.from_dict(columns, info.features, info, datasets.Split.TRAIN)
