-- What a new project database holds. Run once, as the project's login role.

revoke all on schema public from public;
grant usage, create on schema public to {flow};

create schema macroportal_spare;
grant usage, create on schema macroportal_spare to {flow};

create schema macroportal;

-- Users' SQL runs inside these functions, as their owners. PostgreSQL refuses there to change the
-- role or end the transaction, and the owners cannot name this schema. Whatever else the SQL left
-- in the session is cleared before the login role goes on.
do $setup$
declare
    role text;
    tail constant text := $$ reset all; execute 'close all'; deallocate all; $$;
begin
    foreach role in array array['flow', 'macro'] loop
        execute format($$
            create function macroportal.%I(path text, statement text) returns bigint
            language plpgsql security definer as $body$
            declare
                total bigint;
            begin
                perform pg_catalog.set_config('search_path', path, true);
                execute statement;
                get diagnostics total = row_count;
                %s
                return total;
            end $body$ $$, 'run_as_' || role, tail);
        execute format($$
            create function macroportal.%I(path text, query text, first text default '')
            returns setof text language plpgsql security definer as $body$
            begin
                perform pg_catalog.set_config('search_path', path, true);
                execute first;
                return query execute query;
                %s
            end $body$ $$, 'fetch_as_' || role, tail);
    end loop;
end $setup$;

revoke all on all functions in schema macroportal from public;
grant create on schema macroportal to {flow}, {macro};
alter function macroportal.run_as_flow owner to {flow};
alter function macroportal.fetch_as_flow owner to {flow};
alter function macroportal.run_as_macro owner to {macro};
alter function macroportal.fetch_as_macro owner to {macro};
revoke create on schema macroportal from {flow}, {macro};

-- The ledger: a row is written in the same transaction as the work that it stands for.
create table macroportal.finished (
    lineage uuid,
    job text collate "C",
    unit text collate "C",
    record jsonb not null,
    primary key (lineage, job, unit)
);

create table macroportal.writes (
    table_name text collate "C" not null,
    run uuid not null,
    step text not null,
    written_at timestamptz not null default clock_timestamp()
);
create index on macroportal.writes (table_name, written_at);

create table macroportal.dimensions (name text primary key);

create table macroportal.members (
    dimension text references macroportal.dimensions on delete cascade,
    member text,
    parent text,
    depth integer not null,
    is_leaf boolean not null,
    path text[] not null,
    primary key (dimension, member)
);
create index on macroportal.members (dimension, parent);
