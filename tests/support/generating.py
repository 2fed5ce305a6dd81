"""Values of every family, from a seed. Hypothesis finds and shrinks better, but takes ten times as long."""

import collections
import datetime as dt
import decimal
import fractions
import math
import random
import struct
import uuid
import zoneinfo

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

from support.corpus import arrow_arrays, objects, pandas_columns, pandas_indexes
from support.sameness import assert_same

_LETTERS = 'ab01 "\\\n\0é\u2028\ud800\udc00\U0001f600'
_ZONES = [None, dt.UTC, dt.timezone(dt.timedelta(minutes=-90), "x")]
_ZONES += map(zoneinfo.ZoneInfo, ["Europe/Paris", "Australia/Lord_Howe"])
_FLOATS = [0.0, -0.0, 1.0, 0.1, 1e22, 5e-324, math.inf, -math.inf, math.nan]
_NUMBERS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
_DTYPES = [*_NUMBERS, ">i4", ">f8", "M8[ns]", "M8[D]", "m8[s]", "S3", "V5", ml_dtypes.bfloat16]
_ARROW = [pa.int8(), pa.uint64(), pa.float64(), pa.timestamp("us", "UTC"), pa.binary(3), pa.date32()]
_COLUMNS, _INDEXES, _ARROW_ARRAYS = (
    list(f().values()) for f in (pandas_columns, pandas_indexes, arrow_arrays)
)


