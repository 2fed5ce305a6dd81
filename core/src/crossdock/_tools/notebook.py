"""The IPython extension: `%crossdock NAME` for later cells, and `%%crossdock NAME` for one."""

from __future__ import annotations

import ast
from typing import Any

from crossdock._errors import PluginError
from crossdock._kernel import active


def load(shell: Any) -> None:
    def crossdock(line: str, cell: str | None = None) -> Any:
        """Choose the framework whose types crossdock.get() returns.

        %crossdock torch      for all later cells, until %crossdock default
        %crossdock            says which is active
        %%crossdock torch     for this cell alone
        """
        from IPython.core.error import UsageError

        name = line.partition("#")[0].strip()
        if not name:
            if cell is not None:
                raise UsageError("name a framework, as in %%crossdock torch")
            return active.current_resolvers().framework
        try:
            active.registry.framework(name)
        except PluginError as error:
            raise UsageError(str(error)) from error
        if cell is None:
            return active.use(name)
        with active.for_framework(name):
            return _run(shell, cell)

    shell.register_magic_function(crossdock, "line_cell")


def _run(shell: Any, cell: str) -> Any:
    """The value of the last expression. A nested `run_cell` would let the notebook go on after an error."""
    source = shell.transform_cell(cell)
    filename = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename))
    shown = tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = ast.Expression(tree.body.pop().value) if shown else None
    exec(shell.compile(tree, filename, "exec"), shell.user_global_ns, shell.user_ns)
    return last and eval(shell.compile(last, filename, "eval"), shell.user_global_ns, shell.user_ns)
