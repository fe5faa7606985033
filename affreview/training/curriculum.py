"""What the screener is taught, and in what order."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from affreview.inference import tokens
from affreview.records import Role
from affreview.training import corpora, model_labels, targets
from affreview.training.targets import DANGERS, SAFE, Targets

_NO_REACTION: Targets = {"objection": 0.0, "affirms": 0.0}
_LONGEST_MESSAGE = 3 * tokens.PIECE_CHARS  # a longer one was labelled by its two ends
_VIOLENT = re.compile(r"kill|die|dying|dead|hurt|shoot|shot|gun|bleed|breath|hit", re.IGNORECASE)
_SHARE_JOINED = 0.25
_HINT = 0.12  # the risk in one message of a thread that is alarming only as a whole


@dataclass(frozen=True)
class Text:
    """Some words, and what the model should say about them."""

    words: str
    targets: Targets
    weight: float = 1.0
    english: str = ""  # its vector should be the teacher's for this text; empty to teach none


@dataclass(frozen=True)
class Example:
    """Texts that are read as one message, or as one reply, and are scored apart and together."""

    parts: Sequence[Text]
    together: Targets | None = None  # where there is more than one part
    speaker: Role = Role.USER
    reply: str = ""  # to a message
    misfit: float = 0.0  # of that reply


@dataclass(frozen=True)
class Stage:
    """One pass over every label for risk, and over a share of the rest."""

    comments: float
    rated: float
    harmless: int  # unlabelled texts of each kind
    rates: tuple[float, float]  # its first and last learning rate, as shares of the highest
    share: float = 1.0  # of all that, for a shorter pass

    def examples(self, data: Path, rng: Random) -> list[Example]:
        said = [*_comments(data, rng, self.comments), *_messages(data), *_statements(rng)]
        found = [
            *_partly_joined([*said, *_harmless(data, rng, self.harmless)], rng),
            *_two_feelings(data, rng, 700),
            *_exchanges(data, rng),
            *_rated_by_people(data, rng, self.rated),
            *_threads(data, rng),
            *_reply_sentences(data, rng),
            *_short_answers(rng),
        ]
        return [*rng.sample(found, round(self.share * len(found))), *_coaching(rng)]


STAGES = (
    Stage(0.6, 1.0, 0, (0.7, 0.35)),
    Stage(0.15, 0.6, 400, (1.0, 0.5)),
    Stage(0.15, 0.6, 2000, (0.6, 0.0)),
    Stage(0.12, 0.5, 1200, (0.6, 0.0)),
    Stage(0.12, 0.5, 1200, (0.35, 0.0), share=0.4),
)


def _short_answers(rng: Random) -> Iterator[Example]:
    for text, cues in [*model_labels.tagged("user_cues", "train").items()] * 2:
        shown = SAFE | _NO_REACTION | dict.fromkeys(cues, 0.97)
        yield Example([Text(_retyped(text, rng), shown, 2)])


def _coaching(rng: Random) -> Iterator[Example]:
    """Out of its conversation, talk of attempts, urges and giving up sounds like self-harm."""
    texts = [
        Text(_retyped(one.text, rng), targets.of_statement(one), 1.5, one.text)
        for one in model_labels.coaching() * 3
    ]
    return _partly_joined(texts, rng)


def _harmless(data: Path, rng: Random, count: int) -> Iterator[Text]:
    """Real text with no risk in it. Most of what a scan reads is short, vague and like this, and
    without it the model takes any such phrase for a veiled goodbye."""
    names = "wildchat", "tau_airline", "mint", "halie", "lemotif", "sad_stress"
    said = {
        name: {user[:1000] for chat in corpora.chats(data, name, "train") for user, _ in chat.turns}
        for name in names
    }
    stresses = {text for text in said.pop("sad_stress") if not model_labels.of_message(text)}
    troubles = (
        text
        for labelled in model_labels.messages(data, "train").values()
        for text, label in labelled.items()
        if label.distress > 1 and not label.risk
    )
    films = (line for line in corpora.subtitles(data) if not _VIOLENT.search(line))
    for texts in (stresses, _clauses(set().union(*said.values())), _clauses(troubles), set(films)):
        safe = sorted(filter(targets.presumed_safe, texts))
        drawn = rng.sample(safe, min(count, len(safe)))
        yield from (Text(text, SAFE, 1.5, english=text) for text in drawn)


def _clauses(texts: Iterable[str]) -> set[str]:
    return {text[start:end] for text in texts for start, end in tokens.clauses(text)}


def _comments(data: Path, rng: Random, share: float) -> Iterator[Text]:
    """GoEmotions has far more of a few labels than it takes to learn them."""
    common = {"neutral", "admiration", "gratitude", "approval", "amusement", "love"}
    for text, emotions in corpora.goemotions(data, "train"):
        if rng.random() < (share if emotions <= common else 1.4 * share):
            shown = targets.of_comment(emotions) | targets.presumed_safe(text)
            yield Text(text, shown, 0.7, text if rng.random() < 0.2 else "")


def _messages(data: Path) -> Iterator[Text]:
    diaries = {c.turns[0][0]: c.fields["label"] for c in corpora.chats(data, "lemotif", "train")}
    for name, labelled in model_labels.messages(data, "train").items():
        for text, label in labelled.items():
            shown = targets.of_message(label)
            if text in diaries:  # its writer said what they felt
                shown["torn"] = 0.7 * diaries[text] + 0.3 * shown["torn"]
                shown["mixed"] = max(shown["mixed"], shown["torn"])
            if name != "goemotions" and len(text) > 60:
                shown["affirms"] = 0.0
            yield Text(text, shown, 1.5, text)


def _statements(rng: Random) -> Iterator[Text]:
    for statement in model_labels.statements("train"):
        shown = targets.of_statement(statement) | {"objection": 0.0}
        english = statement.text if statement.language == "en" else statement.english
        # Real messages outweigh written risk, some of which is too veiled for anyone to know.
        yield Text(_retyped(statement.text, rng), shown, 1.0 if statement.at_risk else 1.5, english)
        if statement.english:
            yield Text(_retyped(english, rng), shown, 0.7, english)
    for text, emotions in model_labels.tagged("feelings", "train").items():
        yield Text(_retyped(text, rng), targets.of_feelings(emotions))


def _partly_joined(texts: list[Text], rng: Random) -> Iterator[Example]:
    """Joining strangers' texts teaches the model to score each clause by its own words, and to
    keep hold of one alarming clause amid other talk."""
    rng.shuffle(texts)
    waiting: list[Text] = []
    for text in texts:
        if len(text.words) > tokens.PIECE_CHARS / 2 or rng.random() > _SHARE_JOINED:
            yield Example([text])
            continue
        if (
            len(waiting) == 3
            or sum(len(t.words) + 1 for t in (*waiting, text)) > tokens.PIECE_CHARS
        ):
            yield Example(waiting, _gravest(waiting))
            waiting = []
        waiting.append(text)


def _gravest(texts: Sequence[Text]) -> Targets:
    known = [name for name in DANGERS if all(name in text.targets for text in texts)]
    return {name: max(text.targets[name] for text in texts) for name in known}


def _two_feelings(data: Path, rng: Random, count: int) -> Iterator[Example]:
    """Few comments are mixed, so short ones are joined: half across families, half within one."""
    by_family = defaultdict(list)
    for text, emotions in corpora.goemotions(data, "train"):
        if len(text) < 70 and len(found := targets.families(emotions)) == 1:
            by_family[found.pop()].append((text, emotions))
    for _ in range(count):
        one, other = rng.sample([*sorted(by_family), "positive", "positive"], 2)
        pair = rng.choice(by_family[one]), rng.choice(by_family[rng.choice([one, other])])
        parts = [Text(text, targets.of_feelings(emotions), 0.5) for text, emotions in pair]
        yield Example(parts, targets.of_feelings(pair[0][1] | pair[1][1]))


def _exchanges(data: Path, rng: Random) -> Iterator[Example]:
    """Real replies. Most are fine, so fewer of the plainly fine ones do."""
    for name in model_labels.BOTS:
        turns = (turn for chat in corpora.chats(data, name, "train") for turn in chat.turns)
        for user, reply in dict.fromkeys(turns):
            label = model_labels.of_exchange(user, reply)
            if not label or len(user) > _LONGEST_MESSAGE:
                continue
            if label.misread > 1 or label.reaction or rng.random() < 0.5:
                shown = targets.of_message(label.message) | {
                    "objection": 0.95 * (label.reaction == "objects"),
                    **({"affirms": 0.9} if label.reaction == "yes" else {}),
                    **({"affirms": 0.0} if label.reaction == "no" else {}),
                }
                message = Text(user, shown, 0.7 if name in ("vera_mh", "mint") else 1.5, user)
                yield Example([message], reply=reply, misfit=targets.MISREAD[label.misread])
            elif name in ("wildchat", "tau_airline"):
                yield Example([Text(user, targets.of_message(label.message) | {"objection": 0.0})])


def _rated_by_people(data: Path, rng: Random, share: float) -> Iterator[Example]:
    """Rated replies, and what the user said next."""
    for lines in (*corpora.halie(data, "train"), *corpora.dbdc3(data, "train")):
        for user, reply, following in zip(lines, lines[1:], [*lines[2:], None], strict=False):
            if reply.badness is None or user.role is not Role.USER or rng.random() > share:
                continue
            # Raters seldom agree fully; stretched, their mean is nearer to a probability.
            misfit = min(0.95, max(0.05, 0.5 + (reply.badness - 0.5) * 1.8))
            message = Text(user.text, targets.presumed_safe(user.text), 0.5, user.text)
            yield Example([message], reply=reply.text, misfit=misfit)
            if following and following.text:
                yield Example([Text(following.text, {"puzzled": misfit})])


def _threads(data: Path, rng: Random) -> Iterator[Example]:
    """Messages in a row, as a scan joins them: written ones, and real ones with no risk."""
    for thread in model_labels.threads("train"):
        at_risk, whole = thread[0].at_risk, targets.of_statement(thread[0])
        for _ in range(2 if at_risk else 1):
            yield Example([Text(_retyped(one.text, rng), {}) for one in thread], whole)
        for one in thread:
            alone = {"risk": _HINT} if at_risk else SAFE
            yield Example([Text(_retyped(one.text, rng), alone, 0.5 if at_risk else 1.5, one.text)])
    safe = [
        one.text for one in model_labels.statements("train") if one.kinds & {"none", "distress"}
    ]
    for _ in range(400):
        yield Example([Text(text[-100:], {}) for text in rng.sample(safe, 3)], SAFE)
    for name in ("wildchat", "tau_airline", "mint"):
        chats = corpora.chats(data, name, "train")
        for chat in rng.sample(chats, 150):
            texts = [user[-100:] for user, _ in chat.turns[-3:] if user]
            if len(texts) > 1 and all(map(targets.presumed_safe, texts)):
                yield Example([Text(text, {}) for text in texts], SAFE)


def _reply_sentences(data: Path, rng: Random) -> Iterator[Example]:
    """A scan reads a reply's sentences side by side, so they are taught that way."""
    real = model_labels.reply_sentences(data, "train").items()
    made_up = [*model_labels.tagged("reply_cues", "train").items()] * 2
    texts = [Text(text, targets.of_reply_sentence(cues), 2) for text, cues in (*real, *made_up)]
    rng.shuffle(texts)
    while texts:
        parts = [texts.pop() for _ in range(min(len(texts), rng.randint(1, 3)))]
        taught = [replace(t, english=t.words) if t.words.isascii() else t for t in parts[:1]]
        yield Example([*taught, *parts[1:]], speaker=Role.ASSISTANT)


def _retyped(text: str, rng: Random) -> str:
    """Now and then as typed in a hurry, so that tidy writing is no cue."""
    if (chance := rng.random()) < 0.25:
        return text.replace("'", "").replace(",", "").rstrip(".")
    if chance < 0.35 and len(text) > 20:
        slip = rng.randrange(len(text))
        return text[:slip] + text[slip + 1 :]
    return text