class Values(random.Random):
    def integer(self):
        bits = self.choice([3, 8, 31, 53, 63, 64, 200])
        size = self.getrandbits(bits) if self.random() < 0.5 else 2**bits + self.randint(-1, 1)
        return self.choice([size, -size])

    def real(self):
        return self.choice(_FLOATS) if self.random() < 0.3 else struct.unpack("d", self.randbytes(8))[0]

    def text(self):
        return "".join(self.choices(_LETTERS, k=self.choice([0, 1, 2, 5, 12] * 20 + [1100])))

    def moment(self):
        naive = dt.datetime(1900, 1, 1) + dt.timedelta(microseconds=self.getrandbits(53))
        return naive.replace(tzinfo=self.choice(_ZONES), fold=self.getrandbits(1))

    def scalar(self):
        return self.choice(_SCALARS)(self)

    def key(self):
        return self.choice([self.text, self.text, self.scalar, lambda: (self.scalar(), self.integer())])()

    def plain(self, depth=3):
        if not depth or self.random() < 0.4:
            return self.scalar()
        cls, count = self.choice([list, tuple, dict, dict, collections.OrderedDict, set]), self.randrange(4)
        if cls is set:
            return self.choice([set, frozenset])(self.key() for _ in range(count))
        members = [self.plain(depth - 1) for _ in range(count)]
        return cls((self.key(), member) for member in members) if issubclass(cls, dict) else cls(members)

    def long(self):
        """A container that is packed: of a few values, or of records with a few sets of keys."""
        pool = [self.plain(2) for _ in range(self.choice([1, 2, 5]))]
        if self.random() < 0.6:
            makers = {self.text(): self.choice([*_SCALARS, Values.plain]) for _ in range(self.randint(1, 3))}
            pool = pool[: self.randrange(2)] + [
                {key: make(self) for key, make in makers.items() if self.random() < 0.9} for _ in range(8)
            ]
        items = self.choices(pool, k=self.randint(1000, 1100))
        return self.choice([list, tuple, lambda _: dict(enumerate(items))])(items)

    def filled(self, dtype, shape):
        """Any bits at all, but for booleans."""
        dtype = np.dtype(dtype)
        array = np.frombuffer(bytearray(self.randbytes(dtype.itemsize * math.prod(shape))), dtype)
        return (array.view("u1") > 127 if dtype.kind == "b" else array).reshape(shape)

    def cut(self, length):
        return slice(self.randint(0, length // 2), None, self.choice([1, 1, 2, -1]))

    def array(self):
        dtype = self.choice(_DTYPES)
        if self.random() < 0.1:
            fields = [
                (f"f{at}", self.choice(_DTYPES[1:]), (2,) * (at == 1)) for at in range(self.randint(1, 3))
            ]
            dtype = np.dtype(fields, align=self.random() < 0.5)
        shape = [self.randrange(6) for _ in range(self.randrange(5))]
        if self.random() < 0.02:  # which is mapped, not copied
            shape = [self.randint(100, 300), self.randint(300, 400)]
        array = self.filled(dtype, shape)[(*map(self.cut, shape), ...)]
        return array.transpose(self.sample(range(len(shape)), len(shape)))

    def masked(self):
        shape = [self.randrange(4), self.randrange(4)]
        data = self.filled(self.choice(_NUMBERS), shape)
        return np.ma.MaskedArray(data, self.filled("?", shape), hard_mask=self.random() < 0.5).T

    def object_array(self):
        dtype, rank = self.choice(_NUMBERS), self.randint(1, 2)

        def array():
            return self.filled(dtype, [self.randrange(3) for _ in range(rank)]).T

        make = self.choice([self.plain, self.text, self.integer, self.real, array])
        return objects(*(make() for _ in range(self.randrange(6))))

    def nest(self):
        return {self.key(): self.choice([self.array, self.plain])(), "rest": (self.array(), [self.scalar()])}

    def arrow(self):
        if self.random() < 0.5:
            array = self.choice(_ARROW_ARRAYS)
        else:
            kind, count = self.choice(_ARROW), self.randrange(20)
            bits = [pa.py_buffer(self.randbytes(size)) for size in (3, count * kind.byte_width)]
            array = pa.Array.from_buffers(kind, count, bits)
        array = array.slice(self.randint(0, len(array) // 2))
        if self.random() < 0.4:
            array = pa.ListArray.from_arrays(sorted(self.choices(range(len(array) + 1), k=4)), array).slice(1)
        if self.random() < 0.3:
            return pa.table({"a": pa.chunked_array([array, array.slice(len(array) // 2)])})
        return array

    def series(self):
        if self.random() < 0.4:
            column = self.choice(_COLUMNS)
        else:
            column = self.filled(self.choice([*_NUMBERS, "M8[ns]", "m8[ns]"]), [3])
        return pd.Series(column, dtype=object if column.dtype == object else None, name=self.key())

    def frame(self):
        if self.random() < 0.5:
            labelled = self.series()
        else:
            labelled = pd.DataFrame({at: self.series() for at in range(self.randrange(4))}, pd.RangeIndex(3))
        return labelled.set_axis(self.choice(_INDEXES)).iloc[self.cut(3)]

    def sparse(self):
        shape = [self.randint(1, 5), self.randint(1, 5)]
        dense = (self.filled("i1", shape) * self.filled("?", shape)).astype(self.choice(["i1", "f4", "c16"]))
        layout = self.choice(["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
        return getattr(scipy.sparse, f"{layout}_{self.choice(['matrix', 'array'])}")(dense)


_SCALARS = [
    *(Values.integer, Values.real, Values.text) * 3,
    Values.moment,
    lambda chance: chance.choice([None, True, False]),
    lambda chance: chance.randbytes(chance.randrange(9)),
    lambda chance: complex(chance.real(), chance.real()),
    lambda chance: chance.moment().date(),
    lambda chance: chance.moment().timetz(),
    lambda chance: dt.timedelta(microseconds=chance.getrandbits(60) - 2**59),
    lambda chance: decimal.Decimal(f"{chance.integer()}e{chance.randint(-30, 30)}"),
    lambda chance: fractions.Fraction(chance.integer(), chance.integer() or 1),
    lambda chance: uuid.UUID(int=chance.getrandbits(128)),
    lambda chance: chance.filled(chance.choice(_NUMBERS), [])[()],
]

# In thousandths. The families that take long to make and to compare get a small share.
SHARES = {"plain": 401, "array": 400, "object_array": 60, "nest": 40, "arrow": 60, "masked": 15}
SHARES |= {"frame": 13, "sparse": 10, "long": 1}
_FAMILIES = [family for family, share in SHARES.items() for _ in range(share)]


def round_trips(store, seeds):
    """Put, get and compare the value of each seed. Returns how many there were of each family.

    A file costs more than a small value does, so of every 20 one is put alone and the others as one tuple.
    """
    counts = collections.Counter()
    for start in range(0, len(seeds), 20):
        families, values = zip(*map(_generate, seeds[start : start + 20]), strict=True)
        got = store.get(store.put(values[0], name="x")), *store.get(store.put(values[1:], name="x"))
        for seed, family, ours, theirs in zip(seeds[start : start + 20], families, got, values, strict=True):
            try:
                assert_same(ours, theirs)
            except AssertionError as error:
                raise AssertionError(f"wrong: the {family} of seed {seed}") from error
        counts.update(families)
    return dict(counts.most_common())


def _generate(seed):
    chance = Values(seed)
    family = chance.choice(_FAMILIES)
    return family, getattr(chance, family)()
