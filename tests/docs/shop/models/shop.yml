version: 2

sources:
  - name: raw
    tables:
      - name: orders

models:
  - name: stg_orders
    config: {unique_key: id}
  - name: orders
    config: {unique_key: id}
  - name: old_report
    config: {unique_key: id}

exposures:
  - name: sales
    label: Sales dashboard
    type: dashboard
    owner: {name: Sales}
    depends_on: ["ref('orders')"]
