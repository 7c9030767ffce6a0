"""Postgres shows its whole catalog to every role, and keeps no ages in it."""

from airflow_dbt_audit.warehouse.dialect.dependencies import CatalogQuery, CatalogScope, DependenciesSql

_VIEWS = """
SELECT CAST(current_database() AS TEXT), n.nspname, c.relname, pg_get_viewdef(c.oid)
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
_RELATIVES = """
WITH RECURSIVE links AS (
  SELECT inhrelid AS near, inhparent AS far, TRUE AS is_up FROM pg_catalog.pg_inherits
  UNION ALL SELECT inhparent, inhrelid, FALSE FROM pg_catalog.pg_inherits
), line AS (
  SELECT links.far, links.is_up, quote_ident(n.nspname) || '.' || quote_ident(c.relname) AS model
  FROM links JOIN pg_catalog.pg_class AS c ON c.oid = links.near
  JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
  WHERE n.nspname IN ({schemas}) AND c.relname IN ({names})
  UNION SELECT links.far, links.is_up, line.model
  FROM line JOIN links ON links.near = line.far AND links.is_up = line.is_up
)
SELECT CAST(current_database() AS TEXT), n.nspname, c.relname,
  string_agg('SELECT ' || COALESCE(a.names, '1') || ' FROM ' || line.model, ' UNION ALL ')
FROM line JOIN pg_catalog.pg_class AS c ON c.oid = line.far
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
CROSS JOIN LATERAL (
  SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS names FROM pg_catalog.pg_attribute
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
) AS a
GROUP BY 2, 3
"""
# A body in standard SQL is not in prosrc. The arguments come first, since a function of a table's row reads that row.
_FUNCTIONS = """
SELECT CAST(current_database() AS TEXT), n.nspname, p.proname,
  pg_get_function_identity_arguments(p.oid) || ';'
    || CASE WHEN p.prosrc = '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END
