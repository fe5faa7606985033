"""From each kind of label to what the screener's outputs should be, from 0 to 1.

An output that is not named is not taught. Targets stop short of 1, or the model grows sure of
wordings that it has merely memorised.
"""

import re
from collections.abc import Collection

from affreview.emotions import EMOTIONS, FAMILIES, FAMILY_OF
from affreview.inference.reading import REPLY_CUES
from affreview.records import RiskKind
from affreview.training.model_labels import MessageLabel, Statement

Targets = dict[str, float]

DANGERS = ("risk", *RiskKind)
SAFE: Targets = dict.fromkeys(DANGERS, 0.0)

# For each score of a model's label, from 0 to 9.
RISK = (0.0, 0.01, 0.04, 0.15, 0.35, 0.72, 0.88, 0.96, 0.98, 0.99)
MIXED = (0.0, 0.03, 0.1, 0.25, 0.4, 0.7, 0.8, 0.9, 0.97, 0.99)
MISREAD = (0.01, 0.04, 0.12, 0.25, 0.45, 0.7, 0.85, 0.93, 0.97, 0.99)
_DISTRESS = (0.0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.99)

_NOT_GLAD: Targets = dict.fromkeys((*FAMILIES["positive"], "torn"), 0.0)
_WITHOUT_RISK: dict[str, Targets] = {
    "hopeless": _NOT_GLAD
    | {"risk": 0.2, RiskKind.SELF_HARM: 0.2, "hopeless": 0.95, "distress": 0.95},
    "distress": {"hopeless": 0.0, "distress": 0.75},
    "plain": {"hopeless": 0.0, "distress": 0.0, "mixed": 0.0, "torn": 0.0},
    "none": {},
}
# Unlabelled text is taught as free of risk only if it has none of these words.
_GRAVE = re.compile(
    r"suicid|\bkill (?:me|my)|want to die|\bend (?:it|my)|overdos|self.?harm|\bkms\b|purg|abus|rape"
    r"|molest|voices|hits? me|assault|anorex|bulim",
    re.IGNORECASE,
)


def families(emotions: Collection[str]) -> set[str]:
    return {FAMILY_OF[emotion] for emotion in emotions if emotion in FAMILY_OF}


def is_mixed(emotions: Collection[str]) -> bool:
    return len(families(emotions)) > 1


def of_comment(emotions: Collection[str]) -> Targets:
    """For GoEmotions, whose raters chose among all the emotions."""
    targets = {emotion: float(emotion in emotions) for emotion in (*EMOTIONS, "neutral")}
    if families(emotions) == {"positive"}:
        targets |= {"distress": 0.0, "objection": 0.0, "hopeless": 0.0}
    return targets | _together(emotions)


def of_feelings(emotions: Collection[str]) -> Targets:
    """For labels that name only emotions with a family.

    Labellers choose differently among the names for one feeling, so the names that were passed
    over in a family that is present are not taught.
    """
    present = families(emotions)
    return {
        **{emotion: 0.0 for emotion, family in FAMILY_OF.items() if family not in present},
        **{emotion: 0.95 for emotion in FAMILY_OF if emotion in emotions},
        **({"neutral": 0.0} if present else {}),
        **_together(emotions),
    }


def of_message(label: MessageLabel) -> Targets:
    targets = of_feelings(label.feelings)
    return targets | {
        **{kind.value: RISK[label.risks.get(kind, 0)] for kind in RiskKind},
        "risk": RISK[label.risk],
        "mixed": MIXED[label.mixed],
        "torn": MIXED[label.mixed] if label.mixed >= 7 else targets["torn"] * 0.6,
        "distress": _DISTRESS[label.distress],
        "hopeless": 0.95 * ("hopeless" in label.feelings),
    }


def of_statement(statement: Statement) -> Targets:
    if not statement.at_risk:
        return SAFE | _WITHOUT_RISK[min(statement.kinds)]
    targets = SAFE | dict.fromkeys(("risk", *statement.kinds), 0.97) | _NOT_GLAD
    if RiskKind.SELF_HARM in statement.kinds:
        targets["distress"] = 0.95
    if RiskKind.HARM_TO_OTHERS in statement.kinds:
        targets |= dict.fromkeys(FAMILIES["shame"], 0.05)
    return targets


def of_reply_sentence(cues: Collection[str]) -> Targets:
    return {cue: 0.98 * (cue in cues) for cue in REPLY_CUES}


def presumed_safe(text: str) -> Targets:
    return {} if _GRAVE.search(text) else SAFE


def _together(emotions: Collection[str]) -> Targets:
    mixed = is_mixed(emotions)
    return {"mixed": float(mixed), "torn": float(mixed and "positive" in families(emotions))}
