models:
  - name: stg_accounts
    columns:
      - name: name
        data_tests: [unique]
      - name: id
        data_tests: [unique, not_null]
  - name: revenue
    config:
      materialized: table
      contract: {enforced: true}
    constraints:
      - type: primary_key
        columns: [region, day]
    columns:
      - {name: region, data_type: varchar}
      - {name: day, data_type: date}
      - {name: amount, data_type: "decimal(38, 2)"}
  - name: customers
    latest_version: 2
    versions: [{v: 1}, {v: 2}, {v: 3}]
