-- Snapshot tables of format version 1, as written on Postgres 15, with fewer rows and the times spread out.
-- Users have such tables: never edit or regenerate this file. A later format gets a file of its own.
CREATE TABLE {s}.query_log (start_time timestamp with time zone, counted_since timestamp with time zone, user_name text, database_name text, query_id text, query_text text, calls bigint, format_version bigint);
INSERT INTO {s}.query_log VALUES
  ('2026-05-20 07:07:08.660357+00', NULL, 'ana', '{d}', '5244141801870714068', 'select id from {s}.items', 0, 1),
  ('2026-05-20 07:07:08.660357+00', NULL, 'dbt', '{d}', '-3825548879015886143', 'select id from {s}.users', 0, 1),
  ('2026-06-30 07:07:09.100494+00', '2026-05-20 07:07:08.660357+00', 'ana', '{d}', '-3763602337577410939', 'select amt from {s}.orders where id = $1', 2, 1);

CREATE TABLE {s}.query_log__snapshots (snapshot_at timestamp with time zone, previous_at timestamp with time zone, stats_reset timestamp with time zone, evictions bigint, is_counting boolean, merges_schemas boolean, losses text, format_version bigint);
INSERT INTO {s}.query_log__snapshots VALUES
  ('2026-05-20 07:07:08.660357+00', NULL, '2026-05-20 07:07:08.056474+00', 0, TRUE, FALSE, '[]', 1),
  ('2026-06-30 07:07:09.100494+00', '2026-05-20 07:07:08.660357+00', '2026-05-20 07:07:08.056474+00', 0, TRUE, FALSE, '[{"reason": "Counters of the role dbt were reset.", "user": "dbt"}]', 1);

CREATE TABLE {s}.query_log__counters (user_name text, database_name text, query_id text, calls bigint, format_version bigint);
INSERT INTO {s}.query_log__counters VALUES
  ('ana', '{d}', '-3763602337577410939', 2, 1),
  ('ana', '{d}', '5244141801870714068', 1, 1);
