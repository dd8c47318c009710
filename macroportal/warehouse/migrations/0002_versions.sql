-- A version for each table and dimension, and records of what work has read and written.

create sequence macroportal.version_numbers;

create table macroportal.versions (
    -- Such as table:sales or dimension:Geography.
    item text collate "C" primary key,
    version bigint not null default nextval('macroportal.version_numbers'),
    -- Equal numbers stand for equal contents, and 0 for none.
    content bigint not null,
    before_version bigint not null default 0,
    before_content bigint not null default 0,
    -- Gives the name of a table that a transaction has locked and then dropped.
    relation oid,
    lineage uuid,
    written_by xid8 not null default pg_current_xact_id()
);
create index on macroportal.versions (relation);

insert into macroportal.versions (item, content, relation)
select 'table:' || relname, 1 + (random() * 2 ^ 52)::bigint, oid from pg_class
where relnamespace = 'public'::regnamespace and relkind in ('r', 'p', 'v', 'm')
union all
select 'dimension:' || name, 1 + (random() * 2 ^ 52)::bigint, null from macroportal.dimensions;

-- Longer names were those of documents and dimensions, which only a retry looked at.
delete from macroportal.writes where length(table_name) > 63;
update macroportal.writes set table_name = 'table:' || table_name;
alter table macroportal.writes rename table_name to item;
alter table macroportal.writes
    alter run drop not null,
    add lineage uuid,
    add version bigint not null default 0,
    add content bigint not null default 0,
    add before_version bigint not null default 0,
    add before_content bigint not null default 0,
    add record jsonb;
create index on macroportal.writes (lineage);
create index on macroportal.writes (run);

-- A procedure keeps its plan, which costs more than the work. `given` is the log's row, as JSON.
-- Unless the item is made anew, that row's content is added to the item's.
create procedure macroportal.record_write(given text, is_anew boolean, is_owned boolean, name text)
language plpgsql as $$
declare new macroportal.writes := json_populate_record(null::macroportal.writes, given::json);
begin
    with v as (
        insert into macroportal.versions as v (item, content, relation, lineage)
        values (new.item, new.content, to_regclass(name), case when is_owned then new.lineage end)
        on conflict (item) do update set before_version = v.version, before_content = v.content,
            version = nextval('macroportal.version_numbers'),
            content = (case when is_anew then 0 else v.content end + excluded.content)
                % (1::bigint << 62),
            relation = excluded.relation, lineage = excluded.lineage,
            written_by = excluded.written_by
        returning version, content, before_version, before_content)
    insert into macroportal.writes
        (item, run, step, lineage, record, version, content, before_version, before_content)
    select new.item, new.run, new.step, new.lineage, new.record, version, content, before_version,
        coalesce(new.before_content, before_content) from v;
end $$;
revoke all on procedure macroportal.record_write from public;

-- The earlier entries do not say what their work read, so no retry can rest on them.
truncate macroportal.finished;
alter table macroportal.finished
    add workflow bigint,
    add attempt text,
    add waiting text[],
    add finished_at timestamptz not null default clock_timestamp();
create index on macroportal.finished (workflow, job, unit) where workflow is not null;

-- What each result was worked out from.
create table macroportal.origins (
    item text collate "C" primary key,
    content bigint not null,
    workflow bigint,
    run uuid not null,
    record jsonb not null
);

-- Results that wait for their destination, and tables as they were before a run replaced them.
create schema macroportal_kept;
grant usage on schema macroportal_kept to {flow};
alter default privileges in schema macroportal_kept grant select on tables to {flow};
