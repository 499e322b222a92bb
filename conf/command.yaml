# The commands that take no recipe: evaluate, replay and compare.
home: outputs
run:
  name: null
