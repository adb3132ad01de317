#!/usr/bin/env python3
"""Calendar arithmetic. Dates are YYYY-MM-DD, or `today`."""

import argparse
from datetime import date, timedelta


def day(text: str) -> date:
    try:
        return date.today() if text == "today" else date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a real date as YYYY-MM-DD") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    weekday = commands.add_parser("weekday", help="the day of the week of a date")
    weekday.add_argument("date", type=day)
    between = commands.add_parser("between", help="the number of days between two dates")
    between.add_argument("dates", type=day, nargs=2)
    add = commands.add_parser("add", help="the date some days later, or earlier if negative")
    add.add_argument("date", type=day)
    add.add_argument("days", type=int)
    given = parser.parse_args()

    if given.command == "weekday":
        print(f"{given.date} is a {given.date:%A}")
    elif given.command == "between":
        days = (max(given.dates) - min(given.dates)).days
        print(days, "day" if days == 1 else "days")
    else:
        try:
            print(given.date + timedelta(days=given.days))
        except OverflowError:
            parser.error("the result is outside the years 1 to 9999")


if __name__ == "__main__":
    main()
