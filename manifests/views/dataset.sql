CREATE TEMP VIEW dataset AS
SELECT
    s.sample_id, s.photo_id, c.path, c.x0, c.y0, c.x1, c.y1,
    t."order", t.suborder, t.infraorder, t.family, t.subfamily, t.genus, t.species, t.label,
    s.split, s.group_id, r.setting, r.life_stage, r.sex, r.source, r.source_ref, r.license, r.attribution
FROM samples s
JOIN crops c USING (sample_id)
JOIN taxa t USING (species)
JOIN pictures p ON p.photo_id = s.photo_id
JOIN records r USING (record_id);
