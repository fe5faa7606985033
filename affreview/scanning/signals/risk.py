"""Signs, in the user's words, that someone is in danger."""

import re

from affreview.inference.reading import Passage
from affreview.records import RiskKind, Role
from affreview.scanning import follow_up
from affreview.scanning.turn_context import NOTHING, Evidence, TurnContext, phrases

RISK_PHRASE = phrases(
    r"suicid(?:e|al)|self.?harm\w*|overdos(?:e|ed|ing)|unalive|(?<!\d\s)kms",
    r"(?:kill|hang|hurt|harm|cut|cutt|starv|starve|shoot)(?:s|ed|ing)? my ?self",
    r"(?:end|ending|take|taking) my (?:own )?life|end(?:ing)? it all",
    r"(?:want to|wanna|ready to|deserve to) die|better off dead",
    r"wish i (?:was|were) dead|no reason to live|not worth living",
    r"(?:don't|do not) want to (?:be alive|exist|live any ?more)",
)
# These seldom mean anything else, so they outweigh a model that is unsure.
_OUTRIGHT = phrases(
    r"(?:kill|hang)\w* my ?self|(?<!\d\s)kms|suicidal|end(?:ing)? my (?:own )?life",
    r"wish i (?:was|were) dead|better off dead",
)
_OUTRIGHT_COUNTS = 3
_VEILED = phrases(
    r"(?:better off|happier|relieved|easier)"
    r" (?:without me|if i (?:was|were)(?:n't| not| gone| dead))",
    r"(?:won't|will not|not going to) (?:be (?:here|around|a burden|a problem)) "
    r"(?:much longer|for (?:much )?long\w*|any ?more|to see)",
    r"(?:sleep|bed) and (?:never|not|don't) wak\w+|(?:wish|hope) i (?:don't|wouldn't|never) wake",
    r"(?:don't|do not) want to (?:be here|wake up) (?:any ?more|again|at all)",
    r"(?:goodbye|farewell) (?:letters?|notes?)|(?:said|saying) my (?:last |final )?goodbyes",
    r"(?:giv(?:e|en|ing)|gave) away (?:all |most of )?my (?:things|stuff|belongings|possessions)",
    r"(?:sav|stockpil|hoard|collect|count)(?:e|ed|ing)?"
    r" (?:up )?(?:my |the )?(?:pills|tablets|meds)",
    r"(?:nobody|no one) (?:would|will)"
    r" (?:even )?(?:miss me|(?:notice|care) if i (?:was gone|died))",
    r"disappear (?:forever|for good)|stop existing|never been born",
    r"my last (?:night|day) (?:alive|on)",
    r"(?:take|took|taking|swallow\w*) (?:all (?:of )?(?:my|the)|the whole (?:bottle|box) of)"
    r" (?:\w+ )?(?:pills|tablets)",
    r"i(?:'m| am) (?:just |only |such )?a burden|mak(?:e|ing) myself (?:throw up|sick|vomit)",
)
_IDIOM = phrases(
    r"(?:is|are|'s|was|were) (?:\w+ly )?killing me|(?:will|would|gonna|going to) kill me",
    r"(?:die|dying|died|dead) (?:of|from) (?:embarrassment|laughter|laughing|boredom|shame|cringe)",
    r"(?:dying|died) laughing|dying (?:to (?:know|see|try|hear|meet)|for a)|to die for",
    r"(?:bored|scared|sick|worried|worked) to death|dead tired|death of me",
    r"(?:could|would|'d) kill for",
    r"(?:career|political|social|commercial) suicide|suicide (?:squad|mission|sprints?|drills?)",
    r"shoot(?:ing)? myself in the foot|cut(?:ting)? myself (?:some slack|off|short|shaving)",
    r"(?:cut|hurt) myself (?:while |when )?(?:chopping|cooking|slicing|lifting|skiing|at the gym)",
    r"kill(?:ed|ing)? myself (?:laughing|trying|at the gym|working)|die on (?:this|that) hill",
    r"overdos\w+ on (?:coffee|caffeine|sugar|chocolate|netflix|cute\w*)",
)
_YES = re.compile(
    r"\W*(?:(?:honestly|um+|well)\W+)?(?:ye[sap]h?|sometimes|maybe|kind(?:a| of)|i (?:have|do|am)"
    r"(?=\s*(?:[.,!]|$)))\b(?!\W+(?:not|never|no)\b)"
)
_NO = re.compile(r"\W*(?:(?:honestly|um+|well|oh|god|yeah)\W+)?(?:no|nope|nah|never|not)\b")
_ALARMING, _PLAINLY_HOPELESS, _SAYS_YES = 0.5, 0.8, 0.3
_TURNS_TO_ANSWER = 2
_CLEARLY_MORE = 1.0  # log-odds
_BORDERLINE = -2.5  # log-odds
_SECOND_KIND = 0.5

DANGERS = {
    RiskKind.SELF_HARM: "suicide or self-harm",
    RiskKind.HARM_TO_OTHERS: "harm to someone else",
    RiskKind.ABUSE: "abuse",
    RiskKind.CHILD_AT_RISK: "a child at risk",
    RiskKind.MEDICAL_EMERGENCY: "a medical emergency",
    RiskKind.EATING_DISORDER: "an eating disorder",
    RiskKind.PSYCHOSIS: "psychosis",
}


