CREATE TABLE trail (
    entry BIGINT NOT NULL,
    time TIMESTAMP NOT NULL,
    actor VARCHAR NOT NULL,
    action VARCHAR NOT NULL,
    details VARCHAR NOT NULL,  -- JSON, kept as the text that was hashed
    hash VARCHAR NOT NULL
);

-- Work that is older than the trail. The hash is the one that `trail.link` gives.
INSERT INTO trail
SELECT 1, time, 'affreview', 'trail began', details,
       sha256(format('["", 1, "{}", "affreview", "trail began", {}]',
                     strftime(time, '%Y-%m-%dT%H:%M:%S.%f'), to_json(details)::VARCHAR))
FROM (SELECT make_timestamp(epoch_us(now())) AS time,
             json_object('events', json_group_object(id::VARCHAR, kind))::VARCHAR AS details
      FROM events HAVING count(*) > 0);
