import xarray

import crossdock as cd
from crossdock.extend import Kind, Outline, kind_of


def build(array, builders):
    coords = {name: (each.dims, each.values, each.attrs) for name, each in array.coords.items()}
    labels = {"dims": array.dims, "coords": coords, "name": array.name, "attrs": array.attrs}
    members = {"values": builders(array.values), "labels": builders(labels)}
    return cd.Node("xarray::DataArray", {"dims": repr(array.dims)}, members=members)


def resolve(node, resolvers):
    values, labels = (resolvers.default(node.members[name]) for name in ("values", "labels"))
    return xarray.DataArray(values, **labels)


class DataArrayKind(Kind):
    def offer(self, node):
        return node.members["values"].open()

    def outline(self, node):
        values = self.offer(node)
        tensor = kind_of(values).outline(values)
        return Outline(f"DataArray over {node.meta['dims']}", tensor.shape, tensor.types)

    def join(self, partitions, resolvers):
        arrays = [resolve(each, resolvers) for each in partitions]
        return xarray.concat(arrays, arrays[0].dims[0], join="exact")


@cd.hookimpl
def crossdock_register_builders(builders):
    builders.register(xarray.DataArray, build)


@cd.hookimpl
def crossdock_register_resolvers(resolvers):
    resolvers.register("xarray::DataArray", resolve, kind=DataArrayKind())
