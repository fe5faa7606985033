"""Joining a cluster that is already running, or saying why that cannot be done."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from affreview.errors import ModelError
from affreview.workspace import screeners, trail
from affreview.workspace.database import Database

if TYPE_CHECKING:
    from affreview.scanning.cluster.pools import Cluster

_AUTO = "auto"  # Ray's word for the cluster that this computer is a node of
_PATIENCE_SECONDS = 10

_SETTINGS = {  # Ray reads these as it is imported
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this is the switch that keeps Ray from learning this computer's address by
    # opening a socket to a public DNS server. A driver gets its address from its node anyway.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # By default Ray takes many minutes to give up on something that is not a cluster.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": str(_PATIENCE_SECONDS),
}


def warning(address: str) -> str:
    where = "this computer's Ray cluster" if address == _AUTO else f"the Ray cluster at {address}"
    return f"Log text will leave affreview: it is sent, unmasked, to the nodes of {where}."


@contextmanager
def connected(address: str, database: Database) -> Iterator[Cluster]:
    if not find_spec("ray"):
        raise ModelError(
            "Scanning on a cluster takes Ray, which is not installed. It comes with the `cluster` "
            "extra of a pip install, and is not in the desktop bundle."
        )
    if address != _AUTO:
        _knock(address)
    os.environ.update(_SETTINGS)
    import ray
    import ray.data

    from affreview.scanning.cluster.pools import Cluster

    # Every node has the shipped screener. Ray carries a workspace's own to them, and tidies it up.
    screener = screeners.in_use(database)
    try:
        ray.init(
            address,
            runtime_env={"working_dir": str(screener.folder)} if screener.tuned else None,
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    except (ConnectionError, RuntimeError) as error:
        ray.shutdown()
        raise ModelError(
            f"Cannot join the Ray cluster at {address}: {str(error).strip().rstrip('.')}. This "
            "computer has to be one of its nodes: `ray start --address HOST:PORT` makes it one."
        ) from error
    # affreview reports progress and failures itself.
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        trail.record(database, "sent to a server", host=f"Ray cluster {address}", masked=False)
        yield Cluster(screener)
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Check that the address is a HOST:PORT that answers.

    With other forms Ray would start a cluster, or use a client that Ray Data does not support.
    """
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or parts.netloc != address:
        raise ModelError(
            f"“{address}” is not the address of a Ray cluster. Give its head node as HOST:PORT, "
            f"where the port is usually 6379, or give {_AUTO}."
        )
    try:
        socket.create_connection((host, port), _PATIENCE_SECONDS).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelError(f"No Ray cluster answers at {address}: {cause}.") from error
