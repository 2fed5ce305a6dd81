import collections
import dataclasses
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from flax import nnx
from flax.training import train_state

import crossdock as cd
from support.processes import is_mapped, run


def again(value, **options):
    return cd.get(cd.put(value), framework="jax", **options)


def exactly(tree):
    def leaf(value):
        if isinstance(value, jax.Array):
            data = jax.random.key_data(value) if "key" in str(value.dtype) else value
            return str(value.dtype), jax.typeof(value).weak_type, data.tolist()
        return repr(value)

    return [(path, leaf(value)) for path, value in jax.tree.leaves_with_path(tree)]


class State(train_state.TrainState):
    key: Any


NET = nn.Dense(2)
ADAM = optax.chain(optax.clip(1.0), optax.adamw(optax.linear_schedule(0.1, 0.01, 5), mu_dtype=jnp.bfloat16))


def new_state(seed):
    key = jax.random.key(seed)
    return State.create(apply_fn=NET.apply, params=NET.init(key, jnp.ones(1)), tx=ADAM, key=key)


@jax.jit
def step(state, x, y):
    key, noise = jax.random.split(state.key)

    def loss(params):
        logits = state.apply_fn(params, x + jax.random.normal(noise, x.shape))
        return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

    return state.apply_gradients(grads=jax.grad(loss)(state.params), key=key)


def test_training_resumes_exactly_in_the_middle_of_an_epoch():
    cd.put(pd.DataFrame({"x": np.arange(12) / 7, "y": [0, 1] * 6}), name="rows")

    def new_batches():
        return cd.get("rows", framework="jax", label="y", batch_size=2, shuffle=True, seed=3)

    state, batches = new_state(0), new_batches()
    for at, batch in enumerate(batches):
        state = step(state, *batch)
        if at == 2:
            cd.put({"state": state, "batches": batches, "losses": [jnp.ones(1)]}, name="checkpoint")
            saved = exactly(state)
    for template in (new_state(1), jax.eval_shape(new_state, 1)):
        got = cd.get("checkpoint", framework="jax", into={"state": template, "batches": new_batches()})
        resumed = got["state"]
        assert (type(resumed), exactly(resumed)) == (State, saved)
        assert isinstance(got["losses"][0], jax.Array)
        for batch in got["batches"]:
            resumed = step(resumed, *batch)
        assert exactly(resumed) == exactly(state) != saved


def test_a_state_that_has_taken_no_step_or_was_fetched_to_the_host():
    state = new_state(0)
    assert exactly(again(state, into=new_state(1))) == exactly(state)
    assert exactly(again(jax.device_get(state.opt_state), into=state.opt_state)) == exactly(state.opt_state)


class Tied(nnx.Module):
    def __init__(self, seed):
        self.first, self.second = (nnx.Linear(2, 2, rngs=nnx.Rngs(seed)) for _ in range(2))
        self.second.kernel = self.first.kernel

    def __call__(self):
        return self.second(self.first(jnp.ones(2))).tolist()


def test_an_nnx_model_is_loaded_in_place_and_keeps_its_ties():
    model, other, abstract = Tied(0), Tied(1), nnx.eval_shape(lambda: Tied(1))
    assert again(model, into=other) is other
    for loaded in (other, again(model, into=abstract)):
        assert (loaded(), loaded.first.kernel is loaded.second.kernel) == (model(), True)
    assert again(Tied(2), into=abstract)() == Tied(2)() != loaded()
    nnx.update(other, again(nnx.state(Tied(3)), into=nnx.state(other)))
    assert other() == Tied(3)()


def test_an_nnx_model_and_its_optimizer_resume_or_stay_whole():
    def job(seed):
        model = Tied(seed)
        return {"model": model, "optimizer": nnx.Optimizer(model, optax.adam(0.1), wrt=nnx.Param)}

    def train(job):
        job["optimizer"].update(job["model"], nnx.state(job["model"], nnx.Param))
        return job["model"]()

    first, second = job(0), job(1)
    train(first)
    with pytest.raises(cd.ConversionError, match=r"into\['step'\] is float32\[3\]"):
        again(first | {"step": jnp.ones(2)}, into=second | {"step": jnp.ones(3)})
    assert second["model"]() == Tied(1)()
    again(first, into=second)
    assert train(second) == train(first)


class Pair(NamedTuple):
    left: Any
    right: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: Any
    name: str = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_pytree_node_class
class Unnamed:
    def __init__(self, *items):
        self.items = items

    def tree_flatten(self):
        return self.items, None

    @classmethod
    def tree_unflatten(cls, _, items):
        return cls(*items)


