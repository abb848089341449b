// The softmax of that score, over all nodes with the second one's label.
{{query}}
