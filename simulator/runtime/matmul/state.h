// What the runtime knows of one Matmul object on one core.
#pragma once
#include <deque>
#include <utility>

#include "core/core_state.h"
#include "core/gm.h"
#include "cube/access.h"
#include "kernlint/matmul/engine.h"

namespace kl::matmul {

// The cube's sizes, signed and in 64 bits: a matrix in GM can be large, and a tiling's fields negative.
constexpr int64_t kFractalRows = cube::kFractalRows;
constexpr int64_t BitsOf(Type type) { return cube::BitsOf(type); }
constexpr int64_t BlockElements(Type type) { return cube::RowLength(type); }

constexpr int64_t Parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }
constexpr int64_t Up(int64_t value, int64_t unit) { return Parts(value, unit) * unit; }
inline bool IsIn(const Place& place, AscendC::Hardware memory)
{
    return place.isLocal && MemoryOf(place.local) == memory;
}

struct Window {
    int64_t row, rows, column, columns;
};

// Where a matrix's elements lie. It is cut into strips of `strip` columns, and `pitch` counts the rows of one.
// With no strips, `pitch` counts the elements of a row.
struct Layout {
    int64_t start = 0;
    int64_t pitch = 0;
    int64_t strip = 0;

    // Calls `visit(offset, part)` for parts of the window that are contiguous, row after row.
    template <typename Visit>
    void ForEachRun(const Window& window, Visit visit) const
    {
        const int64_t width = strip ? strip : pitch, end = window.column + window.columns;
        for (int64_t column = window.column, next; column < end; column = next) {
            next = strip ? std::min(Up(column + 1, strip), end) : end;
            const int64_t first = start + (strip ? column / strip * strip * pitch + column % strip : column);
            const int64_t rows = next - column == width ? window.rows : 1;
            for (int64_t row = window.row; row < window.row + window.rows; row += rows) {
                visit(first + row * width, Window{row, rows, column, next - column});
            }
        }
    }
};

// Dense rows of floats, or of int32_t for an integer type, with the Undefined flags of each.
struct Block {
    Block(int64_t rows = 0, int64_t columns = 0)
        : rows(rows), columns(columns), words(rows * columns), undefined(words.size())
    {
    }
    template <typename T>
    T* as() const
    {
        return reinterpret_cast<T*>(const_cast<uint32_t*>(words.data()));
    }
    Block Transposed() const;

    int64_t rows, columns;
    std::vector<uint32_t> words;
    std::vector<uint8_t> undefined;
};

struct Data {
    std::vector<uint8_t> bytes, undefined;
};

struct Operand {
    Place place;
    bool isSet = false, isTransposed = false;
    std::optional<Scalar> fill;
    std::optional<Data> sent;  // a tensor in UB, as it was when the vector core sent it
    int64_t start = 0;         // of the batch being worked on
};

// Bytes of GM that the cube core has read for a vector core.
struct Load {
    const GmBuffer* buffer;
    uint64_t start, end;
    uint64_t stores;  // the launch's until then
    AuthorId author;
};

inline void WriteLocal(const UbRef& tensor, int64_t offset, const Data& data)
{
    cube::WriteLocal(tensor, offset, data.bytes.data(), data.undefined.data(), data.bytes.size());
}

// Part of a result on its way to a vector core's UB.
struct Delivery {
    int64_t offset;
    Data data;
};

struct Reply {
    Event done;
    std::optional<size_t> sharedNumber;  // if another core asked for the work, which of their requests it was
    std::vector<Load> loads;
    std::optional<UbRef> local;  // where the result goes, if not to GM
    uint8_t* address = nullptr;  // of a result in the workspace
    int64_t bytes = 0;
};

enum class Role : uint8_t {
    Direct,  // a cube core that does its own work
    Client,  // a vector core that asks its cube core
    Idle,    // the other kind of core, which ignores the object's calls
};

// Which block of the result, and which part of K.
struct Step {
    int64_t m, n, k;
};

