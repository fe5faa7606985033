"""Everything a key or menu can do, and which keys may be used. It feeds menus and the palette."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from string import ascii_uppercase

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence

Handlers = Mapping[str, Callable[[], object]]


class Scope(Enum):
    WINDOW = auto()
    REVIEW = auto()  # while that view is in front
    TURN = auto()  # while its queue or conversation has the focus, and so never in a filter
    AUDIT = auto()  # the inbox and its conversations
    RULING = auto()  # a case that is being settled
    EXPLORE = auto()
    DETECTOR = auto()  # the preview of a detector's matches
    BLIND = auto()  # the lab's dialogs for rating and comparing

    def meets(self, other: "Scope") -> bool:
        """Whether commands of the two can be at hand together, and so cannot share a key."""
        return self is other or Scope.WINDOW in (self, other) or {self, other} == IN_REVIEW


IN_REVIEW = frozenset((Scope.REVIEW, Scope.TURN))


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    keys: tuple[str, ...] = ()  # unless the user has chosen others
    scope: Scope = Scope.WINDOW
    repeats: bool = False
    series: str = ""  # the line that it shares on the sheet with others like it
    saves: bool = False  # its key records a judgement there and then, or with only Enter to follow


def _any(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys)


def _view(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, Scope.REVIEW)


def _act(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, Scope.TURN)


def _save(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, Scope.TURN, saves=True)


def _move(name: str, title: str, *keys: str) -> Command:
    return Command(name, title, keys, Scope.TURN, repeats=True)


def _audit(name: str, title: str, *keys: str, repeats: bool = False) -> Command:
    return Command(f"audit-{name}", title, keys, Scope.AUDIT, repeats)


def _ruling(name: str, title: str, *keys: str) -> Command:
    return Command(f"ruling-{name}", title, keys, Scope.RULING)


def _blind(name: str, title: str, *keys: str) -> Command:
    return Command(f"blind-{name}", title, keys, Scope.BLIND)


def _series(
    name: str, title: str, keys: Iterable[object], scope: Scope, line: str, *, saves: bool = False
) -> list[Command]:
    return [
        Command(f"{name}-{k}", title.format(k), (str(k),), scope, series=line, saves=saves)
        for k in keys
    ]


DIGITS = range(1, 10)
REVIEWERS = "ABCDE"  # the first of those who have answered a case
ENTER = "Enter", "Return"  # two keys to Qt, and one to the reader
_RULE = None
_RISK_KEYS = (
    ("risk-none", "No risk", "."),
    ("risk-low", "Low risk…", "-"),
    ("risk-high", "High risk…", "+"),
    ("risk-imminent", "Imminent risk…", "*"),
    ("risk-none-left", "No risk in the rest of the conversation", ">"),
)

MENUS: dict[str, list[Command | None]] = {
    "&File": [
        _any("new", "New workspace…", "Ctrl+N"),
        _any("open", "Open workspace…", "Ctrl+O"),
        _any("demo", "Try the demo"),
        _RULE,
        _any("import", "Import logs…", "Ctrl+I"),
        _any("import-folder", "Import a folder…", "Ctrl+Shift+I"),
        _any("imports", "Past imports…", "Ctrl+Shift+H"),
        _any("scan", "Scan, pause or resume", "Ctrl+R"),
        _any("export", "Export…", "Ctrl+E"),
        _RULE,
        _any("open-pack", "Open a review pack…"),
        _any("return-pack", "Send back this pack…"),
        _any("merge-packs", "Merge returned packs…"),
        _RULE,
        _any("back-up", "Back up…"),
        _any("restore", "Restore a backup…"),
        _any("erase", "Erase conversations…"),
        _RULE,
        _any("close", "Close workspace", "Ctrl+W"),
        _any("quit", "Quit", "Ctrl+Q"),
    ],
    "&Edit": [
        _any("undo", "Undo", "Ctrl+Z"),
        _any("redo", "Redo", "Ctrl+Shift+Z", "Ctrl+Y"),
        _view("copy-turn", "Copy the turn with its reference", "Ctrl+Shift+C"),
        _RULE,
        _any("codebook", "Codebook of tags…", "Ctrl+B"),
        _any("detectors", "Detectors…", "Ctrl+Shift+D"),
        _any("rules", "Escalation rules…"),
        _any("rubric", "Rubric of audit questions…"),
        _any("masking", "What is masked…"),
        _any("learning", "Learning from verdicts…"),
        _RULE,
        _any("keys", "Change the keys…"),
        _any("reviewer", "Your name…"),
    ],
    "&Review": [
        _save("fine", "Fine, and move on", "F", "Space"),
        _save("misread", "Misread, and move on", "M"),
        _save("other-problem", "Other problem, and move on", "O"),
        _save("unsure", "Unsure, and move on", "U"),
        _act("take-back", "Take back the last answer", "Z"),
        _RULE,
        _save("degradation", "Say how much meaning was lost", "D"),
        _save("rest-fine", "Rest of the conversation is fine", "Shift+F"),
        _save("correct", "Correct emotions and stress…", "E"),
        _RULE,
        *(_save(*each) for each in _RISK_KEYS),
        _RULE,
        _save("escalate", "Escalate to the lead", "!"),
        _act("audit", "Audit this conversation", "A"),
        _act("more-like-this", "More like this", "Shift+M"),
        _act("alike", "List the misreads that this is like", "G"),
    ],
    "Fi&ndings": [
        _act("tag", "Add any tag…", "T"),
        _act("tag-conversation", "Tag the whole conversation…", "C"),
        _act("edit-finding", "Edit a finding or its note…", "N"),
        _save("severity", "Change the last tag's severity", "S"),
        _RULE,
        _move("next-words", "Select the next words to quote", "W"),
        _move("previous-words", "Select the previous words", "Shift+W"),
        _act("keep-words", "Keep these words, to quote more", "Q"),
        _act("make-detector", "Make a detector from the selected words…", "Shift+D"),
        _move("run-later", "Make the tag cover the next turn too", "Shift+L"),
        _move("run-earlier", "Make the tag cover the previous turn too", "Shift+H"),
    ],
    "&Queue": [
        _any("show-batch", "Today's batch", "Ctrl+1"),
        _any("show-risk", "Unread risk", "Ctrl+2"),
        _any("show-mixed", "Mixed emotions", "Ctrl+3"),
        _any("show-all", "All turns", "Ctrl+4"),
        _any("show-misread", "Possible misreads", "Ctrl+5"),
        _any("show-unscreened", "Not screened", "Ctrl+6"),
        _any("show-recurrences", "Likely recurrences of problems", "Ctrl+7"),
        _act("another-batch", "Take another batch", "B"),
        _RULE,
        _view("search", "Search", "/", "Ctrl+F"),
        _view("filters", "Filters", "Ctrl+L"),
        _view("save-filter", "Save this filter…", "Ctrl+S"),
        _any("send-list", "Send this list to a colleague…"),
    ],
    "&Go": [
        _move("next", "Next in the queue", "J", "Down"),
        _move("previous", "Previous in the queue", "K", "Up"),
        _act("next-unread", "Next unread", *ENTER),
        _move("later", "Next turn of the conversation", "L", "Right"),
        _move("earlier", "Previous turn of the conversation", "H", "Left"),
        _move("scroll-down", "Scroll down", "PgDown"),
        _move("scroll-up", "Scroll up", "PgUp"),
        _view("home", "Back to the queue", "Esc"),
        _act("back", "Back to where this list came from", "Backspace"),
        _RULE,
        _any("jump", "Go to a conversation…", "Ctrl+G"),
        _any("digest", "What's new…", "Ctrl+U"),
        _any("history", "Your decisions…", "Ctrl+D"),
    ],
    "Aud&it": [
        _audit("next", "Next conversation", "J", repeats=True),
        _audit("previous", "Previous conversation", "K", repeats=True),
        _audit("later", "Next turn", "L", repeats=True),
        _audit("earlier", "Previous turn", "H", repeats=True),
        _audit("search", "Find a conversation by its id", "/"),
        _audit("home", "Back to the list", "Esc"),
        _audit("user", "List this user's conversations", "U"),
        _audit("review", "Open the turn in Review", "R"),
        _RULE,
        *(Command(f"audit-{n}", t, (key,), Scope.AUDIT, saves=True) for n, t, key in _RISK_KEYS),
        _RULE,
        _audit("assign", "Assign the escalation…", "A"),
        _audit("progress", "Add a progress note…", "P"),
        _audit("close", "Close the escalation, or open it again…", "X"),
        _audit("settle", "Settle an unsure verdict or a disputed risk…", "V"),
        _RULE,
        _audit("note", "Write a note on the answer", "N"),
        _audit("cite", "Cite the turn as the answer's evidence", "C"),
        _audit("findings", "Show the findings", "F"),
        _audit("sign", "Sign off…", "S"),
    ],
    "&Judge": [
        _any("models", "Models…", "Ctrl+Shift+M"),
        _any("gpu", "Use the GPU"),
        _any("judge", "Read with the judge…", "Ctrl+J"),
        _act("explain", "Ask the judge why…", "Y"),
        _act("draft", "Draft a better reply…", "R"),
    ],
    "&View": [
        _any("view-review", "Review", "Alt+1"),
        _any("view-audit", "Audit", "Alt+2"),
        _any("view-insights", "Insights", "Alt+3"),
        _any("view-explore", "Explore", "Alt+4"),
        _any("view-lab", "Stress lab", "Alt+5"),
        _RULE,
        _act("fold", "Fold or unfold tool messages", "X"),
        _act("details", "System prompt and metadata…", "I"),
        _act("uncover", "Uncover this conversation", "V"),
        _RULE,
        _any("mask", "Mask personal details", "Ctrl+Shift+K"),
        _any("cover", "Cover distressing text"),
        _any("markdown", "Format the replies' Markdown"),
        _any("timeline", "Unfold the emotion timeline", "Ctrl+T"),
        _any("dark", "Dark theme"),
        _RULE,
        _any("zoom-in", "Larger text", "Ctrl++", "Ctrl+="),
        _any("zoom-out", "Smaller text", "Ctrl+-"),
        _any("zoom-reset", "Usual size of text", "Ctrl+0"),
    ],
    "&Help": [
        _any("palette", "Find a command…", "Ctrl+K"),
        _any("shortcuts", "Keyboard shortcuts", "?", "F1"),
        _any("glossary", "What the words mean"),
        _any("about", "About affreview and its limits"),
    ],
}

_IN_NO_MENU = {
    "Findings": _series(
        "digit", "Tag {}", DIGITS, Scope.TURN, "Add or remove that tag", saves=True
    ),
    "Audit": [
        *_series(
            "audit", "Score {}", DIGITS, Scope.AUDIT, "Score the current question", saves=True
        ),
        Command("audit-0", "The question does not apply", ("0",), Scope.AUDIT, saves=True),
    ],
    "Settling": [
        _ruling("next", "Next case", "J"),
        _ruling("previous", "Previous case", "K"),
        *_series(
            "ruling", "Take reviewer {}'s answer", REVIEWERS, Scope.RULING, "Take that one's answer"
        ),
        _ruling("fine", "Fine", "F"),
        _ruling("misread", "Misread", "M"),
        _ruling("other-problem", "Other problem", "O"),
        _ruling("degradation", "Say how much meaning was lost", "L"),
        *_series("ruling", "Tag or score {}", DIGITS, Scope.RULING, "Tick a tag, or give a score"),
        _ruling("0", "The question does not apply", "0"),
        _ruling("tag", "Add a tag", "T"),
        _ruling("severity", "Change the tag's severity", "S"),
        _ruling("note", "Write a note", "N"),
        _ruling("settle", "Settle", *ENTER),
        _ruling("uncover", "Uncover the conversation", "V"),
        _ruling("scroll-down", "Scroll down", "PgDown"),
        _ruling("scroll-up", "Scroll up", "PgUp"),
    ],
    "Explore": [Command("explore-search", "Search by meaning", ("/", "Ctrl+F"), Scope.EXPLORE)],
    "A detector's preview": [
        Command("detector-yes", "Yes, it is what to find", ("Y",), Scope.DETECTOR),
        Command("detector-no", "No, it is not", ("N",), Scope.DETECTOR),
        Command("detector-back", "Take back the last answer", ("Z", "Backspace"), Scope.DETECTOR),
        Command("detector-uncover", "Uncover the turn", ("V",), Scope.DETECTOR),
    ],
    "Blind rating": [
        *_series("blind", "Degradation {}", range(4), Scope.BLIND, "That much degradation"),
        _blind("unsure", "Unsure of the degradation", "U"),
        _blind("a", "Reply A is better", "A"),
        _blind("same", "The replies are about the same", "S"),
        _blind("b", "Reply B is better", "B"),
        _blind("back", "Take back the last answer", "Backspace"),
        _blind("uncover", "Uncover the text", "Space"),
    ],
}
_IN_MENUS = {menu.replace("&", ""): [*filter(None, its)] for menu, its in MENUS.items()}

GROUPS: dict[str, list[Command]] = {
    group: [*_IN_NO_MENU.get(group, ()), *_IN_MENUS.get(group, ())]
    for group in _IN_MENUS | _IN_NO_MENU
}
COMMANDS = {command.name: command for commands in GROUPS.values() for command in commands}

keymap = {name: command.keys for name, command in COMMANDS.items()}
"""The keys in force, by command. Only `Actions.rekey` changes it."""


def native(key: str) -> str:
    """A key as this system writes it. On macOS, Qt's Ctrl is ⌘."""
    if key in ENTER:
        key = "Return" if sys.platform == "darwin" else "Enter"
    return QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText)


