-- name: missing
SELECT name FROM unnest(%(roles)s::text[]) AS name WHERE name NOT IN (SELECT rolname FROM pg_roles)

-- name: create
CREATE ROLE {role} NOLOGIN

-- name: ours
-- A view that another role has put in `reporting` is that role's to grant. The names are quoted.
SELECT quote_ident(pg_get_userbyid(nspowner)), ARRAY(
    SELECT 'reporting.' || quote_ident(relname) FROM pg_class
    WHERE relnamespace = n.oid AND relowner = nspowner AND relkind IN ('v', 'm', 'r', 'p')
)
FROM pg_namespace AS n WHERE nspname = 'reporting'

-- name: grant
-- The default privileges cover the views that later migrations add.
GRANT USAGE ON SCHEMA reporting TO {reader}, {reviewer};
GRANT SELECT ON {views} TO {reader}, {reviewer};
ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA reporting GRANT SELECT ON TABLES TO {reader}, {reviewer};
GRANT EXECUTE ON FUNCTION reporting.review TO {reviewer}

-- name: close_review
-- A restore without privileges leaves it open to all.
REVOKE ALL ON FUNCTION reporting.review FROM PUBLIC
