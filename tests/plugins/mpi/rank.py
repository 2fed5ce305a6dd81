"""One rank of a job that runs test functions as conftest.py sends them. Between tests it sleeps."""

import functools
import os
import runpy
import sys
import traceback
import warnings
from multiprocessing.connection import Client

from mpi4py import MPI

load = functools.cache(runpy.run_path)
warnings.simplefilter("error")

with Client(sys.argv[1]) as connection:
    connection.send(MPI.COMM_WORLD.rank)
    while task := connection.recv():
        path, name, arguments, environment = task
        os.environ.update(environment)
        try:
            load(path)[name](**arguments | {"comm": MPI.COMM_WORLD})
        except BaseException:
            connection.send(f"rank {MPI.COMM_WORLD.rank}: {traceback.format_exc()}")
        else:
            connection.send(None)
