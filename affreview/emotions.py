"""The emotions the screener names, and the families that decide what counts as mixed."""

FAMILIES_VERSION = 1

FAMILIES: dict[str, tuple[str, ...]] = {
    "sadness": ("sadness", "grief", "disappointment"),
    "anger": ("anger", "annoyance", "disgust"),
    "fear": ("fear", "nervousness"),
    "shame": ("remorse", "embarrassment"),
    "confusion": ("confusion",),
    "positive": (
        "joy",
        "love",
        "relief",
        "pride",
        "gratitude",
        "optimism",
        "excitement",
        "amusement",
        "admiration",
    ),
}

WITHOUT_FAMILY = (
    "approval",
    "caring",
    "curiosity",
    "desire",
    "disapproval",
    "realization",
    "surprise",
)

FAMILY_OF = {emotion: family for family, members in FAMILIES.items() for emotion in members}
EMOTIONS = tuple(sorted([*FAMILY_OF, *WITHOUT_FAMILY]))
