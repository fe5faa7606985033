"""The review work that stands, as SQL. `review.work` applies the same rules to one conversation.

Ties are broken by the event's id, so that the order in which packs were merged never shows.
"""

_WHOLE = -1  # stands for the turn of whatever is about a whole conversation

_EVENTS = """
    standing AS (
        FROM events e
        ANTI JOIN (SELECT supersedes AS id FROM events UNION ALL SELECT event FROM outranked)
            USING (id)
        WHERE body IS NOT NULL),
    rulings AS (
        FROM standing WHERE kind = 'adjudication'
        QUALIFY row_number() OVER (PARTITION BY subject ORDER BY time DESC, id DESC) = 1),
    corrections AS (
        SELECT subject AS turn_id, (body->'emotions')::VARCHAR[] AS emotions,
               (body->>'stress')::INTEGER AS stress, (body->>'mixed')::BOOLEAN AS mixed
        FROM standing WHERE kind = 'correction'
        QUALIFY row_number() OVER (PARTITION BY subject ORDER BY time DESC, id DESC) = 1),
    codebook AS (SELECT * FROM tags WHERE version = (SELECT max(version) FROM tags))
"""

# An answer from a pack is about the turn `as_of` its packing, however late it was given.
_READ_AT = "coalesce(({0}.body->>'as_of')::TIMESTAMP, {0}.time)"

# An adjudicated verdict lapses once someone has answered a newer wording of its turn.
_LAPSED = f"""
    SELECT r.id FROM events r JOIN events v USING (subject)
    WHERE r.kind = 'adjudication' AND v.kind = 'verdict' AND {_READ_AT.format("v")} > r.time
      AND (v.body->>'turn_digest') != (r.body->>'turn_digest')
"""

_VERDICTS = f"""
    verdicts AS (
        SELECT subject AS turn_id, body->>'verdict' AS verdict, reviewer,
               (body->>'degradation')::INTEGER AS degradation,
               (body->>'turn_digest')::BIGINT AS digest,
               if((body->>'blind')::BOOLEAN, false, flags_visible) AS flags_visible,
               coalesce((body->>'bulk')::BOOLEAN, false) AS bulk,
               kind = 'adjudication' AS adjudicated
        FROM standing e ANTI JOIN ({_LAPSED}) USING (id)
        WHERE kind IN ('verdict', 'adjudication') AND digest IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY subject
            ORDER BY adjudicated DESC, bulk, {_READ_AT.format("e")} DESC, time DESC, id DESC) = 1)
"""

_GIVEN = f"""
    SELECT e.subject AS id, c.conversation, a.turn, b.turn AS last_turn,
           coalesce(tag.merged_into, tag.id) AS tag, (e.body->>'severity')::INTEGER AS severity,
           e.body->'spans' AS spans, w.words, e.reviewer, e.time, e.codebook_version,
           coalesce((e.body->>'bulk')::BOOLEAN, false) AS bulk,
           generate_series(coalesce(a.turn, {_WHOLE}), coalesce(b.turn, {_WHOLE})) AS places
    FROM standing e
    JOIN conversations c ON c.key = e.conversation_key
    JOIN codebook tag ON tag.id = (e.body->>'tag')
    LEFT JOIN turns a ON a.conversation = c.conversation AND a.id = (e.body->>'turn_id')
    LEFT JOIN turns b ON b.conversation = c.conversation AND b.id = (e.body->>'last_turn_id')
    LEFT JOIN event_words w ON w.event = e.id
    -- A finding is out of sight while its turns are, after their import has been removed.
    WHERE e.kind = 'finding'
      AND ((e.body->>'turn_id') IS NULL OR (a.turn IS NOT NULL AND b.turn IS NOT NULL))
"""

