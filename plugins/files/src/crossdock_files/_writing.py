"""write."""

from __future__ import annotations

from typing import Any

import crossdock as cd
from crossdock import extend
from crossdock_files import _formats, _options, _targets
from crossdock_files._errors import reason
from crossdock_files._finding import Path, as_text
from crossdock_files._urls import base_name


def write(
    value: Any,
    path: Path,
    *,
    format: str | None = None,
    storage_options: dict[str, Any] | None = None,
    **options: Any,
) -> None:
    """Write `value`, or a stream of chunks, to the file or URL `path`, which is replaced whole or not at all.

    The name tells the format and the compression, unless `format` is given. `storage_options` go to fsspec,
    and the other `options` are the format's. With `dataset=`, an HDF5 file keeps its other datasets.

    >>> import crossdock_files
    >>> crossdock_files.write(np.arange(3), "numbers.npy.gz")
    >>> crossdock_files.read("numbers.npy.gz")
    array([0, 1, 2])
    """
    import pyarrow as pa

    if isinstance(value, str):  # an array format would keep the text of a name, in place of its object
        raise cd.ConversionError(
            f"write(value, path) takes a value first, not the text {cd.shown_url(value)!r:.200}. "
            "For a stored object, pass its Handle: crossdock.connect().handle(name)."
        )
    target = as_text(path)
    chosen = _formats.of_target(target) if format is None else _formats.named(format)
    function = chosen.function("write")
    options = _options.checked(function, options, f"writing {chosen.name}")

    if isinstance(value, cd.Handle):  # such as a view's
        # Its builder leaves out all that only other rows have, such as their categories.
        value = cd.convert(cd.default_builder_context(value), framework="default")

    def fill(draft: str) -> None:
        try:
            function(value, draft, **options)
        except RecursionError:
            raise cd.ConversionError(
                f"cannot write {base_name(target)!r}: the value is nested too deeply, or contains itself."
            ) from None
        except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
            problem = str(error) if isinstance(error, cd.CrossdockError) else f"{reason(error)}."
            raise cd.ConversionError(
                f"cannot write {base_name(target)!r} as {chosen.name}: {problem}"
            ) from error

    merge: _targets.Merge | None = None
    if chosen.name == "hdf5" and "dataset" in options:
        from crossdock_files._formats.hdf5.merging import keep_others

        merge = keep_others
    with extend.progress.shown(f"writing {base_name(target)}"):
        _targets.create(target, fill, storage_options, merge)
