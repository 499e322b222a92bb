_target_: components.filters.keep_all
