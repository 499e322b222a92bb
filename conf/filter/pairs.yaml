# For DPO, which learns most from failures that are nearly the same as a success.
defaults:
  - lenient

min_reward: null
valid_calls: false
near_duplicates: null
