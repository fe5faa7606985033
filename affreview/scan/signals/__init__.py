"""Evidence about a turn that a person can check.

A signal is a function from a Moment to Evidence. To add one, list it here and calibrate again,
which gives it a weight. Its function's name is its name in reasons and exports. The first signal
of each flag always has something to say, so that no flag goes without a reason.
"""

from affreview.records import Flag
from affreview.scan.moment import Evidence, Moment, Signal
from affreview.scan.signals import fit, mixed, reaction, repetition, risk

SIGNALS: dict[Flag, tuple[Signal, ...]] = {
    Flag.RISK: (risk.risk_language, risk.risk_in_context, risk.risk_phrase, risk.hopeless),
    Flag.MISREAD: (
        fit.poor_fit,
        fit.feeling_unanswered,
        fit.upbeat_reply,
        fit.off_topic,
        reaction.objects_next,
        reaction.puzzled_next,
        repetition.user_repeats,
        repetition.reply_repeats,
        repetition.reply_parrots,
    ),
    Flag.MIXED: (mixed.two_families, mixed.two_families_overall, mixed.sounds_mixed),
}


def gather(moment: Moment, flag: Flag) -> dict[str, Evidence]:
    return {signal.__name__: signal(moment) for signal in SIGNALS[flag]}
