-- The results of one run often rest on the same things, and then share one record of them.
create table macroportal.origin_records (
    run uuid,
    number integer,
    -- The step, what it read, all that it rests on, and the summary of the workflow's steps.
    record jsonb not null,
    primary key (run, number)
);
alter table macroportal.origins
    add number integer, add changed_from bigint, add earlier jsonb;
update macroportal.origins set number = numbered.number,
    changed_from = (record ->> 4)::bigint, earlier = nullif(record -> 5, '[]')
from (select item, row_number() over () as number from macroportal.origins) numbered
where numbered.item = origins.item;
insert into macroportal.origin_records select run, number, record - 5 - 4 from macroportal.origins;
alter table macroportal.origins drop record, alter number set not null;
