"""Expression templates for the functions and operators, by result type.

`<type>` is a placeholder for an expression, `<any>` for one whose type is the same throughout the template, and `<a|b>`
for one of the alternatives. The types are those of `tables.VALUES`, and these:

- `number`: an integer or a decimal.
- `small`: an integer near zero.
- `time`: a date, a timestamp or an instant.
- `ratio`: a double that is bit-identical in both engines.
- `inexact`: a double that may differ by rounding, so no other expression may depend on it.
"""

from dialects import cast_for_duckdb

UNIT = "<year|quarter|month|week|day|hour|minute|second>"
PART = "<year|quarter|month|week|day|hour|minute|second|isodow|dayofweek|dayofyear|isoyear>"
INTERVAL = "INTERVAL <1 DAY|3 MONTH|1 YEAR|36 HOUR|90 MINUTE|'2 weeks'|'-1 month'|'45 seconds'>"
ZONE = "'<UTC|Asia/Kolkata|America/New_York|Europe/London>'"
PATTERN = r"'<a|^a|b$|[a-c]+|\d+|\w+|\W|.|é.|a*|\s|[^a]|(?i)É|\bb|^$|\pL+>'"
GROUPS = r"'<(a)(b)?|(\w)(\d*)|(.)(.)|^([^,]*),(.*)>'"
LIKE = "'<a%|%a|%b%|_|__%|a_c|%|%é%|_本%|a%b%|A|%a%a%|%_b>'"
COMPARISON_OPERATORS = "<=|=|≠|!=|≺|≺=|≻|≻=>"
FORMAT = "<%Y-%m-%d|%d/%m/%Y %H:%M:%S|%Y%m%d %I:%M %p|%b %-d, %Y|%Y %j>"

# `<same>` is the requested type.
GENERIC_TEMPLATES = [
    "CASE WHEN <boolean> THEN <same> ELSE <same> END",
    "CASE WHEN <boolean> THEN <same> WHEN <boolean> THEN <same> END",
    "CASE <any> WHEN <any> THEN <same> WHEN <any> THEN NULL ELSE <same> END",
    "if(<boolean>, <same>, <same>)",
    "<coalesce|ifnull|nullif|least|greatest>(<same>, <same>)",
    "<coalesce|least|greatest>(<same>, NULL, <same>, <same>)",
]

