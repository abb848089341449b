SHOW INDEXES
YIELD name, type, entityType, labelsOrTypes, properties, state, populationPercent, options, failureMessage
RETURN name, type, entityType, labelsOrTypes, properties, state, populationPercent, options, failureMessage
