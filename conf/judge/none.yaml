# @package _global_
# Logs keep whatever score they hold.
judge: null
