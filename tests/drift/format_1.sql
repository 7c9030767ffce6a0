-- Stored tables of format version 1, dumped from DuckDB. Users have such tables: never edit or regenerate this file.
-- A later format gets a file of its own.
CREATE SCHEMA audit;

CREATE TABLE audit.profiles(profile_name VARCHAR, table_name VARCHAR, column_name VARCHAR, data_type VARCHAR, data_type_category VARCHAR, profile_timestamp TIMESTAMP WITH TIME ZONE, database_name VARCHAR, schema_name VARCHAR, exact_table_name VARCHAR, table_kind VARCHAR, ordinal_position BIGINT, is_nullable BOOLEAN, parent_column VARCHAR, is_retired BOOLEAN, row_count BIGINT, null_count BIGINT, values_seen_at TIMESTAMP WITH TIME ZONE, format_version BIGINT);
INSERT INTO audit.profiles VALUES
  ('base', 'returns', 'id', 'INTEGER', 'numeric', '2025-12-25 22:01:35.841098+00:00', 'warehouse', 'raw', 'returns', 'view', 1, TRUE, NULL, FALSE, 1, 0, '2025-12-25 22:01:35.841098+00:00', 1),
  ('base', 'account', 'id', 'INTEGER', 'numeric', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 1, FALSE, NULL, FALSE, 1, 0, '2025-12-25 22:01:37.234919+00:00', 1),
  ('base', 'account', 'fax', 'VARCHAR', 'varchar', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 2, TRUE, NULL, TRUE, 1, 0, '2025-12-25 22:01:35.841098+00:00', 1),
  ('base', 'account', 'amount', 'DECIMAL(8,2)', 'numeric', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 3, TRUE, NULL, FALSE, 1, 0, '2025-12-25 22:01:37.234919+00:00', 1),
  ('base', 'account', 'note', 'VARCHAR', 'varchar', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 4, TRUE, NULL, FALSE, 1, 0, '2025-12-25 22:01:37.234919+00:00', 1),
  ('base', 'account', 'addr', 'STRUCT(zip INTEGER)', 'other', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 5, TRUE, NULL, FALSE, 1, 0, '2025-12-25 22:01:37.234919+00:00', 1),
  ('base', 'account', 'addr.zip', 'INTEGER', 'numeric', '2025-12-25 22:01:37.234919+00:00', 'warehouse', 'raw', 'Account', 'table', 6, NULL, 'addr', FALSE, NULL, NULL, NULL, 1),
  ('current', 'account', 'id', 'INTEGER', 'numeric', '2025-12-25 22:01:38.909672+00:00', 'warehouse', 'raw', 'Account', 'table', 1, FALSE, NULL, FALSE, 1, 0, '2025-12-25 22:01:38.909672+00:00', 1),
  ('current', 'account', 'note', 'VARCHAR', 'varchar', '2025-12-25 22:01:38.909672+00:00', 'warehouse', 'raw', 'Account', 'table', 2, TRUE, NULL, FALSE, 1, 1, '2025-12-25 22:01:37.234919+00:00', 1),
  ('current', 'account', 'addr', 'STRUCT(zip INTEGER)', 'other', '2025-12-25 22:01:38.909672+00:00', 'warehouse', 'raw', 'Account', 'table', 3, TRUE, NULL, FALSE, 1, 0, '2025-12-25 22:01:38.909672+00:00', 1),
  ('current', 'account', 'addr.zip', 'INTEGER', 'numeric', '2025-12-25 22:01:38.909672+00:00', 'warehouse', 'raw', 'Account', 'table', 4, NULL, 'addr', FALSE, NULL, NULL, NULL, 1),
  ('current:missing', 'returns', '', '', 'other', '2025-12-25 22:01:38.909672+00:00', 'warehouse', 'raw', 'returns', NULL, 1, NULL, NULL, FALSE, NULL, NULL, NULL, 1);