struct State {
    const Kind* kind = nullptr;
    const MatmulConfig& config() const { return kind->fixed.cfg; }
    Operand& operator[](Input input) { return operands[int(input)]; }
    bool SumsIntegers() const { return !is_float(kind->a.type); }
    Window WindowOf(const Step& step) const;

    Role role = Role::Direct;
    bool isStarted = false, sharesWork = false;
    int number = 0;
    uint8_t sub = 0;
    TCubeTiling tiling{};  // with the shapes that the kernel has set since
    int64_t outputWidth = 0;
    uint32_t batchA = 1, batchB = 1;
    bool inBatch = false, skipsBias = false;
    Operand operands[int(Input::Count)];
    std::optional<uint64_t> quantWord;
    std::optional<bool> hf32TiesToZero;  // set while HF32 is on
    uint64_t userInfo = 0, userData = 0;
    uint8_t* workspace = nullptr;

    // The walk over the result. It is planned by the first Iterate after a change.
    std::optional<std::vector<Step>> steps;
    size_t issued = 0, fetched = 0;
    bool isAsync = false, accumulates = false;
    Step current{};
    Block sums;
    std::map<std::pair<int64_t, int64_t>, Block> panels[2];  // of A and B, by their first row or column and depth
    std::pair<int64_t, int64_t> resident[2] = {{-1, -1}, {-1, -1}};

    Event multiplied[2], drained[2];  // the latest first
    std::vector<Load> loads;
    std::vector<Delivery> deliveries;
    std::deque<Reply> awaited, results;
    size_t meetings = 0;
    std::optional<size_t> sharedNumber;
};

State& StateOf(const Engine& engine);

inline const UbRef* LocalOf(const Place& place) { return place.isLocal ? &place.local : nullptr; }
inline int64_t BlockArea(const State& state) { return int64_t{state.tiling.baseM} * state.tiling.baseN; }

// walk.cpp

void Plan(State& state, const char* name, Site site);
void ForgetOperands(State& state);
// The current step, on the cube core. `sums` is the program's own L0C.
void Compute(State& state, const char* name, Site site, const UbRef* sums = nullptr, int64_t start = 0);
// Every step, on the cube core.
void Sweep(State& state, const Output& output, int64_t start, const char* name, Site site);
// Waits for the work that was just asked for, or keeps its reply for later.
void Conclude(State& state, const Place& place, Waits waits, const char* name, Site site);
bool HasWorkspace(const State& state, const char* name, Site site);
std::optional<Reply> NextResult(State& state, const char* name, Site site);

// operands.cpp. These and the next run on the cube core.

// Adds one step's product to `state.sums`.
void Multiply(State& state, const char* name, Site site);
Block ReadRow(State& state, Input input, Type type, const Window& window, const char* name, Site site);
Block Read(State& state, const Operand& operand, Type type, const Layout& layout, const Window& window);

// results.cpp

// Writes `state.sums`. `start` counts elements from the output's address.
void Drain(State& state, const Output& output, int64_t start, const char* name, Site site);
void KeepSums(State& state, const UbRef& tensor, int64_t start);
// Of a batch of C in its layout.
Layout BatchLayoutOfC(const State& state, int64_t batch, bool isLocal);

// messages.cpp. These run on the core that made the call.

// On the 950 a cube core with two vector cores has paths to them that do not go through GM.
bool HasDirectPaths();
void SendFromUb(State& state, Input input, const char* name, Site site);
// Runs `work` on the cube core, after what the device orders before it. `toUb` says that it writes this core's UB.
void Ask(State& state, bool toUb, const char* name, Site site, const std::function<void()>& work);
// Takes what has been read and written since the last reply.
Reply ReplySoFar(State& state);
void Await(State& state, const Reply& reply, const UbRef* destination, const char* name, Site site);
void CopyToUb(const UbRef& tensor, int64_t offset, const uint8_t* gm, int64_t bytes, Type type);
void OrderCopyBeforeVector(Site site);

}  // namespace kl::matmul
