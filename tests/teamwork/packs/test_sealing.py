import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from affreview.teamwork.packs import PackError, PassphraseError, contents
from affreview.teamwork.packs.contents import Direction
from tests.team import PASSPHRASE, cheap_keys

OUT = Direction.TO_REVIEW
CONTENT = b"my own private words " * 20


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a.affpack"
    with cheap_keys():
        path.write_bytes(contents.seal(CONTENT, OUT, PASSPHRASE))
    return path


def test_a_pack_opens_however_its_passphrase_is_spelt(tmp_path):
    path = tmp_path / "a.affpack"
    path.write_bytes(contents.seal(CONTENT, OUT, "caf\u00e9 au lait"))
    assert contents.unseal(path, OUT, "cafe\u0301 au lait") == CONTENT


def test_each_kind_of_refusal_names_its_cause(file):
    with pytest.raises(PassphraseError, match="not the passphrase"):
        contents.unseal(file, OUT, "some other words")
    with pytest.raises(PackError, match="holds no answers"):
        contents.unseal(file, Direction.RETURNED, PASSPHRASE)
    sealed = file.read_bytes()
    for content, cause in (
        (b"", "not a review pack"),
        (b"PK\3\4" + sealed, "not a review pack"),
        (sealed[:8] + b"\2", "newer version"),
        (sealed[:-1], "cut short"),
        (sealed[:20], "cut short"),
    ):
        file.write_bytes(content)
        with pytest.raises(PackError, match=cause):
            contents.unseal(file, OUT, PASSPHRASE)
    with pytest.raises(PackError, match="Cannot read"):
        contents.direction_of(file.parent)
    with pytest.raises(PackError, match="at least 8"):
        contents.seal(CONTENT, OUT, "short")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(at=st.integers(0, 500), change=st.integers(1, 255))
def test_damage_is_never_blamed_on_the_passphrase(file, at, change):
    damaged, copy = bytearray(file.read_bytes()), file.with_name("b.affpack")
    damaged[at % len(damaged)] ^= change
    copy.write_bytes(damaged)
    with pytest.raises(PackError) as refused:
        contents.unseal(copy, OUT, PASSPHRASE)
    assert not isinstance(refused.value, PassphraseError)


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "LARGEST_CONTENT"])
def test_the_limits_hold_for_reading_and_for_writing(file, monkeypatch, limit):
    monkeypatch.setattr(contents, limit, 100)
    with pytest.raises(PackError, match=r"larger than|unpacks to more"):
        contents.unseal(file, OUT, PASSPHRASE)
    with cheap_keys(), pytest.raises(PackError, match="Assign fewer"):
        contents.seal(CONTENT, OUT, PASSPHRASE)
