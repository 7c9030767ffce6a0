version: 2

# A comparison takes each model's key from its unique test.
models:
  - name: customers
    columns:
      - name: customer_id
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
