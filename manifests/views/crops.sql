-- Each crop with its species and status. A person's decision outranks the detector's doubt and a label conflict.
CREATE TEMP VIEW crop_state AS
SELECT
    c.sample_id, c.photo_id, p.record_id, c.path, c.x0, c.y0, c.x1, c.y1, c.score, c.detector, n.species,
    CASE
        WHEN p.photo_id IS NULL OR n.species IS NULL OR d.action = 'reject' THEN 'rejected'
        WHEN d.action = 'accept' THEN 'accepted'
        WHEN p.conflict OR c.doubt IS NOT NULL THEN 'pending'
        ELSE 'accepted'
    END AS status,
    CASE
        WHEN p.photo_id IS NULL THEN 'photo not kept'
        WHEN n.species IS NULL THEN 'name not resolved'
        WHEN p.conflict THEN 'label conflict' || coalesce(';' || c.doubt, '')
        ELSE c.doubt
    END AS flags,
    d.action AS decision,
    d.decided_by
FROM crops c
LEFT JOIN pictures p USING (photo_id)
LEFT JOIN records r USING (record_id)
LEFT JOIN decisions d
    ON d.decision_id = (SELECT max(decision_id) FROM decisions WHERE sample_id = c.sample_id) AND d.action != 'undo'
LEFT JOIN names n ON n.given_name = coalesce(d.given_name, r.given_name);
