create schema raw;
create table raw.account (id integer, name varchar, region varchar, tier varchar);
create table raw.sf_orders (id integer, account_id integer, amount decimal(8, 2), day date);
create table raw.sfdc_schema_audit as
select profile_name, table_name, column_name, data_type, null::varchar as data_type_category
from information_schema.columns, (values ('base'), ('current')) as profiles (profile_name)
where table_schema = 'raw';
