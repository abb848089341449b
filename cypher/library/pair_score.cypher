// The method's own score for the nodes whose keys are $key and $other_key.
{{query}}
