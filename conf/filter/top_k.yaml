# A harder filter: the quarter of the groups with the most variance.
_target_: components.filters.select_groups
strategy: top_k
value: 0.25
