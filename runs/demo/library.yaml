name: translate
type: macro
description: >-
  Translates amounts into euros at the rate in force on their date, and rounds each to the cent.
  It fails if an amount has no rate.
ports:
  - name: amounts
    direction: input
    kind: table
    columns: [{name: currency, type: string}, {name: month, type: date}, {name: amount, type: decimal}]
    memo: The amounts, each with its currency and date. Any other columns are kept.
  - name: rates
    direction: input
    kind: table
    columns: [{name: currency, type: string}, {name: valid_from, type: date}, {name: rate, type: decimal}]
    memo: What one unit of a currency is worth in euros, from a date on.
  - name: translated
    direction: output
    kind: table
    memo: The same rows, with their rate and the column euros.
steps:
  - name: Find the rates
    type: join
    left: amounts
    right: rates
    keys: [{left: currency, right: currency}]
    as_of: {left: month, right: valid_from}
    target: rated
  - name: Multiply and round
    type: extract
    after: [Find the rates]
    source: rated
    computed:
      - {name: euros, column: amount, operation: multiply, other: rate}
      - {name: euros, column: euros, operation: round, value: 2}
    target: translated
tests:
  - name: Each month takes the rate in force
    inputs:
      amounts:
        rows:
          - {currency: GBP, month: "2026-02-28", amount: 100}
          - {currency: GBP, month: "2026-03-31", amount: 100}
      rates:
        rows:
          - {currency: GBP, valid_from: "2026-01-01", rate: 1.2}
          - {currency: GBP, valid_from: "2026-03-31", rate: 1.1}
          - {currency: GBP, valid_from: "2026-04-01", rate: 1.3}
    outputs:
      translated:
        rows:
          - {currency: GBP, month: "2026-02-28", amount: 100, valid_from: "2026-01-01", rate: 1.2, euros: 120}
          - {currency: GBP, month: "2026-03-31", amount: 100, valid_from: "2026-03-31", rate: 1.1, euros: 110}
  - name: A debit and its credit round alike
    inputs:
      amounts:
        rows:
          - {currency: USD, month: "2026-01-31", amount: 0.05}
          - {currency: USD, month: "2026-01-31", amount: -0.05}
      rates:
        rows:
          - {currency: USD, valid_from: "2026-01-01", rate: 0.9}
    outputs:
      translated:
        rows:
          - {currency: USD, month: "2026-01-31", amount: 0.05, valid_from: "2026-01-01", rate: 0.9, euros: 0.05}
          - {currency: USD, month: "2026-01-31", amount: -0.05, valid_from: "2026-01-01", rate: 0.9, euros: -0.05}
  - name: An amount with no rate fails
    inputs:
      amounts:
        rows:
          - {currency: JPY, month: "2026-01-31", amount: 1000}
      rates:
        rows:
          - {currency: JPY, valid_from: "2026-02-01", rate: 0.006}
    fails_with: is in force
