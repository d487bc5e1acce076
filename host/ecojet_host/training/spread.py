"""Where a search's trials run: through joblib, here or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, parallel_config

from ecojet.errors import EcojetError
from ecojet.plugins import needing_extra

CONNECT_TIMEOUT_S = 10


@contextmanager
def spread(cluster: str | None, shared: object, threads: int) -> Iterator[Any]:
    """A `joblib.Parallel`. Each worker of a cluster is sent `shared` once, however many trials take it."""
    if not cluster:
        yield Parallel(threads, prefer="threads")
        return
    with needing_extra("training on a cluster", "cluster"):
        from distributed import Client
    try:
        client = Client(cluster, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise EcojetError(f"no Dask scheduler answers at {cluster}: {error}") from error
    with client:
        if not client.nthreads():
            raise EcojetError(f"the Dask cluster at {cluster} has no workers")
        with parallel_config("dask", scatter=[shared]):
            yield Parallel(-1)
