// An expression: the source half of vector a times the target half of vector b.
reduce(sum = 0.0, i IN range(0, size(a) / 2 - 1) | sum + a[i] * b[size(a) / 2 + i])
