"""How long a file of 1,000,000 customers takes to be read and segmented, cold, and how much memory that needs."""

import csv
import random
import resource
import shutil
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from uuid import uuid4

from django.conf import settings

from agents.files.folder import Folder
from agents.tables.query import describe_tables, run_query

CUSTOMERS = 1_000_000
SEGMENTS = """
    SELECT CASE WHEN total_spent < 1000 THEN 'regular' WHEN last_order_date >= '2025-01-01' THEN 'active'
        ELSE 'lapsed' END AS segment, count(*) AS customers, sum(orders) AS orders, sum(total_spent) AS spent
    FROM customer GROUP BY segment ORDER BY segment
"""
_HEADER = ["id", "name", "email", "city", "signup_date", "last_order_date", "orders", "total_spent"]
_CITIES = ["Zürich", "Malmö", "Lyon", "São Paulo", "Leeds", "Köln", "Austin", "Porto"]


def write_customers(path: Path, count: int, messy: bool) -> None:
    """The same customers either way. The messy file is as a German spreadsheet saves it, with a title and gaps."""
    chance = random.Random(0)
    days = [f"{date(2019, 1, 1) + timedelta(day):{'%d.%m.%Y' if messy else '%Y-%m-%d'}}" for day in range(2500)]
    with path.open("w", encoding="cp1252" if messy else "utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";" if messy else ",")
        writer.writerows(
            [["Customer export"], [], [name.replace("_", " ").title() for name in _HEADER]] if messy else [_HEADER]
        )
        for number in range(1, count + 1):
            signup, last_order = sorted(chance.choices(range(len(days)), k=2))
            whole, cents = divmod(int(chance.expovariate(1 / 60_000)), 100)
            spent = f"{whole:,}".replace(",", ".") + f",{cents:02} €" if messy else f"{whole}.{cents:02}"
            who = [number, f"Customer {number}", f"customer{number}@example.com", chance.choice(_CITIES)]
            writer.writerow([*who, days[signup], days[last_order], chance.randint(1, 60), spent])
            if messy and number % 1000 == 0:
                writer.writerow([""] * len(_HEADER))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        settings.configure(SAYSO_HOME=home)
        results = []
        for messy in (False, True):
            folder = Folder(uuid4())
            write_customers(path := folder.made() / "customer.csv", CUSTOMERS, messy)
            began, cpu = time.perf_counter(), _cpu_seconds()
            describe_tables(folder, seconds=300)
            described = time.perf_counter()
            results.append(run_query(folder, SEGMENTS, max_rows=10, seconds=300).rows)
            ended = time.perf_counter()
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024  # Linux counts in KiB
            print(
                f"{'messy' if messy else 'clean'}, {path.stat().st_size / 1e6:.0f} MB: {ended - began:.1f} s,"
                f" of which the query {ended - described:.1f} s; {_cpu_seconds() - cpu:.1f} s of CPU;"
                f" at most {peak / 1e6:.0f} MB so far"
            )
            shutil.rmtree(folder.home)
        assert results[0] == results[1], "the two files must give the same segments"


if __name__ == "__main__":
    main()
