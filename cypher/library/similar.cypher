// The $top nodes most like the one whose key is $key. A distance is negated: higher is nearer.
{{ranking}}
