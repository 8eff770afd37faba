"""When each package came into a project and when it went, worked out from the table `events`.

An event is about one declaration, and a package can have many. So each package's declarations are counted
along the history. It comes when that count leaves zero, and goes when the count returns there. A move to
another file or scope is therefore neither. Nor is a time in which its declarations could not be read.
"""

from repomine.report.kit.sheets import Sheet

from .usage import IS_OF_THE_PROJECT

_PACKAGE = "PARTITION BY repo, ecosystem, package"
_SO_FAR = f"{_PACKAGE} ORDER BY place"


def turns(events: Sheet) -> Sheet:
    """A row for each commit and package. Its `turn` is `came`, `went`, `hidden`, `shown` or null."""
    # The table is in the order of history, which the commits' clocks need not be.
    numbered = events.select("*, row_number() OVER () AS place").where(IS_OF_THE_PROJECT)
    of_others = numbered.select("*", f"QUALIFY NOT arg_max(own, place) OVER ({_PACKAGE})")
    steps = of_others.select(
        """repo, ecosystem, package, commit, min(time) AS time, min(place) AS place,
        count(*) FILTER (event IN ('added', 'readable'))
            - count(*) FILTER (event IN ('removed', 'unreadable')) AS growth,
        bool_or(event = 'unreadable') AS hides,
        bool_or(event = 'changed' OR (event = 'moved' AND before IS DISTINCT FROM after)) AS changes,
        arg_min(scope, (scope <> 'runtime', scope)) AS scope""",
        "GROUP BY repo, ecosystem, package, commit",
    )
    counted = steps.select(f"*, sum(growth) OVER ({_SO_FAR}) AS declarations")
    return counted.select(
        f"""*, CASE
            WHEN declarations = 0 AND growth < 0 THEN if(hides, 'hidden', 'went')
            WHEN declarations = growth AND growth > 0 THEN if(lag(hides) OVER ({_SO_FAR}), 'shown', 'came')
        END AS turn"""
    )


def stays(turns: Sheet) -> Sheet:
    """A row for each time that a package came. `last_turn` says how that ended, if it did."""
    numbered = turns.select(f"*, count(*) FILTER (turn = 'came') OVER ({_SO_FAR}) AS stay")
    return numbered.select(
        """repo, ecosystem, package, arg_min(scope, place) AS first_scope,
        arg_min(time, place) AS came, arg_max(turn, place) AS last_turn,
        arg_max(time, place) FILTER (turn IS NOT NULL) AS last_time,
        max(place) FILTER (turn IN ('came', 'went')) AS place""",
        "GROUP BY repo, ecosystem, package, stay",
    )
