version: 2

sources:
  - name: raw
    tables:
      - name: accounts
      - name: orders

  # Where the macros look for profiles unless they are told otherwise.
  - name: profiles
    schema: audit
    tables:
      - name: sfdc_schema_audit
        identifier: profiles
