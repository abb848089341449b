{{language}}
MATCH (n) WHERE elementId(n) = $_id
RETURN {{known}}
