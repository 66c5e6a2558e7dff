//! Where to get a tool that is missing.

/// Each with its package on Debian, and on Fedora.
const TOOLS: [(&str, [&str; 2]); 17] = [
    ("cc", ["gcc", "gcc"]),
    ("gcc", ["gcc", "gcc"]),
    ("c++", ["g++", "gcc-c++"]),
    ("g++", ["g++", "gcc-c++"]),
    ("gfortran", ["gfortran", "gcc-gfortran"]),
    ("clang", ["clang", "clang"]),
    ("mpicc", ["libopenmpi-dev", "openmpi-devel"]),
    ("mpirun", ["openmpi-bin", "openmpi"]),
    ("make", ["make", "make"]),
    ("cmake", ["cmake", "cmake"]),
    ("meson", ["meson", "meson"]),
    ("ninja", ["ninja-build", "ninja-build"]),
    ("autoreconf", ["autoconf", "autoconf"]),
    ("aclocal", ["automake", "automake"]),
    ("libtoolize", ["libtool", "libtool"]),
    ("pkg-config", ["pkgconf", "pkgconf-pkg-config"]),
    ("ccache", ["ccache", "ccache"]),
];

/// None for a tool that we do not know.
pub fn package_of(tool: &str) -> Option<String> {
    Some(match TOOLS.iter().find(|(own, _)| *own == tool)?.1 {
        [debian, fedora] if debian == fedora => format!("`{tool}` comes with the package {debian}"),
        [debian, fedora] => format!("`{tool}` comes with the package {debian} ({fedora} on Fedora and RHEL)"),
    })
}

/// The same for the tool that a shell or `make` says it did not find.
pub fn missing_package(messages: &str) -> Option<String> {
    let complaints = [": not found", ": command not found", ": No such file or directory"];
    let tools = messages.lines().filter_map(|line| complaints.iter().find_map(|end| line.strip_suffix(end)));
    tools.filter_map(|start| start.rsplit(' ').next()).find_map(package_of)
}
