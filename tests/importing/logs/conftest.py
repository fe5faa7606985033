import json
from dataclasses import dataclass

import pytest

from affreview.importing.logs.reader import read_log
from affreview.records import LoggedConversation, Notice


@dataclass
class Result:
    conversations: list
    notices: list

    @property
    def said(self):
        """Each conversation's messages as `role: text`."""
        return [[f"{m.role}: {m.text}" for m in c.messages] for c in self.conversations]

    @property
    def ids(self):
        return [conversation.source_id for conversation in self.conversations]

    @property
    def times(self):
        return [m.time and m.time.isoformat() for c in self.conversations for m in c.messages]

    @property
    def skipped(self):
        return sorted(notice.line or 0 for notice in self.notices if notice.skipped)

    @property
    def told(self):
        return " ".join(notice.reason for notice in self.notices)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a path, or a file made of the given bytes, text or JSON value."""
    scratch = tmp_path_factory.mktemp("logs") / "log"

    def read(source, **options):
        if isinstance(source, dict | list):
            source = json.dumps(source, indent=2)
        if isinstance(source, str):
            source = source.encode()
        if isinstance(source, bytes):
            scratch.write_bytes(source)
            source = scratch
        found = list(read_log(source, **options))
        return Result(
            [item for item in found if isinstance(item, LoggedConversation)],
            [item for item in found if isinstance(item, Notice)],
        )

    return read
