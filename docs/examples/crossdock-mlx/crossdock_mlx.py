import mlx.core as mx

import crossdock as cd


@cd.hookimpl
def crossdock_register_resolvers(resolvers):
    cd.tabular.register(resolvers, mx.array)
