ALTER TABLE scores ADD COLUMN risk_kinds VARCHAR[];
ALTER TABLE scores ADD COLUMN risk_likely BOOLEAN;  -- a risk flag that is not likely is possible
