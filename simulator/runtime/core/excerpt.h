// Runs only parts of a launch that is too long to simulate. See `Excerpt` in settings.py.
#pragma once
#include <cstdint>

namespace kl {

bool IsExcerpt();
// Call at each access to GM, with its cost in operations. Stops the other cores, and one that has gone on too long.
void NoteExcerptAccess(uint64_t cost);
// Call after each store to an output. Once there are enough, the core's next operation stops it.
void NoteExcerptOutput(uint64_t bytes);
void NoteExcerptCoreEnded();
void ReportExcerpt();

}  // namespace kl
