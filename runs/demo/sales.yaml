name: monthly_sales
type: macro
description: One month of sales for one region, priced and totalled by country and category.
ports:
  - {name: month, direction: input, kind: scalar, type: date, memo: Any day of the month to close}
  - name: geo
    direction: input
    kind: dimension
    memo: The region with its countries, such as Geography:Europe
  - name: sales
    direction: input
    kind: table
    memo: Sales lines. Those of other months and regions are left out.
    columns:
      - {name: sold_on, type: date}
      - {name: country, type: string}
      - {name: sku, type: string}
      - {name: quantity, type: integer}
      - {name: discount, type: decimal}
  - name: products
    direction: input
    kind: table
    memo: One row for each sku, with its category, price and cost
  - name: result
    direction: output
    kind: table
    memo: Units, revenue and margin by country and category
  - {name: revenue, direction: output, kind: scalar, type: decimal, memo: The revenue of the whole region}
steps:
  - name: Select the month
    type: extract
    source: sales
    where:
      - {column: sold_on, operator: in_month, value: "{month}"}
      - {column: country, operator: within, value: "{geo}"}
    target: lines
  - name: Add prices
    type: join
    after: [Select the month]
    left: lines
    right: products
    keys: [{left: sku, right: sku}]
    on_multiplied: fail
    target: priced
  - name: All lines are priced
    type: check
    after: [Add prices]
    source: priced
    where: [{column: price, operator: is_blank}]
    message: Some sales in {geo} have no price
  - name: Total by country
    type: extract
    after: [All lines are priced]
    source: priced
    computed:
      - {name: gross, column: quantity, operation: multiply, other: price}
      - {name: net, column: gross, operation: subtract, other: discount}
      - {name: spent, column: quantity, operation: multiply, other: cost}
      - {name: earned, column: net, operation: subtract, other: spent}
    group_by: [country, category]
    aggregates:
      - {name: units, function: sum, column: quantity}
      - {name: revenue, function: sum, column: net}
      - {name: margin, function: sum, column: earned}
    sort: [{column: country}, {column: category}]
    target: result
  - name: Total for the region
    type: set_variable
    after: [Total by country]
    variable: revenue
    source: result
    function: sum
    column: revenue
---
name: close_the_year
type: advanced
description: >-
  Start here. Checks the data, calls monthly_sales for each region and month, rolls the figures up
  the geography and exports a workbook.
variables: {report: sales_2026}
steps:
  - name: Load Geography
    type: load_dimension
    dimension: Geography
    source: geography
    member: member
    parent: parent
  - name: No sale is entered twice
    type: check
    source: sales
    duplicates_of: [sale]
    message: Some sales share a number
  - name: Every country is known
    type: check
    after: [Load Geography]
    query: |-
      select * from sales
      where not exists (select from geography where member = country)
    message: Some sales are in a country that the geography lacks
  - name: List regions and months
    type: join
    kind: cross
    left: regions
    right: months
    target: periods
  - name: Close each month
    type: macro_concurrent
    after: [No sale is entered twice, Every country is known, List regions and months]
    macro: monthly_sales
    driver: {table: periods, columns: [region, month]}
    concurrency: 4
    inputs:
      month: {value: "{month}"}
      geo: {value: "Geography:{region}"}
      sales: {table: sales, filter: "sold_on >= {month} and sold_on < {month} + interval '1 month'"}
      products: {table: products}
    outputs:
      result: {table: monthly_results, tag: [region, month]}
      revenue: {table: revenue_by_region}
  - name: Roll up the geography
    type: roll_up
    after: [Close each month]
    source: monthly_results
    dimension: Geography
    member: country
    aggregates:
      - {name: revenue, function: sum, column: revenue}
      - {name: margin, function: sum, column: margin}
    target: year_by_geography
  - name: Put months across
    type: pivot
    after: [Close each month]
    source: monthly_results
    group_by: [region, country, category]
    names_from: month
    values_from: revenue
    target: revenue_by_month
  - name: Export the workbook
    type: export_file
    after: [Put months across]
    source: revenue_by_month
    path: reports/{report}.xlsx
    options: {sheet_per: region}
---
name: best_sellers
type: standard
description: The products that sold the most units, as a table and a CSV file. Its steps run in order.
steps:
  - name: Add product names
    type: join
    left: sales
    right: products
    keys: [{left: sku, right: sku}]
    left_columns: [quantity]
    right_columns: [product, category]
    target: units_sold
  - name: Rank the products
    type: extract
    source: units_sold
    group_by: [product, category]
    aggregates: [{name: units, function: sum, column: quantity}]
    sort: [{column: units, order: descending}, {column: product}]
    limit: 5
    target: best_sellers
  - name: Export the list
    type: export_file
    source: best_sellers
    path: reports/best_sellers.csv
  - name: Tidy up
    type: drop_table
    table: units_sold
