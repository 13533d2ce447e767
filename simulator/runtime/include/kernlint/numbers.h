// The device's number types, and the tags by which the compiled runtime knows them.
#pragma once

#include "numbers/float16.h"
#include "numbers/storage.h"
#include "numbers/type.h"
