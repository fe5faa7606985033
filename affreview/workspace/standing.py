"""SQL tables of the current review work.

They only join events to the results that `state.py` has stored. The rules are in
`conversation_review.py`.
"""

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

STANDING = ",".join([_EVENTS, _FINDINGS, _DISTINCT_FINDINGS, _CONFIRMED_FINDINGS])
"""Tables for a WITH clause. One that a query does not name costs it nothing.

standing            each reviewer's last word on each subject
rulings             the latest adjudication of each subject
verdicts            one for each turn: the adjudicated one, else a person's latest, else a bulk one
corrections         the latest for each turn
every_finding       each reviewer's findings as given, and how adjudication treated them
findings            those that adjudication has left, with the tags that it added
distinct_findings   `findings`, with those that have a tag and a turn in common as one
confirmed_findings  `distinct_findings`, without bulk tags and those on an `unsure` turn
tagged_turns        one row for each turn and tag; the turn is null for a whole conversation
"""
