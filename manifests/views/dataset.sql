CREATE TEMP VIEW dataset AS
SELECT
    s.sample_id, s.photo_id, c.path, c.x0, c.y0, c.x1, c.y1,
    t."order", t.suborder, t.infraorder, t.family, t.subfamily, t.genus, t.species, t.label,
    s.split, s.group_id, r.setting, s.life_stage, s.sex, r.source, r.source_ref, r.license, r.attribution,
    p.path AS photo_path, p.width, p.height, c.margin,
    r.dataset_key, r.page_url, r.label_basis, r.observation_id, r.observer
FROM samples s
JOIN crops c USING (sample_id)
JOIN photos p ON p.photo_id = s.photo_id
JOIN taxa t ON t.species = s.species
JOIN records r ON r.record_id = s.record_id;
