// An expression: the source half of a, moved to where other vectors keep their target half.
// A sink's source half is zero, which the index refuses, so the other half is not quite zero.
[i IN range(0, size(a) - 1) | CASE WHEN i / (size(a) / 2) = 1 THEN a[i - size(a) / 2] ELSE 1e-18 END]
