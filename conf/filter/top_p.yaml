# The reward-variance filter of RAGEN.
_target_: components.filters.select_groups
strategy: top_p
value: 0.9
include_zero: true
