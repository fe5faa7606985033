ALTER TABLE judges ADD COLUMN checked JSON;  -- its AUC in the quick check, by flag
ALTER TABLE judges ADD COLUMN weights JSON;  -- how far its answers move a score, by flag

-- To pass the check of format 2, a judge had to reach 0.8 on each flag. The next scan weighs it.
-- It was asked only about self-harm, so its no must not move down a flag for another kind of risk.
UPDATE judges SET
    checked = if(passed_check, '{"misread": 0.8, "mixed": 0.8}', '{}'),
    weights = '{}';

ALTER TABLE judgements ADD COLUMN screener_mixed DOUBLE;
ALTER TABLE judgements ADD COLUMN screener_flags VARCHAR[];
ALTER TABLE judgements ADD COLUMN risk_kinds VARCHAR[];
ALTER TABLE judgements ADD COLUMN reasons JSON;  -- a sentence of the judge's, by flag
ALTER TABLE judgements ADD COLUMN asked VARCHAR[];  -- see `Judgement.asked`

-- The judge of format 2 was asked about one kind of risk.
UPDATE judgements SET screener_flags = [], risk_kinds = ['self-harm'], reasons = '{}', asked = [];
