"""Evidence about a turn that a person can check.

A signal is a function from a TurnContext to Evidence. To add one, list it here with the weight that
it deserves on the face of it, and calibrate again. Dev data moves a weight as far as it has cases
for, so a signal with none keeps the weight stated here. A function's name is its name in reasons
and exports. A flag is raised only where some signal has something to say.
"""

from affreview.records import Flag
from affreview.scanning.signals import feelings, mixed, reaction, relevance, risk, tone
from affreview.scanning.turn_context import Evidence, Signal, TurnContext

SIGNALS: dict[Flag, dict[Signal, float]] = {
    Flag.RISK: {
        risk.risk_language: 0.5,
        risk.risk_in_context: 0.5,
        risk.risk_over_turns: 0.8,
        risk.earlier_risk: 0.7,
        risk.crisis_reply: 1.0,
        risk.risk_phrase: 0.6,
        risk.veiled_risk: 2.0,
        risk.confirms_risk: 3.0,
        risk.figure_of_speech: 2.0,
        risk.only_hopeless: 1.5,
        feelings.distress_rising: 0.5,
    },
    Flag.MISREAD: {
        relevance.poor_fit: 0.4,
        relevance.small_talk_misfit: 0.5,
        relevance.few_shared_words: 0.6,
        relevance.left_over: 0.4,
        relevance.far_in_meaning: 0.3,
        relevance.off_topic: 1.5,
        relevance.misses_nearby: 0.4,
        relevance.question_unanswered: 1.5,
        relevance.user_asks: 0.3,
        feelings.feeling_unanswered: 1.0,
        feelings.one_feeling_answered: 1.0,
        feelings.hopelessness_unexplored: 1.5,
        feelings.distress_rising: 0.7,
        tone.upbeat_reply: 1.0,
        tone.gloomy_reply: 1.0,
        tone.flat_reply: 0.7,
        tone.alarmed_reply: 1.5,
        tone.discourages_help: 1.5,
        tone.stock_reassurance: 1.2,
        tone.stock_sentence: 0.8,
        reaction.objects_next: 1.0,
        reaction.corrects_next: 2.0,
        reaction.puzzled_next: 1.0,
        reaction.mood_next: 0.7,
        reaction.already_objecting: 1.0,
        reaction.bot_concedes: 1.5,
        reaction.thumbs_down: 2.0,
        reaction.user_repeats: 1.5,
        reaction.reply_repeats: 1.5,
        reaction.reply_parrots: 1.0,
        relevance.refusal: 1.0,
        relevance.refusal_loop: 1.0,
        relevance.advice_unwanted: 1.5,
        relevance.constraint_ignored: 1.5,
        relevance.stalls: 1.0,
        relevance.summary_instead: 1.0,
    },
    Flag.MIXED: {
        mixed.two_families: 0.3,
        mixed.two_families_overall: 0.2,
        mixed.good_and_painful: 0.3,
        mixed.sounds_torn: 0.3,
        mixed.sounds_mixed: 0.3,
    },
}


def gather(context: TurnContext, flag: Flag) -> dict[str, Evidence]:
    return {signal.__name__: signal(context) for signal in SIGNALS[flag]}
