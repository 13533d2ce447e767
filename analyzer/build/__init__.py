"""How a project is built: its CMake, the chips that it declares, and the flags that change a kernel's meaning."""
