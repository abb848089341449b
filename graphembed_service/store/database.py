"""Runs statements, with retries and timeouts, and turns the driver's errors into ours."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from typing import Any, Self

import neo4j
from neo4j import exceptions

from graphembed_service.core.errors import ConfigurationError, DatabaseError
from graphembed_service.store.credentials import Credentials, read_credentials
from graphembed_service.store.statements import Cypher, statement

Driver = neo4j.Driver
Transaction = neo4j.ManagedTransaction

OLDEST_SERVER = (5, 26)
# A client that is paused or cut off must not keep its locks.
WRITE_TIMEOUT_SECONDS = 20
# Enough to keep the server busy while this process packs and unpacks.
_CONNECTIONS = 3


class TooLargeError(DatabaseError):
    """The transaction needs more memory than the server has for it. A smaller one may pass."""


class TimedOutError(DatabaseError):
    """The transaction ran past its timeout."""


class UnreachableError(DatabaseError):
    """The server is down or starting, or the way to it is."""


class StatementError(DatabaseError):
    """The server rejected a statement's text, or a value that it met."""


class Database:
    """One database of a server. The driver stays the caller's to close."""

    def __init__(self, driver: neo4j.Driver, name: str | None = None) -> None:
        self._driver, self._name = driver, name
        self.credentials: Credentials | None = None
        """How another process can open it too, if that is known."""
        self._timeout: float = WRITE_TIMEOUT_SECONDS
        self._fence: Callable[[Transaction], None] | None = None
        # In a cluster, this lets each read see our earlier writes.
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        with _translated_errors(), self._session() as session:
            agent = session.run("RETURN 1").consume().server.agent
        self.version = tuple(map(int, re.findall(r"\d+", agent)[1:3]))  # From "Neo4j/5.26.30".
        if self.version < OLDEST_SERVER:
            raise DatabaseError(f"The server is {agent}. graphembed needs Neo4j 5.26 or later.")

    def fenced(self, check: Callable[[Transaction], None] | None, timeout: float) -> Self:
        """Return a view whose writes have this timeout, and run `check` before they commit."""
        view = copy(self)
        view._fence, view._timeout = check, timeout
        return view

    def identity(self) -> str:
        """Return the id that Neo4j gave this database when it was created."""
        return self.read(statement("schema/identity"))[0][0]

    def read(self, query: Cypher, /, **parameters: Any) -> list[Any]:
        """Return the statement's rows, run in read mode."""
        # By itself a statement takes one round trip, and in a transaction that is retried, three.
        with _translated_errors(), self._session() as session:
            try:
                return list(session.run(query, parameters))
            except (exceptions.Neo4jError, exceptions.DriverError) as error:
                if not error.is_retryable() or _is_too_large(error):
                    raise
        return self.transact(lambda tx: list(tx.run(query, parameters)), writes=False)

    def write(self, query: Cypher, /, **parameters: Any) -> list[Any]:
        return self.transact(lambda tx: list(tx.run(query, parameters)), writes=True)

    def explain(self, query: Cypher, /, **parameters: Any) -> tuple[bool, list[str]]:
        """Plan a statement without running it; return whether it only reads, and its columns."""

        def plan(transaction: Transaction) -> tuple[bool, list[str]]:
            result = transaction.run(f"EXPLAIN {query}", parameters)
            columns = list(result.keys())
            return result.consume().query_type == "r", columns

        return self.transact(plan, writes=False)

    def transact[Result](
        self, work: Callable[[Transaction], Result], *, writes: bool, timeout: float | None = None
    ) -> Result:
        """Run `work` in one transaction. It runs again after a deadlock or a lost connection."""

        @neo4j.unit_of_work(timeout=(timeout or self._timeout) if writes else None)
        def attempt(transaction: Transaction) -> Result:
            try:
                result = work(transaction)
                if writes and self._fence:
                    self._fence(transaction)
                return result
            except exceptions.Neo4jError as error:
                # The driver would retry these unchanged until it gives up.
                if _is_too_large(error):
                    raise _translate(error) from None
                raise

        with _translated_errors(), self._session() as session:
            return (session.execute_write if writes else session.execute_read)(attempt)

    def _session(self) -> neo4j.Session:
        return self._driver.session(
            database=self._name,
            default_access_mode=neo4j.READ_ACCESS,
            bookmark_manager=self._bookmarks,
            fetch_size=10_000,
            notifications_min_severity="WARNING",
            # Such as that our own labels do not exist yet; the driver would log each.
            notifications_disabled_classifications=["UNRECOGNIZED"],
        )


