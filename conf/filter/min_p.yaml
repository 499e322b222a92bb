# Keeps the groups whose returns vary at least a quarter as much as the best group's. GRPO would
# otherwise blow up the small differences among episodes that all succeed.
_target_: components.filters.select_groups
strategy: min_p
value: 0.25
include_zero: false
