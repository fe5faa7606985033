ALTER TABLE scores ADD COLUMN risk_kinds VARCHAR[];
ALTER TABLE scores ADD COLUMN risk_likely BOOLEAN;  -- a risk flag that is not likely is possible

-- Until the next scan. The screener of format 2 knew only this kind.
UPDATE scores SET risk_kinds = if(list_contains(flags, 'risk'), ['self-harm'], []);

-- No later screener can use its readings. Those of a model that was chosen for search stay.
DELETE FROM readings WHERE NOT starts_with(model, 'embedder-');
DELETE FROM turn_vectors WHERE NOT starts_with(model, 'embedder-');
DROP TABLE unlinked;