@contextmanager
def connect(
    credentials: Credentials | None = None, retry_seconds: float = 30
) -> Iterator[Database]:
    """Open a database; by default the one in the NEO4J_* variables."""
    credentials = credentials or read_credentials()
    login = (credentials.username, credentials.password) if credentials.password else None
    try:
        if credentials.uri.startswith("http"):  # The driver has a preview of this.
            raise ValueError
        driver = neo4j.GraphDatabase.driver(
            credentials.uri,
            auth=login,
            connection_timeout=10,
            telemetry_disabled=True,
            max_transaction_retry_time=retry_seconds,
        )
    except exceptions.ConfigurationError, ValueError:
        raise ConfigurationError(
            f"NEO4J_URI is {credentials.uri!r}, which is no Bolt address. It should look like "
            "neo4j://HOST:7687 or neo4j+s://HOST."
        ) from None
    with driver:
        try:
            database = Database(driver, credentials.database)
        except DatabaseError as error:
            raise type(error)(f"{credentials.uri}: {error}") from None
        except ConfigurationError:
            raise
        except ValueError as error:  # How the driver reports a name that does not resolve.
            raise UnreachableError(f"{one_line(error)}. Check NEO4J_URI.") from None
        database.credentials = credentials
        yield database


def opened(given: Database | Driver | None) -> AbstractContextManager[Database]:
    """Open the database in the NEO4J_* variables, unless the caller has brought one or a driver."""
    if given is None:
        return connect()
    return nullcontext(given if isinstance(given, Database) else Database(given))


def concurrently[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    """Yield `work(item)` in order, with a few running at once."""
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def one_line(error: Exception) -> str:
    text = error.message if isinstance(error, exceptions.Neo4jError) else str(error)
    return (text or "no reason given").strip().splitlines()[0].rstrip(".:")


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (exceptions.Neo4jError, exceptions.DriverError) as error:
        raise _translate(error) from error


def _is_too_large(error: Exception) -> bool:
    code = getattr(error, "code", None) or ""
    return any(part in code for part in ("OutOfMemory", "TransactionMemoryLimit"))


def _translate(error: Exception) -> Exception:
    code, reason = getattr(error, "code", None) or "", one_line(error)
    if isinstance(error, exceptions.AuthError) or "AuthenticationRateLimit" in code:
        return DatabaseError("Neo4j refused the login. Check NEO4J_USERNAME and NEO4J_PASSWORD.")
    if isinstance(error, exceptions.DriverError) or "DatabaseUnavailable" in code:
        return UnreachableError(
            f"Cannot reach Neo4j ({reason}). Check that it is running and that NEO4J_URI is right."
        )
    if "DatabaseNotFound" in code:
        return ConfigurationError(f"{reason}. Check NEO4J_DATABASE.")
    if _is_too_large(error):
        return TooLargeError(f"Neo4j ran out of memory: {reason}. Give it a larger heap.")
    if "TimedOut" in code or "LockClientStopped" in code:
        return TimedOutError(
            "A transaction timed out, most likely waiting for another's locks. Run the job again."
        )
    if ".Statement." in code or "ProcedureCallFailed" in code:
        return StatementError(f"{reason}.")
    return DatabaseError(f"Neo4j refused the work: {reason}.")
