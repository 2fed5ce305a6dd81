"""An extension of griffe, for the API reference. It reads the source, and imports nothing of crossdock."""

from typing import Any

import griffe


class Reference(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        _fence_example(func)

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        _fence_example(cls)

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        """Show `put = _store.put` as the function that it is, and no longer among the methods of Store."""
        if pkg.name != "crossdock":
            return
        pkg.docstring = None  # or each section would begin with it
        store = pkg["Store"].final_target
        for name in pkg["_client.defaults"].attributes:
            if not name.startswith("_"):
                method = store.members.pop(name)
                if method.is_attribute:
                    method = pkg.modules_collection[method.value.canonical_path]
                parameters = griffe.Parameters(*list(method.parameters)[1:])
                function = griffe.Function(name, parameters=parameters, returns=method.returns)
                function.docstring = method.docstring
                pkg.set_member(name, function)


def _fence_example(documented: griffe.Object) -> None:
    """Markdown would take `>>>` for a quotation."""
    if documented.docstring and ">>>" in documented.docstring.value:
        documented.docstring.value = documented.docstring.value.replace(">>>", "```pycon\n>>>", 1) + "\n```"
