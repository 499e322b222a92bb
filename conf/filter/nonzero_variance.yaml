# Drops only the groups whose episodes all got the same return.
_target_: components.filters.select_groups
strategy: top_p
value: 1.0
include_zero: false
