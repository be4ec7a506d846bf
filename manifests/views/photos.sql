CREATE TEMP VIEW record_state AS
SELECT
    r.record_id, r.photo_id, r.source, r.dataset_key, r.source_ref, r.page_url, p.path, n.species, r.given_name,
    r.label_basis,
    r.setting, r.observation_id, r.observer, r.license, r.attribution, r.life_stage, r.sex, r.given_split,
    p.width, p.height, f.phash, v.duplicate_group,
    CASE
        WHEN r.status = 'listed' THEN 'failed'
        WHEN r.status != 'stored' THEN r.status
        WHEN n.species IS NULL THEN 'rejected'
        ELSE coalesce(v.status, 'kept')
    END AS status,
    CASE
        WHEN r.status = 'listed' THEN 'not fetched yet'
        WHEN r.status != 'stored' THEN r.reason
        WHEN n.species IS NULL THEN 'name not resolved'
        ELSE v.reason
    END AS reason
FROM records r
LEFT JOIN names n USING (given_name)
LEFT JOIN photos p USING (photo_id)
LEFT JOIN fingerprints f USING (photo_id)
LEFT JOIN verdicts v USING (record_id);
