-- One row for each row of a table that someone has added, changed or deleted by hand.
create table macroportal.edits (
    number bigint generated always as identity primary key,
    -- Shared by the rows that were saved together.
    save uuid not null,
    table_name text not null,
    edited_by text not null,
    edited_at timestamptz not null,
    kind text not null,
    -- For each column: its name, its type, and its text before and after.
    cells json not null
);
create index on macroportal.edits (table_name, number);
create index on macroportal.edits (save);
