SELECT 9 AS opens, 18 AS closes
