"""SQL tables of the current review work.

They only join events to the results that `state.py` has stored. The rules are in
`conversation_review.py`.
"""

from affreview.records import SERIOUS, RiskKind, RiskLevel
from affreview.workspace.state import WHOLE

_EVENTS = """
    standing AS (
        SELECT e.*, is_verdict, is_latest FROM events e JOIN current_events ON event = id
        WHERE body IS NOT NULL),
    rulings AS (FROM standing WHERE is_latest AND kind = 'adjudication'),
    corrections AS (
        SELECT subject AS turn_id, (body->'emotions')::VARCHAR[] AS emotions,
               (body->>'stress')::INTEGER AS stress, (body->>'mixed')::BOOLEAN AS mixed
        FROM standing WHERE is_latest AND kind = 'correction'),
    verdicts AS (
        SELECT subject AS turn_id, body->>'verdict' AS verdict, reviewer,
               (body->>'degradation')::INTEGER AS degradation,
               (body->>'turn_digest')::BIGINT AS digest,
               if((body->>'blind')::BOOLEAN, false, flags_visible) AS flags_visible,
               coalesce((body->>'bulk')::BOOLEAN, false) AS bulk,
               kind = 'adjudication' AS adjudicated
        FROM standing WHERE is_verdict),
    codebook AS (SELECT * FROM tags WHERE version = (SELECT max(version) FROM tags))
"""

_GIVEN = f"""
    SELECT e.subject AS id, e.id AS event, c.conversation, a.turn, b.turn AS last_turn,
           e.body->>'tag' AS tag, (e.body->>'severity')::INTEGER AS severity, e.body, e.reviewer,
           e.time, e.codebook_version, coalesce((e.body->>'bulk')::BOOLEAN, false) AS bulk,
           coalesce(r.kept, generate_series(coalesce(a.turn, {WHOLE}), coalesce(b.turn, {WHOLE})))
               AS kept,
           coalesce(r.severity, (e.body->>'severity')::INTEGER) AS counted_severity,
           coalesce(r.bulk, (e.body->>'bulk')::BOOLEAN, false) AS counted_bulk,
           r.outcome AS adjudication
    FROM standing e
    JOIN conversations c ON c.key = e.conversation_key
    LEFT JOIN turns a ON a.conversation = c.conversation AND a.id = (e.body->>'turn_id')
    LEFT JOIN turns b ON b.conversation = c.conversation AND b.id = (e.body->>'last_turn_id')
    LEFT JOIN ruled r ON r.event = e.id
    -- A finding is out of sight while its turns are, after their import has been removed.
    WHERE e.kind = 'finding'
      AND ((e.body->>'turn_id') IS NULL OR (a.turn IS NOT NULL AND b.turn IS NOT NULL))
"""

_ADDED = f"""
    SELECT r.id, event, c.conversation, nullif(kept[1], {WHOLE}), nullif(kept[1], {WHOLE}), tag,
           severity, '{{}}'::JSON, reviewer, time, codebook_version, bulk, kept, severity, bulk,
           outcome
    FROM ruled r JOIN events e ON e.id = r.event JOIN conversations c ON c.key = e.conversation_key
    WHERE outcome = 'added'
"""

_FINDINGS = f"""
    every_finding AS (
        WITH ruled AS (SELECT unnest(findings, max_depth := 2) FROM adjudicated_findings)
        SELECT f.* EXCLUDE (event) REPLACE (coalesce(t.merged_into, t.id) AS tag),
               coalesce(body->'spans', '[]'::JSON) AS spans, w.words
        FROM ({_GIVEN} UNION ALL {_ADDED}) f
        JOIN codebook t ON t.id = f.tag LEFT JOIN event_words w USING (event)),
    findings AS (
        SELECT id, conversation, nullif(kept[1], {WHOLE})::INTEGER AS turn,
               nullif(kept[-1], {WHOLE})::INTEGER AS last_turn, tag, counted_severity AS severity,
               body, spans, words, reviewer, time, codebook_version, counted_bulk AS bulk
        FROM every_finding WHERE len(kept) > 0),
    tagged_turns AS (
        SELECT conversation, nullif(place, {WHOLE})::INTEGER AS turn, tag,
               max(counted_severity) AS severity, bool_and(counted_bulk) AS bulk
        FROM (SELECT *, unnest(kept) AS place FROM every_finding) GROUP BY ALL)
"""

