import socket

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import crossdock as cd
from support.epochs import check_epochs_that_are_made_ahead
from support.processes import is_mapped, started


def again(value, **options):
    return cd.get(cd.put(value), framework="jax", **options)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int32", "float16", "bfloat16", "float8_e4m3fn", "complex64"]
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_an_array_is_numpy_by_default_and_itself_under_jax(dtype, shape):
    array = jnp.full(shape, 3, dtype)
    got, plain = again(array), cd.get(cd.put(array))
    assert (isinstance(got, jax.Array), type(plain)) == (True, np.ndarray)
    assert (got.dtype, got.shape, got.tolist()) == (array.dtype, shape, array.tolist())
    assert (plain.dtype, plain.tolist()) == (array.dtype, array.tolist())


def test_an_array_views_the_store_outlives_its_object_and_can_be_donated():
    cd.put(np.ones((200, 200), np.float32), name="ones")
    got = cd.get("ones", framework="jax")
    assert is_mapped(got.unsafe_buffer_pointer())
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(got).sum() == 80_000
    kept = cd.get("ones", framework="jax")
    cd.delete("ones")
    cd.connect().gc()
    assert kept.sum() == 40_000


def test_any_order_of_elements_or_bytes_gives_the_same_values():
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    assert again(array).tolist() == array.tolist()


@pytest.mark.parametrize("value", [2**40 + 5, -(2**31) - 1, np.uint64(2**32), 1e300, 0.1, 1e-300, 0.1j])
def test_a_value_that_jax_would_narrow_is_an_error_that_names_the_remedy(value):
    array = np.array([type(value)(0), value])
    with pytest.raises(
        cd.ConversionError, match=rf"\['w'\]: JAX would narrow {array.dtype} .*jax_enable_x64"
    ):
        again({"w": array})
    with jax.enable_x64():
        got = again(array)
        assert (got.dtype, got.tolist()) == (array.dtype, array.tolist())


def test_wide_dtypes_whose_values_fit_come_narrow():
    integers, floats = again([np.array([-(2**31), 7]), np.array([0.5, -np.inf, np.nan])])
    assert (integers.dtype, integers.tolist()) == ("int32", [-(2**31), 7])
    assert (floats.dtype, str(floats.tolist())) == ("float32", "[0.5, -inf, nan]")


def test_text_stays_numpy_and_a_dtype_that_jax_lacks_is_an_error():
    assert again(np.array(["é"])).tolist() == ["é"]
    with pytest.raises(cd.ConversionError, match=r"datetime64\[D\]"):
        again(np.array(["2020-01-01"], "M8[D]"))


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_keys_draw_the_same_numbers_in_any_context(generator):
    keys = jax.random.split(jax.random.key(7, impl=generator))
    for got in (again(keys), cd.get(cd.put(keys))):
        assert got.dtype == keys.dtype
        assert jax.random.bits(got[1], (3,)).tolist() == jax.random.bits(keys[1], (3,)).tolist()


def test_an_array_without_values_is_refused():
    gone = jnp.ones(2)
    gone.delete()
    with pytest.raises(cd.ConversionError, match="has no values here"):
        cd.put(gone)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_a_weak_type_stays_weak_and_a_strong_one_strong(shape):
    weak, strong = jnp.full(shape, 0.1), jnp.full(shape, 0.1, jnp.float32)
    for array, template in ((weak, strong), (strong, weak)):
        for got in (again(array), again(array, into=template), again([array], into=[template])[0]):
            assert (got.tolist(), (got * jnp.bfloat16(1)).dtype) == (
                array.tolist(),
                (array * jnp.bfloat16(1)).dtype,
            )


ROWS = pd.DataFrame({"x": np.arange(8) / 10, "y": np.arange(8)})


def test_a_table_comes_as_arrays_or_batches():
    x, y = again(ROWS, label="y")
    assert (isinstance(x, jax.Array), x.dtype, y.dtype, y.tolist()) == (
        True,
        "float32",
        "int32",
        list(range(8)),
    )
    batches = again(ROWS, label="y", batch_size=3, shuffle=True, seed=0, rank="auto")
    seen = [(np.asarray(x[:, 0]).tolist(), y.tolist()) for x, y in batches if isinstance(y, jax.Array)]
    assert (len(batches), sorted(n for _, y in seen for n in y)) == (3, list(range(8)))
    assert all(x == pytest.approx(np.divide(y, 10)) for x, y in seen)


def test_a_label_that_would_wrap_is_an_error():
    with pytest.raises(cd.ConversionError, match="jax_enable_x64"):
        again(ROWS.assign(y=2**40 + 5), label="y")
    with pytest.raises(cd.ConversionError, match="jax_enable_x64"):
        list(again(ROWS.assign(y=[0] * 7 + [2**40 + 5]), label="y", batch_size=3))


def test_the_processes_of_a_job_share_out_the_rows():
    cd.put(ROWS, name="rows")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    code = """
        import jax
        address, rank = sys.argv[1], int(sys.argv[2])
        jax.config.update("jax_cpu_collectives_implementation", None)
        jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
        batches = cd.get("rows", framework="jax", label="y", batch_size=2, shuffle=True, rank="auto")
        print(*(n for _, y in batches for n in y.tolist()), flush=True)
    """
    with started(code, address, 0) as first, started(code, address, 1) as second:
        shares = [process.stdout.readline().split() for process in (first, second)]
    assert (len(shares[0]), sorted(shares[0] + shares[1])) == (4, list("01234567"))


def test_epochs_that_are_made_ahead_keep_their_order(store):
    check_epochs_that_are_made_ahead(store, "jax")
