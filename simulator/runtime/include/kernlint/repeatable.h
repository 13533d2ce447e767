// Programs seed their test data from std::random_device. Two runs must see the same data to be compared.
#pragma once
#include <random>

namespace std {

struct kl_random_device : mt19937 {
    explicit kl_random_device(const string& = {}) : mt19937(++instances) {}
    double entropy() const { return 0; }

    static inline unsigned instances = 0;
};

}  // namespace std

#define random_device kl_random_device