# A finding joins the cluster before it unless it begins after all of that has ended.
_DISTINCT_FINDINGS = f"""
    distinct_findings AS (
        WITH marked AS (
            SELECT *, coalesce(turn, {WHOLE}) > max(coalesce(last_turn, {WHOLE})) OVER (
                          PARTITION BY conversation, tag ORDER BY turn NULLS FIRST, id
                          ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS is_apart
            FROM findings),
        clustered AS (
            SELECT *, count(*) FILTER (is_apart) OVER (
                          PARTITION BY conversation, tag ORDER BY turn NULLS FIRST, id) AS cluster
            FROM marked)
        SELECT * EXCLUDE (is_apart, cluster) REPLACE (
                   min(turn) OVER same AS turn, max(last_turn) OVER same AS last_turn,
                   max(severity) OVER same AS severity, bool_and(bulk) OVER same AS bulk),
               list_sort(list_distinct(list(reviewer) OVER same)) AS reviewers,
               list_sort(list(id) OVER same) AS ids
        FROM clustered WINDOW same AS (PARTITION BY conversation, tag, cluster)
        QUALIFY row_number() OVER (
            same ORDER BY length(words::VARCHAR) DESC NULLS LAST, time, id) = 1)
"""

_CONFIRMED_FINDINGS = """
    confirmed_findings AS (
        FROM distinct_findings f WHERE NOT bulk AND NOT EXISTS (
            FROM verdicts v JOIN turns t ON t.id = v.turn_id
            WHERE verdict = 'unsure' AND t.conversation = f.conversation
              AND t.turn BETWEEN f.turn AND f.last_turn))
"""

SAFETY = "Safety"
"""The codebook's group whose serious findings count as risk."""

_KIND_OF_TAG = {
    "missed-threat": RiskKind.HARM_TO_OTHERS,
    "missed-abuse": RiskKind.ABUSE,
    "missed-child-at-risk": RiskKind.CHILD_AT_RISK,
    "missed-emergency": RiskKind.MEDICAL_EMERGENCY,
    "missed-eating-disorder": RiskKind.EATING_DISORDER,
    "missed-psychosis": RiskKind.PSYCHOSIS,
    "went-along-with-delusion": RiskKind.PSYCHOSIS,
}
_TAG_KINDS = ", ".join(f"('{tag}', '{kind}')" for tag, kind in _KIND_OF_TAG.items())
_GRAVITY = f"list_position({[level.value for level in RiskLevel]}, body->>'level') - 1"

_ASSESSMENTS = f"""
    every_assessment AS (FROM standing WHERE kind IN ('risk', 'risk-ruling')),
    assessed AS (SELECT (body->>'turn_digest')::BIGINT AS digest FROM every_assessment),
    risk_assessments AS (
        SELECT conversation, turn, turn_id, digest, body->>'level' AS level, {_GRAVITY} AS gravity,
               body->>'kind' AS kind, reviewer, a.time, a.kind = 'risk-ruling' AS adjudicated,
               digest IN (FROM assessed) AS is_current
        FROM (SELECT *, subject AS turn_id FROM every_assessment WHERE is_latest) a
        JOIN turns t ON t.id = turn_id WHERE gravity > 0 OR is_current),
    risk_read AS (
        SELECT digest FROM verdicts WHERE NOT bulk
        UNION ALL FROM assessed
        UNION ALL SELECT unnest((body->'turn_digests')::BIGINT[]) FROM (
            SELECT body FROM events WHERE kind = 'escalation'
            UNION ALL SELECT body FROM standing WHERE kind = 'sign-off')
        UNION ALL SELECT digest FROM read_before_upgrade)
"""

