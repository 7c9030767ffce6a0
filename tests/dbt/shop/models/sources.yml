sources:
  - name: sfdc
    schema: raw
    tables:
      - name: account
        columns:
          - name: id
            data_tests: [unique]
      - name: orders
        identifier: sf_orders
      - name: leads
        config: {enabled: false}
  - name: profiles
    schema: raw
    tables:
      - name: sfdc_schema_audit

exposures:
  - name: revenue_dashboard
    label: Revenue
    type: dashboard
    url: https://example.com/revenue
    owner: {name: Finance}
    depends_on: [ref('revenue')]
