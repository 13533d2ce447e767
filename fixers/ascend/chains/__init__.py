"""Turns a chain of tensor calls into a vector function.

`site` finds the statements and every run of them, and `paths` reads one run along each way through its `if constexpr`.
`dataflow` makes register instructions of that, `element_types` and `placement` state what they need, and `schedule`
orders them into loops. `function_text` and `call_site` write the result.
"""
