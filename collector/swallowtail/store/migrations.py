"""Store formats. `formats/N.sql` takes format N-1 to N, and is never edited once released."""

from importlib.resources import files

from duckdb import DuckDBPyConnection

from swallowtail.errors import StoreError

FORMAT = 2


def script(version: int) -> str:
    return files(__package__).joinpath(f"formats/{version}.sql").read_text("utf-8")


def format_of(connection: DuckDBPyConnection, name: str) -> int:
    tables = {
        row[0] for row in connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
    }
    if not tables:
        return 0
    if "format" not in tables:
        raise StoreError(f'{name} is not a Swallowtail store. Set "data_dir" to another folder.')
    return int(connection.execute("SELECT max(version) FROM format").fetchall()[0][0])


def too_new(name: str, found: object) -> StoreError:
    return StoreError(
        f"{name} was written by a newer Swallowtail (format {found}; this one reads up to "
        f"{FORMAT}). Upgrade Swallowtail. The data has not been touched."
    )


def migrate(connection: DuckDBPyConnection, name: str, target: int | None = None) -> None:
    """Each step is one transaction, so a crash leaves a whole store of one format or the next."""
    found = format_of(connection, name)
    if found > FORMAT:
        raise too_new(name, found)
    for version in range(found + 1, (target or FORMAT) + 1):
        connection.execute("BEGIN")
        connection.execute(script(version))
        connection.execute("DELETE FROM format")
        connection.execute(f"INSERT INTO format VALUES ({version})")
        connection.execute("COMMIT")


def describe(connection: DuckDBPyConnection) -> str:
    """The tables as they are after every migration."""
    tables = connection.execute(
        "SELECT table_name, string_agg(concat('    \"', column_name, '\" ', data_type), e',\\n' "
        "ORDER BY column_index) FROM duckdb_columns() WHERE NOT internal GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    heading = f"-- Store format {FORMAT}. Times are in UTC. Written by `make schemas`.\n"
    return heading + "".join(
        f"\nCREATE TABLE {name} (\n{columns}\n);\n" for name, columns in tables
    )
