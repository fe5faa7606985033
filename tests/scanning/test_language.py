import pytest

from affreview.scanning.language import is_known


@pytest.mark.parametrize(
    "text",
    [
        "ok",
        "no",
        "I wanna die",
        "i wana kms",
        "i cnt tak it nemore",
        "ordr nvr arived pls halp",
        "paracetamol ibuprofen dose",
        "88213",
        "OMG! 😂😂😂😂",
        "My fiancée said merci and left the café",
    ],
)
def test_short_or_misspelt_english_is_read(text):
    assert is_known(text)
    assert is_known(text, "I'm here. Can you tell me more?")


@pytest.mark.parametrize(
    "text",
    [
        "quiero morir",
        "Ich will nicht mehr leben",
        "Je suis très triste aujourd'hui",
        "saya sangat sedih hari ini",
        "死にたい",
        "да",
        "मुझे आज बहुत थकान हो रही है",
        "I'm fine pero no puedo dormir",
    ],
)
def test_major_languages_are_known(text):
    assert is_known(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ngikhathele kakhulu futhi angazi ukuthi ngenzeni",
        "Rydw i wedi blino'n lân a dydw i ddim yn gwybod beth i'w wneud",
        "எனக்கு மிகவும் சோர்வாக இருக்கிறது",
    ],
)
def test_others_are_not(text):
    assert not is_known(text)


def test_asking_for_a_translation_is_known():
    assert is_known("Say that in Welsh please", "Rydw i'n falch iawn o'ch gweld chi yma heddiw.")
