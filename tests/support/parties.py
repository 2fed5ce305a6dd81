"""Each library as a producer and as a consumer. A party runs in a process, and an environment, of its own."""

import json

import numpy as np

import crossdock as cd

# Not a float32, so that any narrowing shows.
MATRIX = np.array([[0.1, -2.0], [2.0**40 + 1, 0.0], [5.0, 6.0]])

TABLE = {
    "mass": [3.5, None, 0.1, 7.0],
    "island": ["é", "b", "Z", "b"],
    "eggs": [2, 0, 1, 16_777_216],
    "species": ["gentoo", "adelie", "gentoo", "chinstrap"],
}
OPTIONS = {"label": "species", "missing": -1}
X = np.array([[3.5, 2, 2], [-1, 1, 0], [0.1, 0, 1], [7, 1, 16_777_216]], np.float32)
Y = np.array([2, 0, 2, 1])


def _numpy():
    return MATRIX, cd.tabular.build_dataset((X, Y), cd.default_builder_context)


def _pandas():
    import pandas as pd

    return pd.DataFrame(MATRIX).to_numpy(), pd.DataFrame(TABLE)


def _arrow():
    import pyarrow as pa

    return pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX).to_numpy_ndarray(), pa.table(TABLE)


def _torch():
    import torch

    return torch.tensor(MATRIX), torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))


def _tensorflow():
    import tensorflow as tf

    return tf.constant(MATRIX), tf.data.Dataset.from_tensor_slices((X, Y))


def _mxnet():
    from mxnet import gluon, nd

    return nd.array(MATRIX, dtype="float64"), gluon.data.ArrayDataset(nd.array(X), nd.array(Y, dtype="int64"))


def _xgboost():
    import xgboost

    return MATRIX, xgboost.DMatrix(X, Y)


def _jax():
    import jax

    with jax.enable_x64():
        matrix, *fields = map(jax.numpy.array, (MATRIX, X, Y))
    return matrix, cd.tabular.build_dataset(cd.convert(tuple(fields)), cd.default_builder_context)


def _sklearn():
    from sklearn.preprocessing import FunctionTransformer

    identity = cd.get(cd.put(FunctionTransformer().fit(MATRIX)))
    return identity.transform(MATRIX), identity.transform(_pandas()[1])


def _polars():
    import polars as pl

    kinds = {"island": pl.Categorical, "species": pl.Enum(sorted(set(TABLE["species"])))}
    return pl.DataFrame(MATRIX).to_numpy(), pl.DataFrame(TABLE, schema_overrides=kinds)


def _datasets():
    import datasets

    rows = datasets.Dataset.from_dict(TABLE).class_encode_column("species").select([3, 2, 1, 0])
    matrix = datasets.Dataset.from_dict({"rows": MATRIX}).with_format("numpy", dtype="float64")
    return matrix[:]["rows"], rows.select([3, 2, 1, 0])


PRODUCERS = {
    f.__name__[1:]: f
    for f in (
        _numpy,
        _pandas,
        _arrow,
        _torch,
        _tensorflow,
        _mxnet,
        _xgboost,
        _jax,
        _sklearn,
        _polars,
        _datasets,
    )
}
OF_TABLES = ("pandas", "arrow", "sklearn", "polars", "datasets")


def produce(party):
    tensor, rows = PRODUCERS[party]()
    cd.put(tensor, name=f"{party}/tensor")
    cd.put(rows, name=f"{party}/rows")


def _as_numpy(tensor, rows, options):
    samples = cd.tabular.samples(cd.connect().node(rows), cd.default_resolver_context, **options)
    return cd.get(tensor), *samples.arrays


def _as_pandas(tensor, rows, options):
    """With no framework a table is what was put, and these are the steps that a user would take by hand."""
    import pandas as pd

    got = cd.get(rows)
    if options:
        frame = (got if isinstance(got, pd.DataFrame) else got.to_pandas()).fillna({"mass": -1})
        for text in ("island", "species"):
            frame[text] = pd.Categorical(frame[text].tolist()).codes
        got = frame.drop(columns="species").astype("float32").to_numpy(), frame["species"].to_numpy()
    return pd.DataFrame(cd.get(tensor)).to_numpy(), *got


def _as_arrow(tensor, rows, options):
    import pyarrow as pa

    got = cd.get(rows)
    if options:
        got = cd.tabular.samples(
            cd.default_builder_context(pa.table(got)), cd.default_resolver_context, **options
        ).arrays
    return pa.Tensor.from_numpy(cd.get(tensor)).to_numpy(), *got


def _as_torch(tensor, rows, options):
    from torch.utils.data import DataLoader

    with cd.for_torch():
        (batch,) = DataLoader(cd.get(rows, **options), batch_size=10)
        return [each.numpy() for each in (cd.get(tensor), *batch)]


def _as_tensorflow(tensor, rows, options):
    with cd.for_tensorflow():
        (batch,) = cd.get(rows, **(options and options | {"stack": True})).batch(10)
        return [each.numpy() for each in (cd.get(tensor), *batch)]


def _as_mxnet(tensor, rows, options):
    from mxnet.gluon.data import DataLoader

    with cd.for_mxnet():
        (batch,) = DataLoader(cd.get(rows, **options), batch_size=10)
        return [each.asnumpy() for each in (cd.get(tensor), *batch)]


def _as_xgboost(tensor, rows, options):
    with cd.for_xgboost():
        matrix = cd.get(rows, **options)
        return cd.get(tensor).get_data().toarray(), matrix.get_data().toarray(), matrix.get_label()


def _as_jax(tensor, rows, options):
    import jax

    with cd.for_jax(), jax.enable_x64():
        (batch,) = cd.get(rows, batch_size=10, **options)
        arrays = cd.get(tensor), *batch
    assert all(isinstance(each, jax.Array) for each in arrays)
    return map(np.asarray, arrays)


def _as_sklearn(tensor, rows, options):
    with cd.for_sklearn():
        return cd.get(tensor), *cd.get(rows, **options)


def _as_table_of(framework, tensor, rows, options):
    """These frameworks have tables but no model input, so their table is converted once more."""
    with cd.for_framework(framework):
        matrix, got = cd.get(tensor), cd.get(rows)
    if options:
        assert type(got).__module__.startswith(framework)
        got = cd.convert(got, framework="numpy", **options)
    return matrix, *got


def _as_polars(*arguments):
    return _as_table_of("polars", *arguments)


def _as_datasets(*arguments):
    return _as_table_of("datasets", *arguments)


CONSUMERS = {
    f.__name__.removeprefix("_as_"): f
    for f in (
        _as_numpy,
        _as_pandas,
        _as_arrow,
        _as_torch,
        _as_tensorflow,
        _as_mxnet,
        _as_xgboost,
        _as_jax,
        _as_sklearn,
        _as_polars,
        _as_datasets,
    )
}


def consume(party):
    """Print, for each producer, the tensor and the x and y that this party sees."""
    seen = {}
    for producer in PRODUCERS:
        options = OPTIONS if producer in OF_TABLES else {}
        arrays = CONSUMERS[party](f"{producer}/tensor", f"{producer}/rows", options)
        seen[producer] = [(array.dtype.name, array.tolist()) for array in arrays]
    print(json.dumps(seen))
