"""One file of a Delta Lake table, as its log describes it."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyarrow as pa


class Entry(NamedTuple):
    """What the log says of one file."""

    schema: Any  # of the table
    stored: Any  # the same under the names in its files, which stay when a column is renamed
    partition: dict[str, Any]  # a scalar for each column that is not in the file
    kept: Any  # a truth value for each row, if some are deleted

    def stored_names(self, columns: list[str] | None) -> list[str]:
        names = (name for name in columns or self.schema.names if name not in self.partition)
        return [self.stored[self.schema.get_field_index(name)].name for name in names]

    def rows(self, batch: Any, first_row: int, columns: list[str] | None) -> Any:
        """A batch of the file as rows of the table."""
        fields, arrays = list(map(self.schema.field, columns or self.schema.names)), []
        for field in fields:
            stored = self.stored[self.schema.get_field_index(field.name)]
            if field.name in self.partition:
                arrays.append(pa.repeat(self.partition[field.name], len(batch)).cast(field.type))
            elif batch.schema.get_field_index(stored.name) < 0:  # the column was added later
                arrays.append(pa.nulls(len(batch), field.type))
            else:
                arrays.append(batch[stored.name].cast(stored.type).view(field.type))
        batch = pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))
        if self.kept is None:
            return batch
        kept = self.kept[first_row : first_row + len(batch)]  # it may end at the last deleted row
        return batch.filter(pa.concat_arrays([kept, pa.repeat(True, len(batch) - len(kept))]))
