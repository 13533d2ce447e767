// Cross-core flags between a cube core and its vector cores. Each call acts for the current operation.
#pragma once
#include "core/ordering.h"

namespace kl {

// In the other mode, 2, a cube core signals both vector cores, and waits for both.
constexpr uint8_t kOneVectorCore = 4;

void SetGroupFlag(uint8_t mode, Pipe pipe, uint16_t id, Site site);
void WaitGroupFlag(uint8_t mode, Pipe held, uint16_t id, Site site);
void ResetGroupFlags();
void CheckGroupFlagsAtEnd();

}  // namespace kl
