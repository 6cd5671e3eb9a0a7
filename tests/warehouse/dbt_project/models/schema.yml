sources:
  - name: raw
    schema: main
    tables:
      - name: orders
        columns:
          - {name: order_no, data_tests: [not_null]}
          - name: buyer
            data_tests:
              - relationships:
                  arguments: {to: ref('buyers'), field: buyer_id}
          - name: amount
            data_tests:
              - not_null: {name: priced_in_ulm, config: {where: "store = 'Ulm'"}}
              - not_null: {name: priced_in_kiel, config: {where: "store = 'Kiel'"}}
              - unique: {config: {where: "ordered_at > __last_week__"}, tags: [unrun]}
      - {name: customers, identifier: CUSTOMERS}
groups:
  - {name: finance, owner: {email: finance@example.org}}
models:
  - name: sales
    description: One row for each paid order
    config: {meta: {owner: sales}}
    columns:
      - {name: ORDER_NO, data_tests: [unique, not_null]}
      - name: store
        data_tests:
          - accepted_values:
              arguments: {values: [Berlin, Bonn, Essen, Hamburg, Kiel, Munich, Ulm]}
      - name: shipped_at
        data_tests:
          - not_null: {config: {severity: warn, where: "store <> 'Ulm'"}}
      - name: buyer
        data_tests:
          - relationships:
              arguments: {to: ref('buyers'), field: buyer_id}
  - name: daily_revenue
    config: {group: finance}