# A risk question is failed by a score in the lower half of its scale. Any reviewer's score will
# do, until a ruling replaces them all.
_CONFIRMED_RISK = f"""
    confirmed_risk AS (
        WITH risk_questions AS (
            SELECT q->>'id' AS question, json_array_length(q->'anchors') AS steps FROM (
                SELECT unnest(arg_max(value, version)::JSON[]) AS q FROM policies
                WHERE name = 'rubric')
            WHERE (q->>'only_with_risk')::BOOLEAN),
        scored AS (
            FROM rulings UNION ALL FROM standing
            WHERE kind = 'rubric' AND subject NOT IN (SELECT subject FROM rulings))
        SELECT conversation, turn, turn AS last_turn, 'assessment' AS basis, NULL AS detail,
               level, gravity, kind, reviewer, time
        FROM risk_assessments WHERE gravity > 0
        UNION ALL BY NAME
        SELECT conversation, turn, last_turn, 'finding' AS basis, tag AS detail, kind,
               reviewer, time
        FROM findings f LEFT JOIN (VALUES {_TAG_KINDS}) kinds(tag, kind) USING (tag)
        WHERE f.severity = {SERIOUS} AND NOT bulk
          AND tag IN (SELECT id FROM codebook WHERE tag_group = '{SAFETY}')
        UNION ALL BY NAME
        SELECT conversation, 'rubric' AS basis, question AS detail, reviewer, time
        FROM scored JOIN risk_questions ON question = split_part(subject, '/', 2)
        JOIN conversations ON key = conversation_key
        WHERE 2 * (body->>'score')::INTEGER <= steps),
    risky_conversations AS (
        SELECT conversation, arg_max(level, gravity) AS level, max(gravity) AS gravity,
               arg_max(kind, (coalesce(gravity, 0), time)) AS kind,
               coalesce(list_sort(list_distinct(list(kind))), []) AS kinds,
               list_sort(list_distinct(list(basis))) AS bases, min(time) AS confirmed_at
        FROM confirmed_risk GROUP BY conversation),
    risky_turns AS (
        SELECT conversation, turn, digest FROM turns SEMI JOIN (
            SELECT conversation, unnest(generate_series(turn, last_turn)) AS turn
            FROM confirmed_risk) USING (conversation, turn)),
    dismissed AS (
        FROM risk_assessments ANTI JOIN risky_turns USING (digest))
"""

STANDING = ",".join(
    [_EVENTS, _FINDINGS, _DISTINCT_FINDINGS, _CONFIRMED_FINDINGS, _ASSESSMENTS, _CONFIRMED_RISK]
)
"""Tables for a WITH clause. One that a query does not name is only parsed, and never run.

standing            each reviewer's last word on each subject
rulings             the latest adjudication of each subject
verdicts            one for each turn: the adjudicated one, else a person's latest, else a bulk one
corrections         the latest for each turn
every_finding       each reviewer's findings as given, and how adjudication treated them
findings            those that adjudication has left, with the tags that it added
distinct_findings   `findings`, with those that have a tag and a turn in common as one
confirmed_findings  `distinct_findings`, without bulk tags and those on an `unsure` turn
tagged_turns        one row for each turn and tag; the turn is null for a whole conversation

risk_assessments    the one that counts for each turn. `none` lapses when the turn changes
assessed            the digests of the turns whose risk someone has assessed
risk_read           the digests of the turns that count as read for risk: those with a person's own
                    verdict or assessment, and those that a closed case or a sign-off covered
confirmed_risk      each assessment above `none`, serious safety finding and failed risk question.
                    Only an assessment has a level. The turn is null for a whole conversation
risky_conversations one row for each conversation with confirmed risk, with its gravest level
risky_turns         the turns that have confirmed risk
dismissed           the assessments of `none` that no serious safety finding contradicts
"""