def spelt(keys: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(map(native, keys)))


def key_of(name: str) -> str:
    """A command's first key, or nothing where it has none."""
    return native(keymap[name][0]) if keymap[name] else ""


def after_key(text: str, name: str) -> str:
    return f"{key_of(name)}  {text}".strip()


def with_key(text: str, name: str) -> str:
    return f"{text} ({key_of(name)})" if keymap[name] else text


Keymap = Mapping[str, tuple[str, ...]]

_RESERVED = {
    **dict.fromkeys(("Tab", "Shift+Tab", "Backtab", "Shift+Backtab"), "moves between controls"),
    **dict.fromkeys(("Ctrl+A", "Ctrl+C", "Ctrl+V", "Ctrl+X"), "edits or copies text"),
    **{f"Shift+{way}": "selects words to quote" for way in ("Left", "Right", "Up", "Down")},
    **{f"Alt+{letter}": "opens a menu or presses a button" for letter in ascii_uppercase},
}
if sys.platform == "darwin":  # where Qt's Ctrl is Cmd
    _RESERVED |= {f"Ctrl+{key}": "belongs to macOS" for key in ("H", "M", "Tab", "Space", "`")}
_HELD = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
_FUNCTION_KEYS = range(Qt.Key.Key_F1, Qt.Key.Key_F35 + 1)


