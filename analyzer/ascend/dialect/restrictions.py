"""Every restriction at once."""

from kernlint.analyzer.ascend.dialect.address_spaces import lost_address_spaces
from kernlint.analyzer.ascend.dialect.host_code import host_calls
from kernlint.analyzer.ascend.dialect.language import unsupported_features
from kernlint.analyzer.ascend.dialect.narrowing import narrowings
from kernlint.analyzer.ascend.dialect.queue_forms import wrong_queue_forms
from kernlint.analyzer.ascend.dialect.vector_functions import in_vector_functions
from kernlint.analyzer.ascend.dialect.violation import Violation
from kernlint.analyzer.ascend.unit import TracedUnit

_SEARCHES = (in_vector_functions, narrowings, host_calls, lost_address_spaces, wrong_queue_forms, unsupported_features)


def violations(unit: TracedUnit) -> list[Violation]:
    return [violation for search in _SEARCHES for violation in search(unit)]
