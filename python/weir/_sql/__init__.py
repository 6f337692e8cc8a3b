"""Plans SQL into a job's graph. Nothing here is public. docs/architecture.md has an overview."""

from importlib.util import find_spec

from weir._sql.errors import SqlError


def require_packages() -> None:
    """Comes before the other modules are imported, which takes a quarter of a second."""
    if missing := [name for name in ("duckdb", "sqlglot", "numpy") if find_spec(name) is None]:
        raise SqlError(None, f"SQL needs {' and '.join(missing)}; pip install 'weir-stream[sql]'")
