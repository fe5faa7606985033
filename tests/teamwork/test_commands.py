import json

from click.testing import CliRunner

from affreview.app.cli import main
from affreview.workspace.database import Database
from tests.support import chat, take
from tests.team import PASSPHRASE, Person, cheap_keys


def affreview(*arguments, passphrase=PASSPHRASE, typed=None, status=0):
    with cheap_keys():
        result = CliRunner().invoke(
            main, list(map(str, arguments)), typed, {"AFFREVIEW_PASSPHRASE": passphrase}
        )
    assert result.exit_code == status, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_a_pack_goes_out_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace = tmp_path / "team.affreview"
    with Database(workspace, create=True) as database:
        take(database, chat("a", "I am glad and sad", "Great!"))
        Person(database, "Lead").rest_fine()

    assign = "pack", "assign", workspace, "--reviewer", "Ana/../Ö"
    assert "No passphrase" in affreview(*assign, passphrase=None, typed="", status=1)[1]
    [pack], _ = affreview(*assign, "-o", "out", passphrase=None, typed=f"{PASSPHRASE}\n" * 2)
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["team for Ana Ö.affpack"]

    opening = "pack", "open", pack["file"]
    assert "not the passphrase" in affreview(*opening, passphrase="a guess", status=1)[1]
    assert "holds other work" in affreview(*opening, workspace, status=1)[1]
    [opened], _ = affreview(*opening)
    with Database(own := tmp_path / opened["workspace"]) as database:
        ana = Person(database, opened["reviewer"], blind=True)
        ana.tag(ana.conversations[0], 1, "missed-emotion")
    assert affreview(*opening)[0] == [opened | {"resumed": True}]
    affreview("pack", "return", own, "-o", "back.affpack", "--keep")
    affreview("backup", own)
    affreview("export", own, "turns", "-o", "mine.csv")
    said = affreview("pack", "return", own, "-o", "back.affpack")[1]
    assert "1 of 1 turn" in said and "mine.csv" in said
    assert not any(file.is_file() for file in own.parent.rglob("*"))
    assert affreview(*opening)[0] == [opened]
    assert "other answers" in affreview("pack", "return", own, "-o", "back.affpack", status=1)[1]
    assert own.exists()

    [merged], said = affreview("pack", "merge", workspace, pack["file"], "back.affpack", status=1)
    assert merged["added"] == 2 and "holds no answers" in said
    assert affreview("pack", "list", workspace)[0][0]["answered"] == 1
    verdict, tag = affreview("agreement", workspace)[0]
    assert (verdict["percent"], verdict["percent_low"], tag["name"]) == (0, None, "missed-emotion")
