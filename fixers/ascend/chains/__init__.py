"""Turns a chain of tensor calls into a vector function.

`site` finds the statements and every run of them, and `paths` reads one run along each way through its `if constexpr`.
`dataflow` makes register instructions of that, `element_types` and `placement` state what they need, and `schedule`
orders them into loops. `rewrite` has the result written by `function_text` and `call_site`, and what is left behind
removed by `dead_code` and `stale_comments`. `host_budget` gives the freed room to the tiles.
"""