CREATE TABLE audit.profiles__history(recorded_at TIMESTAMP WITH TIME ZONE, profile_name VARCHAR, "event" VARCHAR, database_name VARCHAR, schema_name VARCHAR, exact_table_name VARCHAR, revision BIGINT, table_kind VARCHAR, column_list VARCHAR, digest VARCHAR, table_count BIGINT, format_version BIGINT);
INSERT INTO audit.profiles__history VALUES
  ('2025-12-25 22:01:35.841098+00:00', 'current', 'profiled', 'warehouse', 'raw', 'Account', 1, 'table', '[["id","INTEGER","numeric",false,null,false,false],["fax","VARCHAR","varchar",true,null,false,false],["amount","DECIMAL(8,2)","numeric",true,null,false,false],["note","VARCHAR","varchar",true,null,false,false],["addr","STRUCT(zip INTEGER)","other",true,null,false,false],["addr.zip","INTEGER","numeric",null,"addr",false,false]]', 'c5999e6ae35a93cae1fc33e897753cdf', NULL, 1),
  ('2025-12-25 22:01:35.841098+00:00', 'current', 'profiled', 'warehouse', 'raw', 'returns', 1, 'view', '[["id","INTEGER","numeric",true,null,false,false]]', '5f4ac21f7522857b5d28d5a1364458c3', NULL, 1),
  ('2025-12-25 22:01:35.841098+00:00', 'base', 'baselined', 'warehouse', 'raw', 'Account', 1, 'table', '[["id","INTEGER","numeric",false,null,false,false],["fax","VARCHAR","varchar",true,null,false,false],["amount","DECIMAL(8,2)","numeric",true,null,false,false],["note","VARCHAR","varchar",true,null,false,false],["addr","STRUCT(zip INTEGER)","other",true,null,false,false],["addr.zip","INTEGER","numeric",null,"addr",false,false]]', 'c5999e6ae35a93cae1fc33e897753cdf', NULL, 1),
  ('2025-12-25 22:01:35.841098+00:00', 'base', 'baselined', 'warehouse', 'raw', 'returns', 1, 'view', '[["id","INTEGER","numeric",true,null,false,false]]', '5f4ac21f7522857b5d28d5a1364458c3', NULL, 1),
  ('2025-12-25 22:01:35.841098+00:00', 'current', 'snapshot', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, 1),
  ('2025-12-25 22:01:37.234919+00:00', 'current', 'profiled', 'warehouse', 'raw', 'Account', 2, 'table', '[["id","INTEGER","numeric",false,null,false,false],["amount","DECIMAL(8,2)","numeric",true,null,false,false],["note","VARCHAR","varchar",true,null,false,false],["addr","STRUCT(zip INTEGER)","other",true,null,false,false],["addr.zip","INTEGER","numeric",null,"addr",false,false]]', '7b7e9461b8871b62aec36244aad44d3c', NULL, 1),
  ('2025-12-25 22:01:37.234919+00:00', 'current', 'snapshot', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, 1),
  ('2025-12-25 22:01:38.040424+00:00', 'base', 'accepted', 'warehouse', 'raw', 'Account', 2, 'table', '[["id","INTEGER","numeric",false,null,false,false],["fax","VARCHAR","varchar",true,null,true,false],["amount","DECIMAL(8,2)","numeric",true,null,false,false],["note","VARCHAR","varchar",true,null,false,false],["addr","STRUCT(zip INTEGER)","other",true,null,false,false],["addr.zip","INTEGER","numeric",null,"addr",false,false]]', 'fc1ef9eb8e5239fca202afeb6d8ea9b5', NULL, 1),
  ('2025-12-25 22:01:38.909672+00:00', 'current', 'profiled', 'warehouse', 'raw', 'Account', 3, 'table', '[["id","INTEGER","numeric",false,null,false,false],["note","VARCHAR","varchar",true,null,false,false],["addr","STRUCT(zip INTEGER)","other",true,null,false,false],["addr.zip","INTEGER","numeric",null,"addr",false,false]]', 'a7bfc61c345fcd20fafb11077bbe801a', NULL, 1),
  ('2025-12-25 22:01:38.909672+00:00', 'current', 'profiled', 'warehouse', 'raw', 'returns', 2, NULL, NULL, '6b5a7708ea5158274e249f4beeeb0a25', NULL, 1),
  ('2025-12-25 22:01:38.909672+00:00', 'current', 'snapshot', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2, 1);

CREATE TABLE audit.profiles__alerts(alert_key VARCHAR, revision BIGINT, announced_at TIMESTAMP WITH TIME ZONE, status VARCHAR, fingerprint VARCHAR, changes VARCHAR, format_version BIGINT);
INSERT INTO audit.profiles__alerts VALUES
  ('nightly.drift', 1, '2025-12-25 22:01:40.375512+00:00', 'new', '66be87f42d97d4cd', '{"e6c97757c4985398": "raw.Account.amount is missing (was DECIMAL(8,2))", "09a47946a0221e04": "raw.returns is missing", "bd0b5cac58b93563": "raw.Account.note had values and is now all NULL"}', 1);