TEMPLATES = {
    "integer": [
        "(<integer> <+|-|*|//|%> <integer>)",
        "(<integer> <+|-|*|//|%> <integer> <+|-|*|//|%> <integer>)",
        "(- <integer>)",
        "abs(<integer>)",
        "<length|len>(<text>)",
        "<strpos|instr>(<text>, <text>)",
        "position(<text> IN <text>)",
        "CAST(<number> AS BIGINT)",
        "TRY_CAST(<number> AS INTEGER)",
        "CAST(<ratio> AS BIGINT)",
        "<boolean>::INTEGER",
        "TRY_CAST(<integer> * 20 AS <TINYINT|UTINYINT>)::BIGINT",
        r"TRY_CAST(regexp_extract(<text>, '\d+') AS INTEGER)",
        f"{PART}(<time>)",
        "extract(<year|month|day|hour|minute|dow|doy|isodow|week|quarter> FROM <time>)",
        f"date_part('{PART}', <time>)",
        f"date_diff('{UNIT}', <date>, <date>)",
        f"datediff('{UNIT}', <timestamp>, <timestamp>)",
        f"date_diff('{UNIT}', <instant>, <instant>)",
        "(<date> - <date>)",
        "epoch_ms(<time>)",
    ],
    "decimal": [
        "(<decimal> <+|-|*|%> <number>)",
        "(<integer> <+|-|*> <decimal>)",
        "(- <decimal>)",
        "<abs|round|floor|ceil|ceiling|trunc>(<decimal>)",
        "round(<decimal>, <0|1|2|-1>)",
        "CAST(<number> AS DECIMAL(<18,1|18,0|20,4>))",
        "TRY_CAST(<number> AS DECIMAL(<2,1|3,2>))",
        "coalesce(<decimal>, <integer>)",
        cast_for_duckdb("epoch(<time>)", "DECIMAL(18,3)"),
        cast_for_duckdb("epoch(<timestamp> - <timestamp>)", "DECIMAL(18,3)"),
        cast_for_duckdb("<floor|ceil|round>(<ratio>)", "DECIMAL(18,0)"),
    ],
    "ratio": ["(<integer> / <integer>)", "CAST(<integer> AS DOUBLE)", "abs(<ratio>)", "(- <ratio>)"],
    "inexact": [
        "(<number> / <number>)",
        "(<inexact> <+|-|*> <number>)",
        "(<ratio> <+|-|*|/> <ratio>)",
        "sqrt(abs(<number>))",
        "<ln|log10|log2>(abs(<number>) + 1)",
        "exp(<small>)",
        "<pow|power>(<number>, <0|2|3>)",
        "CAST(<decimal> AS DOUBLE)",
        "coalesce(<inexact>, <number>)",
    ],
    "text": [
        "(<text> || <text>)",
        "(<text> || <integer> <+|*> <small> || <date>)",
        "concat(<text>, <integer>, <text>)",
        "concat(<boolean>, <timestamp>)",
        "<lower|upper|trim|ltrim|rtrim>(<text>)",
        "<trim|ltrim|rtrim>(<text>, <text>)",
        "trim(<BOTH|LEADING|TRAILING> '<a|é |a,>' FROM <text>)",
        "<substr|substring|left|right>(<text>, <small>)",
        "substr(<text>, <small>, <small>)",
        "substring(<text> FROM <small> FOR <small>)",
        "replace(<text>, <text>, <text>)",
        "split_part(<text>, '<,| |a|é|>', <small>)",
        f"regexp_extract(<text>, {PATTERN})",
        f"regexp_extract(<text>, {GROUPS}, <0|1|2>)",
        f"regexp_replace(<text>, {PATTERN}, '<|x|$1|[\\0]>'<|, 'g'|, 'i'|, 'gi'>)",
        f"regexp_replace(<text>, {GROUPS}, '\\2-\\1'<|, 'g'>)",
        "CAST(<integer> AS VARCHAR)",
        "CAST(<date> AS VARCHAR)",
        "<timestamp>::TEXT",
        "<boolean>::VARCHAR",
        f"strftime(<time>, '{FORMAT}')",
        "strftime(<time>, '<%a %A %B %y|%U %W %V %G %u %w|%S.%f %g|%c|%x %X %%|%-m %-H %-j>')",
    ],
    "boolean": [
        *[f"(<any> {COMPARISON_OPERATORS} <any>)"] * 6,
        f"(<number> {COMPARISON_OPERATORS} <number>)",
        f"(<ratio> {COMPARISON_OPERATORS} <integer>)",
        f"(<time> {COMPARISON_OPERATORS} <time>)",
        f"(<date> {COMPARISON_OPERATORS} '2024-02-29')",
        *["(<boolean> <AND|OR> <boolean>)"] * 3,
        "(<boolean> <AND|OR> <|NOT ><boolean> <AND|OR> <boolean>)",
        "(NOT <boolean>)",
        *["(<any> IS <|NOT >NULL)"] * 2,
        "(<boolean> IS <|NOT ><TRUE|FALSE>)",
        "(<any> IS <|NOT >DISTINCT FROM <any>)",
        "(<any> IS <|NOT >DISTINCT FROM <any> <AND|OR> <boolean>)",
        "(<any> <|NOT >BETWEEN <any> AND <any>)",
        "(<any> <|NOT >IN (<any>, <any><||, NULL>))",
        "(<number> <|NOT >IN (1, 2.50, -1, 0, 10, 0.5<||, NULL>))",
        "(<text> <|NOT >IN ('a', 'é', '', 'ab', 'a long text that ends', <text>))",
        f"(<text> <|NOT ><LIKE|ILIKE> {LIKE})",
        "(<text> <LIKE|ILIKE> <text>)",
        "(<text> LIKE '<a!%|a!_c|%!%%>' ESCAPE '!')",
        "<contains|starts_with|ends_with>(<text>, <text>)",
        f"regexp_matches(<text>, {PATTERN}<|, 'i'>)",
        "CAST(<integer> AS BOOLEAN)",
    ],
    "date": [
        "(<date> <+|-> <small>)",
        "CAST(<time> AS DATE)",
        "make_date(2020 + <small>, 6 + <small>, 10 + <small>)",
        "TRY_CAST(<text> AS DATE)",
        "CAST(CAST(<date> AS VARCHAR) AS DATE)",
    ],
    "timestamp": [
        f"(<timestamp> <+|-> {INTERVAL})",
        f"(<date> <+|-> {INTERVAL})",
        f"({INTERVAL} + <timestamp>)",
        "(<timestamp> + INTERVAL (<small>) <DAY|MONTH|HOUR>)",
        "(<timestamp> + INTERVAL (<small> * 0.75) <SECOND|MINUTE>)",
        "(<timestamp> - <small> * INTERVAL 1 <DAY|MONTH>)",
        f"date_trunc('{UNIT}', <timestamp>)",
        f"date_trunc('{UNIT}', <date>)",
        "CAST(<time> AS TIMESTAMP)",
        "coalesce(<timestamp>, <date>)",
        f"try_strptime(strftime(<timestamp>, '{FORMAT}'), '{FORMAT}')",
        "strptime(strftime(<timestamp>, '%d.%m.%Y %H:%M'), '%d.%m.%Y %H:%M')",
        f"epoch_ms({cast_for_duckdb('<small> * 123456789.0', 'BIGINT')})",
        f"(<instant> AT TIME ZONE {ZONE})",
    ],
    "instant": [
        f"(<instant> <+|-> {INTERVAL})",
        f"date_trunc('{UNIT}', <instant>)",
        "CAST(<time> AS TIMESTAMPTZ)",
        "to_timestamp(<small> * 100000.5)",
        f"timezone({ZONE}, <timestamp>)",
    ],
}