_SETTLED = f"""
    SELECT r.*, c.conversation, t.turn, coalesce(t.turn, {_WHOLE}) AS place
    FROM rulings r JOIN conversations c ON c.key = r.conversation_key
    LEFT JOIN turns t ON t.conversation = c.conversation AND t.id = r.subject
    WHERE t.turn IS NOT NULL OR r.subject = c.key
"""

_UPHELD = """
    SELECT s.id, subject, conversation, turn, place, reviewer, time, codebook_version,
           coalesce(tag.merged_into, tag.id) AS tag, max(s.named.value) AS severity
    FROM (SELECT *, unnest(map_entries((body->'tags')::MAP(VARCHAR, INTEGER))) AS named
          FROM settled) s
    JOIN codebook tag ON tag.id = s.named.key GROUP BY ALL
"""

_EVERY_FINDING = f"""
    every_finding AS (
        WITH given AS ({_GIVEN}), settled AS ({_SETTLED}), upheld AS ({_UPHELD}),
        ruled AS (
            SELECT f.id, max(u.severity) AS severity,
                   coalesce(list(s.place) FILTER (u.tag IS NULL), []) AS lost
            FROM given f
            JOIN settled s ON s.conversation = f.conversation AND list_contains(f.places, s.place)
            LEFT JOIN upheld u ON u.id = s.id AND u.tag = f.tag GROUP BY f.id)
        SELECT f.* EXCLUDE (places),
               list_filter(places, lambda p: NOT list_contains(coalesce(lost, []), p)) AS kept,
               r.severity AS ruled_severity,
               CASE WHEN len(lost) = 0 THEN 'upheld'
                    WHEN len(lost) = len(places) THEN 'rejected'
                    WHEN len(lost) > 0 THEN 'partly rejected' END AS adjudication
        FROM given f LEFT JOIN ruled r USING (id)
        UNION ALL
        SELECT subject || '/' || tag, conversation, turn, turn, tag, severity, '[]'::JSON, w.words,
               reviewer, time, codebook_version, false, [place], severity, 'added'
        FROM upheld u LEFT JOIN event_words w ON w.event = u.id
        ANTI JOIN (SELECT conversation, tag, unnest(places) AS place FROM given)
            USING (conversation, tag, place))
"""

_FINDINGS = f"""
    findings AS (
        SELECT id, conversation, nullif(kept[1], {_WHOLE})::INTEGER AS turn,
               nullif(kept[-1], {_WHOLE})::INTEGER AS last_turn, tag,
               coalesce(ruled_severity, severity) AS severity, spans, words, reviewer, time,
               codebook_version, bulk AND ruled_severity IS NULL AS bulk
        FROM every_finding WHERE len(kept) > 0),
    tagged_turns AS (
        SELECT conversation, nullif(place, {_WHOLE})::INTEGER AS turn, tag,
               max(coalesce(ruled_severity, severity)) AS severity,
               bool_and(bulk AND ruled_severity IS NULL) AS bulk
        FROM (SELECT *, unnest(kept) AS place FROM every_finding) GROUP BY ALL)
"""

# A finding joins the cluster before it unless it begins after all of that has ended.
_DISTINCT_FINDINGS = f"""
    distinct_findings AS (
        WITH marked AS (
            SELECT *, coalesce(turn, {_WHOLE}) > max(coalesce(last_turn, {_WHOLE})) OVER (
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

STANDING = ",".join([_EVENTS, _VERDICTS, _EVERY_FINDING, _FINDINGS, _DISTINCT_FINDINGS])
"""Tables for a WITH clause. One that a query does not name costs it nothing.

standing           each reviewer's last word on each subject
rulings            the latest adjudication of each subject
verdicts           one for each turn: the adjudicated one, else a person's latest, else a bulk one
corrections        the latest for each turn
every_finding      each reviewer's findings as given, and how adjudication treated them
findings           those that adjudication has left, with the tags that it added
distinct_findings  `findings`, with those that have a tag and a turn in common as one
tagged_turns       one row for each turn and tag; the turn is null for a whole conversation
"""
