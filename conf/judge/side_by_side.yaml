# The attempts at one task, graded together.
defaults:
  - rubric

side_by_side: true