def mixed(number):
    ordered = collections.OrderedDict(b=np.array([number / 10]), a=None)
    return Pair(Layer(jnp.full(2, number), "first"), [Unnamed(Pair(number, str(number)), {7: ordered}), ()])


def test_any_pytree_is_dicts_without_a_template_and_itself_with_one():
    plain = cd.get(cd.put(mixed(1)))
    assert (plain["left"]["weight"].tolist(), plain["right"][0][0]) == ([1, 1], {"left": 1, "right": "1"})
    got = again(mixed(1), into=mixed(2))
    assert (jax.tree.structure(got), exactly(got)) == (jax.tree.structure(mixed(1)), exactly(mixed(1)))


def test_a_long_list_of_numbers_fits_its_template():
    assert again(list(range(1000)), into=(0,) * 1000) == tuple(range(1000))


def test_weights_view_the_store():
    template = Layer(jax.ShapeDtypeStruct((200, 200), jnp.float32), "new")
    got = again(Layer(jnp.ones((200, 200)), "old"), into=template)
    assert (got.name, is_mapped(got.weight.unsafe_buffer_pointer())) == ("new", True)


ONES = jnp.ones(2)


@pytest.mark.parametrize(
    ("stored", "template", "message"),
    [
        ({"w": ONES}, {"w": jnp.ones(3)}, r"into\['w'\] is float32\[3\], but .* is float32\[2\]"),
        ([ONES], [ONES.astype("bfloat16")], r"into\[0\] is bfloat16\[2\], but .* is float32\[2\]"),
        ({"w": ONES, "b": ONES}, {"w": ONES}, "It lacks 'b', and the stored one lacks none"),
        ({"net": {"w": ONES}}, {"nett": {"w": ONES}}, "It lacks 'net', and the stored one lacks 'nett'"),
        ({"net": {"a": [ONES], "b": []}}, {"net": {"a": [ONES]}}, r"into\['net'\] has other members"),
        (Pair(ONES, ONES), (ONES, ONES), "It lacks 'left', 'right'"),
        ([ONES], [None], r"into\[0\] is a NoneType, but .* is float32\[2\]"),
        ([None], [ONES], r"into\[0\] is float32\[2\], but .* is a NoneType"),
        ([np.array([2**40])], [jnp.ones(1, int)], r"into\[0\] was not loaded: .*jax_enable_x64"),
        ([2**40], [jnp.array(1)], r"into\[0\] was not loaded"),
        ([jax.random.key(0)], [jnp.uint32(1)], r"is uint32\[\], but .* is key<fry>\[\]"),
    ],
)
def test_a_template_that_does_not_fit_is_an_error_that_says_where(stored, template, message):
    with pytest.raises(cd.ConversionError, match=message):
        again(stored, into=template)


def test_what_has_nothing_to_do_with_jax_is_refused_as_before():
    unregistered = dataclasses.make_dataclass("Unregistered", ["weight"])
    endless = Pair(ONES, [])
    endless.right.append(endless)
    unsorted = collections.defaultdict(int, {1: ONES, "a": ONES})
    for value in (
        Pair(1, np.ones(2)),
        collections.defaultdict(int, a=1),
        unregistered(ONES),
        endless,
        unsorted,
    ):
        with pytest.raises(cd.ConversionError, match="cannot be stored exactly"):
            cd.put(value)


def test_a_pytree_is_still_pickled_where_that_is_allowed_and_loads_all_the_same():
    options = {"allow_pickle": True, "framework": "jax"}
    assert type(cd.convert(Pair(ONES, 1), allow_pickle=True)) is Pair
    assert exactly(cd.convert(mixed(1), into=mixed(2), **options)) == exactly(mixed(1))
    assert exactly(cd.convert(new_state(0), into=new_state(1), **options)) == exactly(new_state(0))


def test_a_new_process_puts_a_pytree_first_of_all_and_gets_it_onto_the_devices_of_a_template():
    code = """
        import collections, jax
        jax.config.update("jax_num_cpu_devices", 2)
        Weights = collections.namedtuple("Weights", "w")
        sharding = jax.NamedSharding(jax.make_mesh((2,), ("rows",)), jax.P("rows"))
        cd.put(Weights(jax.device_put(jax.numpy.arange(4), sharding)), name="weights")
        placed = jax.device_put(np.ones(4, "i4"), sharding)
        for leaf in (placed, jax.ShapeDtypeStruct((4,), "int32", sharding=sharding)):
            got = cd.get("weights", framework="jax", into=Weights(leaf))
            print([shard.data.tolist() for shard in got.w.addressable_shards])
    """
    assert run(code).splitlines() == ["[[0, 1], [2, 3]]"] * 2


