_target_: components.envs.rows.RowsEnv # Set env.data.
