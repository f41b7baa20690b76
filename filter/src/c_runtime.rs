//! The C and C++ runtimes: their libraries, and the start-up functions that they add to every module.

/// What the start files of glibc, musl, GCC and compiler-rt add to every program and library.
pub const START_UP_FUNCTIONS: [&str; 15] = [
    "_start",
    "_start_c",
    "_init",
    "_fini",
    "frame_dummy",
    "register_tm_clones",
    "deregister_tm_clones",
    "__do_global_ctors_aux",
    "__do_global_dtors_aux",
    "__do_init",
    "__do_fini",
    "__libc_csu_init",
    "__libc_csu_fini",
    "_dl_relocate_static_pie",
    "call_gmon_start",
];

/// File names, up to their versions.
#[rustfmt::skip]
const LIBRARIES: [&str; 28] = [
    // glibc and musl
    "ld", "libc", "libm", "libmvec", "libpthread", "libdl", "librt", "libutil", "libanl", "libresolv",
    "libnsl", "libBrokenLocale", "libthread_db", "libc_malloc_debug",
    // GCC and LLVM
    "libgcc_s", "libatomic", "libitm", "libssp", "libstdc++", "libc++", "libc++abi", "libcxxrt", "libunwind",
    // GCC's sanitizers
    "libasan", "libhwasan", "liblsan", "libtsan", "libubsan",
];
/// The starts of file names that go on with a processor, a sanitizer or a name service.
const FAMILIES: [&str; 6] = [
    "ld-linux",
    "ld-musl-",
    "libc.musl-",
    "libunwind-",
    "libclang_rt.",
    "libnss_",
];

/// Whether the library with this path or soname is a part of the C or C++ runtime. So are the
/// modules that the C library loads for itself, for name services and character sets.
pub fn is_runtime_library(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    // Users give their own libraries such names too. Those of the runtime have versions, but for musl's.
    let is_bare = ["libutil.so", "librt.so", "libdl.so", "libm.so", "libanl.so"].contains(&name);
    let Some((stem, _)) = name.split_once(".so").filter(|_| !is_bare) else {
        return false;
    };
    // Older glibcs have `libm-2.31.so`, and Python's wheels `libgcc_s-a04fdf82.so.1`.
    let is_version = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit() || c == '.');
    let versioned = stem.rsplit_once('-').filter(|(_, end)| is_version(end));
    LIBRARIES.contains(&versioned.map_or(stem, |(start, _)| start))
        || FAMILIES.iter().any(|start| name.starts_with(start))
        || folder.ends_with("/gconv")
}

#[cfg(test)]
mod tests {
    use super::is_runtime_library;

    #[test]
    fn a_runtime_is_not_confused_with_a_library_whose_name_starts_alike() {
        for (runtime, other) in [
            ("/lib/libc.so.6", "/lib/libcrypto.so.3"),
            ("libc-2.31.so", "libc-client.so.2007e"),
            ("libm.so.6", "libmd.so.0"),
            ("/lib/libutil.so.1", "/home/me/libutil.so"),
            ("/lib64/ld-linux-x86-64.so.2", "/usr/bin/ld"),
            ("libnss_files.so.2", "libnss3.so"),
            ("libstdc++.so.6.0.30", "libstd-0123456789abcdef.so"),
            ("libclang_rt.asan-x86_64.so", "libclang-cpp.so.14"),
            ("/usr/lib/gconv/UTF-16.so", "/opt/gconv/lib/libapp.so"),
        ] {
            assert!(is_runtime_library(runtime), "{runtime}");
            assert!(!is_runtime_library(other), "{other}");
        }
    }
}
