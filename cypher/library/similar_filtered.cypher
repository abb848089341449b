// The same among the nodes whose property $filter equals $value; any condition on `other` will do.
// It scores all that pass, because an index filters only afterwards and may leave too few.
{{ranking}}
