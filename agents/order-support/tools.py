"""The order-support agent's tools. The data lives in memory, so every run starts afresh."""

import sqlite3
import threading

_SAMPLE = """
CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT, status TEXT, delivery_date TEXT);
INSERT INTO orders VALUES
    ('1041', 'Desk lamp', 'shipped', date('now', '+2 days')),
    ('1042', 'Rain jacket', 'delivered', date('now', '-9 days')),
    ('1043', 'Coffee grinder', 'delivered', date('now', '-45 days'));
CREATE VIEW order_facts AS
    SELECT *, max(30 - CAST(julianday('now') - julianday(delivery_date) AS INTEGER), 0) AS days_left
    FROM orders;
"""

# A batch calls tools from several threads.
_lock = threading.RLock()
_database = sqlite3.connect(":memory:", check_same_thread=False)
_database.row_factory = sqlite3.Row
_database.executescript(_SAMPLE)


def lookup_order(order_id: str) -> dict:
    with _lock:
        row = _database.execute("SELECT * FROM order_facts WHERE id = ?", [order_id]).fetchone()
    if row is None:
        raise LookupError(f"There is no order {order_id}.")
    # The model sees only the outputs that the agent declares.
    return dict(row)


def check_return(order_id: str) -> dict:
    order = lookup_order(order_id)
    days_left = order["days_left"] if order["status"] == "delivered" else 0
    return {"returnable": days_left > 0, "days_left": days_left}


def start_return(order_id: str) -> str:
    with _lock, _database:
        if not check_return(order_id)["returnable"]:
            raise ValueError(f"Order {order_id} cannot be returned.")
        _database.execute("UPDATE orders SET status = 'returning' WHERE id = ?", [order_id])
    return f"R-{order_id}"
