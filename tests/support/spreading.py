"""One object over several stores, as on several hosts."""

import crossdock as cd


def spread(folder, parts, owners, *, stores=2, grid=None):
    """Each part goes to the store with its owner's number. Returns the id of "whole", and the stores."""
    stores = [cd.connect(f"{folder}/host{number}") for number in range(stores)]
    held = [stores[owner].stage(part) for part, owner in zip(parts, owners, strict=True)]
    partitions, oid = [cd.Partition.of(handle) for handle in held], None
    for store in stores:
        oid = store.publish(cd.Partitions.build(partitions, store, grid), name="whole", id=oid)
    return oid, stores
