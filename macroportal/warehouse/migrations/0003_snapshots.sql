-- A snapshot's rows are a table among the project's own, which belongs to the login role.
create table macroportal.snapshots (
    id uuid primary key default gen_random_uuid(),
    table_name text not null,
    name text not null,
    -- The name of the table that holds its rows.
    reference text collate "C" not null unique,
    -- For an automatic one: what was about to change the table.
    cause text,
    run uuid,
    taken_by text not null,
    taken_at timestamptz not null default clock_timestamp(),
    row_count bigint not null,
    size bigint not null,
    -- By column, the types of a script's own making that it holds as built-in ones.
    own_types jsonb not null,
    unique (table_name, name)
);

create sequence macroportal.snapshot_numbers;
