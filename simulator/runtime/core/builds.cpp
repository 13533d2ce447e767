#include "core/builds.h"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <utility>

#include "core/core_state.h"
#include "gtest/gtest.h"
#include "kernlint/launch.h"
#include "kernlint/tiling.h"

namespace kl {

uint64_t tilingKey = 0;

namespace {

// Programs note these from their static initialisers.
struct Notes {
    std::vector<Entry> entries[2];  // by whether they are for cube cores
    bool loadingCubeBuild = false;
    std::map<std::pair<const void*, uint64_t>, GroupShape> types;
    GroupShape preferred;
    bool shaping = false;
};

Notes& notes()
{
    static Notes& all = *new Notes;
    return all;
}

void LoadCubeBuild(const char* path)
{
    const auto tests = unit_test::cases();  // its copies of the program's tests must not run as well
    notes().loadingCubeBuild = true;
    if (dlopen(path, RTLD_NOW | RTLD_LOCAL) == nullptr) NotSimulated(dlerror(), LatestSite());
    notes().loadingCubeBuild = false;
    unit_test::cases().resize(tests.size());
    if (notes().entries[true].size() == notes().entries[false].size()) return;
    NotSimulated("host code that launches other kernels when it is built for cube cores", LatestSite());
}

GroupShape Declared(const void* kernel, uint64_t key)
{
    for (const uint64_t each : {key, kEveryKey}) {
        if (const auto type = notes().types.find({kernel, each}); type != notes().types.end()) return type->second;
    }
    return {};
}

// The build says how many vector cores go with each cube core, if there are to be any cube cores.
GroupShape Inferred()
{
    const char* vectors = std::getenv("KERNLINT_UNTYPED_RATIO");
    if (vectors == nullptr) return {0, 1};
    return notes().preferred ? notes().preferred : GroupShape{1, static_cast<uint8_t>(std::atoi(vectors))};
}

}  // namespace

uint32_t NoteEntry(Entry enter)
{
    auto& entries = notes().entries[notes().loadingCubeBuild];
    entries.push_back(enter);
    return entries.size() - 1;
}

Entry EntryOf(uint32_t number, bool forCubeCore)
{
    if (forCubeCore && std::getenv("KERNLINT_CUBE_BUILD_FAILED")) NotSimulated("a cube core's code", LatestSite());
    const char* path = forCubeCore ? std::getenv("KERNLINT_CUBE_BUILD") : nullptr;
    if (path && notes().entries[true].empty()) LoadCubeBuild(path);
    return notes().entries[path != nullptr].at(number);
}

bool NoteTaskType(const void* kernel, uint64_t key, GroupShape shape)
{
    return notes().types.try_emplace({kernel, key}, shape).second;
}

void PreferShape(GroupShape shape) { notes().preferred = shape; }

void UsesCubeUnit() {}

void BeginShaping() { notes().shaping = true; }

void EnterKernel(const void* kernel, const void* anyKernel, uint64_t key, GroupShape marked)
{
    if (running == nullptr || !std::exchange(notes().shaping, false)) return;
    GroupShape shape = marked;
    if (!shape) shape = Declared(kernel, key);
    if (!shape) shape = Declared(anyKernel, key);
    if (!shape) shape = Inferred();
    // The older chips have both units in one core, of which only the vector unit is simulated.
    if (shape.cubes == 0 || BorrowsModel()) return;
    if (shape.cubes > 1 || shape.vectors >= kGroupMembers) NotSimulated("this ratio of cores", LatestSite());
    Restart(shape);
}

}  // namespace kl
