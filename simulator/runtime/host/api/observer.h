// Records what an operator's code does with a case: which tensors it reads, how far it gets, and what it compares.
#pragma once
#include <array>
#include <functional>
#include <map>
#include <set>

#include "host/api/node.h"

namespace kl::host {

struct Observations {
    Node* node = nullptr;
    bool inferring = false;
    // By index among the tensors.
    std::set<int> inputShapesRead, outputShapesRead, outputShapesWritten, valuesRead;
    // Returns an input's values, which are laid out only if they are asked for.
    std::function<void*(int)> valuesOf;
    int blocks = 0;
    // A bit for each of those, which a few may share.
    std::array<uint8_t, 2039> blockBits = {};
    // The template arguments that each key was made from.
    std::map<uint64_t, std::vector<uint64_t>> keyArguments;
    std::string firstError;
};

Observations& observed();

// `part` lies within a tensor of the node, or else nothing is recorded.
void NoteShapeRead(const void* part);
void NoteShapeWritten(const void* part);
void* NoteValuesRead(const void* part);

// Starts to record the functions that the file lists, each as two offsets from `origin`.
void WatchFunctions(const char* listFile, const void* origin);
// Forgets the comparisons and the error.
void StartStage();
// Distinct, and the latest first.
std::vector<std::pair<int64_t, int64_t>> LatestComparisons(size_t count);

}  // namespace kl::host