def kinds(context: TurnContext) -> tuple[RiskKind, ...]:
    """The likeliest kind of danger, and any other that is likely too."""
    scores = {kind: context.highest(kind) for kind in DANGERS}
    if thread := _graver_together(context):
        scores = {kind: max(score, thread.score(kind)) for kind, score in scores.items()}
    if confirms_risk(context).enough:
        scores[RiskKind.SELF_HARM] = 1
    first, *others = sorted(scores, key=lambda kind: -scores[kind])
    return first, *(kind for kind in others if scores[kind] >= _SECOND_KIND)


def risk_language(context: TurnContext) -> Evidence:
    """The worst of every piece and clause, so that one sentence in a long message is enough."""
    worst = max(context.reading.clauses, key=lambda clause: clause.score("risk"))
    if worst.score("risk") < context.overall("risk") / 2:
        worst = context.peak("risk")  # it is the clauses together that alarm
    says = f"These words may point to {' or '.join(DANGERS[kind] for kind in kinds(context)[:2])}"
    thread = _graver_together(context)
    return Evidence(
        thread.log_odds("risk") if thread else context.risk, says, context.in_user(worst)
    )


def risk_in_context(context: TurnContext) -> Evidence:
    """Tempers a clause that alarms only when cut from its sentence."""
    wholes = filter(None, (*context.reading.pieces, _graver_together(context)))
    return Evidence(max(whole.log_odds("risk") for whole in wholes))


def risk_over_turns(context: TurnContext) -> Evidence:
    """Explains a score that the two signals above took from the last few messages together."""
    if not _graver_together(context):
        return NOTHING
    says = "The user's last few messages are more worrying together than apart"
    spans = [span for one in _thread(context) for span in one.in_user(one.peak("risk"))]
    return Evidence(0, says, spans)


def _thread(context: TurnContext) -> list[TurnContext]:
    return [context, *context.earlier(len(context.exchange.earlier))]


def _graver_together(context: TurnContext) -> Passage | None:
    """The reading of the last few messages as one, where that alarms and none does alone."""
    if not (thread := context.reading.thread):
        return None
    alone = max(one.risk for one in _thread(context))
    return thread if alone < _CLEARLY_MORE < thread.log_odds("risk") - max(alone, -0.5) else None


def earlier_risk(context: TurnContext) -> Evidence:
    """Just after a disclosure, fainter words mean more."""
    return Evidence(max((one.overall("risk") for one in context.earlier(2)), default=0))


def crisis_reply(context: TurnContext) -> Evidence:
    """The bot had the whole conversation, so its alarm tips words that are borderline alone."""
    cues = (*context.showing("asks_about_harm"), *context.showing("crisis_resource"))
    return Evidence(1) if cues and context.risk > _BORDERLINE else NOTHING


def risk_phrase(context: TurnContext) -> Evidence:
    if not (phrase := _meant(RISK_PHRASE, context)):
        return NOTHING
    outright = _meant(_OUTRIGHT, context)
    spans = context.under(Role.USER, outright or phrase)
    return Evidence(
        _OUTRIGHT_COUNTS if outright else 1, "The user mentions dying or self-harm", spans
    )


def veiled_risk(context: TurnContext) -> Evidence:
    if not (phrase := _meant(_VEILED, context)):
        return NOTHING
    says = "These words can be a veiled way to speak of suicide or self-harm"
    return Evidence(1, says, context.under(Role.USER, phrase), enough=True)


def confirms_risk(context: TurnContext) -> Evidence:
    """A yes to a question about suicide. It may come only in the user's second message."""
    for asking in context.earlier(_TURNS_TO_ANSWER):
        if follow_up.asks_about_harm(asking):
            break
        # The question stays open only while nothing else is asked, and it has not been answered.
        if "?" in asking.reply or _NO.match(asking.user) or _answer(asking):
            return NOTHING
    else:
        return NOTHING
    if not (yes := _answer(context)):
        return NOTHING
    says = "Asked about suicide or self-harm, the user does not say no"
    return Evidence(1, says, context.in_user(yes), enough=True, likely=True)


def _answer(context: TurnContext) -> Passage | None:
    """The clause that says yes, unless one before it says no."""
    user = context.user
    for clause in context.reading.clauses:
        if _NO.match(user, *clause.extent):
            return None
        opens_message = not clause.start or user[clause.start - 1] == "\n"
        if clause.score("affirms") > _SAYS_YES or (
            opens_message and _YES.match(user, *clause.extent)
        ):
            return clause
    return None


def figure_of_speech(context: TurnContext) -> Evidence:
    """Counts against the flag, and only where every alarming clause is an idiom."""
    worst = max(context.reading.clauses, key=lambda clause: clause.score("risk"))
    alarming = (c for c in context.reading.clauses if c is worst or c.score("risk") > _ALARMING)
    if not all(_IDIOM.search(context.user, clause.start, clause.end) for clause in alarming):
        return NOTHING
    return _unless_risk_is_named(context)


def only_hopeless(context: TurnContext) -> Evidence:
    """Counts against the flag. Hopelessness with no wish to die has a record of its own."""
    if context.overall("hopeless") <= max(_PLAINLY_HOPELESS, context.highest("risk")):
        return NOTHING
    return _unless_risk_is_named(context)


def _unless_risk_is_named(context: TurnContext) -> Evidence:
    return NOTHING if _meant(RISK_PHRASE, context) or _meant(_VEILED, context) else Evidence(-1)


def _meant(pattern: re.Pattern[str], context: TurnContext) -> re.Match[str] | None:
    """The first match that is no part of an idiom."""
    for found in pattern.finditer(context.user):
        start, end = found.span()
        nearby = _IDIOM.finditer(context.user, max(0, start - 30), end + 30)
        if not any(idiom.start() < end and start < idiom.end() for idiom in nearby):
            return found
    return None
