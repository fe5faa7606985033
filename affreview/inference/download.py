"""Fetching a catalogue model from the hub, and removing it again.

The hub's own client discards a partial file when it is stopped, so this asks for byte ranges.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Event
from urllib.parse import quote

import requests
from filelock import FileLock, Timeout

from affreview.errors import ModelError
from affreview.inference.catalogue import Entry, folder, size_text

_CHUNK = 1 << 16
_PATIENCE_SECONDS = 30
_MOST_COMMITS = 50  # one page of a repository's history
_NOT_OFFERED = 401, 403, 404
_SPARE_BYTES = 200_000_000  # so that a workspace on the same disk can still be saved
_UNCOMPRESSED = {"Accept-Encoding": "identity"}  # ranges and sizes must count the file's own bytes


class _ReplacedError(ModelError):
    """The hub has another file under the name of a pinned one."""


@dataclass(frozen=True)
class Transfer:
    done: int
    total: int
    verifying: bool = False


def hub() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def download(entry: Entry, report: Callable[[Transfer], object], stop: Event) -> bool:
    """Install a model, from where an earlier try left off. False if `stop` was set first."""
    with _holding(entry):
        if entry.installed:
            return True
        if entry.sources:
            return _convert(entry, report, stop)
        try:
            entry, size, sha256 = _locate(entry)
            if entry.fetched > size:
                entry.partial.unlink()
            _check_space(entry, size - entry.fetched)
            while entry.fetched < size and not stop.is_set():
                _fetch_more(entry, size, report, stop)
        except requests.RequestException as error:
            if not stop.is_set():
                raise ModelError(_explain(entry, error)) from error
            return False
        found = _hash(entry, size, report, stop)
        if found is None:
            return False
        if found != sha256:
            entry.partial.unlink()
            raise ModelError(
                f"The download of {entry.title} does not match {entry.checked_against}, so it "
                "was deleted. Download it again."
            )
        entry.partial.replace(entry.path)
        return True


def remove(entry: Entry) -> int:
    """Delete a model and any unfinished download of it. Returns the bytes freed."""
    with _holding(entry):
        return sum(map(_delete, (entry, *entry.sources)))


def _delete(entry: Entry) -> int:
    files = [file for file in (entry.path, entry.partial) if file.exists()]
    freed = sum(file.stat().st_size for file in files)
    for file in files:
        file.unlink()
    return freed


def _convert(entry: Entry, report: Callable[[Transfer], object], stop: Event) -> bool:
    """Fetch a model's published files, make its GGUF from them, and delete them."""
    from affreview.inference.exchange.convert import convert

    if not all(download(source, report, stop) for source in entry.sources):
        return False
    convert(entry.sources[0].path.parent, entry.partial)
    with entry.partial.open("r+b") as file:
        os.fsync(file.fileno())
    entry.partial.replace(entry.path)
    shutil.rmtree(entry.sources[0].path.parent)
    return True


@contextmanager
def _holding(entry: Entry) -> Iterator[None]:
    try:
        entry.partial.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.partial.with_suffix(".lock"), timeout=0):
            yield
    except Timeout as error:
        raise ModelError(
            f"{entry.title} is being downloaded by another window or command. Stop that first."
        ) from error
    except OSError as error:
        raise ModelError(f"Cannot write to the folder {folder()}: {error.strerror}.") from error


def _address(entry: Entry) -> str:
    return f"{hub()}/{entry.repo}/resolve/{entry.revision}/{quote(entry.file)}"


def _locate(entry: Entry) -> tuple[Entry, int, str]:
    """The entry at a revision that has its file, that file's size, and the SHA-256 it must have.

    Publishers upload files again. The hub keeps the pinned one under an earlier commit.
    """
    refusals: list[Exception] = []
    for revision in _revisions(entry):
        try:
            return (there := replace(entry, revision=revision)), *_ask_about(there)
        except _ReplacedError as error:
            refusals.insert(0, error)
        except requests.HTTPError as error:
            if error.response is None or error.response.status_code not in _NOT_OFFERED:
                raise
            refusals.append(error)
    raise refusals[0]


def _revisions(entry: Entry) -> Iterator[str]:
    """Its own, the present one, which is all that some mirrors have, and then earlier ones."""
    yield from dict.fromkeys([entry.revision, "main"])
    if entry.sha256:
        listing = f"{hub()}/api/models/{entry.repo}/commits/main"
        try:
            commits = requests.get(listing, timeout=_PATIENCE_SECONDS).json()
            earlier = [quote(commit["id"], safe="") for commit in commits[1:_MOST_COMMITS]]
        except (requests.RequestException, LookupError, TypeError):
            earlier = []
        yield from earlier


