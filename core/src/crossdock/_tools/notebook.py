"""The IPython extension: `%crossdock NAME` for later cells, and `%%crossdock NAME` for one."""

from __future__ import annotations

import ast
import inspect
from types import CodeType
from typing import Any

from crossdock._errors import PluginError
from crossdock._kernel import active
from crossdock._tools import completion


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
        if _awaits(shell, cell):
            return _run_awaiting(shell, cell, name)
        with active.for_framework(name):
            return [eval(code, shell.user_global_ns, shell.user_ns) for code in _compiled(shell, cell)][-1]

    def await_magic(lines: list[str]) -> list[str]:
        """IPython runs a cell in its event loop only if it sees an `await` there."""
        if len(lines) == 1 and lines[0].startswith("get_ipython().run_cell_magic('crossdock', "):
            *_, cell = ast.parse(lines[0], mode="eval").body.args  # type: ignore[attr-defined]
            if _awaits(shell, cell.value):
                return [f"await {lines[0]}"]
        return lines

    shell.register_magic_function(crossdock, "line_cell")
    shell.input_transformers_post.append(await_magic)
    completion.register(shell)


def _awaits(shell: Any, cell: str) -> bool:
    return bool(shell.should_run_async(cell, transformed_cell=shell.transform_cell(cell)))


async def _run_awaiting(shell: Any, cell: str, framework: str) -> Any:
    with active.for_framework(framework):
        for code in _compiled(shell, cell):
            value = eval(code, shell.user_global_ns, shell.user_ns)
            value = await value if code.co_flags & inspect.CO_COROUTINE else value
    return value


def _compiled(shell: Any, cell: str) -> list[CodeType]:
    """The statements, then what is shown. A nested `run_cell` would let the notebook go on after an error."""
    source = shell.transform_cell(cell)
    filename = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename))
    shown = tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = ast.Expression(tree.body.pop().value) if shown else None
    with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if shell.autoawait else 0):
        statements = shell.compile(tree, filename, "exec")
        return [statements, shell.compile(last, filename, "eval")] if last else [statements]
