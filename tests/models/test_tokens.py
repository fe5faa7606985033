from affreview.models.tokens import spelt_out


def test_an_emoji_is_read_as_its_name_once_however_often_it_is_typed():
    assert spelt_out("failed again😭😭😭 é☃").split() == [
        *("failed", "again", "loudly", "crying", "face", "é", "snowman")
    ]
