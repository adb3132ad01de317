-- The same shop in PostgreSQL 14 or later, for postgres.yaml:
--   psql "$ARCLI_DATABASE_URL" -f agents/order-support/postgres.sql
BEGIN;
CREATE SCHEMA shop;

CREATE TABLE shop.orders (
    id text PRIMARY KEY,
    item text NOT NULL,
    status text NOT NULL,
    delivery_date date NOT NULL
);
INSERT INTO shop.orders VALUES
    ('1041', 'Desk lamp', 'shipped', current_date + 2),
    ('1042', 'Rain jacket', 'delivered', current_date - 9),
    ('1043', 'Coffee grinder', 'delivered', current_date - 45);

-- SECURITY DEFINER lets a role call these with no right to the table itself.
CREATE PROCEDURE shop.lookup_order(
    order_id text, OUT item text, OUT status text, OUT delivery_date date
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = shop, pg_temp AS $$
BEGIN
    SELECT o.item, o.status, o.delivery_date INTO item, status, delivery_date
    FROM orders o WHERE o.id = order_id;
    IF NOT FOUND THEN
        RAISE 'There is no order %.', order_id;
    END IF;
END $$;

CREATE PROCEDURE shop.check_return(order_id text, OUT returnable boolean, OUT days_left integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = shop, pg_temp AS $$
DECLARE
    item text; status text; arrived date;
BEGIN
    CALL lookup_order(order_id, item, status, arrived);
    days_left := CASE status WHEN 'delivered' THEN greatest(arrived + 30 - current_date, 0) ELSE 0 END;
    returnable := days_left > 0;
END $$;

CREATE PROCEDURE shop.start_return(order_id text, OUT return_code text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = shop, pg_temp AS $$
BEGIN
    UPDATE orders SET status = 'returning'
    WHERE id = order_id AND status = 'delivered' AND delivery_date + 30 > current_date;
    IF NOT FOUND THEN
        RAISE 'Order % cannot be returned.', order_id;
    END IF;
    return_code := 'R-' || order_id;
END $$;

-- The database decides what an agent may do. For a role that can only look:
--   GRANT USAGE ON SCHEMA shop TO help_desk;
--   GRANT EXECUTE ON PROCEDURE shop.lookup_order, shop.check_return TO help_desk;
REVOKE EXECUTE ON ALL PROCEDURES IN SCHEMA shop FROM PUBLIC;
COMMIT;
