-- Each crop with its species and status. A person's decision outranks the detector's doubt and a label conflict.
CREATE TEMP VIEW crop_state AS
SELECT
    c.sample_id, c.photo_id, p.record_id, c.path, c.x0, c.y0, c.x1, c.y1, c.score, c.detector, n.species,
    CASE
        WHEN p.photo_id IS NULL OR n.species IS NULL OR d.action IN ('reject', 'unidentifiable') THEN 'rejected'
        WHEN d.action = 'accept' THEN 'accepted'
        WHEN p.conflict OR c.doubt IS NOT NULL THEN 'pending'
        ELSE 'accepted'
    END AS status,
    CASE
        WHEN p.photo_id IS NULL THEN 'photo not kept'
        WHEN n.species IS NULL THEN 'name not resolved'
        ELSE nullif(substr(
            iif(p.conflict, ';label conflict', '') || coalesce(';' || c.doubt, '') || coalesce(';' || t.flags, ''), 2
        ), '')
    END AS flags,
    p.photo_id IS NOT NULL AND n.species IS NOT NULL AND coalesce(d.action, 'none') = 'none'
        AND (p.conflict OR c.doubt IS NOT NULL OR t.flags IS NOT NULL) AS queued,
    t.suggested_species,
    t.suspicion,
    nullif(d.action, 'none') AS decision,
    iif(d.action = 'none', NULL, d.decided_by) AS decided_by,
    coalesce(d.sex, r.sex) AS sex,
    coalesce(d.life_stage, r.life_stage) AS life_stage,
    -- For the detector. A crop that was rejected for its label or its quality may well hold an animal: unknown.
    CASE
        WHEN d.action IN ('accept', 'unidentifiable') THEN 1
        WHEN d.action = 'reject'
            AND coalesce(d.flags, 'spot check') IN ('no box', 'doubtful box', 'not an adult', 'spot check') THEN 0
    END AS shows_animal
FROM crops c
LEFT JOIN pictures p USING (photo_id)
LEFT JOIN records r USING (record_id)
LEFT JOIN triage t USING (sample_id)
LEFT JOIN decisions d ON d.decision_id = (SELECT max(decision_id) FROM decisions WHERE sample_id = c.sample_id)
LEFT JOIN names n ON n.given_name = coalesce(d.given_name, r.given_name);

-- Those of them that await review, without a pass over all.
CREATE TEMP VIEW queued_crops AS
SELECT * FROM crop_state WHERE queued AND sample_id IN (
    SELECT sample_id FROM triage
    UNION ALL SELECT sample_id FROM crops WHERE doubt IS NOT NULL
    UNION ALL SELECT sample_id FROM pictures CROSS JOIN crops USING (photo_id) WHERE conflict
);

-- The photos that a person has said are not duplicates.
CREATE TEMP VIEW separate_photos AS
SELECT photo_id FROM (SELECT photo_id, separate, max(decision_id) FROM duplicate_decisions GROUP BY photo_id)
WHERE separate;
