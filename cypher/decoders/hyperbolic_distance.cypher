// An expression in the points a and b of the Poincaré ball: arcosh(1 + 2q), which Cypher lacks.
[q IN [
  reduce(sum = 0.0, i IN range(0, size(a) - 1) | sum + (a[i] - b[i]) * (a[i] - b[i]))
    / (1 - reduce(sum = 0.0, x IN a | sum + x * x))
    / (1 - reduce(sum = 0.0, x IN b | sum + x * x))
] | 2 * log(sqrt(q) + sqrt(q + 1))][0]
