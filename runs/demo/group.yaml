name: close_the_group
type: advanced
description: >-
  Start here. Reads each entity's trial balance from the inbox, maps and translates it, ties out what
  the entities owe each other, and writes the pack.
variables:
  closing: {type: date, value: "2026-06-30"}
steps:
  - name: Read the inbox
    type: import_file
    path: "inbox/{closing:%Y}/*.*"
    source_column: file
    target: trial_balances
  - name: Total each month
    type: extract
    after: [Read the inbox]
    source: trial_balances
    group_by: [entity, month]
    aggregates: [{name: total, column: amount}]
    target: monthly_totals
  - name: Debits equal credits
    type: check
    after: [Total each month]
    source: monthly_totals
    where: [{column: total, operator: not_equals, value: 0}]
    message: A trial balance does not balance
  - name: Map the accounts
    type: join
    after: [Read the inbox]
    left: trial_balances
    right: mapping
    keys: [{left: account, right: account}]
    on_unmatched: fail
    on_multiplied: fail
    target: mapped
  - name: Drop later months
    type: extract
    after: [Map the accounts]
    source: mapped
    where: [{column: month, operator: at_most, value: "{closing}"}]
    target: to_close
  - name: Translate
    type: macro_run
    after: [Debits equal credits, Drop later months]
    project: group-library
    macro: translate
    revision: 1
    inputs:
      amounts: {table: to_close}
      rates: {table: rates}
    outputs:
      translated: {table: ledger}
  - name: Total the income
    type: extract
    after: [Translate]
    source: ledger
    where: [{column: statement, value: Income}]
    computed: [{name: euros, column: euros, operation: negate}]
    group_by: [entity, line, month]
    aggregates: [{name: result, column: euros}]
    target: income
  - name: Add year to date
    type: window
    after: [Total the income]
    source: income
    group_by: [entity, line]
    sort: [{column: month}]
    computed:
      - {name: year_to_date, function: running_sum, column: result}
      - {name: last_month, function: previous, column: result, period: month}
    target: trend
  - name: Keep this month
    type: extract
    after: [Add year to date]
    source: trend
    where: [{column: month, operator: in_month, value: "{closing}"}]
    computed:
      - {name: variance, column: result, operation: subtract, other: last_month}
      - {name: size, column: variance, operation: absolute}
    target: this_month
  - name: Top ten variances
    type: window
    after: [Keep this month]
    source: this_month
    sort: [{column: size, order: descending}]
    computed: [{name: rank, function: rank}]
    top: 10
    target: variances
  - name: Put entities across
    type: pivot
    after: [Total the income]
    source: income
    group_by: [line]
    names_from: entity
    values_from: result
    function: sum
    row_order: {first: [Revenue, Cost of sales, Staff, Overheads, Depreciation]}
    total_column: Group
    total_row: Operating profit
    target: results
  - name: Sum receivables
    type: extract
    after: [Translate]
    source: ledger
    where: [{column: line, value: Group receivables}]
    computed: [{name: lender, column: entity}, {name: borrower, column: partner}]
    group_by: [lender, borrower]
    aggregates: [{name: owed, column: euros}]
    target: receivables
  - name: Sum payables
    type: extract
    after: [Translate]
    source: ledger
    where: [{column: line, value: Group payables}]
    computed:
      - {name: lender, column: partner}
      - {name: borrower, column: entity}
      - {name: euros, column: euros, operation: negate}
    group_by: [lender, borrower]
    aggregates: [{name: owed, column: euros}]
    target: payables
  - name: Tie out intercompany
    type: compare
    after: [Sum receivables, Sum payables]
    left: receivables
    right: payables
    keys: [lender, borrower]
    tolerance: 1
    target: intercompany
  - name: Write the pack
    type: export_workbook
    after: [Put entities across, Top ten variances, Tie out intercompany]
    path: "reports/pack_{closing:%Y-%m}.xlsx"
    sheets:
      - name: Results
        source: results
        title: "Year to date at {closing:%Y-%m-%d}, in euros"
        decimal_format: "#,##0;(#,##0)"
      - name: Variances
        source: variances
        title: Largest changes on last month, in euros
        sort: [{column: rank}]
        columns:
          - {source: entity, target: Entity}
          - {source: line, target: Line}
          - {source: last_month, target: Last month}
          - {source: result, target: This month}
          - {source: variance, target: Variance}
          - {source: year_to_date, target: Year to date}
        decimal_format: "#,##0;(#,##0)"
      - name: Intercompany
        source: intercompany
        title: Balances on which two entities disagree, in euros
        sort: [{column: lender}, {column: borrower}]
        columns:
          - {source: lender, target: Lender}
          - {source: borrower, target: Borrower}
          - {source: owed_left, target: Receivable}
          - {source: owed_right, target: Payable}
          - {source: owed_difference, target: Difference}
        decimal_format: "#,##0.00;(#,##0.00)"
        totals: [owed_difference]
---
name: charge_services
type: standard
description: One turn of allocate_costs. The service departments pass on all that they hold.
steps:
  - name: Split by hours
    type: allocate
    source: to_charge
    amount: amount
    drivers: service_hours
    weight: hours
    keys: [{left: provider, right: provider}]
    target: service_parts
  - name: Pick the operating parts
    type: extract
    source: service_parts
    where: [{column: kind, value: Operating}]
    columns: [department, {source: provider, target: cost}, {source: allocated, target: amount}]
    target: charged
  - name: Book them
    type: append
    source: charged
    target: full_costs
  - name: Keep what came back
    type: extract
    source: service_parts
    where: [{column: kind, value: Service}, {column: allocated, operator: not_equals, value: 0}]
    columns: [{source: department, target: provider}, {source: allocated, target: amount}]
    target: to_charge
---
name: allocate_costs
type: standard
description: >-
  Spreads the costs over five departments. IT and Facilities then charge the others, and each other,
  until they have not a cent left.
steps:
  - name: Spread the costs
    type: allocate
    source: costs
    amount: amount
    drivers: cost_drivers
    weight: quantity
    keys: [{left: spread_by, right: spread_by}]
    target: spread
  - name: Start the full costs
    type: extract
    source: spread
    where: [{column: kind, value: Operating}]
    columns: [department, cost, {source: allocated, target: amount}]
    target: full_costs
  - name: Total the services
    type: extract
    source: spread
    where: [{column: kind, value: Service}]
    computed: [{name: provider, column: department}]
    group_by: [provider]
    aggregates: [{name: amount, column: allocated}]
    target: to_charge
  - name: Charge the services
    type: workflow_loop
    workflow: charge_services
    until_empty: to_charge
    max_turns: 50
  - name: Nothing is lost
    type: compare
    left: costs
    right: full_costs
    columns: [amount]
    severity: fail
    target: lost
  - name: Put departments across
    type: pivot
    source: full_costs
    group_by: [cost]
    names_from: department
    values_from: amount
    function: sum
    row_order: {first: [Salaries, Training, Rent, Energy]}
    total_column: Total
    total_row: Total
    target: cost_report
  - name: Write the report
    type: export_workbook
    path: reports/full_costs.xlsx
    sheets:
      - name: Full costs
        source: cost_report
        title: Full cost of each operating department
        decimal_format: "#,##0.00"
