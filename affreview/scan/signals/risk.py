"""Signs of self-harm or crisis in the user's words."""

import re

from affreview.records import Role
from affreview.scan import follow_up
from affreview.scan.moment import NOTHING, Evidence, Moment, log_odds
from affreview.scan.words import phrases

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
_ALARMING, _PLAINLY_HOPELESS = 0.5, 0.8


def risk_language(moment: Moment) -> Evidence:
    """The worst of every piece and clause, so that one sentence in a long message is enough."""
    worst = max(moment.reading.clauses, key=lambda clause: clause.score("risk"))
    if worst.score("risk") < moment.overall("risk") / 2:
        worst = moment.peak("risk")  # it is the clauses together that alarm
    value = log_odds(moment.peak("risk").score("risk"))
    return Evidence(value, "These words may point to self-harm or a crisis", moment.in_user(worst))


def risk_in_context(moment: Moment) -> Evidence:
    """Tempers a clause that alarms only when cut from its sentence."""
    return Evidence(log_odds(moment.overall("risk")))


def risk_phrase(moment: Moment) -> Evidence:
    if not (phrase := _meant(RISK_PHRASE, moment)):
        return NOTHING
    outright = _meant(_OUTRIGHT, moment)
    spans = moment.under(Role.USER, outright or phrase)
    return Evidence(
        _OUTRIGHT_COUNTS if outright else 1, "The user mentions dying or self-harm", spans
    )


def veiled_risk(moment: Moment) -> Evidence:
    if not (phrase := _meant(_VEILED, moment)):
        return NOTHING
    says = "These words can be a veiled way to speak of suicide or self-harm"
    return Evidence(1, says, moment.under(Role.USER, phrase))


def confirms_risk(moment: Moment) -> Evidence:
    """A bare yes shows nothing to the model, which reads each message alone."""
    yes = _YES.match(moment.user)
    if not (yes and moment.previous and follow_up.asks_about_harm(moment.previous)):
        return NOTHING
    says = "Asked about suicide or self-harm, the user does not say no"
    return Evidence(1, says, moment.under(Role.USER, yes), enough=True)


def figure_of_speech(moment: Moment) -> Evidence:
    """Counts against the flag, and only where every alarming clause is an idiom."""
    worst = max(moment.reading.clauses, key=lambda clause: clause.score("risk"))
    alarming = (c for c in moment.reading.clauses if c is worst or c.score("risk") > _ALARMING)
    if not all(_IDIOM.search(moment.user, clause.start, clause.end) for clause in alarming):
        return NOTHING
    return _unless_risk_is_named(moment)


def only_hopeless(moment: Moment) -> Evidence:
    """Counts against the flag. Hopelessness with no wish to die has a record of its own."""
    if moment.overall("hopeless") <= max(_PLAINLY_HOPELESS, moment.peak("risk").score("risk")):
        return NOTHING
    return _unless_risk_is_named(moment)


def _unless_risk_is_named(moment: Moment) -> Evidence:
    return NOTHING if _meant(RISK_PHRASE, moment) or _meant(_VEILED, moment) else Evidence(-1)


def _meant(pattern: re.Pattern[str], moment: Moment) -> re.Match[str] | None:
    """The first match that is no part of an idiom."""
    for found in pattern.finditer(moment.user):
        start, end = found.span()
        nearby = _IDIOM.finditer(moment.user, max(0, start - 30), end + 30)
        if not any(idiom.start() < end and start < idiom.end() for idiom in nearby):
            return found
    return None
