-- Model-written queries on the tables in test_oracles.py. Each begins with a comment that names it.

-- one table
select id, amt from orders where status = 'paid';
-- count of rows
select count(*) from orders;
-- star
select * from users;
-- star of one side
select u.*, o.amt from users u join orders o on o.user_id = u.id;
-- bare names in a join
select email, amt from users join orders on user_id = users.id where country = 'SE';
-- names inside strings and comments
select id /* note, amt */ from orders where status = 'select email from users';
-- a column whose name holds another's
select user_id from orders;
-- an alias that is another table's name
select users.amt from orders as users;
-- swapped aliases
select orders.name, users.note from users orders, orders users where orders.id = users.user_id;
-- self join
select e.name, m.email from users e left join users m on m.id = e.manager_id;
-- output named like another column
select amt as note from orders;
-- order by prefers the output
select amt as note from orders order by note;
-- order by an expression prefers the column
select amt as note from orders order by lower(note);
-- group by prefers the column
select max(amt) as status from orders group by status;
-- group by an alias
select date_trunc('month', created_at) as period, sum(amt) from orders group by period;
-- ordinals
select status, user_id, count(*) from orders group by 1, 2 order by 3 desc;
-- having
select user_id from orders group by user_id having sum(amt) > 10 and min(created_at) > date '2025-01-01';
-- rollup and grouping sets
select status, grouping(status), sum(amt) from orders group by rollup (status), grouping sets ((user_id), ());
-- cube
select country, count(*) from users group by cube (country, manager_id);
-- distinct on
select distinct on (user_id) id from orders order by user_id, created_at desc;
-- window
select rank() over (partition by status order by amt desc rows between 1 preceding and current row) from orders;
-- named window
select sum(amt) over w from orders window w as (partition by user_id order by created_at);
-- filter and ordered aggregates
select count(*) filter (where status = 'x'), string_agg(note, ',' order by created_at) from orders;
-- within group
select percentile_cont(0.5) within group (order by price) from products;
-- case
select case status when 'a' then amt else user_id end, coalesce(nullif(note, ''), 'x') from orders;
-- date parts that are also columns
select extract(year from created_at), date_part('day', created_at), created_at + interval '1' day from events;
-- a date part or origin from a column
select date_trunc(status, created_at), date_part(note, created_at), date_bin('1 hour', now(), (select max(created_at) from users)) from orders;
-- columns named like date parts and functions
select year, day, count from events where date > current_date - 7;
-- functions and types named like columns
select count(*), max(created_at::date), date(min(created_at)) from events;
-- functions with words for commas
select substring(name from id for 2), trim(both 'x' from email), position(country in 'SE') from users;
-- overlay and time zone
select overlay(name placing email from 1), created_at at time zone country from users;
-- quoted names
select "Kind", "user id" from events;
-- quoted and folded twins
select kind from events;
-- upper case
SELECT O.AMT FROM ORDERS O WHERE O.Status = 'x';
-- a cte that hides a table
with orders as (select id, price as amt from products) select amt from orders;
-- a cte that reads the table it hides
with orders as (select id, amt from orders where status = 'x') select id from orders;
-- a cte that hides a table only from later ones
with a as (select note from orders), orders as (select email from users) select * from a, orders;
-- a cte that hides a table only inside
select amt, (with orders as (select 1 as note) select note from orders) from orders;
-- a cte with column names
with t (note, amt) as (select name, price from products) select note from t where amt > 1;
-- chained ctes
with a as (select user_id, amt from orders), b as (select user_id, sum(amt) s from a group by 1)
select name, s from b join users on id = user_id;
-- an unused cte
with spare as (select sku from products) select id from users;
-- a materialized cte
with m as materialized (select qty from items) select sum(qty) from m;
-- recursion
with recursive chain as (
  select id, 1 as depth from users where manager_id is null
  union all select u.id, depth + 1 from users u join chain c on u.manager_id = c.id
) select max(depth) from chain;
-- recursion under a table's name
with recursive orders (id) as (select min(id) from products union select id + 1 from orders where id < 9)
select id from orders;
-- recursion that looks ahead
with recursive a as (select note from orders), orders as (select name as note from users) select note from a;
-- subquery in from
select t.total from (select user_id, sum(amt) as total from orders group by user_id) t;
-- table alias with column names
select b from products as p (a, b);
-- column names that hide the real ones
select name from products p (name, id, x);
-- correlated exists
select name from users u where exists (select 1 from orders where user_id = u.id and amt > 5);
-- the inner name wins
select 1 from users where exists (select 1 from orders where id = 1);
-- an outer name without a qualifier
select 1 from users where not exists (select 1 from orders where note = email);
-- two levels out
select 1 from users where exists (select 1 from orders where exists (select 1 from items where qty = manager_id + amt));
-- the same alias twice
select t.email from users t where t.id in (select t.user_id from orders t);
-- scalar subquery
select (select max(amt) from orders o where o.user_id = u.id) from users u order by (select min(price) from products);
-- any and all
select id from orders where amt > all (select price from products) or 'x' = any (tags);
-- rows compared
select 1 from items where (order_id, qty) in (select id, user_id from orders);
-- array of a subquery
select array(select sku from products where price > qty) from items;
-- a subquery in from does not see its neighbour
select (select 1 from orders, (select created_at) s) from users;
-- a subquery in limit
select sku from products limit (select max(qty) from items);
-- using
select amt from orders join users using (id);
-- using twice
select id from orders full join users using (id) full join products using (id);
-- using with star
select * from items join (select id as order_id, amt from orders) o using (order_id);
-- natural
select amt from orders natural join users;
-- natural with a subquery
select qty from items natural left join (select id as product_id, name from products) p;
-- a comma binds loosely
select 1 from orders, products natural join users;
-- on sees only its own join
select 1 from orders, products p join users u on created_at > now();
-- joins in brackets
select j.qty from (items join products on products.id = product_id) j cross join (users u join orders o on u.id = o.user_id);
-- nested joins without brackets
select 1 from users u left join orders o join items i on i.order_id = o.id on o.user_id = u.id;
-- union
select name from users union select sku from products order by name;
-- set operations in brackets
(select id from users order by email limit 3) except (select user_id from orders intersect all select qty from items);
-- a union in from
select x from (select amt as x from orders union all select price from products) t where x > 0;
-- union of stars
select * from items union all select * from items where qty > 1;
-- the table statement
select order_id, product_id, qty from (table items) t;
-- lateral
select u.name, l.amt from users u left join lateral (select amt from orders where user_id = u.id order by created_at limit 1) l on true;
-- lateral with bare names
select total from items, lateral (select qty * price as total from products where id = product_id) l;
-- unnest
select tag, n from orders, unnest(tags) with ordinality as t (tag, n);
-- unnest named like an outer column
select 1 from orders where exists (select 1 from unnest(tags) note where note = status);
-- unnest in the select list
select unnest(tags) from orders;
-- series
select d, count(o.id) from generate_series(1, (select max(qty) from items)) d left join orders o on o.user_id = d group by d;
-- json operators
select payload ->> 'amt', payload #> '{a,b}' from events where payload ? 'id' and payload @> '{}';
-- json arrow as an argument
select e.value from events, jsonb_array_elements(payload -> 'items') e;
-- json arrow with a column as key
select jsonb_typeof(payload -> kind) from events;
-- json to record
select r.kind from events, jsonb_to_record(payload) as r (kind text, year int);
-- values
select v.note, o.amt from (values (1, 'a')) v (id, note) join orders o on o.user_id = v.id;
-- composite field
select (address).city from users;
-- composite expanded
select (u.address).* from users u;
-- field of a whole row
select (o).amt from orders o;
-- subscripts
select tags[user_id], tags[1:id] from orders;
-- patterns and collation
select 1 from users where name ilike email escape '!' or country collate "C" ~ '^S' or id between 1 and manager_id;
-- distinct from and overlaps
select 1 from orders o, users u where o.note is distinct from u.name and (o.created_at, o.created_at) overlaps (u.created_at, now());
-- absolute value
select @ amt, |/ user_id from orders;
-- order by after brackets
(select amt from orders) order by note;
-- named arguments
select make_interval(days => qty) from items;
-- sample
select sku from only products tablesample system (10) fetch first 3 rows only;
-- locking
select amt from orders o for update of o;
-- dollar and escaped strings
select $q$ it's; from users $q$, E'\' from items', sku from products;
-- qualified by schema
select {schema}.orders.amt, orders.note from {schema}.orders;
-- the same name in two schemas
select {schema}.orders.id, {other}.orders.amt, legacy from {schema}.orders, {other}.orders;
-- a schema reaches past a cte
with orders as (select 1 as amt) select note from {schema}.orders;
-- further along the search path
select reason from refunds;
-- retention by cohort
with first_order as (select user_id, min(created_at) as at from orders where status <> 'void' group by user_id)
select date_trunc('month', f.at) as cohort, u.country, count(distinct o.user_id)::float / nullif(count(distinct f.user_id), 0)
from first_order f join users u on u.id = f.user_id
left join orders o on o.user_id = f.user_id and o.created_at > f.at + interval '30 days'
group by 1, 2 having count(*) > 5 order by cohort desc nulls last;
-- top products of each country
select country, sku from (
  select country, sku, row_number() over (partition by country order by sum(qty * price) desc) as place
  from users u join orders o on o.user_id = u.id join items on order_id = o.id join products p on p.id = product_id
  group by country, sku
) ranked where place <= 3;
