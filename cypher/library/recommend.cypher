// The $top likeliest new neighbours of the node whose key is $key.
{{ranking}}