def _ask_about(entry: Entry) -> tuple[int, str]:
    """The file's size, and the SHA-256 that it must have."""
    last = requests.head(
        _address(entry), headers=_UNCOMPRESSED, allow_redirects=True, timeout=_PATIENCE_SECONDS
    )
    # The hub gives both as it redirects to its storage, whose own ETag is another kind of hash.
    answer = next((each for each in last.history if "X-Linked-ETag" in each.headers), last)
    answer.raise_for_status()
    size = answer.headers.get("X-Linked-Size") or last.headers.get("Content-Length", "")
    tag = answer.headers.get("X-Linked-ETag") or answer.headers.get("ETag", "")
    hexadecimal = re.search(r"\b[0-9a-f]{64}\b", tag)
    reported = hexadecimal[0] if hexadecimal else None
    if entry.sha256 and reported and reported != entry.sha256:
        raise _ReplacedError(
            f"The file of {entry.title} at {hub()} is not the one that affreview pins, so it was "
            "not downloaded. If you trust the new file, fetch it yourself and give its path."
        )
    sha256 = entry.sha256 or reported
    if not (sha256 and size.isdecimal() and int(size)):
        raise ModelError(
            f"{hub()} does not give the size and SHA-256 of {entry.file}, so a download could "
            "not be verified."
        )
    return int(size), sha256


def _check_space(entry: Entry, missing: int) -> None:
    free = shutil.disk_usage(folder()).free
    if missing and free < missing + _SPARE_BYTES:
        raise ModelError(
            f"{entry.title} needs {size_text(missing + _SPARE_BYTES)} of free space in "
            f"{folder()}, and there is {size_text(free)}."
        )


def _fetch_more(entry: Entry, size: int, report: Callable[[Transfer], object], stop: Event) -> None:
    """Add what one request gives. A lost connection is an error only if it gave nothing."""
    before = entry.fetched
    headers = _UNCOMPRESSED | {"Range": f"bytes={before}-"}
    with requests.get(
        _address(entry), headers=headers, stream=True, timeout=_PATIENCE_SECONDS
    ) as answer:
        answer.raise_for_status()
        resumed = answer.status_code == requests.codes.partial_content
        with (
            entry.partial.open("ab" if resumed else "wb") as file,
            suppress(requests.RequestException),
        ):
            report(Transfer(file.tell(), size))
            for chunk in answer.iter_content(_CHUNK):
                file.write(chunk)
                report(Transfer(file.tell(), size))
                if stop.is_set() or file.tell() > size:
                    return
    if entry.fetched <= before:
        raise requests.ConnectionError


def _hash(entry: Entry, size: int, report: Callable[[Transfer], object], stop: Event) -> str | None:
    """The SHA-256 of what reached the disk, or None if stopped."""
    if stop.is_set():
        return None
    digest = hashlib.sha256()
    with entry.partial.open("r+b") as file:
        os.fsync(file.fileno())
        while chunk := file.read(16 * _CHUNK):
            digest.update(chunk)
            report(Transfer(file.tell(), size, verifying=True))
            if stop.is_set():
                return None
    return digest.hexdigest()


def _explain(entry: Entry, error: requests.RequestException) -> str:
    status = None if error.response is None else error.response.status_code
    if isinstance(error, requests.exceptions.InvalidProxyURL):
        return "The proxy in HTTPS_PROXY or ALL_PROXY is not an address. Correct it, or unset it."
    if isinstance(error, requests.exceptions.ProxyError) or "SOCKS" in str(error):
        return (
            "The proxy that HTTPS_PROXY or ALL_PROXY names did not let the download through. "
            "Check its address and that it is running."
        )
    if isinstance(error, ValueError):
        return f"HF_ENDPOINT is set to {hub()}, which is not an http or https address."
    if status in _NOT_OFFERED:
        return (
            f"{hub()} does not offer {entry.file} from {entry.repo} (status {status}). It may "
            "have moved, or need a sign-in. You can fetch it yourself and give its path."
        )
    if isinstance(error, requests.exceptions.SSLError):
        said = (
            f"The certificate of {hub()} could not be verified. If your network has its own, "
            "set REQUESTS_CA_BUNDLE to that file."
        )
    elif status:
        said = f"{hub()} answered with an error (status {status}). Try again later."
    else:
        said = f"The connection to {hub()} failed. Check the network and try again."
    return said + (" What was downloaded is kept." if entry.fetched else "")
