"""Random queries for test_sql_random.py, each written twice: for Weir, and as plain batch SQL.

Nothing here comes from Weir's planner. Which columns are time columns follows docs/sql.md. Every
query has one right answer: where rows could tie, only the columns that they tie in are selected.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import count

from sql_random_input import COLUMNS, LOOKED_UP, STREAMS

JOIN_TYPES = ("INNER", "LEFT", "RIGHT", "FULL")
# What Query.features can have.
FEATURES = {
    *(
        "view",
        "CTE",
        "subquery",
        "WHERE",
        "UNION ALL",
        "UNION",
        "DISTINCT",
        "UNNEST",
        "LEFT UNNEST",
    ),
    *("TUMBLE", "HOP", "HOP with gaps", "HOP that does not divide", "SESSION", "GROUP BY a time"),
    *("window of a window_start", "window of a window_end", "window after an outer join"),
    *("totals", "kept rows", "FILTER", "count(DISTINCT)", "HAVING", "QUALIFY of groups"),
    *(f"{it} interval join" for it in JOIN_TYPES),
    *("strict bound", "negative bound", "bound in microseconds", "one-sided ON", "USING"),
    *("window join", "join of a window with its rows", "unbounded join"),
    *("AS OF a time", "AS OF now()", "fixed file", "changes of a table"),
    *("first to come", "earliest", "top-N of a window", "top-N so far", "ties by offset"),
    *("updating GROUP BY", "filter of updates"),
}

# A column has one of these kinds. A "stamp" is a timestamp. An "inexact" is a double that depends
# on the order of a sum, so it is only passed on. In a template, $ is a value of the kind that it is
# listed under, and <kind> is another column or a constant. None of them can fail.
_CONSTANTS = {
    "int": ["0", "1", "2"],
    "decimal": ["1.00", "2.50"],
    "double": ["CAST(0.25 AS DOUBLE)"],
    "text": ["'a'", "'B'"],
    "bool": ["true", "false"],
    "date": ["DATE '2024-02-29'"],
    "list": ["[1, 2]"],
    "struct": ["{'a': 1, 'b': 'a'}"],
    "time": ["TIME '09:30:00'"],
    "uuid": ["CAST('70000000-0000-4000-8000-000000000001' AS UUID)"],
}
_FUNCTIONS = {
    "int": {
        "int": ["$ + <int>", "$ % 3", "-$", "nullif($, 1)", "$ // 2"],
        "text": ["CAST($ AS TEXT)"],
        "decimal": ["CAST($ % 100 AS DECIMAL(9,2))"],
        "list": ["[$, <int>]"],
        "struct": ["{'a': $, 'b': <text>}"],
    },
    "decimal": {"decimal": ["$ - <decimal>", "abs($)"], "int": ["CAST(floor($) AS BIGINT)"]},
    "double": {"double": ["$ * -2", "$ + <double>"], "int": ["sign($)"]},
    "text": {"text": ["upper($)", "$ || <text>", "left($, 1)"], "int": ["length($)"]},
    "bool": {"bool": ["NOT $", "$ OR <bool>"], "int": ["CAST($ AS INTEGER)"]},
    "date": {"date": ["$ + 1"], "int": ["month($)"]},
    "list": {"int": ["len($)", "$[1]"], "list": ["list_transform($, lambda v: v + 1)"]},
    "struct": {"int": ["($).a"], "text": ["struct_extract($, 'b')"]},
    "time": {"time": ["$ + INTERVAL '1' HOUR"], "int": ["hour($)"]},
    "uuid": {"text": ["left(CAST($ AS TEXT), 1)"]},
    "stamp": {"int": ["epoch_ms($) % 3", "second($) % 2"], "date": ["CAST($ AS DATE)"]},
}
_CONDITIONS = {
    "int": ["$ > 0", "$ >= 2", "$ < 4", "$ % 2 = 0", "$ IN (0, 1, 2)", "$ BETWEEN 1 AND 9"],
    "text": ["$ LIKE '%a%'"],
    "bool": ["$", "$ IS NOT FALSE"],
    "stamp": ["epoch_ms($) % 7 <> 0"],
}
_TOTALS = {
    "int": {"int": ["sum($)"], "inexact": ["avg($)", "stddev($)", "var_pop($)"]},
    "decimal": {"decimal": ["sum($)"], "inexact": ["avg($)", "stddev_pop($)"]},
    "double": {"double": ["sum($)"], "inexact": ["avg($)", "variance($)"]},
    "bool": {"bool": ["bool_and($)", "bool_or($)"]},
}
_OF_KEPT_ROWS = {
    "int": {"int": ["sum(DISTINCT $)", "bit_xor($)"], "list": ["list($ ORDER BY $)"]},
    "decimal": {"decimal": ["quantile_disc($, 0.5)"]},
    "double": {"double": ["median($)"]},
    "text": {"text": ["string_agg(left($, 1), '' ORDER BY left($, 1))"]},
}
_MAX_ROWS = 1500  # By a rough estimate.


@dataclass(frozen=True)
class Value:
    """A column or an expression, which is written alike in both queries."""

    sql: str
    kind: str
    # For a time column: a name that it shares with the other bound of its window, if it has one.
    family: str = ""
    origin: str = ""  # "window_start", "window_end" or "outer join", if it comes from one.


@dataclass(frozen=True)
class Rows:
    """A SELECT, or what follows FROM."""

    weir: str
    batch: str
    columns: list[Value]
    size: float
    key: list[str] | None = None  # If its rows replace earlier ones.
    table: str = ""  # If it is just a stream under an alias.


@dataclass
class Query:
    views: str
    rows: Rows
    features: set[str]
    inputs: set[str] = field(default_factory=set)


class _DeadEnd(Exception):
    """The query so far has no column for what was to come next, or too many rows."""


def random_query(rng, input, name):
    """Its views have names that start with `name`."""
    while True:
        writer = _Writer(rng, input, name)
        try:
            rows = writer.whole(rng.choice([1, 2, 2, 3, 3]))
        except _DeadEnd:
            continue
        return Query("".join(writer.views), rows, writer.features, writer.inputs)


def _listed(values):
    return ", ".join(it.sql for it in values)


def _exact(columns):
    return [it for it in columns if it.kind != "inexact"]


def _times(columns):
    return [it for it in columns if it.family]


def _keeping(columns, *families):
    return [it if it.family in families else replace(it, family="") for it in columns]


def _family_of(keys):
    """The time columns that outlast a state with those keys. Of several, Weir picks its own."""
    families = {it.family for it in keys if it.kind == "stamp"}
    return families.pop() if len(families) == 1 else ""


def _name_of(column):
    return column.sql.rpartition(".")[2]


def _interval(us):
    return f"INTERVAL '{us} microseconds'"


class _Writer:
    def __init__(self, rng, input, name):
        self._rng, self._input, self._prefix = rng, input, name
        self._numbers = count(1)
        self.views, self.features, self.inputs = [], set(), set()

    def _name(self, start):
        return f"{start}{next(self._numbers)}"

    def _chance(self, share, feature=None):
        happens = self._rng.random() < share
        if happens and feature:
            self.features.add(feature)
        return happens

    def _pick(self, choices):
        if not choices:
            raise _DeadEnd
        return self._rng.choice(list(choices))

    def _some(self, choices, least, most):
        return self._rng.sample(choices, min(len(choices), self._rng.randint(least, most)))

    def _units(self, least, most):
        return self._rng.randint(least, most) * self._input.unit

    # Expressions.

    def _fill(self, template, value, columns):
        def other(match):
            own = [it.sql for it in columns if it.kind == match[1]]
            return self._pick(own if own and self._chance(0.5) else _CONSTANTS[match[1]])

        return re.sub(r"<(\w+)>", other, template).replace("$", value.sql)

    def _apply(self, templates, value, columns):
        kind = self._pick(templates[value.kind])
        return Value(self._fill(self._pick(templates[value.kind][kind]), value, columns), kind)

    def _value(self, columns, computed=0.3):
        value = self._pick(_exact(columns))
        while self._chance(computed):
            if value.kind == "stamp" or self._chance(0.75):
                value = self._apply(_FUNCTIONS, value, columns)
            else:
                choice = f"CASE WHEN {self._condition(columns)} THEN $ END"
                template = self._pick([choice, f"coalesce($, <{value.kind}>)"])
                value = Value(self._fill(template, value, columns), value.kind)
            value, computed = replace(value, sql=f"({value.sql})"), 0.2
        return value

    def _condition(self, columns):
        """Most rows meet it. It never compares two times, which could make a bound of a join."""
        value = self._value(columns, 0.15)
        templates = [*_CONDITIONS.get(value.kind, []), "$ IS NOT NULL"]
        if value.kind != "stamp":
            templates += [f"$ {it} <{value.kind}>" for it in ("<>", ">=", "IS DISTINCT FROM")]
        text = self._fill(self._pick(templates), value, columns)
        return f"({text} OR {self._condition(columns)})" if self._chance(0.25) else text

    def _where(self, columns, share=0.25):
        return f" WHERE {self._condition(columns)}" if self._chance(share, "WHERE") else ""

    def _keys(self, columns, least, most):
        """With few values each, and no time among them."""
        plain = [it for it in columns if it.kind != "stamp" and _name_of(it) != "id"]
        keys = [self._value(plain, 0.2) for _ in range(self._rng.randint(least, most))]
        return list({it.sql: it for it in keys}.values())

    def _aggregate(self, columns, keeps_rows):
        value = self._value(columns, 0.15)
        special = _OF_KEPT_ROWS if keeps_rows else _TOTALS
        if fitting := [it for it in columns if it.kind in special and self._chance(0.4)]:
            result = self._apply(special, self._pick(fitting), columns)
            self.features.add("kept rows" if keeps_rows else "totals")
        elif self._chance(0.25, "count(DISTINCT)"):
            result = Value(f"count(DISTINCT {value.sql})", "int")
        elif self._chance(0.4):
            result = Value(f"count({self._pick(['*', value.sql])})", "int")
        elif self._chance(0.6):
            result = Value(f"{self._pick(['min', 'max'])}({value.sql})", value.kind)
        else:  # Rows that tie have the same result.
            best = self._apply(_FUNCTIONS, value, [])
            result = Value(f"arg_{self._pick(['min', 'max'])}({best.sql}, {value.sql})", best.kind)
        if self._chance(0.2, "FILTER"):
            return replace(result, sql=f"{result.sql} FILTER (WHERE {self._condition(columns)})")
        return result

    # What follows FROM.

    def _source(self, rows, may_nest):
        """A SELECT as Weir's FROM or a window can take it."""
        if self._chance(0.25, "view"):
            name = self._name(f"{self._prefix}_view")
            self.views.append(f"CREATE VIEW {name} AS {rows.weir};\n")
            return name
        if may_nest and self._chance(0.25, "CTE"):
            name = self._name("cte")
            return f"(WITH {name} AS ({rows.weir}) SELECT * FROM {name})"
        self.features.add("subquery")
        return f"({rows.weir})"

    def _aliased(self, rows, may_nest=True):
        alias = self._name("t")
        columns = [
            replace(it, sql=f"{alias}.{it.sql}", family=it.family and f"{alias} {it.family}")
            for it in rows.columns
        ]
        weir = rows.table or self._source(rows, may_nest)
        batch = rows.table or f"({rows.batch})"
        return replace(rows, weir=f"{weir} {alias}", batch=f"{batch} {alias}", columns=columns)

    def _item(self, depth):
        return self._aliased(self._query(depth))

    def _item_for_window(self, depth):
        """Often one whose rows come after the watermark has passed them, as a join's do."""
        if depth == 0 or self._chance(0.5):
            return self._item(depth)
        if self._chance(0.25):
            return self._aliased(self._union(depth))
        rows = self._interval_join(self._item(self._rng.randrange(depth)), depth - 1)
        return self._aliased(self._select(rows, self._passed_on(rows.columns), ""))

    def _time_for_window(self, rows):
        time = self._pick(_times(rows.columns))
        if time.origin:
            how = "after an" if time.origin == "outer join" else "of a"
            self.features.add(f"window {how} {time.origin}")
        return time

    def _window_call(self, rows, function, time, *lengths):
        """Weir's text, the alias, and the columns that the window's bounds do not hide."""
        source, _, alias = rows.weir.rpartition(" ")
        arguments = ", ".join([source, _name_of(time), *map(_interval, lengths)])
        shown = [it for it in rows.columns if not _name_of(it).startswith("window_")]
        return f"{function}({arguments}) {alias}", alias, shown

    def _shape(self):
        size = self._units(1, 8)
        return (size if self._chance(0.5) else self._units(1, 5)), size

    def _windowed(self, depth, shape=None):
        """Its last two columns are the bounds."""
        rows, (slide, size) = self._item_for_window(depth), shape or self._shape()
        time = self._time_for_window(rows)
        if slide == size:
            self.features.add("TUMBLE")
            weir, alias, columns = self._window_call(rows, "TUMBLE", time, size)
        else:
            odd = "HOP with gaps" if slide > size else "HOP that does not divide"
            self.features.add(odd if size % slide else "HOP")
            weir, alias, columns = self._window_call(rows, "HOP", time, slide, size)
        first = (self._input.start - 100 * self._input.unit) // slide * slide
        batch = (
            f"(SELECT {_listed(columns)}{', ' * bool(columns)}{self._stamp('us')} AS window_start,"
            f" {self._stamp(f'us + {size}')} AS window_end FROM {rows.batch}"
            f" JOIN range({first}, {first + 250 * self._input.unit}, {slide}) starts(us)"
            f" ON epoch_us({time.sql}) BETWEEN us AND us + {size - 1}) {alias}"
        )
        bounds = [
            Value(f"{alias}.{it}", "stamp", alias, it) for it in ("window_start", "window_end")
        ]
        return Rows(weir, batch, columns + bounds, rows.size * size / slide)

    def _stamp(self, us):
        return f"CAST(make_timestamp({us}) AS {self._input.time_type})"

    def _from(self, depth):
        if self._chance(0.5):
            return self._item(depth)
        joins = [self._interval_join] * 5 + [self._table_join] * 2
        joins += [self._unbounded_join, self._file_join, self._unnest]
        if self._chance(0.2):
            rows = self._pick([self._window_join, self._join_with_own_rows])(depth)
        else:
            rows = self._windowed(depth) if self._chance(0.2) else self._item(depth)
            rows = self._pick(joins)(rows, depth)
        if self._chance(0.15):
            # The bare name from a USING could now be ambiguous.
            rows = replace(rows, columns=[it for it in rows.columns if "." in it.sql])
            rows = self._pick(joins)(rows, 0)
        return rows

    def _unnest(self, rows, depth):
        lists = [it.sql for it in rows.columns if it.kind == "list"]
        items, alias = self._pick(lists or ["[1, 2]"]), self._name("u")
        if self._chance(0.4, "LEFT UNNEST"):
            weir = f" LEFT JOIN UNNEST({items}) AS {alias}(item) ON true"
            batch = f" CROSS JOIN UNNEST(if(len({items}) > 0, {items}, [NULL])) AS {alias}(item)"
        else:
            self.features.add("UNNEST")
            names = self._pick(["AS {}(item)", "WITH ORDINALITY AS {}(value, item)"]).format(alias)
            weir = batch = f" CROSS JOIN UNNEST({items}) {names}"
        columns = [*rows.columns, Value(f"{alias}.item", "int")]
        return Rows(rows.weir + weir, rows.batch + batch, columns, rows.size * 1.5)

    def _equality(self, left, right):
        """Of columns that are likely to have values in common."""
        pairs = [
            (a, b)
            for a in _exact(left.columns)
            for b in _exact(right.columns)
            if a.kind != "stamp" and (a.kind == b.kind or {a.kind, b.kind} == {"int", "decimal"})
            if (_name_of(a) == "id") == (_name_of(b) == "id")
        ]
        a, b = (it.sql for it in self._pick(pairs))
        return self._pick([f"{a} = {b}", f"{b} = {a}"])

    def _extras(self, left, right, may_compare):
        sides = [it.columns for it in (left, right) if self._chance(0.2, "one-sided ON")]
        if may_compare and self._chance(0.2):
            return [self._equality(left, right).replace(" = ", self._pick([" <= ", " <> "]))]
        return [self._condition(columns) for columns in sides]

    def _join(self, left, right, kind, conditions, columns, size, only_in_batch=()):
        self._rng.shuffle(conditions)
        weir, batch = " AND ".join(conditions), " AND ".join([*conditions, *only_in_batch])
        return Rows(
            f"{left.weir} {kind} JOIN {right.weir} ON {weir}",
            f"{left.batch} {kind} JOIN {right.batch} ON {batch}",
            columns,
            size,
        )

    def _timed_join(self, left, right, a, b, bounds, share):
        """The bounds are on the time columns `a` and `b`, and that share of pairs meets them."""
        kind = self._pick(JOIN_TYPES)
        self.features.add(f"{kind} interval join")
        keys = [self._equality(left, right) for _ in range(self._pick([0, 1, 1, 1]))]
        kept = {"INNER": [a, b], "LEFT": [a], "RIGHT": [b], "FULL": []}[kind]
        columns = _keeping(left.columns + right.columns, *(it.family for it in kept))
        if kind != "INNER":
            columns = [replace(it, origin="outer join") for it in columns]
        conditions = [*bounds, *keys, *self._extras(left, right, kind == "INNER")]
        size = left.size * right.size * share / 4 ** len(keys) + left.size
        return self._join(left, right, kind, conditions, columns, size)

    def _interval_join(self, left, depth):
        right = self._item(self._rng.randint(0, depth))
        a, b = self._pick(_times(left.columns)), self._pick(_times(right.columns))
        lower = self._units(-5, 3)
        upper = lower + self._units(1, 5)
        if self._chance(0.3, "bound in microseconds"):
            lower, upper = lower + self._pick([-500, -1, 1]), upper + self._pick([-1, 1, 500])
        if lower < 0:
            self.features.add("negative bound")

        def shifted(time, us):
            return f"{time.sql} {'-' if us < 0 else '+'} {_interval(abs(us))}" if us else time.sql

        def bound(us, sign):
            equal = "" if self._chance(0.5, "strict bound") else "="
            x, y = self._pick([(b.sql, shifted(a, us)), (shifted(b, -us), a.sql)])
            flipped = "<" if sign == ">" else ">"
            return self._pick([f"{x} {sign}{equal} {y}", f"{y} {flipped}{equal} {x}"])

        if self._chance(0.4):
            bounds = [f"{b.sql} BETWEEN {shifted(a, lower)} AND {shifted(a, upper)}"]
        else:
            bounds = [bound(lower, ">"), bound(upper, "<")]
        return self._timed_join(left, right, a, b, bounds, 0.12)

    def _windows_or_their_groups(self, depth, shape):
        """The rows, and their two bounds."""
        rows = self._windowed(max(depth - 1, 0), shape)
        if self._chance(0.7):
            rows = self._aliased(self._group(rows, rows.columns[-2:], selects_all=True))
            return rows, rows.columns[:2]
        return rows, rows.columns[-2:]

    def _window_join(self, depth):
        self.features.add("window join")
        shape = self._shape()
        (left, ours), (right, theirs) = (
            self._windows_or_their_groups(it, shape) for it in (depth, 0)
        )
        equal = self._some([0, 1], 1, 2)
        if self._chance(0.25):
            return self._join_using(left, right, [(ours[i], theirs[i]) for i in equal])
        bounds = [f"{ours[i].sql} = {theirs[i].sql}" for i in equal]
        return self._timed_join(left, right, ours[0], theirs[0], bounds, 0.1)

    def _join_using(self, left, right, times):
        """With no pairs of time columns, it has no bound."""
        self.features.add("USING")
        pairs = [
            (a, b)
            for a in _exact(left.columns)
            for b in right.columns
            if _name_of(a) == _name_of(b) and a.kind == b.kind != "stamp"
        ]
        pairs = times + self._some(pairs, 1, 1)
        names = [_name_of(a) for a, _ in pairs]
        if not pairs or names != [_name_of(b) for _, b in pairs]:
            raise _DeadEnd
        kind = self._pick(JOIN_TYPES) if times else "INNER"
        bare = [Value(name, a.kind) for name, (a, _) in zip(names, pairs, strict=True)]
        sides = {"INNER": [0, 1], "LEFT": [0], "RIGHT": [1], "FULL": []}[kind]
        kept = [pair[side].family for pair in times for side in sides]
        using = f" USING ({', '.join(names)})"
        return Rows(
            f"{left.weir} {kind} JOIN {right.weir}{using}",
            f"{left.batch} {kind} JOIN {right.batch}{using}",
            bare + _keeping(left.columns + right.columns, *kept),
            left.size * right.size / (10 if times else 4),
        )

    def _join_with_own_rows(self, depth):
        self.features.add("join of a window with its rows")
        windows, (start, end) = self._windows_or_their_groups(depth, None)
        rows = self._item(0)
        time = self._pick(_times(rows.columns))
        bounds = [f"{time.sql} >= {start.sql}", f"{time.sql} < {end.sql}"]
        if self._chance(0.5):
            return self._timed_join(rows, windows, time, start, bounds, 0.12)
        return self._timed_join(windows, rows, start, time, bounds, 0.12)

    def _unbounded_join(self, left, depth):
        self.features.add("unbounded join")
        right = self._item(self._rng.randint(0, depth))
        if left.table and self._chance(0.5):
            return self._join_using(left, right, [])
        conditions = [self._equality(left, right), *self._extras(left, right, True)]
        columns = _keeping(left.columns + right.columns)
        return self._join(left, right, "INNER", conditions, columns, left.size * right.size / 5)

    def _looked_up(self, weir, batch):
        alias = self._name("t")
        columns = [Value(f"{alias}.{name}", COLUMNS[name][1]) for name in LOOKED_UP]
        return Rows(f"{weir} AS {alias}", f"{batch} AS {alias}", columns, 5), alias

    def _file_join(self, left, depth):
        self.features.add("fixed file")
        file, _ = self._looked_up("fixed", "fixed")
        conditions = [self._equality(left, file), *self._extras(left, file, True)]
        kind = self._pick(["INNER", "LEFT"])
        return self._join(left, file, kind, conditions, left.columns + file.columns, left.size)

    def _latest(self, table):
        return (
            f"(SELECT * FROM {table} QUALIFY place = max(place) OVER (PARTITION BY k)"
            " AND NOT is_tombstone)"
        )

    def _table_join(self, left, depth):
        if self._chance(0.25, "AS OF now()"):
            self.inputs.add("settled")
            table, _ = self._looked_up(
                "settled FOR SYSTEM_TIME AS OF now()", self._latest("settled")
            )
            columns, holds = left.columns, []
        else:
            self.features.add("AS OF a time")
            self.inputs.add("changing")
            time = self._pick(_times(left.columns))
            table, alias = self._looked_up(
                f"changing FOR SYSTEM_TIME AS OF {time.sql}",
                "(SELECT *, floor(epoch_us(ts) / 1000) * 1000 AS since, lead(since, 1, 1e18) OVER"
                " (PARTITION BY k ORDER BY since, place) AS until FROM changing"
                " QUALIFY NOT is_tombstone)",
            )
            columns = _keeping(left.columns, time.family)
            holds = [f"epoch_us({time.sql}) BETWEEN {alias}.since AND {alias}.until - 1"]
        key = self._pick([it for it in left.columns if it.kind == "int"])
        own = key.sql if _name_of(key) == "k" else f"{key.sql} % 3"
        conditions = [f"{table.columns[0].sql} = {own}", *self._extras(left, table, True)]
        kind = self._pick(["INNER", "LEFT"])
        return self._join(left, table, kind, conditions, columns + table.columns, left.size, holds)

    # SELECTs.

    def _select(self, rows, values, rest, start="SELECT", size=None):
        """A column keeps its name if that is free. One from USING has the first claim to it."""
        if rows.size > _MAX_ROWS:
            raise _DeadEnd
        taken = {it.sql for it in rows.columns}
        columns = []
        for value in values:
            name = _name_of(value)
            is_free = name not in taken or name == value.sql
            if value not in rows.columns or not is_free or any(name == it.sql for it in columns):
                name = self._name("c")
            columns.append(replace(value, sql=name))
        items = ", ".join(f"{a.sql} AS {b.sql}" for a, b in zip(values, columns, strict=True))
        weir, batch = (f"{start} {items} FROM {it}{rest}" for it in (rows.weir, rows.batch))
        return Rows(weir, batch, columns, size or rows.size)

    def _passed_on(self, columns):
        """Some of them, with what later steps are likely to need."""
        ints = [it for it in columns if it.kind == "int"]
        chosen = self._some(_times(columns), 1, 3) + ints[:2] + self._some(columns, 1, 4)
        return list(dict.fromkeys(chosen))

    def _stream(self):
        table = self._pick(STREAMS)
        self.inputs.add(table)
        columns = [Value(name, kind) for name, (_, kind, _) in COLUMNS.items()]
        return Rows(
            "", "", [*columns, Value("id", "int"), Value("ts", "stamp", "ts")], 65, None, table
        )

    def _query(self, depth):
        """One whose rows are final."""
        if depth == 0:
            return self._stream()
        forms = [self._project] * 5 + [self._group_windows] * 5 + [self._group_sessions] * 2
        forms += [self._union, self._union, self._group_times, self._distinct]
        forms += [self._first_to_come, self._earliest, self._top_of_window]
        return self._pick(forms)(depth - 1)

    def whole(self, depth):
        if self._chance(0.8):
            return self._query(depth)
        forms = [self._group_for_ever] * 5 + [self._top_so_far] * 4 + [self._changes]
        rows = self._pick(forms)(depth - 1)
        if self._chance(0.3, "filter of updates"):
            inner = self._aliased(rows)
            values = [*inner.columns, self._value(inner.columns, 1)]
            return replace(self._select(inner, values, self._where(inner.columns, 1)), key=rows.key)
        return rows

    def _project(self, depth):
        rows = self._windowed(depth) if self._chance(0.15) else self._from(depth)
        values = self._passed_on(rows.columns)
        values += [self._value(rows.columns, 1) for _ in range(self._rng.randint(0, 2))]
        lists = [it for it in rows.columns if it.kind == "list"]
        if lists and self._chance(0.1, "UNNEST"):
            values.append(Value(f"unnest({self._pick(lists).sql})", "int"))
        return self._select(rows, values, self._where(rows.columns, 0.4))

    def _distinct(self, depth):
        self.features.add("DISTINCT")
        rows = self._windowed(depth) if self._chance(0.4) else self._from(depth)
        values = self._some(_times(rows.columns), 0, 2) + self._keys(rows.columns, 1, 2)
        return self._select(rows, values, self._where(rows.columns), "SELECT DISTINCT")

    def _union(self, depth):
        left, right = self._from(depth), self._item(self._rng.randint(0, depth))
        pairs = []
        for a in _exact(self._passed_on(left.columns)):
            alike = [
                it for it in right.columns if it.kind == a.kind and (it.family or not a.family)
            ]
            pairs.append((a, self._pick(alike or [Value("NULL", a.kind)])))
        if not pairs:
            raise _DeadEnd
        first, second = (
            self._select(rows, values, self._where(rows.columns))
            for rows, values in zip((left, right), zip(*pairs, strict=True), strict=True)
        )
        columns = [
            replace(a, family=a.family and b.family and a.sql, origin=a.origin or b.origin)
            for a, b in zip(first.columns, second.columns, strict=True)
        ]
        union = "UNION" if self._chance(0.2) else "UNION ALL"
        self.features.add(union)
        weir, batch = f"{first.weir} {union} {second.weir}", f"{first.batch} {union} {second.batch}"
        return Rows(weir, batch, columns, left.size + right.size)

    def _group(self, rows, times, keys=None, where=None, columns=None, selects_all=False):
        """Its first columns are the times and the keys. The rest see only `columns`."""
        columns = columns or rows.columns
        keys = times + (self._keys(columns, 0, 2) if keys is None else keys)
        keeps_rows = bool(times) and self._chance(0.3)
        totals = [
            self._aggregate(columns, keeps_rows and self._chance(0.7))
            for _ in range(self._pick([1, 2, 2, 3, 4] + [0] * bool(keys)))
        ]
        rest = self._where(columns) if where is None else where
        shown = keys if selects_all or not totals or self._chance(0.8) else keys[1:]
        if keys and shown == keys and self._chance(0.2):
            places = ", ".join(str(i + 1) for i in range(len(keys)))
            rest += f" GROUP BY {places}"
        elif keys:
            rest += f" GROUP BY {_listed(self._rng.sample(keys, len(keys)))}"
        if totals and self._chance(0.2 if times else 0.6, "HAVING"):
            tested = [Value("count(*)", "int"), *totals, *self._some(keys, 0, 1)]
            rest += f" HAVING {self._condition(tested)}"
        if _times(times) and self._chance(0.1, "QUALIFY of groups"):
            order = f"PARTITION BY {_times(times)[0].sql} ORDER BY count(*) DESC, {_listed(keys)}"
            rest += f" QUALIFY row_number() OVER ({order}) <= 2"
        if _exact(totals) and self._chance(0.2):
            totals.append(self._value(totals, 1))
        result = self._select(rows, shown + totals, rest, size=min(rows.size, 12 * 3 ** len(keys)))
        return replace(result, columns=_keeping(result.columns, _family_of(keys)))

    def _group_windows(self, depth):
        rows = self._windowed(depth)
        if self._chance(0.2):
            values = [*self._passed_on(rows.columns[:-2]), self._value(rows.columns, 1)]
            rows = self._aliased(
                self._select(rows, values + rows.columns[-2:], self._where(rows.columns))
            )
        bounds = self._some(rows.columns[-2:], 1, 2)
        columns = rows.columns if self._chance(0.3) else rows.columns[:-2]
        if self._chance(0.15):
            rows = self._pick([self._unnest, self._file_join])(rows, 0)
            columns = columns + rows.columns[-1:]
        return self._group(rows, bounds, columns=columns)

    def _group_times(self, depth):
        self.features.add("GROUP BY a time")
        rows = self._from(depth)
        return self._group(rows, [self._pick(_times(rows.columns))])

    def _group_sessions(self, depth):
        self.features.add("SESSION")
        rows, gap = self._item_for_window(depth), self._units(1, 4)
        time = self._time_for_window(rows)
        weir, alias, columns = self._window_call(rows, "SESSION", time, gap)
        keys, where = self._keys(columns, 0, 2), self._where(columns)
        if not columns:
            raise _DeadEnd
        group = _listed(keys) or "0"
        order = f"PARTITION BY {group} ORDER BY us"
        session = f"OVER (PARTITION BY {group}, session)"
        batch = (
            f"SELECT {_listed(columns)}, CAST(floor(epoch_us({time.sql}) / 1000) AS BIGINT) * 1000"
        )
        batch += f" AS us FROM {rows.batch}{where}"
        for added in (
            f"coalesce(us - lag(us) OVER ({order}) >= {gap}, true) AS is_first",
            f"count(*) FILTER (is_first) OVER ({order}) AS session",
            f"{self._stamp(f'min(us) {session}')} AS window_start,"
            f" {self._stamp(f'max(us) {session} + {gap}')} AS window_end",
        ):
            batch = f"SELECT *, {added} FROM ({batch}) {alias}"
        end = Value(f"{alias}.window_end", "stamp", alias, "window_end")
        bounds = self._some([end, Value(f"{alias}.window_start", "stamp")], 1, 2)
        rows = Rows(weir, f"({batch}) {alias}", columns + bounds, rows.size)
        result = self._group(rows, bounds, keys, where, columns)
        # Its start is no time column, and takes nothing from its end.
        ends = [
            replace(it, family=alias) if it.sql == "window_end" else it for it in result.columns
        ]
        return replace(result, columns=ends)

    def _keyed(self, rows, size):
        """With its first columns as the key. A result of one row gets a constant for that."""
        if size:
            return replace(rows, key=[it.sql for it in rows.columns[:size]])
        weir, batch = (
            it.replace("SELECT", "SELECT 0 AS one,", 1) for it in (rows.weir, rows.batch)
        )
        return Rows(weir, batch, [Value("one", "int"), *rows.columns], rows.size, ["one"])

    def _group_for_ever(self, depth):
        self.features.add("updating GROUP BY")
        rows = self._from(depth)
        keys = self._keys(rows.columns, 0, 2)
        return self._keyed(self._group(rows, [], keys, selects_all=True), len(keys))

    def _changes(self, depth):
        self.features.add("changes of a table")
        self.inputs.add("changing-changes")
        rows, _ = self._looked_up("changing", self._latest("changing"))
        return self._keyed(self._select(rows, rows.columns, self._where(rows.columns, 0.5)), 1)

    def _number(self, rows, keys, order, n, family, first=None):
        """Its columns are the keys, the row number, and more. `first` starts the order."""
        terms = [first.sql] if first else []
        for value in order:
            terms.append(value.sql + self._pick(["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]))
        values, ties = [first] * bool(first) + order, ""
        if rows.table and terms and self._chance(0.6, "ties by offset"):
            last_wins = n == 1 and values[0].kind == "stamp" and "DESC" in terms[0]
            ties = ", part DESC, place DESC" if last_wins else ", part, place"
            values = self._passed_on(rows.columns)
        elif [_name_of(it) for it in keys] == ["id"] and rows.table:
            values = self._passed_on(rows.columns)
        over = f"PARTITION BY {_listed(keys)}" * bool(keys)
        over += f" ORDER BY {', '.join(terms)}/*ties*/" * bool(terms)
        number = Value(f"row_number() OVER ({over})", "int")
        result = self._select(rows, [*keys, number, *values], self._where(rows.columns))
        weir, batch = result.weir.replace("/*ties*/", ""), result.batch.replace("/*ties*/", ties)
        columns = result.columns if family is None else _keeping(result.columns, family)
        limit = self._pick([f"$ <= {n}", f"$ < {n + 1}", f"{n} >= $", f"$ = {n}"])
        if self._chance(0.5):
            qualify = " QUALIFY " + limit.replace("$", columns[len(keys)].sql)
            return Rows(weir + qualify, batch + qualify, columns, rows.size / 2)
        inner = self._aliased(Rows(weir, batch, columns, rows.size / 2), may_nest=False)
        where = " WHERE " + limit.replace("$", inner.columns[len(keys)].sql)
        return self._select(inner, inner.columns, where)

    def _order(self, rows, least):
        values = [self._value(rows.columns, 0.15) for _ in range(self._rng.randint(least, 3))]
        return list(dict.fromkeys(values))

    def _first_to_come(self, depth):
        self.features.add("first to come")
        rows = self._from(depth)
        keys = self._some(_times(rows.columns), 0, 1) + self._keys(rows.columns, 1, 2)
        if rows.table and self._chance(0.5):  # Rows with one id are the same.
            keys = [it for it in rows.columns if _name_of(it) == "id"]
        return self._number(rows, keys, [], 1, None)

    def _earliest(self, depth):
        self.features.add("earliest")
        rows = self._from(depth)
        time, keys = self._pick(_times(rows.columns)), self._keys(rows.columns, 1, 3)
        return self._number(rows, keys, self._order(rows, 0), 1, time.family, first=time)

    def _top_of_window(self, depth):
        self.features.add("top-N of a window")
        rows = self._windowed(depth) if self._chance(0.6) else self._from(depth)
        time = self._pick(_times(rows.columns)[-2:])
        keys = [time, *self._keys(rows.columns, 0, 1)]
        return self._number(rows, keys, self._order(rows, 1), self._rng.randint(1, 3), time.family)

    def _top_so_far(self, depth):
        self.features.add("top-N so far")
        rows, n = self._from(depth), self._rng.randint(1, 3)
        keys = self._keys(rows.columns, 0, 2)
        order = self._some(_times(rows.columns), 0, 1) + self._order(rows, 1)
        return self._keyed(self._number(rows, keys, order, n, ""), len(keys) + 1)