# `<filter>` is a FILTER clause or nothing.
GENERIC_AGGREGATES = ["<min|max>(<||DISTINCT ><same>)<filter>"]
AGGREGATES = {
    "integer": [
        "count(*)<filter>",
        "count(<|DISTINCT ><any>)<filter>",
        "count(DISTINCT <any>)<filter>",
        cast_for_duckdb("sum(<||DISTINCT ><integer>)<filter>", "BIGINT"),
    ],
    "decimal": ["sum(<||DISTINCT ><decimal>)<filter>"],
    # DuckDB's quantile is a double, and its cast rounds half to even.
    "ratio": ["median(<integer>)<filter>::DOUBLE", "quantile_cont(<integer>, <0|0.25|0.75|1>)<filter>::DOUBLE"],
    "inexact": [
        "<avg|mean>(<||DISTINCT ><number>)<filter>",
        "<sum|avg>(<||DISTINCT ><ratio>)<filter>",
        "<variance|var_samp|var_pop|stddev|stddev_samp|stddev_pop>(<||DISTINCT ><number>)<filter>",
        # DuckDB truncates a decimal's quantile to the decimal's scale.
        f"median(<||DISTINCT >{cast_for_duckdb('<decimal>', 'DOUBLE')})<filter>",
        f"quantile_cont({cast_for_duckdb('<number>', 'DOUBLE')}, <0.1|0.5|0.99>)<filter>",
    ],
}

LISTS = [
    "string_split(<text>, '<,| |a|é|,,>')",
    f"regexp_extract_all(<text>, {PATTERN})",
    f"regexp_extract_all(<text>, {GROUPS}, <1|2>)",
]
