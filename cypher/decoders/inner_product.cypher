// An expression in the vectors a and b.
reduce(sum = 0.0, i IN range(0, size(a) - 1) | sum + a[i] * b[i])