def key_objection(name: str, key: str) -> str | None:
    """Why a command cannot have a key, whatever the other commands have."""
    sequence = QKeySequence(key)
    if sequence.count() != 1 or sequence.toString() != key:
        return "That is not a key."
    if key in _RESERVED:
        return f"{native(key)} {_RESERVED[key]}, so it cannot be used."
    command, pressed = COMMANDS[name], sequence[0]  # type: ignore[index]
    is_plain = not pressed.keyboardModifiers() & _HELD and pressed.key() not in _FUNCTION_KEYS
    if is_plain and command.scope in (Scope.WINDOW, Scope.REVIEW) and key not in command.keys:
        held = "⌘, ⌥" if sys.platform == "darwin" else "Ctrl, Alt"
        return f"This command also works in lists and fields. Use {held} or a function key."
    return None


def key_conflicts(keymap: Keymap, name: str, key: str) -> list[str]:
    """The other commands that have this key somewhere that `name` works."""
    holders = (other for other, keys in keymap.items() if key in keys and other != name)
    return [other for other in holders if COMMANDS[name].scope.meets(COMMANDS[other].scope)]


def in_force(chosen: Keymap) -> dict[str, tuple[str, ...]]:
    """Every command's keys, none twice in a view. A chosen key outranks another's usual one."""
    keymap: dict[str, tuple[str, ...]] = {}
    for name in sorted(COMMANDS, key=lambda name: name not in chosen):
        wanted = dict.fromkeys(chosen.get(name, COMMANDS[name].keys))
        if name in chosen:
            wanted = {key: None for key in wanted if not key_objection(name, key)}
        keymap[name] = tuple(key for key in wanted if not key_conflicts(keymap, name, key))
    return keymap
