SHOW TRANSACTIONS YIELD database, transactionId
WHERE database = $database
RETURN transactionId
