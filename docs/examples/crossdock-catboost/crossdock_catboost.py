import catboost

import crossdock as cd


def resolve_table(node, resolvers, **options):
    table = cd.tabular.Matrix(node, resolvers, **options)
    frame, coded = table.columns.frame(table.x), list(table.columns.categories)
    for at in coded:  # CatBoost takes no null among categories, so that gets the code -1
        frame.isetitem(at, frame.iloc[:, at].cat.codes)
    pool = catboost.Pool(frame, table.y, coded, weight=table.weight)
    pool.coding, pool.frame = table.coding, frame
    return pool


@cd.hookimpl
def crossdock_register_resolvers(resolvers):
    cd.tabular.register(resolvers, None, dataset=resolve_table, default_missing="nan")
