from typing import Unpack

import lightgbm

import crossdock as cd


def resolve_table(node, resolvers, *, reference=None, **options: Unpack[cd.tabular.Options]):
    samples = cd.tabular.samples(node, resolvers, default_missing="nan", stack=True, **options)
    x, y, weight = (*samples.arrays, None, None)[:3]
    coding = samples.coding
    coded = [coding.feature_names.index(str(name)) for name in coding.categories]
    return lightgbm.Dataset(x, y, reference, weight, categorical_feature=coded, free_raw_data=False)


@cd.hookimpl
def crossdock_register_resolvers(resolvers):
    for typename in (*cd.tabular.TABLES, "crossdock::GlobalDataFrame"):
        resolvers.register(typename, resolve_table)
