version: 2

# A comparison takes each model's key from its unique test.
models:
  - name: customers
    config:
      meta:
        audit:
          compare_to: legacy.customers
          compare: {exclude_columns: [signed_up_on, orders, revenue]}
    columns:
      - name: customer_id
        data_tests: [unique]
      - name: name
        config: {meta: {audit: {mask: true}}}
  - name: orders
    config: {meta: {audit: {compare_to: legacy.orders}}}
    columns:
      - name: order_id
        data_tests: [unique]
  - name: daily_revenue
    columns:
      - name: ordered_on
        data_tests: [unique]
  - name: first_orders
    columns:
      - name: customer_id
        data_tests: [unique]

exposures:
  - name: sales_dashboard
    label: Sales dashboard
    type: dashboard
    owner:
      name: Sales
    depends_on:
      - ref('customers')
      - ref('daily_revenue')
