site_name: airflow-provider-dbt-audit
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
# The hook makes every path below relative to the repository's root.
hooks: [scripts/mkdocs_hooks.py]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: README.md
  - docs/tutorial.md
  - How to:
      - docs/how-to/install.md
      - docs/how-to/connect.md
      - docs/how-to/adopt.md
      - docs/how-to/settings.md
      - docs/how-to/compare.md
      - docs/how-to/explain.md
      - docs/how-to/migrate.md
      - docs/how-to/files-and-formats.md
      - docs/how-to/compare-schemas.md
      - docs/how-to/audit-a-change.md
      - docs/how-to/detect-drift.md
      - docs/how-to/watch-the-data.md
      - docs/how-to/safe-select.md
      - docs/how-to/find-unused.md
      - docs/how-to/query-logs.md
      - docs/how-to/airflow.md
      - docs/how-to/history.md
      - docs/how-to/shell-and-python.md
      - example_dags/README.md
  - Reference:
      - docs/reference/operators.md
      - docs/reference/functions.md
      - docs/reference/commands.md
      - docs/reference/results.md
      - docs/stored-tables.md
      - docs/public-api.md
  - Understand:
      - docs/how-it-works.md
      - docs/limits.md
      - docs/troubleshooting.md
      - docs/glossary.md
      - docs/benchmarks.md
  - Move:
      - docs/migrating/audit-helper.md
      - docs/migrating/schema-drift.md
      - docs/migrating/model-usage.md
      - CHANGELOG.md
  - CONTRIBUTING.md
