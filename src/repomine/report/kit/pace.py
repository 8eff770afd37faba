"""How often something happened, in all and lately."""

from repomine.formatting import count
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet


def pace(
    report: Page, sheet: Sheet, what: str, measure: str = "count(*)", time: str = "time", by: str = ""
) -> None:
    """`measure` is one aggregate, and `what` takes an s. `by` says whose they are, if not everyone's."""
    month = '"report month"'
    years_ago = '"report years"'
    dated = sheet.select(f"*, date_trunc('month', {sheet.credible(time)}) AS {month}")
    first, last, total = dated.totals(f"min({month})", f"max({month})", measure)
    if last is None:
        return
    span = f"In {last:%B %Y}" if first == last else f"From {first:%B %Y} to {last:%B %Y}"
    text = f"{span} there {'was' if total == 1 else 'were'} {count(total or 0, sheet.choice.of(what))}"
    text += f" by {by}." if by else "."
    months = 12 * (last.year - first.year) + last.month - first.month + 1
    if months >= 24:
        aged = dated.select(f"*, date_diff('month', {month}, max({month}) OVER ()) // 12 AS {years_ago}")
        recent, before = aged.totals(
            f"coalesce({measure} FILTER ({years_ago} = 0), 0)",
            f"coalesce({measure} FILTER ({years_ago} = 1), 0)",
        )
        text += f" The last twelve of those months had {recent:,}, and the twelve before had {before:,}."
    report.sentence(text)
