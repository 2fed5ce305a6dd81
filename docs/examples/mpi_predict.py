"""Predict with a stored model on HDF5 rows that are spread over MPI ranks, and reduce the accuracy.

    python mpi_predict.py train samples.h5                # one plain process writes the data and puts a model
    mpiexec -n 4 python mpi_predict.py predict samples.h5

The samples are generated: noisy copies of ten patterns. The model is a least-squares linear classifier.
"""

import argparse

import h5py
import numpy as np

import crossdock as cd

MODEL = "mpi_predict/model"
CLASSES, WIDTH, ROWS = 10, 64, 5003


def train(path):
    rng = np.random.default_rng(0)
    patterns = rng.normal(size=(CLASSES, WIDTH))
    y = rng.integers(CLASSES, size=2 * ROWS)
    x = patterns[y] + rng.normal(scale=2, size=(2 * ROWS, WIDTH))
    with h5py.File(path, "x") as file:
        file["x"], file["y"] = x[ROWS:], y[ROWS:]

    solution, *_ = np.linalg.lstsq(np.c_[x[:ROWS], np.ones(ROWS)], np.eye(CLASSES)[y[:ROWS]], rcond=None)
    cd.put({"weights": solution[:-1], "bias": solution[-1]}, name=MODEL)
    print(f"wrote {ROWS} held-out samples, and put the model {MODEL!r}")


def predict(path):
    from crossdock_mpi import DistMatrix, raise_together, read_hdf5, write_hdf5

    with raise_together():  # a rank that lacks the model must not leave the others waiting
        model = cd.get(MODEL)  # the ranks of a host share one copy
        x = read_hdf5(path, "x", "VC_STAR")
        y = read_hdf5(path, "y", "VC_STAR")  # one column, with the same rows on each rank as x
        x = x.pad_columns(len(model["weights"]))  # a file may lack trailing features that are all zero

        predicted = DistMatrix(y.shape, "VC_STAR", dtype=np.int64)
        predicted.local = (x.local @ model["weights"] + model["bias"]).argmax(axis=1, keepdims=True)
        write_hdf5(predicted, path, "predicted")

    correct = x.comm.allreduce(int((predicted.local == y.local).sum()))
    if x.comm.rank == 0:
        print(
            f"accuracy {correct / y.shape[0]:.4f}: {correct} of {y.shape[0]} samples on {x.comm.size} ranks"
        )


if __name__ == "__main__":
    commands = {"train": train, "predict": predict}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("path", help="an HDF5 file")
    arguments = parser.parse_args()
    commands[arguments.command](arguments.path)
