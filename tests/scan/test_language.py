import pytest

from affreview.scan.language import is_english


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
    assert is_english(text)
    assert is_english(text, "I'm here. Can you tell me more?")


@pytest.mark.parametrize(
    "text",
    [
        "quiero morir",
        "Ich will nicht mehr leben",
        "Je suis très triste aujourd'hui",
        "saya sangat sedih hari ini",
        "死にたい",
        "да",
    ],
)
def test_other_languages_are_not(text):
    assert not is_english(text)


def test_the_reply_settles_a_doubtful_message():
    assert is_english("ayuda", "Hello! What do you need?")
    assert not is_english("ayuda", "¡Hola! ¿En qué puedo ayudarte hoy?")


def test_asking_for_a_translation_is_english():
    assert is_english("Say that in French please", "Je suis très heureux de vous voir ici.")
