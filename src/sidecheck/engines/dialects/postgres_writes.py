"""Tell from PostgreSQL's statistics whether a table was written to.

The server counts each table's writes, but a session reports its counts only between transactions,
and up to ten seconds late. While any session may have unreported writes, every commit on the server
counts as a write.
"""

import sqlalchemy as sa

from sidecheck.engines.session import TAG, WriteTrace

_FIRST_OWN_OID = 16384  # lower OIDs belong to PostgreSQL itself
_EXACT_COUNTS_SINCE = (15,)  # earlier versions sent counts to a collector, and could lose them

# The table with its partitions and child tables.
_FAMILY = f"""
    WITH RECURSIVE family(member) AS (
        SELECT CAST(to_regclass(:name) AS oid)
        UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = member
    )
    SELECT oid, CASE WHEN relkind = 'v' THEN pg_get_viewdef(oid) END AS definition,
    oid >= {_FIRST_OWN_OID} AND NOT relrowsecurity AND (
        relkind = 'p'
        OR relkind IN ('r', 'm') AND relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
        OR relkind = 'v' AND NOT EXISTS (
            SELECT FROM pg_rewrite AS rule JOIN pg_depend
            ON classid = 'pg_rewrite'::regclass AND objid = rule.oid WHERE ev_class = c.oid
            AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass)
        )
    ) AS is_ordinary
    FROM pg_class AS c JOIN family ON oid = member
"""
# Whether an active session may have unreported writes to these tables. A write may also come
# through a view, a parent, a trigger, a foreign key, or a SECURITY DEFINER function. Another role's
# state may be hidden from us.
_MAY_HOLD_BACK = f"""
    WITH busy AS MATERIALIZED (
        SELECT DISTINCT usesysid FROM pg_stat_activity
        WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND application_name IS DISTINCT FROM '{TAG}' AND (
            state = 'idle' AND backend_type = 'client backend'
            AND state_change < now() - interval '11 seconds'
        ) IS NOT TRUE
    ), acting AS MATERIALIZED (
        SELECT DISTINCT oid AS role FROM pg_roles JOIN busy ON pg_has_role(usesysid, oid, 'MEMBER')
    )
    SELECT EXISTS (
        SELECT FROM acting, pg_class WHERE oid >= {_FIRST_OWN_OID}
        AND (oid = ANY(CAST(:oids AS oid[])) OR relhasrules OR relhassubclass OR relhastriggers)
        AND (
            has_table_privilege(role, oid, 'DELETE')
            OR has_any_column_privilege(role, oid, 'INSERT, UPDATE')
        )
    ) OR EXISTS (
        SELECT FROM acting, pg_proc WHERE prosecdef AND has_function_privilege(role, oid, 'EXECUTE')
    ) OR current_setting('track_counts') = 'off'
    OR EXISTS (SELECT FROM pg_db_role_setting WHERE CAST(setconfig AS text) ~ 'track_counts')
"""
# Our own session may have come from a pool, with writes that it has yet to report.
_TABLES = """
    SELECT pg_relation_size(oid), concat_ws(' ', oid, xmin, relfilenode,
        pg_stat_get_tuples_inserted(oid) + pg_stat_get_xact_tuples_inserted(oid),
        pg_stat_get_tuples_updated(oid) + pg_stat_get_xact_tuples_updated(oid),
        pg_stat_get_tuples_deleted(oid) + pg_stat_get_xact_tuples_deleted(oid),
        ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = oid ORDER BY attnum))
    FROM pg_class WHERE oid = ANY(CAST(:oids AS oid[])) ORDER BY oid
"""
# Server-wide facts that also count as writes. Counters restart after a reset, a crash or a
# failover. Renaming an enum's label writes no row. A replica counts no writes, so its replay
# position is used.
_SERVER = """
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
        extract(epoch FROM stats_reset), extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()),
        (SELECT sum(hashtext(concat(oid, enumlabel))) FROM pg_enum), pg_last_wal_replay_lsn(),
        CASE WHEN :with_commits THEN txid_current_snapshot() END)
    FROM pg_stat_database WHERE datname = current_database()
"""
# Which functions are pure. A user's function may be declared immutable and still read a table.
_FUNCTIONS = f"""
    SELECT lower(proname), NOT bool_or(is_own) FROM (
        SELECT proname, provolatile,
        p.oid >= {_FIRST_OWN_OID} AND lanname NOT IN ('c', 'internal') AS is_own
        FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang
    ) AS known GROUP BY 1 HAVING bool_or(is_own) OR bool_and(provolatile = 'i')
"""


def functions(db: sa.Connection) -> dict[str, bool]:
    return {row[0]: row[1] for row in db.execute(sa.text(_FUNCTIONS))}


def trace(db: sa.Connection, name: str) -> WriteTrace | None:
    """The trace of a table or view, whose `name` is given as quoted SQL."""
    family = db.execute(sa.text(_FAMILY), {"name": name}).all()
    if not family or not all(member.is_ordinary for member in family):
        return None
    if definition := family[0].definition:
        return WriteTrace(family[0].oid, [definition])
    oids = {"oids": [member.oid for member in family]}
    # Ask this before reading the counts, since a session that ends in between reports its writes.
    may_lag = bool(db.scalar(sa.text(_MAY_HOLD_BACK), oids))
    may_lag = may_lag or (db.dialect.server_version_info or ()) < _EXACT_COUNTS_SINCE
    tables = db.execute(sa.text(_TABLES), oids).all()
    if not any(size for size, _ in tables):  # an extension may keep its rows on other servers
        return None
    return WriteTrace((tables, db.scalar(sa.text(_SERVER), {"with_commits": may_lag})))
