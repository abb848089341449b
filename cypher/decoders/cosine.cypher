// An expression in the vectors a and b.
reduce(sum = 0.0, i IN range(0, size(a) - 1) | sum + a[i] * b[i])
  / sqrt(reduce(sum = 0.0, x IN a | sum + x * x) * reduce(sum = 0.0, x IN b | sum + x * x))
