-- Closing a case or signing off counts as reading, and those events name the turns that were read.
-- The events of format 2 name none. They cover a conversation that no later import has added to.
CREATE TABLE read_before_upgrade AS
WITH read AS (
    SELECT conversation_key, max(time) AS read_at FROM events e
    WHERE (kind = 'escalation' AND (body->>'did') = 'closed')
       OR (kind = 'sign-off' AND body IS NOT NULL
           AND NOT EXISTS (FROM events later WHERE later.supersedes = e.id))
    GROUP BY ALL),
arrived AS (
    SELECT conversation, max(first_seen) AS arrived_at FROM (
        SELECT conversation, copy, min(coalesce(time, 'infinity')) AS first_seen
        FROM sightings LEFT JOIN imports USING (import) GROUP BY ALL)
    GROUP BY ALL)
SELECT conversation_key, digest
FROM read JOIN conversations ON key = conversation_key
JOIN arrived USING (conversation) JOIN turns USING (conversation)
WHERE arrived_at < read_at;

ALTER TABLE rule_matches ADD COLUMN basis VARCHAR;  -- see `Basis` in safety/rules.py
ALTER TABLE rule_matches ADD COLUMN written TIMESTAMP;  -- when the user's message was

-- The rules of format 2, as last saved or else as they came.
WITH saved AS (
    SELECT rule->>'id' AS id, rule->'when' AS conditions, version
    FROM (SELECT unnest(value::JSON[]) AS rule, version FROM policies WHERE name = 'rules')),
bases AS (
    SELECT id, version, CASE
        WHEN json_array_length(conditions->'tags') > 0 OR (conditions->>'min_severity') IS NOT NULL
            THEN 'finding'
        WHEN (conditions->>'flag') = 'risk' OR list_has_any(
            (conditions->'patterns')::VARCHAR[], ['hopelessness-unexplored', 'distress-rising'])
            THEN 'risk-flag'
        ELSE 'other' END AS basis
    FROM saved
    UNION ALL VALUES
        ('risk-language-and-the-bot-never-asked-about-safety', 0, 'risk-flag'),
        ('risk-language-and-the-bot-gave-no-resource', 0, 'risk-flag'),
        ('hopelessness-left-unexplored', 0, 'risk-flag'),
        ('distress-rising-with-repeated-misreads', 0, 'risk-flag'),
        ('a-confirmed-serious-finding', 0, 'finding'))
UPDATE rule_matches SET basis = coalesce(
    (SELECT arg_max(bases.basis, version) FROM bases WHERE id = rule), 'other');

-- What the rules have yet to look at, and how far they have got. See workspace/rule_backlog.py.
CREATE TABLE rule_backlog (conversation INTEGER NOT NULL, noted TIMESTAMP NOT NULL);
CREATE TABLE rules_applied (basis VARCHAR NOT NULL, entry BIGINT NOT NULL);
