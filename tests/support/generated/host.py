"""A generated program's main(): its settings, the tiling that it computes from them, and its hidden launches."""

from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

HEADER = Path(__file__).with_name("host.h")
USUAL_LAUNCHES = 8
RARE_LAUNCHES = 16


@dataclass(frozen=True)
class Program:
    text: str
    launches: tuple[str, ...]
    """Each is one argument, and starts one kernel. Without any, the program makes the launch that the verifier sees."""
    twist: str = ""
    """What was put in to make a rewrite hazardous, if anything."""
    operations: int = 100_000
    """The original is stopped after this many API calls, as when a negative count wraps."""
    edits_scalars: bool = False
    """Whether the fix edits scalar code that every store depends on, rather than API calls."""
    floats: str = ""
    """The numpy type of its buffers, if they may hold NaNs. Their signs depend on the host's processor."""
    prepared_by: str = ""
    """Another rule, whose fix is applied first to give the original."""
    intended: str = ""
    """For a repair of a fault that every launch shows: the program without it, which the rewrite must agree with."""


class Host:
    def __init__(self, random):
        self.random = random
        self.fields = {}
        """The tiling structure: each field's type and value."""
        self.addresses = []
        self.cores = "1"
        self.check = []
        """Statements that clear `right` if the output is wrong."""
        self._lines = []
        self._usual = {}
        self._rare = []

    def setting(self, name, usual, rare=()):
        """A number that a launch gives. The first usual value is the one that the verifier sees."""
        self._usual[name] = list(usual)
        self._rare += ({name: value} for value in rare)
        self.let(name, f'Setting(launch, "{name}", {usual[0]})')

    def also(self, **settings):
        """Rare values that matter only together."""
        self._rare.insert(0, settings)

    def let(self, name, value):
        self._lines.append(f"const int64_t {name} = {value};")

    def field(self, name, kind, value=None):
        """Returns the field as kernels spell it."""
        self.fields[name] = (kind, value or name)
        return f"${name}"

    def address(self, name, value):
        self.addresses.append(name)
        self._lines.append(f"uint8_t* {name} = {value};")

    def tensors(self, size, sharing="", unit="1"):
        """`x` and `y`. They may be the same memory `in place`, or as `views` that are some `unit`s apart."""
        self.setting("middle", (0, -150, 150))
        self.let("extent", f"{size} + 5 * {unit}" if sharing == "views" else size)
        self.address("x", "device.Numbers<T>(extent, 1, middle)")
        separate = "device.Numbers<T>(extent, 2, 0)"
        if sharing == "in place":
            self.setting("inPlace", (0, 1))
            separate = f"inPlace ? x : {separate}"
        elif sharing == "views":
            self.setting("apart", (0, 1, 2, 3), (4, 5))
            separate = f"apart ? x + apart * {unit} * sizeof(T) : {separate}"
        self.address("y", separate)

    def sharing(self):
        return self.random.choices(("", "in place", "views"), (8, 1, 1))[0]

    def main(self, arguments):
        values = ", ".join(f"static_cast<{kind}>({value})" for kind, value in self.fields.values())
        verdict = ['std::puts(right ? "right" : "wrong");', "failures += !right;"]
        return [
            "int main(int argc, char** argv)",
            "{",
            "aclrtStream stream = nullptr;",
            "aclInit(nullptr);",
            "aclrtSetDevice(0);",
            "aclrtCreateStream(&stream);",
            "int failures = 0;",
            "for (int next = 1; next == 1 || next < argc; next++) {",
            'const char* launch = next < argc ? argv[next] : "";',
            "Device device;",
            *self._lines,
            f"const Plan plan{{{values}}};",
            f"Kernel<<<{self.cores}, nullptr, stream>>>({', '.join([*self.addresses, *arguments])});",
            "aclrtSynchronizeStream(stream);",
            *(["bool right = true;", *self.check, *verdict, "std::fflush(stdout);"] if self.check else []),
            "}",
            "return failures != 0;",
            "}",
        ]

    def launches(self):
        """One rare value at a time, since a launch on which the original faults shows nothing."""
        count = max(RARE_LAUNCHES, len(self._rare))
        rare = islice(cycle(self.random.sample(self._rare, len(self._rare))), count)
        drawn = (
            {name: self.random.choice(values) for name, values in self._usual.items()} | changed
            for changed in (*[{}] * USUAL_LAUNCHES, *rare)
        )
        return tuple(dict.fromkeys("".join(f",{name}={value}" for name, value in each.items()) for each in drawn))
