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