class Params(dict):
    pass


class Fields:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __getitem__(self, key):
        return vars(self)[key]


class Wrapped:
    def __init__(self, **fields):
        self.inner = fields

    def __getitem__(self, key):
        return self.inner[key]


def register_in_the_order_of_each_instance(cls, mapping):
    jax.tree_util.register_pytree_node(
        cls,
        lambda each: (tuple(mapping(each).values()), ("static", tuple(mapping(each)))),
        lambda static, values: cls(**dict(zip(static[1], values, strict=True))),
    )


register_in_the_order_of_each_instance(Params, dict)
register_in_the_order_of_each_instance(Fields, vars)
register_in_the_order_of_each_instance(Wrapped, lambda each: each.inner)


@pytest.mark.parametrize("allow_pickle", [False, True])
@pytest.mark.parametrize("cls", [Params, Fields, Wrapped, collections.OrderedDict])
def test_leaves_go_by_their_keys_in_whatever_order_those_come(cls, allow_pickle):
    options = {"framework": "jax", "allow_pickle": allow_pickle}
    got = cd.convert(cls(scale=ONES, shift=2 * ONES), into=cls(shift=ONES, scale=ONES), **options)
    assert (type(got), got["scale"].tolist(), got["shift"].tolist()) == (cls, [1, 1], [2, 2])
    with pytest.raises(cd.ConversionError, match="It lacks 'shift', and the stored one lacks 'bias'"):
        cd.convert(cls(scale=ONES, shift=ONES), into=cls(scale=ONES, bias=ONES), **options)


def test_children_that_were_stored_by_position_load_by_position():
    got = again({0: ONES, 1: 2 * ONES}, into=Params(scale=ONES, shift=ONES))
    assert got["shift"].tolist() == [2, 2]


def test_the_template_of_eval_shape_resumes_under_a_mesh():
    code = """
        import jax, jax.numpy as jnp
        jax.config.update("jax_num_cpu_devices", 2)
        for kind in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
            def new_state():
                rows = jnp.arange(4.0)
                if kind == jax.sharding.AxisType.Explicit:
                    rows = jax.sharding.reshard(rows, jax.P("data"))
                return {"rows": rows, "step": jnp.int32(3), "key": jax.random.key(1)}

            with jax.set_mesh(jax.make_mesh((2,), ("data",), axis_types=(kind,))):
                state, template = new_state(), jax.eval_shape(new_state)
                got = cd.get(cd.put(state, name="state"), framework="jax", into=template)
                print(got["rows"].tolist(), int(got["step"]), bool(got["key"] == state["key"]))
        print([shard.data.tolist() for shard in got["rows"].addressable_shards])
        try:
            cd.get("state", framework="jax", into=template)
        except cd.ConversionError as error:
            print("jax.set_mesh" in str(error))
    """
    loaded = "[0.0, 1.0, 2.0, 3.0] 3 True"
    assert run(code).splitlines() == [loaded, loaded, "[[0.0, 1.0], [2.0, 3.0]]", "True"]


RANK = """
    import types, jax
    jax.config.update("jax_cpu_collectives_implementation", None)  # they would listen on the host's address
    address = "127.0.0.1:{port}"
    jax.distributed.initialize(address, 2, {rank}, coordinator_bind_address=address)
    mesh, values = jax.sharding.Mesh(np.array(jax.devices()), "rows"), np.arange(4, dtype="int32")
    sharded, replicated = (
        jax.make_array_from_callback((4,), jax.NamedSharding(mesh, spec), values.__getitem__)
        for spec in (jax.P("rows"), jax.P())
    )
    for call in (
        lambda: cd.put({{"w": sharded}}),
        lambda: cd.put(types.SimpleNamespace(w=sharded), allow_pickle=True),
        lambda: cd.get(cd.put({{"w": values}}), framework="jax", into={{"w": sharded}}),
    ):
        try:
            call()
        except cd.ConversionError as error:
            print("is sharded" in str(error) and "pickle" not in str(error))
    print(cd.get(cd.put(replicated)).tolist())
"""


def test_an_array_of_which_another_process_has_a_part_is_refused_both_ways():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ThreadPoolExecutor(2) as threads:
        printed = threads.map(run, (RANK.format(port=port, rank=rank) for rank in range(2)))
        assert [each.splitlines() for each in printed] == [["True"] * 3 + ["[0, 1, 2, 3]"]] * 2