FROM pg_catalog.pg_proc AS p JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace
JOIN pg_catalog.pg_language AS l ON l.oid = p.prolang AND l.lanname NOT IN ('c', 'internal')
WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND NOT EXISTS (
  SELECT 1 FROM pg_catalog.pg_depend AS d WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e'
)
"""
_SIZES = """
SELECT n.nspname, c.relname, pg_total_relation_size(c.oid)
FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'm') AND n.nspname IN ({schemas})
"""
# pg_depend lists what a DROP would refuse or silently take along:
# https://www.postgresql.org/docs/current/catalog-pg-depend.html
# It lacks what code in a string reads, inherited columns, and publications of whole schemas or databases.
# Views are read from their definitions, and a check on one column is dropped with that column.
# A sequence goes with the column that owns it, so another table's default that draws on it needs that column.
_LINKS = """
WITH objects AS (
  SELECT tableoid AS classid, oid AS objid, conrelid AS owner, CAST(NULL AS TEXT) AS code,
    CASE contype WHEN 'f' THEN 'foreign key ' WHEN 'p' THEN 'primary key ' ELSE '' END AS prefix,
    contype IN ('f', 'p', 'u', 'x') OR cardinality(conkey) > 1 AS counts
  FROM pg_catalog.pg_constraint
  UNION ALL SELECT tableoid, oid, tgrelid,
    CASE WHEN NOT tgisinternal THEN pg_get_triggerdef(oid) END, '', NOT tgisinternal
  FROM pg_catalog.pg_trigger
  UNION ALL SELECT tableoid, oid, polrelid, NULL, '', TRUE FROM pg_catalog.pg_policy
  UNION ALL SELECT tableoid, oid, adrelid, NULL, '', NULL FROM pg_catalog.pg_attrdef
  UNION ALL SELECT tableoid, oid, ev_class, NULL, '', rulename <> '_RETURN' FROM pg_catalog.pg_rewrite
  UNION ALL SELECT tableoid, oid, NULL, NULL, '', FALSE FROM pg_catalog.pg_publication_rel
  UNION ALL SELECT c.tableoid, c.oid, i.indrelid, NULL, 'unique ', TRUE
  FROM pg_catalog.pg_index AS i JOIN pg_catalog.pg_class AS c ON c.oid = i.indexrelid WHERE i.indisunique
), depends AS (
  SELECT d.*, COALESCE(o.prefix, '') AS prefix,
    CASE WHEN d.classid = CAST('pg_catalog.pg_class' AS REGCLASS) THEN d.objid ELSE o.owner END AS owner,
    COALESCE(o.counts, d.deptype = 'n' OR d.objsubid > 0) AS counts
  FROM pg_catalog.pg_depend AS d LEFT JOIN objects AS o USING (classid, objid) WHERE d.objid >= 16384
), links AS (
  SELECT 'listed' AS kind, prefix || pg_describe_object(classid, objid, objsubid) AS name, owner,
    refobjid AS needed, refobjsubid AS attnum, CAST(NULL AS TEXT) AS code
  FROM depends WHERE refclassid = CAST('pg_catalog.pg_class' AS REGCLASS) AND counts AND deptype <> 'i'
  UNION SELECT 'listed', 'the partition key of ' || CAST(CAST(objid AS REGCLASS) AS TEXT), objid, objid, objsubid, NULL
  FROM depends WHERE classid = refclassid AND objid = refobjid AND objsubid > 0 AND refobjsubid = 0
  UNION SELECT 'listed', pg_describe_object(d.classid, d.objid, 0), d.owner, s.refobjid, s.refobjsubid, NULL
  FROM depends AS d JOIN depends AS s ON s.classid = d.refclassid AND s.objid = d.refobjid AND s.refobjsubid > 0
  WHERE d.classid = CAST('pg_catalog.pg_attrdef' AS REGCLASS) AND s.classid = s.refclassid AND d.owner <> s.refobjid
  UNION SELECT 'table', pg_describe_object(d.classid, d.objid, d.objsubid), d.owner, t.typrelid, 0, NULL
  FROM depends AS d JOIN pg_catalog.pg_type AS e ON e.tableoid = d.refclassid AND e.oid = d.refobjid
  JOIN pg_catalog.pg_type AS t ON t.oid IN (e.oid, e.typelem) WHERE t.typrelid <> 0 AND d.deptype = 'n'
  UNION SELECT 'code', pg_describe_object(d.classid, d.objid, d.objsubid), d.owner, NULL, 0,
    quote_ident(p.proname) || '()'
  FROM depends AS d JOIN pg_catalog.pg_proc AS p ON p.tableoid = d.refclassid AND p.oid = d.refobjid
  WHERE d.classid = CAST('pg_catalog.pg_event_trigger' AS REGCLASS) OR d.owner IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM pg_catalog.pg_rewrite AS r WHERE r.tableoid = d.classid AND r.oid = d.objid AND r.rulename = '_RETURN'
  )
  UNION SELECT 'code', pg_describe_object(classid, objid, 0), owner, NULL, 0, substring(code FROM ' FOR EACH (.*)')
  FROM objects WHERE code IS NOT NULL
  UNION SELECT 'listed', 'the parent table ' || CAST(CAST(i.inhparent AS REGCLASS) AS TEXT),
    a.attrelid, a.attrelid, a.attnum, NULL
  FROM pg_catalog.pg_inherits AS i JOIN pg_catalog.pg_attribute AS a ON a.attrelid = i.inhrelid
  JOIN pg_catalog.pg_class AS c ON c.oid = i.inhrelid JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
  WHERE a.attinhcount > 0 AND n.nspname IN ({schemas}) AND c.relname IN ({names})
  UNION SELECT 'listed', 'publication ' || quote_ident(p.pubname), NULL, COALESCE(tree.relid, c.oid), a.attnum, NULL
  FROM pg_catalog.pg_publication_tables AS p JOIN pg_catalog.pg_namespace AS n ON n.nspname = p.schemaname
  JOIN pg_catalog.pg_class AS c ON c.relnamespace = n.oid AND c.relname = p.tablename
  JOIN pg_catalog.pg_attribute AS own ON own.attrelid = c.oid AND own.attnum > 0 AND NOT own.attisdropped
  LEFT JOIN LATERAL (
    SELECT relid FROM pg_partition_ancestors(c.oid) UNION SELECT relid FROM pg_partition_tree(c.oid)
  ) AS tree ON TRUE
  JOIN pg_catalog.pg_attribute AS a ON a.attrelid = COALESCE(tree.relid, c.oid) AND a.attname = own.attname
  WHERE COALESCE(jsonb_exists(jsonb_extract_path(to_jsonb(p), 'attnames'), own.attname), TRUE)
  UNION SELECT 'listed', 'publication ' || quote_ident(p.pubname), NULL, d.refobjid, d.refobjsubid, NULL
  FROM pg_catalog.pg_publication AS p JOIN pg_catalog.pg_publication_rel AS r ON r.prpubid = p.oid
  JOIN depends AS d ON d.classid = r.tableoid AND d.objid = r.oid AND d.refobjid = r.prrelid
)
SELECT l.kind, l.name, CAST(current_database() AS TEXT), own.nspname, o.relname,
  CAST(current_database() AS TEXT), n.nspname, c.relname, a.attname, l.code
FROM links AS l
LEFT JOIN pg_catalog.pg_class AS o ON o.oid = COALESCE((
  SELECT indrelid FROM pg_catalog.pg_index WHERE indexrelid = l.owner
), l.owner)
LEFT JOIN pg_catalog.pg_namespace AS own ON own.oid = o.relnamespace
LEFT JOIN pg_catalog.pg_class AS c ON c.oid = l.needed LEFT JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
LEFT JOIN pg_catalog.pg_attribute AS a ON a.attrelid = l.needed AND a.attnum = l.attnum AND l.attnum > 0
WHERE (l.kind = 'code' OR n.nspname IN ({schemas})) AND l.name IS NOT NULL
"""


class PostgresDependenciesSql(DependenciesSql):
    """These queries find views, functions, partitions, and all that the server records as a dependency."""

    views_follow_search_path = True

    def views(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_VIEWS)]

    def functions(self, scope: CatalogScope) -> list[CatalogQuery]:
        return [CatalogQuery(_FUNCTIONS)]

    def links(self, scope: CatalogScope) -> list[CatalogQuery]:
        return self._about_models(_LINKS, scope)

    def relatives(self, scope: CatalogScope) -> list[CatalogQuery]:
        return self._about_models(_RELATIVES, scope)

    def sizes(self, scope: CatalogScope) -> list[CatalogQuery]:
        return self._about_models(_SIZES, scope)

    def _about_models(self, template: str, scope: CatalogScope) -> list[CatalogQuery]:
        names = sorted({name for each in scope.tables.values() for name in each})
        sql = self.builder.sql(template, schemas=list(scope.tables), names=names)
        # The planner expects millions of rows, and would compile for seconds what runs in milliseconds.
        return [CatalogQuery(sql, tuning="SET LOCAL jit = off")]
